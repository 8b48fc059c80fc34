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
from ..fairness.rates import divide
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
        limits: All that were tested together, so that `best` is past the limit just if refuted.
        within: The column of the strata.
    """
    limit, limits = shown.limit, tuple(limits) or (shown.limit,)
    pairs = Constraints.on(limits, counts)
    error = (1 - confidence) / max(len(pairs.high), 1)
    high, low = (clopper_pearson(*pairs.tally(counts, fill), error) for fill in (-1, 1))
    # The least that a gap can be is found from the most that its reverse can be.
    reverse = gap_upper(replace(pairs, high=pairs.low, low=pairs.high), low, high)
    least = np.where(pairs.is_ratio, 1 - np.nan_to_num(divide(1, 1 - reverse), nan=1), -reverse)
    alone = np.where(pairs.is_ratio, 1 - low.upper[pairs.low], high.lower[pairs.high])
    least = np.where(pairs.is_pair, least, alone)
    gaps = np.zeros((counts.cuts, len(counts.strata) or 1))
    for peers in pairs.peers:
        if limits[peers.limit] == limit:
            at = peers.cut, peers.stratum
            gaps[at] = max(gaps[at], least[peers.rows].max())
    found = []
    parts = shown.parts or (Part(None, None, shown.estimate, shown.bound),)
    for part, section in zip(parts, counts.sections, strict=True):
        least_gap = math.nan if math.isnan(part.estimate) else float(gaps[section.position])
        best, place = limit.gap(least_gap), part_name(part, within)
        found.append(Gauge(part.estimate, part.bound, best, place, section.stratum, section.cut))
    return found


def worst_first(limit: Limit, found: Sequence[Gauge]) -> list[Gauge]:
    return sorted(found, key=lambda gauge: -np.nan_to_num(limit.gap(gauge.bound), nan=2))


def axis_for(limit: Limit, found: Sequence[Gauge], before: float | None = None) -> Axis:
    values = [limit.value, before or math.nan, *(value for gauge in found for value in gauge[:3])]
    if not limit.higher_is_better:
        return Axis.from_zero([1.25 * limit.value, *values])
    low = max(math.floor(10 * np.nanmin(values) - 0.5) / 10, 0)
    high = 1 if limit.is_ratio else min(math.ceil(10 * np.nanmax(values) + 0.5) / 10, 1)
    return Axis(low, high, steps=4)
