"""The test for a rule whose last few numbers were set on the very rows that vouch for it.

Its measured gaps are where we put them, so the true gaps differ from them by sampling noise alone,
and several may be near their limits at once. Hence the joint risk that any is broken, and not a
test of each. See docs/certificate.md.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import betaincinv, ndtr

from ..fairness.bounds import Evidence, bound_limits
from ..fairness.constraints import Constraints
from ..fairness.limits import measure
from ..fairness.power import allowed_risk
from ..fairness.rates import Floats, Tally, divide
from .assessment import Assessment

_DRAWS = 8_000  # of the true rates; they are the same in every run
_NODES = np.linspace(-4.5, 4.5, 19)  # normal deviates at which the exact limits are worked out


@dataclass(frozen=True, eq=False)
class CrossFitted(Assessment):
    """An assessment of out-of-fold decisions, by the joint risk that any limit is broken.

    The served rule's true rates may lie above or below those measured on the folds.

    Attributes:
        optimism: For each event, by about how much they lie above, from having been chosen.
        rounding: The same, as counted on these rows, from making the rule one table of points.
    """

    optimism: Floats | float = 0.0
    rounding: Floats | float = 0.0

    @property
    def shift(self) -> Floats:
        """What the solver should add to each rate when it aims.

        The rates must be safe both with their optimism and without, so half of it is added.
        """
        return np.asarray(self.rounding + self.optimism / 2)

    @cached_property
    def risk(self) -> float:
        """The chance that any limit is truly broken. An undefined rate makes it 1."""
        return joint_risk(self._pairs, self._gaps)

    @property
    def is_safe(self) -> bool:
        return self.risk <= allowed_risk(self.confidence) and all(
            limit.admits(measure(limit.metric, self.counts)) for limit in self.limits
        )

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        plain = bound_limits(self.limits, self.counts, self.confidence)
        gaps = np.zeros((len(self.limits), self.counts.cuts, len(self.counts.strata) or 1, _DRAWS))
        for peers, drawn in zip(self._pairs.peers, self._gaps, strict=True):
            place = peers.limit, peers.cut, peers.stratum
            gaps[place] = np.maximum(gaps[place], drawn)
        bounds = np.quantile(gaps, 1 - allowed_risk(self.confidence), -1, method="inverted_cdf")
        return tuple(
            Evidence.of(tested.limit, self.counts, by_part, tested.proof)
            for tested, by_part in zip(plain, bounds, strict=True)
        )

    @property
    def _pairs(self) -> Constraints:
        return Constraints.on(self.limits, self.counts)

    @cached_property
    def _gaps(self) -> Floats:
        pairs = self._pairs
        high, low = true_rates(pairs.tally(self.counts, 1), pairs.tally(self.counts, -1))
        rounding = np.array(self.rounding, np.float32).reshape(-1, 1)
        optimism = np.array(self.optimism, np.float32).reshape(-1, 1)
        high, low = high + rounding, low + rounding
        gaps = true_gaps(pairs, high, low)
        if not optimism.any():
            return gaps
        # The estimate of optimism has noise of its own, which must not help a rule to pass.
        return np.maximum(gaps, true_gaps(pairs, high + optimism, low + optimism))


def joint_risk(pairs: Constraints, gaps: Floats) -> float:
    """The share of the draws of `true_gaps` in which any gap is wider than is allowed."""
    allowed = np.array([pairs.allowed[peers.rows].min() for peers in pairs.peers])[:, None]
    return float(1 - (gaps <= allowed).all(axis=0).mean())


def true_gaps(pairs: Constraints, high: Floats, low: Floats) -> Floats:
    """Draws of the widest gap among each of `pairs.peers`, from those of `true_rates`."""
    gaps = np.empty((len(pairs.peers), _DRAWS), np.float32)
    for number, peers in enumerate(pairs.peers):
        top, bottom = high[peers.high].max(axis=0), low[peers.low].min(axis=0)
        is_ratio, is_pair = pairs.is_ratio[peers.rows[0]], pairs.is_pair[peers.rows[0]]
        if is_pair:
            gaps[number] = 1 - divide(bottom, top) if is_ratio else top - bottom
        else:
            gaps[number] = 1 - bottom if is_ratio else top
    return gaps


def true_rates(most: tuple[Tally, Tally], least: tuple[Tally, Tally]) -> tuple[Floats, Floats]:
    """Draws of each event's rate from Clopper and Pearson's upper limits, and from the lower.

    The arguments are its hits and rows, with unknown outcomes filled in to raise and to lower it.
    """
    levels = ndtr(_NODES)
    hits, sizes = (tally[:, None] for tally in most)
    upper = np.where(hits < sizes, betaincinv(hits + 1, sizes - hits, levels), 1.0)
    upper = np.where(sizes > 0, upper, np.nan)
    hits, sizes = (tally[:, None] for tally in least)
    lower = np.where(hits > 0, betaincinv(hits, sizes - hits + 1, levels), 0.0)
    lower = np.where(sizes > 0, lower, np.nan)
    node, share = _deviates(len(hits))

    def drawn(limits: Floats) -> Floats:
        single = limits.astype(np.float32).ravel()
        return np.asarray(single[node] + share * np.diff(single)[node])

    return drawn(upper), drawn(lower)


@cache
def _deviates(events: int) -> tuple[Tally, Floats]:
    """Fixed normal draws, each as the node below it, and its share of the way to the next.

    Nodes are numbered through all the events.
    """
    half = np.random.default_rng(0).standard_normal((events, _DRAWS // 2))
    half /= np.sqrt((half**2).mean(axis=1, keepdims=True))
    place = np.interp(np.hstack([half, -half]), _NODES, np.arange(len(_NODES)))
    node = np.minimum(place.astype(np.intp), len(_NODES) - 2)
    return node + len(_NODES) * np.arange(events)[:, None], (place - node).astype(np.float32)
