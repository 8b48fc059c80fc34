"""Setting a rule's weights on cross-fitted scores, with a margin that allows for having done so."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..evidence.cross_fitted import CrossFitted
from ..fairness.counts import Counts
from ..fairness.groups import Groups
from ..fairness.limits import worst_gap
from ..fairness.power import allowed_risk
from ..fairness.rates import Floats, Ints
from ..methods.adjustment import HeldOutScores
from ..methods.goal import Goal
from .averaging import Averaging

# Added in turn to the least caution that could be safe, in standard errors.
_FURTHER = (0.04, 0.08, 0.14, 0.22, 0.32, 0.45, 0.6, 0.8, 1.1, 1.5, 2.2, 3.5)
_RESAMPLES = 24


@dataclass(frozen=True, eq=False)
class Contender:
    scores: HeldOutScores
    mitigates: bool
    handicap: float  # added to its loss when it is compared with others
    averaging: Averaging
    known: Sequence[Floats] = ()  # weights that its best trial found


@dataclass(frozen=True, eq=False)
class Settled:
    """A contender's weights, and what the rows show of them."""

    position: int
    weights: Floats
    test: CrossFitted
    is_useful: bool
    merit: tuple[float, float]  # its loss if it is safe, else its risk and its gap

    @property
    def is_acceptable(self) -> bool:
        return self.is_useful and self.test.is_safe

    @property
    def rank(self) -> tuple[bool, bool, float, float]:
        """Lower is better."""
        return not self.is_useful, not self.test.is_safe, *self.merit


@dataclass(frozen=True, eq=False)
class MarginSearch:
    """The rules that contend, each with its scores on the same held-out rows."""

    contenders: Sequence[Contender]
    goal: Goal
    confidence: float
    least_gain: float

    def choose(self) -> Settled:
        """The best rule that is safe, else the likeliest to keep the limits."""
        first = self._best(None)
        return self._best(self._optimism(first)) if first.test.is_safe else first

    def _optimism(self, first: Settled) -> Floats:
        """Efron's bootstrap of the whole choice: each event's true rate less its measured one.

        A resample stands for the rows, and the rows for the truth. What a rule that is held fixed
        would show too is mere noise, and is taken off.
        """
        rng, total = np.random.default_rng(self.goal.seed), np.zeros(len(self._rates(first)))
        for _ in range(_RESAMPLES):
            resample = self._take(*self.contenders[0].scores.groups.resample(rng))
            chosen = resample._best(None)
            total += self._rates(chosen) - resample._rates(chosen)
            total -= self._rates(first) - resample._rates(first)
        return total / _RESAMPLES

    def _take(self, rows: Ints, groups: Groups) -> MarginSearch:
        taken = [replace(each, scores=each.scores.take(rows, groups)) for each in self.contenders]
        return replace(self, contenders=taken)

    def _rates(self, settled: Settled) -> Floats:
        counts = self.contenders[settled.position].scores.counts(settled.weights)
        return np.nan_to_num(self.goal.constraints.rates(counts))

    def _best(self, optimism: Floats | None) -> Settled:
        each = (self._settle(position, optimism) for position in range(len(self.contenders)))
        return min(each, key=lambda settled: settled.rank)

    def _settle(self, position: int, optimism: Floats | None) -> Settled:
        """The least cautious weights that are safe, else those with the least risk."""
        tried = self._walk(position, optimism)
        if not tried[-1].is_acceptable:  # it stalled or collapsed; a bolder rule may be nearer
            tried += (self._try(position, w, optimism) for w in self.contenders[position].known)
        return min(tried, key=lambda settled: settled.rank)

    def _walk(self, position: int, optimism: Floats | None) -> list[Settled]:
        """The unadjusted rule, then one for each caution until one is safe."""
        contender = self.contenders[position]
        scores, weights = contender.scores, contender.scores.unadjusted()
        tried = [self._try(position, weights, optimism)]
        least = self._least_caution(tried[0].test.counts)
        for step, further in enumerate(_FURTHER if contender.mitigates else ()):
            # Where approvals are the objective, a rule that is safe as it is may approve too few.
            if tried[-1].test.is_safe and (step or self.goal.objective.needs_outcomes):
                break
            aim = self.goal.aim_from(least + further, tried[-1].test.counts)
            # The rates must be safe with their shift and without, so the aim is between the two.
            shift = tried[-1].test.optimism if step else None
            weights = scores.solve(aim, weights, None if shift is None else shift / 2)
            tried.append(self._try(position, weights, optimism))
        return tried

    def _try(self, position: int, weights: Floats, optimism: Floats | None) -> Settled:
        goal, contender = self.goal, self.contenders[position]
        counts = contender.scores.counts(weights)
        shift = contender.averaging.shift(weights, contender.scores.tiers(weights))
        shift = shift + (0 if optimism is None else optimism)
        test = CrossFitted(goal.limits, counts, self.confidence, shift)
        loss = goal.objective.loss(counts) + contender.handicap
        merit = (loss, 0.0) if test.is_safe else (test.risk, worst_gap(goal.limits, counts))
        return Settled(position, weights, test, self._is_useful(counts), merit)

    def _is_useful(self, counts: Counts) -> bool:
        """A near-constant has little variance, so it would pass when nothing else can."""
        objective = self.goal.objective
        return (
            objective.approves_its_share(counts)
            and objective.beats_constant(counts)
            and objective.gain(counts) >= self.least_gain
        )

    def _least_caution(self, unadjusted: Counts) -> float:
        """Each stratum that must be mended ends at its limit, so they share the risk."""
        risk = allowed_risk(self.confidence)
        aim = self.goal.aim_from(float(ndtri(1 - risk)), unadjusted)
        excess = aim.excess(aim.rates(unadjusted))
        strata = {own.stratum for own in aim.peers if excess[own.rows].max() > 0}
        return float(ndtri(1 - risk / max(len(strata), 1)))
