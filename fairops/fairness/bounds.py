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
from .counts import Counts, Floats, Ints, Tally, divide
from .limits import Limit, measure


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


@dataclass(frozen=True)
class Evidence:
    """What some rows show about one limit. `bound` is on the side that would break it."""

    limit: Limit
    estimate: float
    bound: float
    refuted: bool

    @property
    def shown(self) -> bool:
        return self.limit.admits(self.bound) and self.limit.admits(self.estimate)


def bound_limits(
    limits: Sequence[Limit], counts: Counts, confidence: float
) -> tuple[Evidence, ...]:
    """The evidence for and against each limit.

    Showing the limits is an intersection-union test, so every inequality gets the full error
    level. Refuting needs only one to fail, so there the level is divided among them.
    """
    pairs = Constraints.on(limits, counts)
    hits, sizes = pairs.tally(counts)
    error = 1 - confidence
    plain = clopper_pearson(hits, sizes, error)
    high, low = plain.take(pairs.high), plain.take(pairs.low)
    differences, ratios = difference_upper(high, low), ratio_lower(low, high)

    strict = clopper_pearson(hits, sizes, error / len(pairs.high))
    high, low = strict.take(pairs.high), strict.take(pairs.low)
    reach = np.hypot(pairs.scale * (high.estimate - high.lower), low.upper - low.estimate)
    broken = pairs.excess(strict.estimate) - reach > 0

    evidence = []
    for position, limit in enumerate(limits):
        own = pairs.limit == position
        estimate = measure(limit.metric, counts)
        bound = ratios[own].min(initial=1) if limit.is_ratio else differences[own].max(initial=0)
        bound = np.nan if np.isnan(estimate) else bound
        evidence.append(Evidence(limit, estimate, float(bound), bool(broken[own].any())))
    return tuple(evidence)
