"""Yes-or-no columns: each row's outcome, and the decision of the system in use."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..fairness.rates import NO_OUTCOME, Bools, Floats, Ints
from ..model import coerce
from ..model.groups import BLANK, Attribute, spelling
from ..model.schema import Label, Schema
from ..tables.cells import by_value, converted, located, place
from ..tables.parsing import ColumnParser
from .attributes import ValueRules
from .group_values import name_values
from .twins import likely_twins, merge_advice, merge_flag

_SHOWN = 10
NO_DECISION = -1
_OUTRIGHT = {"favourable": 1, "unfavourable": 0}  # decisions that mean the same under any label
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?", re.ASCII)
_BOOLEAN = re.compile("true|false", re.ASCII)


@dataclass(frozen=True, eq=False)
class Labels:
    """A yes-or-no column as it was read, and its two labels as the table spells them."""

    is_favourable: Bools  # False where the label is missing
    is_known: Bools
    favourable: Label
    unfavourable: Label | None  # None if no row has another label

    @property
    def outcomes(self) -> Ints:
        return np.where(self.is_known, self.is_favourable, NO_OUTCOME).astype(np.int8)


def read_labels(
    table: pd.DataFrame, target: Attribute | str, favourable: str, *, need_both: bool = True
) -> Labels:
    """Read a yes-or-no column.

    Without `need_both` it may hold one value only, as the decisions do when nobody was selected.
    """
    rule = Attribute(target, target) if isinstance(target, str) else target
    cells, wanted = table[rule.column], coerce.key(favourable)
    with located(table):
        codes, keys = by_value(cells, partial(_keys, rule))
    names = rule.names if rule.bands else name_values(cells, codes, keys.tolist(), rule)
    rows = pd.Series(np.bincount(codes, minlength=len(keys))).groupby(keys).sum()
    if len(rows) > 2:  # beside two labels, "unknown" or a dash is not a third
        rows = rows[[key == wanted or key not in coerce.UNSAID for key in rows.index]]
    rows = rows.sort_values(ascending=False, kind="stable")
    listing = ", ".join(
        f"{coerce.quote(names[key])} ({size:,})" for key, size in rows.iloc[:_SHOWN].items()
    )
    if len(rows) > 2:
        rarest = place(table, int(np.argmax((keys == rows.index[-1])[codes]))).lower()
        twins = likely_twins({names[key]: int(size) for key, size in rows.items()})
        advice = merge_advice(rule.column, twins) or _joining_advice(rule.column, favourable)
        more = " and more" if len(rows) > _SHOWN else ""
        raise InputError(
            f"{rule.name!r} must have two values, and has {len(rows):,}: {listing}"
            f"{more}. The rarest is first on {rarest}. {advice}"
        )
    if rows.empty:
        raise InputError(f"{rule.name!r} has no value in any row.")
    is_known = pd.Index(keys, object).isin(rows.index)
    if len(rows) == 1 and not rule.bands and not is_known.all():
        blank = cells.iloc[int(np.argmin(is_known[codes]))]
        if wanted not in rows:
            meaning, other = repr(favourable), favourable
        elif wanted == "no":
            meaning, other = "no", "unfavourable"
        else:
            meaning, other = "no", "no"
        blanks = (~is_known[codes]).sum()
        raise InputError(
            f"{rule.name!r} has the one value {listing}, and {blanks:,} rows have "
            f"none. If those mean {meaning}, add {merge_flag(rule.column, spelling(blank), other)}."
        )
    if wanted not in rows and (need_both or len(rows) == 2):
        hint = did_you_mean(favourable, (names[key] for key in rows.index))
        raise InputError(
            f"No row has the favourable value {favourable!r} in {rule.name!r}.{hint} "
            f"Its values, with their rows, are: {listing}."
        )
    if need_both and len(rows) < 2:
        raise InputError(f"{rule.name!r} has the one value {listing}. A model needs rows of both.")
    spellings = [names.get(wanted or "", favourable)]
    spellings += [names[key] for key in rows.index if key != wanted]
    may_be_numbers = bool(rule.bands) or cells.dtype != "str" or "separator" in table.attrs
    typed = _typed(spellings, may_be_numbers)
    unfavourable = typed[1] if len(typed) > 1 else None
    is_favourable = is_known & (keys == wanted)
    return Labels(is_favourable[codes], is_known[codes], typed[0], unfavourable)


def read_known_labels(parser: ColumnParser, rule: Attribute, schema: Schema) -> Labels:
    """Read a yes-or-no column whose two values a model has fixed."""
    table = parser.table_for([rule])
    with located(table):
        keys = pd.Series(converted(table[rule.column], partial(_keys, rule)), dtype=object)
    favourable, unfavourable = coerce.key(schema.favourable), coerce.key(schema.unfavourable)
    is_known = keys.isin([favourable, unfavourable]).to_numpy()
    strange = ~is_known & ~(keys.isna() | keys.isin(coerce.UNSAID)).to_numpy()
    if strange.any():
        first = int(strange.argmax())
        raise InputError(
            f"{place(table, first)}, column {rule.column!r}: the model's labels are "
            f"{schema.favourable!r} and {schema.unfavourable!r}, not "
            f"{coerce.quote(table[rule.column].iloc[first])}. Spell it as one of those, or leave "
            "it blank if the outcome is not known yet."
        )
    return Labels((keys == favourable).to_numpy(), is_known, schema.favourable, schema.unfavourable)


def _keys(rule: Attribute, values: coerce.Values) -> np.ndarray:
    """The values as they are compared. Unlike a group's keys, they keep "unknown" as a label."""
    return rule.keys(values) if rule.bands else coerce.keys(rule.merge(values), rule.column)


def _typed(spellings: list[str], may_be_numbers: bool) -> list[Label]:
    """The labels as numbers or booleans if all of them are, and otherwise as text.

    A 1 then comes back as a number whether it was read from CSV or from Parquet.
    """
    patterns = [_NUMBER, _BOOLEAN] if may_be_numbers else [_BOOLEAN]
    for pattern in patterns:
        if all(pattern.fullmatch(text.lower()) for text in spellings):
            return [json.loads(text.lower()) for text in spellings]
    return list(spellings)


def _joining_advice(column: str, favourable: str) -> str:
    """Say how to merge many labels into two. Only the user knows which are favourable."""
    return (
        f"Add {merge_flag(column, 'VALUE', favourable)} for each other favourable value, "
        f"{merge_flag(column, 'VALUE', BLANK)} for one that means not known, and "
        f"{merge_flag(column, 'VALUE', 'OTHER_VALUE')} to join the unfavourable ones. For ranges "
        "of a number, use `derive` in a pipeline file."
    )


def read_incumbent(
    parser: ColumnParser, settings: Settings, labels: Labels, notes: list[str]
) -> Ints | None:
    """Each row's decision by the system in use: 1 if favourable, 0 if not, or NO_DECISION."""
    column = settings.incumbent
    if column is None:
        return None
    if column == settings.source_of(settings.target):
        raise InputError(f"{column!r} is the target, so it cannot also be the incumbent.")
    if settings.cutoff is not None:
        decisions = _from_scores(parser, column, settings.cutoff, settings.lower_is_better)
        if _runs_backwards(decisions, labels):
            advice = "Leave out" if settings.lower_is_better else "If low scores are good, add"
            notes.append(
                f"The incumbent {column!r} favours those with the unfavourable label. "
                f"{advice} --lower-is-better."
            )
    elif settings.lower_is_better:
        raise InputError("--lower-is-better is for a score, which needs a --cutoff.")
    else:
        decisions = _from_decisions(parser, column, settings, labels)
    absent = int((decisions == NO_DECISION).sum())
    if absent == len(decisions):
        raise InputError(f"The incumbent {column!r} has no value in any row.")
    if absent:
        notes.append(
            f"The incumbent {column!r} has no value in {absent:,} of {len(decisions):,} rows. "
            "They train and test the model, and enter no comparison."
        )
    return decisions


def incumbent_scores(parser: ColumnParser, settings: Settings, decisions: Ints) -> Floats:
    """The incumbent's scores, or else its decisions. Higher is better, and NaN is none."""
    if settings.incumbent is None or settings.cutoff is None:
        return np.where(decisions == NO_DECISION, np.nan, decisions)
    scores = _scores(parser, settings.incumbent)
    return -scores if settings.lower_is_better else scores


def _scores(parser: ColumnParser, column: str) -> Floats:
    with located(parser.table, " With --cutoff, --incumbent takes a column of numbers."):
        return coerce.numbers(parser.plain(column, "number").to_numpy(), column)


def _from_scores(parser: ColumnParser, column: str, cutoff: float, lower_is_better: bool) -> Ints:
    scores = _scores(parser, column)
    favoured = scores <= cutoff if lower_is_better else scores >= cutoff
    return np.where(np.isnan(scores), NO_DECISION, favoured).astype(np.int8)


def _from_decisions(parser: ColumnParser, column: str, settings: Settings, labels: Labels) -> Ints:
    """Read decisions that are spelt as the labels are, or else as yes and no."""
    with located(parser.table):
        codes, keys = by_value(parser.table[column], ValueRules.of(settings).label(column).keys)
    values = sorted(set(keys.tolist()) - {None})
    as_labels = {coerce.key(labels.favourable): 1, coerce.key(labels.unfavourable): 0}
    as_yes_no = {key: int(value) for key, value in coerce.BOOLEANS.items()} | _OUTRIGHT
    readings = [
        np.array([meaning.get(key, NO_DECISION) for key in keys], np.int8)[codes]
        for meaning in (as_labels | _OUTRIGHT, as_yes_no)
        if all(key in meaning for key in values)
    ]
    if not readings:
        shown = ", ".join(map(coerce.quote, values[:5])) + (" and more" if values[5:] else "")
        raise InputError(
            f"The incumbent {column!r} holds {shown}. If these are scores, add --cutoff. Decisions "
            f"must be {labels.favourable!r} and {labels.unfavourable!r}, or yes and no: say what "
            f"other values mean with {merge_flag(column, 'VALUE', 'favourable')} and "
            f"{merge_flag(column, 'VALUE', 'unfavourable')}."
        )
    # With a label such as "defaulted", a "yes" may be a forecast of default or an approval.
    is_ambiguous = (
        as_yes_no.get(coerce.key(labels.favourable) or "") == 0 and not _OUTRIGHT.keys() & values
    )
    if is_ambiguous and _runs_backwards(readings[0], labels):
        decision_by_key = readings[0][np.unique(codes, return_index=True)[1]]
        flags = {
            merge_flag(column, key, "unfavourable" if decision else "favourable")
            for key, decision in zip(keys, decision_by_key, strict=True)
            if key is not None
        }
        raise InputError(
            f"As it was read, the incumbent {column!r} favours those with the unfavourable label, "
            f"so its values may mean the opposite. If so, add {' '.join(sorted(flags))}."
        )
    return readings[0]


def _runs_backwards(decisions: Ints, labels: Labels) -> bool:
    """Whether the refused have the favourable label more often than the approved."""
    approved = labels.is_favourable[labels.is_known & (decisions == 1)]
    refused = labels.is_favourable[labels.is_known & (decisions == 0)]
    return bool(len(approved) and len(refused) and approved.mean() < refused.mean())
