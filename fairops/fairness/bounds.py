"""Confidence bounds: MOVER on one-sided Clopper-Pearson limits.

Over group sizes from 10 to 5,000, its worst error at a nominal 5% is 5.2%, where Wilson-based
bounds reach 17% and Wald's 86%.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from .constraints import Constraints
from .counts import Counts
from .gaps import Gap, widest_among
from .limits import Limit, widest_gaps
from .rates import Bools, Floats, Ints, Tally, divide


class Interval(NamedTuple):
    """Rates with their confidence limits; all three are NaN where there are no rows."""

    estimate: Floats
    lower: Floats
    upper: Floats

    def take(self, which: Ints) -> Interval:
        return Interval(self.estimate[which], self.lower[which], self.upper[which])


def clopper_pearson(hits: Tally, sizes: Tally, error: float) -> Interval:
    """Exact limits, each of which is wrong with probability at most `error`."""
    lower = np.where(hits > 0, betaincinv(hits, sizes - hits + 1, error), 0.0)
    upper = np.where(hits < sizes, betaincinv(hits + 1, sizes - hits, 1 - error), 1.0)
    empty = np.where(sizes == 0, np.nan, 0.0)
    return Interval(divide(hits, sizes), lower + empty, upper + empty)


def difference_upper(high: Interval, low: Interval, scale: Floats | float = 1.0) -> Floats:
    """An upper bound on `scale * high - low`."""
    reach = np.hypot(scale * (high.upper - high.estimate), low.estimate - low.lower)
    return np.asarray(scale * high.estimate - low.estimate + reach)


def ratio_lower(low: Interval, high: Interval) -> Floats:
    """A lower bound on `low / high`: the scale at which `difference_upper` reaches 0."""
    product = low.estimate * high.estimate
    below = low.lower * (2 * low.estimate - low.lower)
    above = high.upper * (2 * high.estimate - high.upper)
    # This form of the quadratic's root stays finite where `above` passes through 0.
    denominator = product + np.sqrt(np.maximum(product**2 - below * above, 0))
    return np.where(below == 0, 0 * product, divide(below, denominator))


class Part(NamedTuple):
    """What the rows show about a limit in one stratum and at one cut-off."""

    stratum: str | None
    tier: int | None  # the cut-off that admits this tier and the better ones; 1 is the best
    estimate: float
    bound: float


@dataclass(frozen=True)
class Evidence:
    """What some rows show about one limit. `bound` is on the side that would break it.

    With strata or tiers, `estimate` and `bound` are the worst of the `parts`. `proof` is the
    widest of the comparisons that refute the limit. It is not stored.
    """

    limit: Limit
    estimate: float
    bound: float
    refuted: bool
    parts: tuple[Part, ...] = ()
    shown_in_private: bool = False  # its figures are withheld, but the exact ones show the limit
    proof: Gap | None = None

    @classmethod
    def of(cls, limit: Limit, counts: Counts, gaps: Floats, proof: Gap | None) -> Evidence:
        """Gather a limit's evidence from `gaps`, the upper bounds by [cut-off, stratum]."""
        estimates = widest_gaps(limit.metric, counts).values
        gaps = np.minimum(gaps, 1)  # a margin added to a rate of a few people can overshoot
        bounds = 1 - gaps if limit.higher_is_better else gaps
        bounds = np.where(np.isnan(estimates), np.nan, bounds)
        parts = tuple(
            Part(
                section.stratum_name,
                section.tier,
                float(estimates[section.position]),
                float(bounds[section.position]),
            )
            for section in counts.sections
        )
        worst = np.min if limit.higher_is_better else np.max
        has_parts = bool(counts.strata) or counts.cuts > 1
        return cls(
            limit,
            float(worst(estimates)),
            float(worst(bounds)),
            refuted=proof is not None,
            parts=parts if has_parts else (),
            proof=proof,
        )

    @property
    def shown(self) -> bool:
        """Whether the estimate and its bound both keep the limit."""
        is_inside = self.limit.admits(self.bound) and self.limit.admits(self.estimate)
        return is_inside or self.shown_in_private


def gap_upper(pairs: Constraints, high: Interval, low: Interval) -> Floats:
    """An upper bound on each inequality's gap, from its events' limits as high and as low."""
    high, low = high.take(pairs.high), low.take(pairs.low)
    between = np.where(pairs.is_ratio, 1 - ratio_lower(low, high), difference_upper(high, low))
    floor_or_ceiling = np.where(pairs.is_ratio, 1 - low.lower, high.upper)
    return np.where(pairs.is_pair, between, floor_or_ceiling)


def bound_limits(
    limits: Sequence[Limit], counts: Counts, confidence: float
) -> tuple[Evidence, ...]:
    """The evidence for and against each limit, on decisions that these rows did not shape.

    Showing the limits is an intersection-union test, so every inequality gets the full error
    level. Refuting needs only one to fail, so there the level is divided among them. Unknown
    outcomes are filled in against whichever of the two is being tried.
    """
    pairs, error = Constraints.on(limits, counts), 1 - confidence
    most, least = pairs.tally(counts, 1), pairs.tally(counts, -1)
    upper = gap_upper(pairs, clopper_pearson(*most, error), clopper_pearson(*least, error))
    gaps = np.zeros((len(limits), counts.cuts, len(counts.strata) or 1))
    for peers in pairs.peers:
        section = peers.limit, peers.cut, peers.stratum
        gaps[section] = np.maximum(gaps[section], upper[peers.rows].max())

    is_refuted = refuted_inequalities(pairs, counts, confidence)

    def proof(position: int) -> Gap | None:
        refuted = is_refuted & (pairs.limit == position)
        return widest_among(limits[position], counts, pairs, refuted)

    return tuple(
        Evidence.of(limit, counts, gaps[position], proof(position))
        for position, limit in enumerate(limits)
    )


def refuted_inequalities(pairs: Constraints, counts: Counts, confidence: float) -> Bools:
    """Which inequalities the rows show to be broken. The error level is divided among them all."""
    error = (1 - confidence) / max(len(pairs.high), 1)
    high = clopper_pearson(*pairs.tally(counts, -1), error)
    low = clopper_pearson(*pairs.tally(counts, 1), error)
    reach = np.hypot(
        pairs.scale * (high.estimate - high.lower)[pairs.high],
        pairs.low_scale * (low.upper - low.estimate)[pairs.low],
    )
    return np.asarray(pairs.excess(high.estimate, low.estimate) > reach)
