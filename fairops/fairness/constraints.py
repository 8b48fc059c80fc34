"""Limits as linear inequalities on conditional rates: `matrix @ rates <= bound`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from .counts import Bools, Condition, Counts, Floats, Groups, Ints, References, Tally
from .limits import Limit


class Event(NamedTuple):
    """The rows behind one rate: a group's rows that meet a condition."""

    grouping: int
    group: int
    condition: Condition


@dataclass(frozen=True, eq=False)
class Constraints:
    """One inequality for each limit, condition and ordered pair of groups.

    With r the events' rates, inequality k is `r[high] - r[low] <= allowed` for a difference and
    `(1 - allowed) * r[high] - r[low] <= 0` for a ratio. In a grouping with a reference, `high` is
    always that group.
    """

    events: tuple[Event, ...]
    high: Ints
    low: Ints
    limit: Ints  # the position of the limit that each inequality comes from
    is_ratio: Bools
    allowed: Floats

    @classmethod
    def on(cls, limits: Sequence[Limit], counts: Counts) -> Constraints:
        """The inequalities for the groupings, and the references, of these counts."""
        return cls.of(limits, [len(table) for table in counts.tables], counts.references)

    @classmethod
    def of(
        cls, limits: Sequence[Limit], group_counts: Sequence[int], references: References = ()
    ) -> Constraints:
        """The inequalities for groupings that have these numbers of groups."""
        events: dict[Event, int] = {}
        pairs = []
        for position, limit in enumerate(limits):
            for condition in limit.conditions:
                for grouping, size in enumerate(group_counts):
                    peers = [
                        events.setdefault(Event(grouping, group, condition), len(events))
                        for group in range(size)
                    ]
                    reference = references[grouping] if references else None
                    pairs += [
                        (high, low, position)
                        for high, low in permutations(peers, 2)
                        if reference is None or high == peers[reference]
                    ]
        high, low, source = np.array(pairs, dtype=np.intp).reshape(-1, 3).T
        is_ratio = np.array([limit.is_ratio for limit in limits])[source]
        allowed = np.array([limit.allowed for limit in limits])[source]
        return cls(tuple(events), high, low, source, is_ratio, allowed)

    @cached_property
    def scale(self) -> Floats:
        """The factor on each inequality's high rate."""
        return np.where(self.is_ratio, 1 - self.allowed, 1.0)

    @cached_property
    def bound(self) -> Floats:
        return np.where(self.is_ratio, 0.0, self.allowed)

    @cached_property
    def matrix(self) -> Floats:
        matrix = np.zeros((len(self.high), len(self.events)))
        each = np.arange(len(self.high))
        matrix[each, self.high] = self.scale
        matrix[each, self.low] = -1
        return matrix

    @cached_property
    def peers(self) -> list[tuple[int, Ints, Ints]]:
        """Each set of rates that a limit compares: the limit, its high events and its low ones."""
        found: dict[tuple[int, int, Condition], list[int]] = {}
        for row, (limit, high) in enumerate(zip(self.limit.tolist(), self.high, strict=True)):
            event = self.events[high]
            found.setdefault((limit, event.grouping, event.condition), []).append(row)
        return [
            (key[0], np.unique(self.high[rows]), np.unique(self.low[rows]))
            for key, rows in found.items()
        ]

    def excess(self, rates: Floats) -> Floats:
        """By how much each inequality is broken; 0 or less where it holds."""
        return self.scale * rates[self.high] - rates[self.low] - self.bound

    def tightest(self, excess: Floats) -> Bools:
        """The inequality with the most excess for each event as high, and for each as low."""
        order, chosen = np.argsort(-excess, kind="stable"), np.zeros(len(excess), bool)
        for side in (self.high, self.low):
            kinds = self.limit * len(self.events) + side
            chosen[order[np.unique(kinds[order], return_index=True)[1]]] = True
        return chosen

    def allowing(self, allowed: Floats) -> Constraints:
        """The same pairs with other gaps allowed."""
        return replace(self, allowed=np.clip(allowed, 0, 1))

    def membership(self, labels: Bools, groups: Groups) -> Bools:
        """Whether each row (axis 0) is in each event (axis 1)."""
        member = np.empty((len(labels), len(self.events)), dtype=bool, order="F")
        for position, (grouping, group, condition) in enumerate(self.events):
            member[:, position] = groups.codes[:, grouping] == group
            if condition is not None:
                member[:, position] &= labels == condition
        return member

    def tally(self, counts: Counts) -> tuple[Tally, Tally]:
        """Each event's favourable decisions and rows: the effective numbers, under weights."""
        kinds = {(grouping, given) for grouping, _, given in self.events}
        found = {kind: np.column_stack(counts.binomial(*kind)) for kind in kinds}
        cells = [found[grouping, given][group] for grouping, group, given in self.events]
        hits, sizes = np.array(cells).T
        return hits, sizes
