"""The distinct values of one column of labels or groups: their names, order and holders."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..fairness.rates import Ints
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import BLANK, Attribute, spelling
from ..tables.cells import by_value, located

_DECIMAL = re.compile(r"-?\d+\.\d+")


class Blank(NamedTuple):
    """One way in which a column says that the group is unknown, such as "Declined"."""

    text: str
    rows: int
    people: int

    @property
    def may_be_named(self) -> bool:
        """Whether quoting it gives nobody away."""
        return self.people >= MIN_ROWS or spelling(self.text) in coerce.UNSAID


class ColumnValues(NamedTuple):
    """One attribute's distinct values, and which of them each row has."""

    positions: Ints  # each row's among the values, or -1
    keys: list[str]
    names: list[str]
    unknown: list[Blank]


def read_values(table: pd.DataFrame, rule: Attribute, people: Ints | None) -> ColumnValues:
    """Read a column by its rule. Bands keep their order, and otherwise numbers come before text."""
    cells = table[rule.column]
    with located(table):
        codes, keys = by_value(cells, rule.keys)
    names = rule.names if rule.bands else name_values(cells, codes, keys.tolist(), rule)
    present = set(keys.tolist())
    in_order = list(names) if rule.bands else sorted(names, key=_numbers_first)
    order = [key for key in in_order if key in present]
    positions = pd.Index(order, object).get_indexer(keys)

    _, first_rows, rows = np.unique(codes, return_index=True, return_counts=True)
    holders = count_people(codes, people)
    absent = np.flatnonzero(positions < 0)
    absent = absent[np.argsort(-rows[absent], kind="stable")]
    blanks: dict[str, Blank] = {}
    for code, value in zip(absent, cells.iloc[first_rows[absent]].to_numpy(), strict=True):
        blank = blanks.get(spelling(value), Blank(_as_written(value), 0, 0))
        blanks[spelling(value)] = Blank(
            blank.text, blank.rows + int(rows[code]), max(blank.people, int(holders[code]))
        )
    return ColumnValues(
        positions[codes], order, [names[key] for key in order], list(blanks.values())
    )


def name_values(
    cells: pd.Series, codes: Ints, keys: Sequence[str | None], rule: Attribute
) -> dict[str, str]:
    """For each key, the spelling that most rows have. `keys[codes]` are the rows' keys."""
    _, first_rows, sizes = np.unique(codes, return_index=True, return_counts=True)
    texts = [_as_written(value) for value in rule.merge(cells.iloc[first_rows].to_numpy())]
    commonest_first = sorted(zip(-sizes, texts, keys, strict=True), key=lambda entry: entry[:2])
    names: dict[str, str] = {}
    for _, text, key in commonest_first:
        if key is not None:
            names.setdefault(key, key if key == BLANK or _DECIMAL.fullmatch(text) else text)
    return names


def count_people(codes: Ints, people: Ints | None, size: int = 0) -> Ints:
    """How many people have each code, from 0. A negative code counts nowhere."""
    known = codes >= 0
    if people is None:
        return np.bincount(codes[known], minlength=size)
    width = int(people.max(initial=0)) + 1
    pairs = pd.unique(codes[known].astype(np.int64) * width + people[known])
    return np.bincount(pairs // width, minlength=size)


def _as_written(value: object) -> str:
    return BLANK if spelling(value) == BLANK else " ".join(str(value).split())


def _numbers_first(key: str) -> tuple[float, str]:
    number = float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else np.inf
    return number, key
