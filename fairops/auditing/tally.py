"""Decisions, who they stand for, and their counts by group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..fairness.counts import Bools, Counts, Floats, Ints, Tally, Weighting

MISSING = -1


class Partition(NamedTuple):
    """Each row's group, from 0 to `size`; negative if unknown."""

    codes: Ints
    size: int
    reference: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Decided:
    """Decisions and outcomes are 1 where favourable, 0 where not, and `MISSING` otherwise."""

    decisions: Ints
    outcomes: Ints | None
    repeats: Ints  # how many decisions each row stands for
    weights: Floats | None = None
    people: Ints | None = None  # a number for each row's person; None if every row is another

    @cached_property
    def is_decided(self) -> Bools:
        return np.asarray(self.decisions != MISSING)

    @cached_property
    def mass(self) -> Tally:
        """Each row's part in a rate."""
        return self.repeats if self.weights is None else self.repeats * self.weights

    def total(self, rows: Bools) -> int:
        return int(self.repeats[rows].sum())

    def by_person(self) -> Decided:
        """The same rows, weighted so that each person's decisions count as one."""
        assert self.people is not None
        share = 1 / np.maximum(np.bincount(self.people, self.is_decided), 1)[self.people]
        return replace(self, weights=share if self.weights is None else share * self.weights)

    def people_in(self, partition: Partition) -> Ints:
        """How many people each group has a decision for."""
        known = self.is_decided & (partition.codes >= 0)
        codes = partition.codes[known].astype(np.int64)
        if self.people is None:
            return np.bincount(codes, self.repeats[known], partition.size).astype(np.int64)
        pairs = np.unique(self.people[known].astype(np.int64) * partition.size + codes)
        return np.bincount(pairs % partition.size, minlength=partition.size)

    def count(self, partitions: Sequence[Partition]) -> Counts:
        """The usual tables, with a third label for no outcome that only selection rates take in."""
        decided = self.is_decided
        outcomes = np.full(len(decided), MISSING) if self.outcomes is None else self.outcomes
        cell = (2 * (outcomes % 3) + self.decisions)[decided].astype(np.intp)
        # Slot 0 collects the unknown rows.
        cells = [6 * (np.maximum(p.codes[decided], -1) + 1) + cell for p in partitions]
        references = tuple(partition.reference for partition in partitions)

        def tabulate(amounts: Tally) -> Counts:
            tables = tuple(
                np.bincount(own, amounts[decided], 6 * (partition.size + 1)).reshape(-1, 3, 2)[1:]
                for own, partition in zip(cells, partitions, strict=True)
            )
            return Counts(np.bincount(cell, amounts[decided], 6).reshape(3, 2), tables, references)

        if self.weights is None and self.people is None:
            return tabulate(self.repeats)
        weighting = Weighting(tabulate(self.repeats), tabulate(self._squares))
        return replace(tabulate(self.mass), weighting=weighting)

    @cached_property
    def _squares(self) -> Floats:
        """Each row's part in a rate's variance.

        One person's rows are taken to agree perfectly, which is the worst case: by Cauchy-Schwarz
        their sum varies by no more than if each row's weight were multiplied by their total.
        """
        weights = np.ones(len(self.repeats)) if self.weights is None else self.weights
        if self.people is None:
            return np.asarray(self.mass * weights)
        return np.asarray(
            weights * np.bincount(self.people, weights * self.is_decided)[self.people]
        )
