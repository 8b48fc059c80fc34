"""Limits as linear inequalities on rates, in each stratum and at each cut-off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from .counts import Counts, Place
from .groups import Groups, References
from .limits import Limit
from .rates import SELECTION, Bools, Fill, Floats, Ints, Rate, Tally, divide


class Event(NamedTuple):
    """One rate of one group, or of everyone if `grouping` is None."""

    grouping: int | None
    group: int
    rate: Rate = SELECTION
    stratum: int = 0  # from 1; 0 is all rows together
    cut: int = 0  # the strictest cut-off is 0
    fill: Fill = 0  # how its rate takes the rows with no outcome, unless told otherwise


class Peers(NamedTuple):
    """The inequalities that compare one rate within one grouping, stratum and tier."""

    limit: int
    cut: int
    stratum: int  # its position among those that the limits hold in
    rows: Ints  # the inequalities
    high: Ints  # their events, each once
    low: Ints


@dataclass(frozen=True, eq=False)
class Constraints:
    """The linear inequalities that some limits put on groups' rates.

    With r the events' rates, inequality k is `scale * r[high] - low_scale * r[low] <= bound`.

    A difference allows `r[high] - r[low] <= allowed`, and a ratio `1 - r[low] / r[high] <= allowed`
    for each ordered pair of groups, or each pair with the reference. A ceiling is a difference from
    a rate of 0, and a floor is a ratio to a rate of 1.
    """

    events: tuple[Event, ...]
    lines: Ints  # each event's, in `Counts.cells`
    high: Ints
    low: Ints
    limit: Ints  # the position of the limit that each inequality comes from
    is_ratio: Bools
    is_pair: Bools  # if not, `high` and `low` are one event
    allowed: Floats
    peers: tuple[Peers, ...]

    @classmethod
    def on(cls, limits: Sequence[Limit], counts: Counts) -> Constraints:
        """The inequalities for the groupings, references, strata and cut-offs of these counts."""
        return cls.of(limits, counts.sizes, counts.references, len(counts.strata), counts.cuts)

    @classmethod
    def of(
        cls,
        limits: Sequence[Limit],
        sizes: Sequence[int],
        references: References = (),
        strata: int = 0,
        cuts: int = 1,
    ) -> Constraints:
        """The inequalities for groupings that have these numbers of groups."""
        return _constraints(tuple(limits), tuple(sizes), references, strata, cuts)

    @cached_property
    def scale(self) -> Floats:
        """The factor on each inequality's high rate."""
        ratio_scale = np.where(self.is_pair, 1 - self.allowed, 0.0)  # a floor has no high rate
        return np.where(self.is_ratio, ratio_scale, 1.0)

    @cached_property
    def low_scale(self) -> Floats:
        """The factor on each inequality's low rate. A ceiling has none."""
        return (self.is_pair | self.is_ratio).astype(float)

    @cached_property
    def bound(self) -> Floats:
        """The right side of each inequality."""
        ratio_bound = np.where(self.is_pair, 0.0, self.allowed - 1)
        return np.where(self.is_ratio, ratio_bound, self.allowed)

    @cached_property
    def matrix(self) -> Floats:
        """The left sides as a matrix, by [inequality, event]."""
        matrix = np.zeros((len(self.high), len(self.events)))
        rows = np.arange(len(self.high))
        matrix[rows, self.high] += self.scale
        matrix[rows, self.low] -= self.low_scale
        return matrix

    @cached_property
    def place(self) -> Place:
        """Where the events are in `Counts.cells`."""
        sections = [(event.cut, event.stratum) for event in self.events]
        cuts, strata = np.array(sections, np.intp).reshape(-1, 2).T
        return cuts, strata, self.lines

    def masks(self, fill: Fill = 0) -> tuple[Bools, Bools]:
        """Each event's `Rate.masks`."""
        return self._masks[fill + 1, :, 0], self._masks[fill + 1, :, 1]

    @cached_property
    def _masks(self) -> Bools:
        fills: tuple[Fill, ...] = (-1, 0, 1)
        masks = [[event.rate.masks(fill or event.fill) for event in self.events] for fill in fills]
        return np.array(masks, bool).reshape(3, -1, 2, 3, 2)

    def excess(self, rates: Floats, low_rates: Floats | None = None) -> Floats:
        """By how much each inequality is broken; 0 or less where it holds."""
        low = (rates if low_rates is None else low_rates)[self.low]
        return self.scale * rates[self.high] - self.low_scale * low - self.bound

    def tightest(self, excess: Floats) -> Bools:
        """The inequality with the most excess for each event as high, and for each as low."""
        order, chosen = np.argsort(-excess, kind="stable"), np.zeros(len(excess), bool)
        for side in (self.high, self.low):
            kinds = self.limit * len(self.events) + side
            chosen[order[np.unique(kinds[order], return_index=True)[1]]] = True
        return chosen

    def at_worst(self) -> Constraints:
        """A copy whose floors and ceilings take the unknown outcomes at their worst.

        A solver that follows such a rate sees what it costs to favour a row with no outcome.
        """
        events = list(self.events)
        compared = {*self.high[self.is_pair], *self.low[self.is_pair]}
        for position, is_floor in zip(self.high, self.is_ratio, strict=True):
            if position not in compared:
                events[position] = events[position]._replace(fill=-1 if is_floor else 1)
        return replace(self, events=tuple(events))

    def allowing(self, allowed: Floats) -> Constraints:
        """The same pairs with other gaps allowed."""
        return replace(self, allowed=np.clip(allowed, 0, 1))

    def in_stratum(self, position: int) -> Constraints:
        """The inequalities of one stratum, as those of a table that has no strata."""
        strata = max(int(self.place[1].max()), 1)
        events, rows = len(self.events) // strata, len(self.high) // strata
        allowed = self.allowed[position * rows : (position + 1) * rows]
        return Constraints(
            tuple(event._replace(stratum=0) for event in self.events[:events]),
            self.lines[:events],
            self.high[:rows],
            self.low[:rows],
            self.limit[:rows],
            self.is_ratio[:rows],
            self.is_pair[:rows],
            allowed,
            self.peers[: len(self.peers) // strata],
        )

    def rates(self, counts: Counts, fill: Fill = 0) -> Floats:
        """Each event's rate. With a `fill`, the most or the least that unknown outcomes allow."""
        hit, among = self.masks(fill if counts.worst_case else 0)
        cells = counts.cells[self.place]
        return divide((cells * hit).sum(axis=(1, 2)), (cells * among).sum(axis=(1, 2)))

    def tally(self, counts: Counts, fill: Fill = 0) -> tuple[Tally, Tally]:
        """Each event's hits and rows: the effective numbers, under weights or units."""
        return counts.effective(self.place, *self.masks(fill if counts.worst_case else 0))

    def doubt(self, counts: Counts) -> Floats:
        """How much of each inequality's allowed gap the unknown outcomes use up."""
        rates = self.rates(counts)
        added = self.excess(self.rates(counts, 1), self.rates(counts, -1)) - self.excess(rates)
        level = np.where(self.is_ratio & self.is_pair, rates[self.high], 1)
        return np.nan_to_num(divide(added, level))

    def indicators(
        self, outcomes: Ints | Bools, decisions: Bools, groups: Groups
    ) -> tuple[Bools, Bools]:
        """By [event, row]: whether the row is in the rate's numerator, and in its denominator.

        `decisions` has a row for each cut-off, or is the same for all.
        """
        hit, among = np.empty((2, len(self.events), len(outcomes)), bool)
        cells = 2 * outcomes.astype(np.intp) + np.atleast_2d(decisions)
        for position, event in enumerate(self.events):
            inside: Bools = np.ones(len(outcomes), bool)
            if event.grouping is not None:
                inside = groups.codes[:, event.grouping] == event.group
            if event.stratum and groups.strata is not None:
                inside &= groups.strata == event.stratum - 1
            at_cut = cells[min(event.cut, len(cells) - 1)]
            masks = event.rate.masks(event.fill)
            hit[position], among[position] = (inside & mask.ravel()[at_cut] for mask in masks)
        return hit, among

    def membership(self, outcomes: Ints | Bools, groups: Groups) -> Bools:
        """By [row, event]: whether the row, were it favoured, would be in the rate's condition."""
        return self.indicators(outcomes, np.ones(len(outcomes), bool), groups)[1].T


@lru_cache(maxsize=64)
def _constraints(
    limits: tuple[Limit, ...],
    sizes: tuple[int, ...],
    references: References,
    strata: int,
    cuts: int,
) -> Constraints:
    """Build the inequalities. Each stratum's lie together, and in the same order."""
    events: dict[Event, int] = {}
    pairs: list[tuple[int, int, int]] = []
    peers = []
    for stratum_position, stratum in enumerate(range(1, strata + 1) if strata else [0]):
        for cut, (position, limit) in product(range(cuts), enumerate(limits)):
            for rate, grouping in _compared(limit, len(sizes)):
                compared = [
                    events.setdefault(Event(grouping, group, rate, stratum, cut), len(events))
                    for group in range(1 if grouping is None else sizes[grouping])
                ]
                reference = references[grouping] if references and grouping is not None else None
                new_pairs = _pairs(limit, rate, compared, reference)
                if new_pairs:
                    rows = len(pairs) + np.arange(len(new_pairs))
                    highs, lows = map(np.unique, np.array(new_pairs).T)
                    peers.append(Peers(position, cut, stratum_position, rows, highs, lows))
                    pairs += [(high, low, position) for high, low in new_pairs]
    high, low, source = np.array(pairs, dtype=np.intp).reshape(-1, 3).T
    lines = [
        0 if event.grouping is None else 1 + sum(sizes[: event.grouping]) + event.group
        for event in events
    ]
    return Constraints(
        tuple(events),
        np.array(lines, np.intp),
        high,
        low,
        source,
        np.array([limit.higher_is_better for limit in limits], bool)[source],
        np.array([limit.compares_groups for limit in limits], bool)[source],
        np.array([limit.allowed for limit in limits])[source],
        tuple(peers),
    )


def _pairs(
    limit: Limit, rate: Rate, events: list[int], reference: int | None
) -> list[tuple[int, ...]]:
    """The high and the low event of each inequality that a limit puts on one grouping's events."""
    if not limit.compares_groups:
        return [(event, event) for event in events]
    if reference is None:
        return list(permutations(events, 2))
    named = events[reference]
    others = [event for event in events if event != named]
    return [(other, named) if rate.hurts else (named, other) for other in others]


def _compared(limit: Limit, groupings: int) -> Iterator[tuple[Rate, int | None]]:
    """Each rate of a limit, with each grouping that it holds in. None stands for everyone."""
    is_for_everyone = limit.form in ("floor", "ceiling")
    return product(limit.rates, [None] if is_for_everyone else range(groupings))
