"""The rates behind a metric's figure: which groups set it, in each stratum and tier."""

from __future__ import annotations

from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..fairness.counts import Counts
from ..fairness.limits import METRICS, Limit
from ..fairness.rates import Rate, divide


class Extreme(NamedTuple):
    group: int
    value: float  # of the rate
    rows: int  # that the rate is among


class Gap(NamedTuple):
    """A metric at its worst in one stratum and at one cut-off.

    Attributes:
        grouping: None if the metric is for everyone together.
        sides: The lowest group and the highest, or the one group that sets a floor or has no rate.
        width: The metric's distance from its best; infinite where it is undefined.
    """

    stratum: str | None
    tier: int | None
    rate: Rate
    grouping: int | None
    sides: tuple[Extreme, ...]
    width: float

    @property
    def fewest(self) -> int:
        return min(side.rows for side in self.sides)


def places(counts: Counts) -> list[tuple[int, int, str | None, int | None]]:
    """Each part's stratum and cut-off, by position and by name, as `Evidence.parts` orders them."""
    strata: list[tuple[int, str | None]] = [*enumerate(counts.strata, 1)] or [(0, None)]
    return [
        (stratum, cut, name, cut + 1 if counts.cuts > 1 else None)
        for (stratum, name), cut in product(strata, range(counts.cuts))
    ]


def gaps(metric: str, counts: Counts) -> list[Gap]:
    """One for each of the `places`."""
    limit = Limit(metric, 0)
    groupings = [None] if limit.form in ("floor", "ceiling") else range(len(counts.sizes))

    def found(part: Counts, rate: Rate, grouping: int | None) -> tuple[tuple[Extreme, ...], float]:
        lines = part.lines(grouping)
        values = rate.of(part.cells[0, 0, lines])
        rows = rate.tally(part.unweighted.cells[0, 0, lines])[1]
        # An undefined rate is the lowest.
        low, value = int(values.argmin()), values.min()
        chosen = [low]
        if limit.compares_groups and grouping is not None and not np.isnan(value):
            high, named = len(values) - 1 - int(values[::-1].argmax()), part.reference(grouping)
            if named is not None:
                low, high = (named, high) if rate.hurts else (low, named)
            chosen = list(dict.fromkeys([low, high]))
            lowest, highest = values[[low, high]]
            value = divide(lowest, highest) if limit.is_ratio else highest - lowest
        sides = tuple(Extreme(at, float(values[at]), int(rows[at])) for at in chosen)
        return sides, float(np.nan_to_num(limit.gap(value), nan=np.inf, posinf=np.inf))

    return [
        max(
            (
                Gap(name, tier, rate, grouping, *found(counts.part(stratum, cut), rate, grouping))
                for rate, grouping in product(METRICS[metric].rates, groupings)
            ),
            key=attrgetter("width"),
        )
        for stratum, cut, name, tier in places(counts)
    ]


def widest(metric: str, counts: Counts) -> Gap:
    return max(gaps(metric, counts), key=attrgetter("width"))
