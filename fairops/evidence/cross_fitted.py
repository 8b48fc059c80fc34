"""The test for a rule whose last few numbers were set on the very rows that vouch for it.

Its measured gaps are where we put them, so the true gaps differ from them by sampling noise alone,
and several may be near their limits at once. Hence the joint risk that any is broken, and not a
test of each. See docs/certificate.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import betaincinv, ndtr

from ..fairness.constraints import Constraints
from ..fairness.counts import Counts, Floats, Tally, divide
from ..fairness.limits import Limit, measure
from ..fairness.power import allowed_risk
from .assessment import Assessment, Verdict

_DRAWS = 8_000
_NODES = np.linspace(-4.5, 4.5, 19)  # normal deviates at which the exact limits are worked out


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """`optimism` is how far each event's true rate is expected to lie above its measured one."""

    limits: Sequence[Limit]
    pairs: Constraints
    counts: Counts
    confidence: float
    optimism: Floats | None = None
    supposed: tuple[Tally, Tally] | None = (
        None  # each event's hits and rows, in place of the counts'
    )

    @cached_property
    def risk(self) -> float:
        """The chance that any limit is truly broken. An undefined rate makes it 1."""
        allowed = np.array([limit.allowed for limit in self.limits])[:, None]
        return float(1 - (self._gaps <= allowed).all(axis=0).mean())

    @property
    def is_safe(self) -> bool:
        return self.risk <= allowed_risk(self.confidence) and all(
            limit.admits(measure(limit.metric, self.counts)) for limit in self.limits
        )

    @property
    def verdict(self) -> Verdict:
        plain = Assessment(self.limits, self.counts, self.confidence)
        return "certified" if self.is_safe else plain.verdict_if_uncertified

    @property
    def bounds(self) -> tuple[float, ...]:
        """For each limit, on the side that would break it."""
        level = 1 - allowed_risk(self.confidence)
        gaps = np.quantile(self._gaps, level, axis=1, method="inverted_cdf").tolist()
        return tuple(limit.gap(gap) for limit, gap in zip(self.limits, gaps, strict=True))

    @cached_property
    def _gaps(self) -> Floats:
        """Draws of each limit's true gap."""
        high, low = _true_rates(*self.supposed or self.pairs.tally(self.counts))
        gaps = self._gaps_of(high, low)
        if self.optimism is None or not self.optimism.any():
            return gaps
        shift = self.optimism[:, None]
        # The estimate of optimism has noise of its own, which must not help a rule to pass.
        return np.maximum(gaps, self._gaps_of(high + shift, low + shift))

    def _gaps_of(self, high: Floats, low: Floats) -> Floats:
        gaps = np.zeros((len(self.limits), _DRAWS))
        for position, highs, lows in self.pairs.peers:
            top, bottom = high[highs].max(axis=0), low[lows].min(axis=0)
            is_ratio = self.limits[position].is_ratio
            gap = 1 - divide(bottom, top) if is_ratio else top - bottom
            gaps[position] = np.maximum(gaps[position], gap)
        return gaps


def _true_rates(hits: Tally, sizes: Tally) -> tuple[Floats, Floats]:
    """Draws of each event's rate from Clopper and Pearson's upper limits, and from the lower."""
    hits, sizes, levels = hits[:, None], sizes[:, None], ndtr(_NODES)
    upper = np.where(hits < sizes, betaincinv(hits + 1, sizes - hits, levels), 1.0)
    lower = np.where(hits > 0, betaincinv(hits, sizes - hits + 1, levels), 0.0)
    node, share = _deviates(len(hits))

    def drawn(limits: Floats) -> Floats:
        limits = np.where(sizes > 0, limits, np.nan)
        below, step = (np.take_along_axis(each, node, 1) for each in (limits, np.diff(limits)))
        return np.asarray(below + share * step)

    return drawn(upper), drawn(lower)


@cache
def _deviates(events: int) -> tuple[Tally, Floats]:
    """Fixed normal draws, each as the node below it and its share of the way to the next."""
    half = np.random.default_rng(0).standard_normal((events, _DRAWS // 2))
    half /= np.sqrt((half**2).mean(axis=1, keepdims=True))
    place = np.interp(np.hstack([half, -half]), _NODES, np.arange(len(_NODES)))
    node = np.minimum(place.astype(np.intp), len(_NODES) - 2)
    return node, place - node
