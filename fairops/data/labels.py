"""Which rows have the favourable label."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError, did_you_mean
from ..fairness.counts import Bools
from ..model import coerce
from ..model.groups import Attribute
from ..model.schema import Label
from .cells import by_value, located, place
from .grouping import name_values

_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Labels:
    is_favourable: Bools  # False where the label is missing
    is_known: Bools
    favourable: Label
    unfavourable: Label | None  # None if no row has another label


def read_labels(
    table: pd.DataFrame, target: Attribute | str, favourable: str, *, need_both: bool = True
) -> Labels:
    """Read a yes-or-no column.

    Without `need_both` it may hold one value only, as the decisions do when nobody was selected.
    """
    rule = Attribute(target, target) if isinstance(target, str) else target
    cells, wanted = table[rule.column], coerce.key(favourable)
    with located(table):
        read = rule.keys if rule.bands else lambda values: coerce.keys(values, rule.column)
        codes, keys = by_value(cells, read)
    names = rule.names if rule.bands else name_values(cells, codes, keys.tolist())
    rows = pd.Series(np.bincount(codes, minlength=len(keys))).groupby(keys).sum()
    if len(rows) > 2:  # beside two labels, "unknown" or a dash is not a third
        rows = rows[[key == wanted or key not in coerce.UNSAID for key in rows.index]]
    rows = rows.sort_values(ascending=False, kind="stable")
    found = ", ".join(f"{coerce.quote(names[k])} ({n:,})" for k, n in rows.iloc[:_SHOWN].items())
    if len(rows) > 2:
        rarest = place(table, int(np.argmax((keys == rows.index[-1])[codes]))).lower()
        raise InputError(
            f"{rule.name!r} must have two values, and has {len(rows):,}: {found}"
            f"{' and more' * (len(rows) > _SHOWN)}. The rarest is first on {rarest}. Mend any that "
            "are mistakes, or derive a yes-or-no label in a pipeline file:\n\n"
            + _recipe(rule.column, favourable, list(rows.index))
        )
    if rows.empty:
        raise InputError(f"{rule.name!r} has no value in any row.")
    if wanted not in rows and (need_both or len(rows) == 2):
        hint = did_you_mean(favourable, (names[key] for key in rows.index))
        raise InputError(
            f"No row has the favourable value {favourable!r} in {rule.name!r}.{hint} "
            f"Its values, with their rows, are: {found}."
        )
    if need_both and len(rows) < 2:
        raise InputError(f"{rule.name!r} has the one value {found}. A model needs rows of both.")
    spelt = [names.get(wanted or "", favourable), *(names[k] for k in rows.index if k != wanted)]
    may_be_numbers = bool(rule.bands) or cells.dtype != "str" or "separator" in table.attrs
    typed = _typed(spelt, may_be_numbers)
    is_known = pd.Index(keys, object).isin(rows.index)
    is_favourable = is_known & (keys == wanted)
    return Labels(is_favourable[codes], is_known[codes], typed[0], typed[1] if typed[1:] else None)


def _typed(spelt: list[str], may_be_numbers: bool) -> list[Label]:
    """Labels keep their type, so a 1 in a CSV file and in Parquet both come back as a number."""
    pattern = r"-?(0|[1-9]\d{0,14})(\.\d+)?" if may_be_numbers else "true|false"
    for each in (pattern, "true|false"):
        if all(re.fullmatch(each, text.lower(), re.ASCII) for text in spelt):
            return [json.loads(text.lower()) for text in spelt]
    return list(spelt)


def _recipe(column: str, favourable: str, keys: list[str]) -> str:
    number = r"-?\d+(\.\d+)?"
    is_scale = all(re.fullmatch(number, text) for text in (favourable, *keys))
    match = f"{{min: {favourable}}}" if is_scale else json.dumps([favourable], ensure_ascii=False)
    return (
        "  target: outcome\n"
        "  favourable: good\n"
        "  derive:\n"
        "    outcome:\n"
        f"      column: {json.dumps(column, ensure_ascii=False)}\n"
        f"      cases: {{good: {match}}}\n"
        "      otherwise: bad"
    )
