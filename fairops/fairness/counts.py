"""Who is in which group, and the table of counts that every metric is read from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Tally = NDArray[Any]  # numbers of rows, or sums of their weights

# The rows that a rate is taken over: all (None), or those with this label (1 is favourable).
Condition = int | None

# For each grouping, the group that no other may fall below, or None to compare all pairs.
# Empty if no grouping has one.
References = tuple[int | None, ...]


@dataclass(frozen=True, eq=False)
class Groups:
    """Whom each row stands for: its group in each grouping, such as sex and race, and its weight.

    `codes[i, p]` indexes `names[p]`, and is negative where row i's group is unknown.
    """

    codes: Ints
    groupings: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]
    references: References = ()
    weights: Floats | None = None  # sampling weights above 0, on any scale

    def take(self, rows: Ints | Bools) -> Groups:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, codes=self.codes[rows], weights=weights)

    def followed_by(self, others: Sequence[Groups]) -> Groups:
        codes, weights = zip(*((g.codes, g.weights) for g in (self, *others)), strict=True)
        joined = None if self.weights is None else np.concatenate(weights)
        return replace(self, codes=np.concatenate(codes), weights=joined)


class Weighting(NamedTuple):
    """What weighted counts need beside them to give their own precision."""

    unweighted: Counts
    squares: Counts  # sums of squared weights


@dataclass(frozen=True, eq=False)
class Counts:
    """Rows by [label, decision] in all, and by [group, label, decision] for each grouping.

    Rows of unknown group are in `overall` only. With `weighting`, cells are sums of weights.
    """

    overall: Tally
    tables: tuple[Tally, ...]
    references: References = ()
    weighting: Weighting | None = None

    def __add__(self, other: Counts) -> Counts:
        tables = tuple(a + b for a, b in zip(self.tables, other.tables, strict=True))
        weighting = None
        if self.weighting and other.weighting:
            pairs = zip(self.weighting, other.weighting, strict=True)
            weighting = Weighting(*(a + b for a, b in pairs))
        return Counts(self.overall + other.overall, tables, self.references, weighting)

    @property
    def unweighted(self) -> Counts:
        """The numbers of rows. Sizes that are shown, and floors on them, come from here."""
        return self.weighting.unweighted if self.weighting else self

    @property
    def rows(self) -> int:
        return int(self.unweighted.overall.sum())

    @property
    def effective_rows(self) -> float:
        """Kish's: so many unweighted rows would give a mean as precisely."""
        if not self.weighting:
            return self.rows
        return float(self.overall.sum() ** 2 / self.weighting.squares.overall.sum())

    def reference(self, grouping: int) -> int | None:
        return self.references[grouping] if self.references else None

    def binomial(self, grouping: int, condition: Condition) -> tuple[Tally, Tally]:
        """Each group's favourable decisions and rows, as a confidence bound must take them.

        Under weights these are Korn and Graubard's effective numbers: the weighted rate, on as
        many rows as give its variance, and never more than Kish's count.
        """
        hits, sizes = selected(self.tables[grouping], condition)
        if not self.weighting:
            return hits, sizes
        hit_squares, squares = selected(self.weighting.squares.tables[grouping], condition)
        rate = divide(hits, sizes)
        spread = hit_squares * (1 - rate) ** 2 + (squares - hit_squares) * rate**2
        per_row = np.fmax(divide(spread, rate * (1 - rate)), squares)
        effective = np.nan_to_num(divide(sizes**2, per_row))
        return np.nan_to_num(rate) * effective, effective

    def to_json(self) -> dict[str, Any]:
        stored = {"overall": self.overall.tolist(), "tables": [t.tolist() for t in self.tables]}
        if self.references:
            stored["references"] = list(self.references)
        if self.weighting:
            stored["weighting"] = [part.to_json() for part in self.weighting]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Counts:
        parts = [cls.from_json(part) for part in stored.get("weighting", ())]
        return cls(
            np.array(stored["overall"]),
            tuple(np.array(table) for table in stored["tables"]),
            tuple(stored.get("references", ())),
            Weighting(*parts) if parts else None,
        )


def count(labels: Bools, decisions: Bools, groups: Groups) -> Counts:
    """Tabulate decisions against labels; True is favourable in both."""
    cell = 2 * labels.astype(np.intp) + decisions
    # Slot 0 collects the unknown rows.
    cells = [4 * (np.maximum(codes.astype(np.intp), -1) + 1) + cell for codes in groups.codes.T]

    def tabulate(weights: Floats | None) -> Counts:
        tables = tuple(
            np.bincount(own, weights, 4 * (len(names) + 1)).reshape(-1, 2, 2)[1:]
            for own, names in zip(cells, groups.names, strict=True)
        )
        return Counts(np.bincount(cell, weights, 4).reshape(2, 2), tables, groups.references)

    if groups.weights is None:
        return tabulate(None)
    weighting = Weighting(tabulate(None), tabulate(groups.weights**2))
    return replace(tabulate(groups.weights), weighting=weighting)


def selected(table: Tally, condition: Condition) -> tuple[Tally, Tally]:
    """Each group's favourable decisions and rows, among the rows that meet the condition."""
    by_decision = table.sum(axis=-2) if condition is None else table[..., condition, :]
    return by_decision[..., 1], by_decision.sum(axis=-1)


def divide(numerator: Any, denominator: Any) -> Floats:
    """A quotient that is NaN, never 0 or infinite, where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def rates(table: Tally, condition: Condition) -> Floats:
    """Each group's share of favourable decisions; NaN for a group with no such rows."""
    return divide(*selected(table, condition))
