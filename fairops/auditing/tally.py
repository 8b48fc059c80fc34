"""A population's decisions, and their counts in any division of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..fairness.counts import Counts, count
from ..fairness.groups import Groups
from ..fairness.rates import Bools, Ints, Tally
from ..population.group_values import count_people

MISSING = -1


class Partition(NamedTuple):
    """Each row's group, from 0 to `size`; negative if unknown."""

    codes: Ints
    size: int
    reference: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Decided:
    """A population's decisions, beside its outcomes and groups.

    A decision is 1 where favourable, 0 where not, and `MISSING` otherwise.
    """

    by_cut: Ints  # the decisions by [cut-off, row], the strictest cut-off first
    outcomes: Ints
    groups: Groups  # those that limits hold for

    @property
    def decisions(self) -> Ints:
        return np.asarray(self.by_cut[-1])

    @cached_property
    def is_decided(self) -> Bools:
        return np.asarray(self.decisions != MISSING)

    def total(self, rows: Bools) -> int:
        """How many decisions these rows stand for."""
        repeats = self.groups.repeats
        return int(rows.sum() if repeats is None else repeats[rows].sum())

    def people_in(self, partition: Partition) -> Ints:
        """By [stratum, group], how many units have a decision. Stratum 0 is all rows together."""
        groups, known = self.groups, self.is_decided & (partition.codes >= 0)
        size = partition.size * (1 + len(groups.stratum_names))
        slots = [np.where(known, partition.codes, -1).astype(np.int64)]
        if groups.strata is not None:
            offset = (groups.strata.astype(np.int64) + 1) * partition.size
            slots.append(np.where(known & (offset > 0), slots[0] + offset, -1))
        people = [
            np.bincount(codes + 1, groups.repeats, size + 1)[1:]
            if groups.units is None
            else count_people(codes, groups.units, size)
            for codes in slots
        ]
        return np.asarray(np.sum(people, axis=0), np.int64).reshape(-1, partition.size)

    def count(self, partitions: Sequence[Partition] | None = None) -> Counts:
        """Count the decided rows, by the limited groups or else by `partitions`."""
        groups, decided = self.groups, self.is_decided
        if partitions is not None:
            codes = np.array([partition.codes for partition in partitions], np.int32).reshape(
                -1, len(groups)
            )
            groups = replace(
                groups,
                codes=codes.T,
                groupings=("",) * len(partitions),
                names=tuple(("",) * partition.size for partition in partitions),
                references=tuple(partition.reference for partition in partitions),
            )
        return count(self.outcomes[decided], self.by_cut[:, decided] == 1, groups.take(decided))


def mass(groups: Groups) -> Tally:
    """Each row's part in a rate."""
    repeats = np.ones(len(groups), np.int64) if groups.repeats is None else groups.repeats
    return repeats if groups.weights is None else repeats * groups.weights
