"""Groups from a table's columns: as they are, derived, intersected or pooled."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..config.settings import Derived, Match
from ..fairness.counts import Groups, Ints
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import UNKNOWN, Attribute, Band, Grouping
from .cells import by_value, located

POOL = "other (pooled)"


@dataclass(frozen=True, eq=False)
class Division:
    """A grouping, and where it puts each row of the table that it was made from."""

    grouping: Grouping
    codes: Ints  # UNKNOWN where a row does not say
    pooled: tuple[tuple[str, int], ...]  # the name and rows of each group in the pool

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on unknown rows and the pool. They name no group of under ten rows."""
        name, notes = self.grouping.name, []
        if unknown := int((self.codes == UNKNOWN).sum()):
            notes.append(
                f"The group by {name} is unknown in {unknown:,} of {len(self.codes):,} rows. "
                "They enter no limit."
            )
        if self.pooled:
            shown = [group for group, rows in self.pooled if rows >= MIN_ROWS][:12]
            if more := len(self.pooled) - len(shown):
                shown.append(f"{more:,} {'smaller ' * bool(shown)}group{'s' * (more > 1)}")
            rows = sum(rows for _, rows in self.pooled)
            notes.append(
                f"By {name}, {POOL!r} holds {rows:,} rows: {', '.join(shown)}. "
                "A limit covers the pool, not its members."
            )
        return tuple(notes)


def band(name: str, match: Match) -> Band:
    # An empty key stands for a missing value, which "NA" or "?" in a list asks for.
    return Band(name, tuple(coerce.key(v) or "" for v in match.values), match.min, match.max)


def attribute(name: str, derived: Derived | None = None) -> Attribute:
    if derived is None:
        return Attribute(name, name)
    bands = tuple(band(case, match) for case, match in derived.cases.items())
    return Attribute(name, derived.column, bands, derived.otherwise)


def divide_rows(
    table: pd.DataFrame,
    attributes: Sequence[Attribute | str],
    *,
    intersect: bool = False,
    pool_below: float | None = None,
) -> tuple[Division, ...]:
    """A division for each attribute or column, or with `intersect` one for all together."""
    rules = [attribute(each) if isinstance(each, str) else each for each in attributes]
    sets = [rules] if intersect else [[rule] for rule in rules]
    return tuple(_divide(table, tuple(each), pool_below or 0) for each in sets)


def as_groups(divisions: Sequence[Division], rows: int) -> Groups:
    codes = np.array([division.codes for division in divisions], np.int32).reshape(-1, rows).T
    groupings = [division.grouping for division in divisions]
    return Groups(codes, tuple(g.name for g in groupings), tuple(g.names for g in groupings))


def name_values(cells: pd.Series, codes: Ints, keys: Sequence[str | None]) -> dict[str, str]:
    """For each key, the spelling that most rows have. `keys[codes]` are the rows' keys."""
    first, sizes = np.unique(codes, return_index=True, return_counts=True)[1:]
    spelt = [" ".join(str(value).split()) for value in cells.iloc[first].to_numpy()]
    names: dict[str, str] = {}
    for _, text, key in sorted(zip(-sizes, spelt, keys, strict=True), key=lambda each: each[:2]):
        if key is not None:
            names.setdefault(key, key if re.fullmatch(r"-?\d+\.\d+", text) else text)
    return names


def _values(table: pd.DataFrame, rule: Attribute) -> tuple[Ints, list[str], list[str]]:
    """Each row's position among an attribute's values or -1, and their keys and names."""
    cells = table[rule.column]
    with located(table):
        codes, keys = by_value(cells, rule.keys)
    names = rule.names if rule.bands else name_values(cells, codes, keys.tolist())
    present = set(keys.tolist())
    order = [key for key in (names if rule.bands else sorted(names, key=_rank)) if key in present]
    return pd.Index(order, object).get_indexer(keys)[codes], order, [names[key] for key in order]


def _rank(key: str) -> tuple[float, str]:
    return float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else np.inf, key


def _divide(table: pd.DataFrame, rules: tuple[Attribute, ...], pool_below: float) -> Division:
    positions, keys, spellings = zip(*(_values(table, rule) for rule in rules), strict=True)
    known = np.min(positions, axis=0) >= 0
    combined = np.zeros(known.sum(), np.int64)
    for position, values in zip(positions, keys, strict=True):
        combined = np.unique(combined * len(values) + position[known], return_inverse=True)[1]
    first, sizes = np.unique(combined, return_index=True, return_counts=True)[1:]
    cases = np.column_stack(positions)[known][first].tolist()
    members = [tuple(k[p] for k, p in zip(keys, case, strict=True)) for case in cases]
    names = [_joined([s[p] for s, p in zip(spellings, case, strict=True)]) for case in cases]

    is_small = sizes < pool_below * len(combined)
    kept = np.flatnonzero(~is_small)
    codes = np.full(len(table), UNKNOWN, np.int32)
    codes[known] = np.where(is_small, len(kept), np.cumsum(~is_small) - 1)[combined]
    pooled = [(names[g], int(sizes[g])) for g in np.argsort(-sizes, kind="stable") if is_small[g]]
    grouping = Grouping(
        " & ".join(rule.name for rule in rules),
        rules,
        tuple(names[group] for group in kept) + (POOL,) * bool(pooled),
        tuple(members[group] for group in kept),
        bool(pooled),
    )
    return Division(grouping, codes, tuple(pooled))


def _joined(parts: list[str]) -> str:
    """Quotes keep ("a & b", "c") apart from ("a", "b & c")."""
    return " & ".join(repr(part) if len(parts) > 1 and "&" in part else part for part in parts)
