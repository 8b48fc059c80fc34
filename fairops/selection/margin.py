"""Setting a rule's weights on cross-fitted scores, with a margin that allows for having done so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
_NEAR = 3.0  # resolutions of the loss; a contender that is further behind wins in no resample
_SPARE_RISK = 0.2  # of the allowed risk: what all the fairer points together may add to it
_FAIRER_BY = 0.1  # of the chosen rule's gap: the least step from one point to the next


@dataclass(frozen=True, eq=False)
class Contender:
    scores: HeldOutScores
    mitigates: bool
    handicap: float  # added to its loss when it is compared with others
    averaging: Averaging
    known: Sequence[Floats] = ()  # weights that its best trial found

    @property
    def is_card(self) -> bool:
        return self.averaging.is_card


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
    is_resample: bool = False

    def choose(self) -> list[Settled]:
        """The best safe rule and then ever fairer ones; else the likeliest to keep the limits."""
        each = self._each(None)
        best, optimism = self._best(each), None
        if best.test.is_safe:
            reach = best.merit[0] + _NEAR * self.goal.objective.resolution(best.test.counts)
            near = [own for own in each if own.is_acceptable and own.merit[0] <= reach] or [best]
            search = replace(self, contenders=[self.contenders[own.position] for own in near])
            optimism = search._optimism(replace(best, position=near.index(best)))
            each = self._each(optimism)
            best = self._best(each)
        return [best, *self._fairer(best, each, optimism)] if best.is_acceptable else [best]

    def _fairer(self, best: Settled, each: list[Settled], optimism: Floats | None) -> list[Settled]:
        """Rules with ever narrower gaps, so safe that the error level holds whichever is picked."""
        goal, is_card = self.goal, self.contenders[best.position].is_card
        movable = [own for own in each if self.contenders[own.position].mitigates]
        gaps = [limit for limit in goal.limits if limit.compares_groups]
        if not movable or not gaps:
            return []

        def gap(settled: Settled) -> float:
            return worst_gap(gaps, settled.test.counts)

        def remoteness(own: Settled) -> tuple[Any, ...]:
            return own is not best, self.contenders[own.position].is_card != is_card, own.rank

        last, spare = min(movable, key=remoteness), _SPARE_RISK * allowed_risk(self.confidence)
        scores, found = self.contenders[last.position].scores, [best]
        aim = goal.aim_from(self._least_caution(best.test.counts) + 1, best.test.counts)
        for fairer in goal.fairer_aims(aim, best.test.counts):
            weights = scores.solve(fairer, last.weights, last.test.shift)
            last = self._try(last.position, weights, optimism)
            is_step = gap(last) <= gap(found[-1]) - _FAIRER_BY * gap(best)
            if last.is_acceptable and is_step and last.test.risk <= spare:
                found.append(last)
                spare -= last.test.risk
        return found[1:]

    def _optimism(self, first: Settled) -> Floats:
        """Efron's bootstrap of the whole choice: each event's true rate less its measured one.

        A resample stands for the rows, and the rows for the truth. What a rule that is held fixed
        would show too is mere noise, and is taken off.
        """
        rng, total = np.random.default_rng(self.goal.seed), np.zeros(len(self._rates(first)))
        for _ in range(_RESAMPLES):
            resample = self._take(*self.contenders[0].scores.groups.resample(rng))
            chosen = resample._best(resample._each(None))
            total += self._rates(chosen) - resample._rates(chosen)
            total -= self._rates(first) - resample._rates(first)
        return total / _RESAMPLES

    def _take(self, rows: Ints, groups: Groups) -> MarginSearch:
        taken = [replace(each, scores=each.scores.take(rows, groups)) for each in self.contenders]
        return replace(self, contenders=taken, is_resample=True)

    def _rates(self, settled: Settled) -> Floats:
        counts = self.contenders[settled.position].scores.counts(settled.weights)
        return np.nan_to_num(self.goal.constraints.rates(counts))

    def _each(self, optimism: Floats | None) -> list[Settled]:
        return [self._settle(position, optimism) for position in range(len(self.contenders))]

    def _best(self, each: list[Settled]) -> Settled:
        """A scorecard wins unless another rule is better by a standard error."""
        best, objective = min(each, key=lambda own: own.rank), self.goal.objective
        cards = [own for own in each if own.is_acceptable and self.contenders[own.position].is_card]
        card = min(cards, key=lambda own: own.rank, default=best)
        behind = objective.loss(card.test.counts) - objective.loss(best.test.counts)
        return card if behind <= objective.resolution(best.test.counts) else best

    def _settle(self, position: int, optimism: Floats | None) -> Settled:
        """The least cautious weights that are safe, else those with the least risk."""
        contender = self.contenders[position]
        tried = [self._try(position, contender.scores.unadjusted(), optimism)]
        least = self._least_caution(tried[0].test.counts)
        # Where approvals are the objective, a rule that is safe as it is may approve too few.
        if contender.mitigates and not (
            tried[0].test.is_safe and self.goal.objective.needs_outcomes
        ):
            tried += self._walk(tried[0], least, optimism)
        if not tried[-1].is_acceptable:  # it stalled or collapsed; a bolder rule may be nearer
            known = [self._try(position, weights, optimism) for weights in contender.known]
            bold = min(known, key=lambda settled: settled.rank, default=tried[-1])
            tried += [*known, *(self._walk(bold, least, optimism) if bold.is_acceptable else ())]
        return min(tried, key=lambda settled: settled.rank)

    def _walk(self, last: Settled, least: float, optimism: Floats | None) -> Iterator[Settled]:
        """From `last`, a rule for each caution from the `least` up, until one is safe."""
        scores = self.contenders[last.position].scores
        for step, further in enumerate(_FURTHER):
            aim = self.goal.aim_from(least + further, last.test.counts)
            weights = scores.solve(aim, last.weights, last.test.shift if step else None)
            yield (last := self._try(last.position, weights, optimism))
            if last.test.is_safe:
                return

    def _try(self, position: int, weights: Floats, optimism: Floats | None) -> Settled:
        goal, contender = self.goal, self.contenders[position]
        counts = contender.scores.counts(weights)
        tiers = contender.scores.tiers(weights)
        shift = contender.averaging.shift(weights, tiers) + (0 if optimism is None else optimism)
        is_rounded = contender.is_card and not self.is_resample  # that card is what is certified
        rounding = contender.averaging.rounding(weights, tiers) if is_rounded else 0 * shift
        test = CrossFitted(goal.limits, counts, self.confidence, shift, rounding)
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
