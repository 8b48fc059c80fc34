"""Who is in which group, and the table of counts that every metric is read from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

# The rows that a rate is taken over: all (None), or those with this label (1 is favourable).
Condition = int | None


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's group in one or more groupings, such as sex and race.

    `codes[i, p]` indexes `names[p]`, and is negative where row i's group is unknown.
    """

    codes: Ints
    groupings: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]

    def take(self, rows: Ints | Bools) -> Groups:
        return Groups(self.codes[rows], self.groupings, self.names)


@dataclass(frozen=True, eq=False)
class Counts:
    """Rows by [label, decision] in all, and by [group, label, decision] for each grouping.

    Rows of unknown group are in `overall` only.
    """

    overall: Ints
    tables: tuple[Ints, ...]

    def __add__(self, other: Counts) -> Counts:
        tables = tuple(a + b for a, b in zip(self.tables, other.tables, strict=True))
        return Counts(self.overall + other.overall, tables)

    @property
    def rows(self) -> int:
        return int(self.overall.sum())

    def to_json(self) -> dict[str, Any]:
        return {"overall": self.overall.tolist(), "tables": [t.tolist() for t in self.tables]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Counts:
        return cls(np.array(stored["overall"]), tuple(np.array(t) for t in stored["tables"]))


def count(labels: Bools, decisions: Bools, groups: Groups) -> Counts:
    """Tabulate decisions against labels; True is favourable in both."""
    cell = 2 * labels.astype(np.intp) + decisions
    tables = []
    for codes, names in zip(groups.codes.T, groups.names, strict=True):
        # Slot 0 collects the unknown rows.
        slot = np.maximum(codes.astype(np.intp), -1) + 1
        tally = np.bincount(4 * slot + cell, minlength=4 * (len(names) + 1))
        tables.append(tally.reshape(-1, 2, 2)[1:])
    return Counts(np.bincount(cell, minlength=4).reshape(2, 2), tuple(tables))


def selected(table: Ints, condition: Condition) -> tuple[Ints, Ints]:
    """Each group's favourable decisions and rows, among the rows that meet the condition."""
    by_decision = table.sum(axis=-2) if condition is None else table[..., condition, :]
    return by_decision[..., 1], by_decision.sum(axis=-1)


def divide(numerator: Any, denominator: Any) -> Floats:
    """A quotient that is NaN, never 0 or infinite, where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def rates(table: Ints, condition: Condition) -> Floats:
    """Each group's share of favourable decisions; NaN for a group with no such rows."""
    return divide(*selected(table, condition))
