"""Where a limit's measure lies, with the interval that the rows allow. Every page draws these."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..evidence.wording import part_name
from ..fairness.bounds import Evidence, Part, clopper_pearson, gap_upper
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.rates import Floats, divide
from .axis import Axis


class Gauge(NamedTuple):
    """A limit's measure in one place, between the worst and the best that the rows allow."""

    estimate: float
    bound: float
    best: float
    place: str = ""
    stratum: int = 0  # from 1; 0 is all rows together
    cut: int = -1


def gauges(
    shown: Evidence,
    counts: Counts,
    confidence: float,
    limits: Sequence[Limit] = (),
    within: str | None = None,
) -> list[Gauge]:
    """A gauge for each part of some evidence, or one if it has none.

    Args:
        shown: The evidence as it may be shown.
        counts: The exact counts behind it.
        confidence: That of each end.
        limits: All that were tested together, so that only a refuted limit has `best` past it.
        within: The column of the strata.
    """
    limit, limits = shown.limit, tuple(limits) or (shown.limit,)
    least_gaps = _least_gaps(limit, limits, counts, confidence)
    by_part = []
    parts = shown.parts or (Part(None, None, shown.estimate, shown.bound),)
    for part, section in zip(parts, counts.sections, strict=True):
        least_gap = math.nan if math.isnan(part.estimate) else float(least_gaps[section.position])
        best, place = limit.gap(least_gap), part_name(part, within)
        by_part.append(Gauge(part.estimate, part.bound, best, place, section.stratum, section.cut))
    return by_part


def _least_gaps(limit: Limit, limits: Sequence[Limit], counts: Counts, confidence: float) -> Floats:
    """The lower bound on one limit's gap, by cut-off and stratum.

    The error level is divided among the inequalities of all the `limits`, as in refuting one.
    """
    pairs = Constraints.on(limits, counts)
    error = (1 - confidence) / max(len(pairs.high), 1)
    high = clopper_pearson(*pairs.tally(counts, -1), error)
    low = clopper_pearson(*pairs.tally(counts, 1), error)
    # The least that a gap can be is found from the most that its reverse can be.
    reverse = gap_upper(replace(pairs, high=pairs.low, low=pairs.high), low, high)
    least_of_ratio = 1 - np.nan_to_num(divide(1, 1 - reverse), nan=1)
    least_of_pair = np.where(pairs.is_ratio, least_of_ratio, -reverse)
    least_of_one_rate = np.where(pairs.is_ratio, 1 - low.upper[pairs.low], high.lower[pairs.high])
    least = np.where(pairs.is_pair, least_of_pair, least_of_one_rate)
    gaps = np.zeros((counts.cuts, len(counts.strata) or 1))
    for peers in pairs.peers:
        if limits[peers.limit] == limit:
            position = peers.cut, peers.stratum
            gaps[position] = max(gaps[position], least[peers.rows].max())
    return gaps


def worst_first(limit: Limit, places: Sequence[Gauge]) -> list[Gauge]:
    """The gauges by their bound. An undefined one is worst of all, since no gap is over 1."""
    return sorted(places, key=lambda gauge: -np.nan_to_num(limit.gap(gauge.bound), nan=2))


def axis_for(limit: Limit, places: Sequence[Gauge], before: float | None = None) -> Axis:
    """An axis that holds the limit, the gauges, and any earlier measure, `before`."""
    values = [limit.value, before or math.nan]
    for gauge in places:
        values += [gauge.estimate, gauge.bound, gauge.best]
    if not limit.higher_is_better:
        return Axis.from_zero([1.25 * limit.value, *values])
    low = max(math.floor(10 * np.nanmin(values) - 0.5) / 10, 0)
    high = 1 if limit.is_ratio else min(math.ceil(10 * np.nanmax(values) + 0.5) / 10, 1)
    return Axis(low, high, steps=4)
