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

MISSING = -1


class Partition(NamedTuple):
    """Each row's group, from 0 to `size`; negative if unknown."""

    codes: Ints
    size: int
    reference: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Decided:
    """A decision is 1 where favourable, 0 where not, and `MISSING` otherwise."""

    decisions: Ints
    outcomes: Ints
    groups: Groups  # those that limits hold for

    @cached_property
    def is_decided(self) -> Bools:
        return np.asarray(self.decisions != MISSING)

    def total(self, rows: Bools) -> int:
        repeats = self.groups.repeats
        return int(rows.sum() if repeats is None else repeats[rows].sum())

    def people_in(self, partition: Partition) -> Ints:
        """How many units each group has a decision for."""
        known, units = self.is_decided & (partition.codes >= 0), self.groups.units
        codes, repeats = partition.codes[known].astype(np.int64), self.groups.repeats
        if units is None:
            amounts = None if repeats is None else repeats[known]
            return np.bincount(codes, amounts, partition.size).astype(np.int64)
        pairs = np.unique(units[known].astype(np.int64) * partition.size + codes)
        return np.bincount(pairs % partition.size, minlength=partition.size)

    def count(self, partitions: Sequence[Partition] | None = None) -> Counts:
        """Of the decided rows, by the limited groups and their strata, or else by `partitions`."""
        groups, decided = self.groups, self.is_decided
        if partitions is not None:
            codes = np.array([each.codes for each in partitions], np.int32).reshape(-1, len(groups))
            groups = replace(
                groups,
                codes=codes.T,
                groupings=("",) * len(partitions),
                names=tuple(("",) * each.size for each in partitions),
                references=tuple(each.reference for each in partitions),
                strata=None,
                stratum_names=(),
            )
        return count(self.outcomes[decided], self.decisions[decided] == 1, groups.take(decided))


def mass(groups: Groups) -> Tally:
    """Each row's part in a rate."""
    repeats = np.ones(len(groups), np.int64) if groups.repeats is None else groups.repeats
    return repeats if groups.weights is None else repeats * groups.weights
