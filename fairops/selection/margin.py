"""The search for a rule's weights, with the safety margin that its evidence needs.

A rule that is aimed exactly at a limit breaks it half the time. So each contender is solved at ever
greater caution, in standard errors inside the limits, until its risk is low enough.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..adjustment.scores import HeldOutScores
from ..evidence.assessment import is_nearly_one_answer
from ..evidence.cross_fitted import CrossFitted
from ..fairness.counts import Counts
from ..fairness.groups import Groups
from ..fairness.limits import measure, worst_gap
from ..fairness.power import allowed_risk
from ..fairness.rates import SELECTION, Floats, Ints
from ..methods.goal import Goal
from .averaging import Averaging, Shipped
from .ladder import FIRST_RISK, Forecast, caution_for

# Added in turn to the least caution that could be safe, in standard errors.
_FURTHER = (0.04, 0.08, 0.14, 0.22, 0.32, 0.45, 0.6, 0.8, 1.1, 1.5, 2.2, 3.5)
_SHORT_WALK = (_FURTHER[0], 1.1, _FURTHER[-1])  # where the rows are too few for any to be safe
_RESAMPLES = 24  # of the bootstrap, each of which repeats the whole choice
_NEAR = 3.0  # resolutions of the loss; a contender that is further behind wins in no resample
_SPARE_RISK = 0.2  # of the allowed risk: what all the fairer points together may add to it
_FAIRER = (0.75, 0.5, 0.25, 0.0)  # of the best rule's gap: the other points that a run offers
_BOLDER = (0.06, 0.15, 0.3, 0.5, 0.7, 0.88)  # each further rung's chance to fail on sealed rows
_FAIRER_BY = 0.1  # of the chosen rule's gap: the least step from one point to the next


@dataclass(frozen=True, eq=False)
class Contender:
    """An ensemble as the search sees it: its held-out scores, and the rule that it would serve."""

    scores: HeldOutScores
    mitigates: bool
    handicap: float  # added to its loss when it is compared with others
    averaging: Averaging
    known: Sequence[Floats] = ()  # weights that its best trial found

    @property
    def is_card(self) -> bool:
        return self.averaging.is_card

    @cached_property
    def unadjusted_counts(self) -> Counts:
        return self.scores.counts(self.scores.unadjusted())


@dataclass(frozen=True, eq=False)
class Settled:
    """A contender's weights, and what the rows show of them."""

    position: int  # of its contender
    weights: Floats
    test: CrossFitted | Forecast
    loss: float  # with the contender's handicap
    has_gain: bool  # a near-constant has little variance, so it would pass when nothing else can
    shipped: Shipped

    @property
    def is_adjusted(self) -> bool:
        """Whether any weight but the cut-off's is set."""
        return bool(self.weights[..., :-1].any())

    @property
    def is_useful(self) -> bool:
        """Whether it beats a constant answer, and would be served as it was measured."""
        return self.has_gain and self.shipped.agrees

    @property
    def is_acceptable(self) -> bool:
        return self.is_useful and self.test.is_safe

    @property
    def rank(self) -> tuple[float, ...]:
        """Lower is better: by its loss if it is safe, else by its risk and its gap."""
        flaws = not self.has_gain, not self.shipped.agrees, not self.test.is_safe
        if self.test.is_safe:
            return *flaws, self.loss
        return *flaws, self.test.risk, worst_gap(self.test.limits, self.test.counts)


@dataclass(frozen=True, eq=False)
class MarginSearch:
    """The rules that contend, each with its scores on the same held-out rows."""

    contenders: Sequence[Contender]
    goal: Goal
    confidence: float
    least_gain: float  # over a constant answer; a rule with less has all but collapsed
    is_sealed: bool
    is_resample: bool = False  # whether the rows are a bootstrap resample

    def choose(self) -> tuple[Settled, list[Settled]]:
        """The best safe rule, else the likeliest to keep the limits; and all points, fairest first.

        Rules that are fairer still come before it. For sealed rows, bolder ones come after it.
        """
        rules = self._settle_all(None)
        best, optimism = self._best(rules), None
        if best.test.is_safe and not self.is_sealed:
            reach = best.loss + _NEAR * self.goal.objective.resolution(best.test.counts)
            near = [rule for rule in rules if rule.is_acceptable and rule.loss <= reach] or [best]
            search = replace(self, contenders=[self.contenders[rule.position] for rule in near])
            optimism = search._optimism(replace(best, position=near.index(best)))
            rules = self._settle_all(optimism)
            best = self._best(rules)
        fairer = self._fairer(best, rules, optimism) if best.is_acceptable else []
        bolder = self._bolder(best) if self.is_sealed else []
        if self.is_sealed and self.goal.score and best.is_adjusted:
            # Last of all, the sealed rows may pass the score as it is.
            as_it_is = [rule for rule in rules if not self.contenders[rule.position].mitigates]
            bolder = [rule for rule in bolder if rule.is_adjusted]
            bolder += [rule for rule in as_it_is if rule.is_useful]
        return best, [*reversed(fairer), best, *bolder]

    def _fairer(
        self, best: Settled, rules: list[Settled], optimism: Floats | None
    ) -> list[Settled]:
        """Rules with ever narrower gaps, so safe that together they add little risk."""
        goal, is_card, counts = self.goal, self.contenders[best.position].is_card, best.test.counts
        movable = [rule for rule in rules if self.contenders[rule.position].mitigates]
        gaps = [limit for limit in goal.limits if limit.compares_groups]
        if not movable or not gaps or worst_gap(gaps, counts) == 0:
            return []

        def gap(settled: Settled) -> float:
            return worst_gap(gaps, settled.test.counts)

        def remoteness(rule: Settled) -> tuple[Any, ...]:
            return rule is not best, self.contenders[rule.position].is_card != is_card, rule.rank

        last = min(movable, key=remoteness)
        spare = _SPARE_RISK * allowed_risk(self.confidence)
        scores, points = self.contenders[last.position].scores, [best]
        aim = goal.aim_from(self._least_caution(counts) + 1, counts)
        widths = np.array([limit.gap(measure(limit.metric, counts)) for limit in goal.limits])
        current_gaps = np.fmin(aim.allowed, widths[aim.limit])
        for share in _FAIRER:
            fairer = aim.allowing(np.where(aim.is_pair, share * current_gaps, aim.allowed))
            weights = scores.solve(fairer, last.weights, last.test.shift)
            last = self._try(last.position, weights, optimism)
            is_step = gap(last) <= gap(points[-1]) - _FAIRER_BY * gap(best)
            if last.is_acceptable and is_step and last.test.risk <= spare:
                points.append(last)
                spare -= last.test.risk
        return points[1:]

    def _bolder(self, best: Settled) -> list[Settled]:
        """Rules with ever less loss, which are ever less sure to pass on the sealed rows.

        They are tested after `best`, so a failure loses only the rules that come after it.
        """
        contender, points, last = self.contenders[best.position], [best], best
        is_safe_as_it_is = not best.is_adjusted and best.test.is_safe
        if not contender.mitigates or (is_safe_as_it_is and self.goal.objective.needs_outcomes):
            return []
        for risk in _BOLDER:
            aim = self.goal.aim_from(
                caution_for(risk, self.goal, self.confidence), last.test.counts
            )
            weights = contender.scores.solve(aim, last.weights, last.test.shift)
            last = self._try(best.position, weights, None)
            if last.is_useful and last.loss < points[-1].loss:
                points.append(last)
        return points[1:]

    def _optimism(self, first: Settled) -> Floats:
        """Efron's bootstrap of the whole choice: each event's true rate less its measured one.

        A resample stands for the rows, and the rows for the truth. What a rule that is held fixed
        would show too is mere noise, and is taken off.
        """
        rng, total = np.random.default_rng(self.goal.seed), np.zeros(len(self._rates(first)))
        for _ in range(_RESAMPLES):
            resample = self._on_rows(*self.contenders[0].scores.groups.resample(rng))
            chosen = resample._best(resample._settle_all(None))
            total += self._rates(chosen) - resample._rates(chosen)
            total -= self._rates(first) - resample._rates(first)
        return total / _RESAMPLES

    def _on_rows(self, rows: Ints, groups: Groups) -> MarginSearch:
        taken = [
            replace(contender, scores=contender.scores.take(rows, groups))
            for contender in self.contenders
        ]
        return replace(self, contenders=taken, is_resample=True)

    def _rates(self, settled: Settled) -> Floats:
        counts = self.contenders[settled.position].scores.counts(settled.weights)
        return np.nan_to_num(self.goal.constraints.rates(counts))

    def _settle_all(self, optimism: Floats | None) -> list[Settled]:
        return [self.settle(position, optimism) for position in range(len(self.contenders))]

    def _best(self, rules: list[Settled]) -> Settled:
        """The rule with the best rank, or a scorecard that is within a standard error of it."""
        best, objective = min(rules, key=lambda rule: rule.rank), self.goal.objective
        rivals = [rule for rule in rules if rule.is_acceptable]
        if self.is_sealed and best.is_useful and not rivals and best.test.risk < _BOLDER[-1]:
            # The sealed rows may yet pass one, so among about equal chances the loss decides.
            riskiest = best.test.risk + FIRST_RISK
            rivals = [rule for rule in rules if rule.is_useful and rule.test.risk <= riskiest]
            best = min(rivals, key=lambda rule: rule.loss)
        cards = [rule for rule in rivals if self.contenders[rule.position].is_card]
        card = min(cards, key=lambda rule: rule.loss, default=best)

        def plain_loss(rule: Settled) -> float:
            return rule.loss - self.contenders[rule.position].handicap

        behind = plain_loss(card) - plain_loss(best)
        return card if behind <= objective.resolution(best.test.counts) else best

    def settle(self, position: int, optimism: Floats | None = None) -> Settled:
        """A contender's least cautious weights that are safe, else those with the least risk."""
        contender = self.contenders[position]
        tried = [self._try(position, contender.scores.unadjusted(), optimism)]
        least = self._least_caution(tried[0].test.counts)
        # Where approvals are the objective, a rule that is safe as it is may approve too few.
        is_done = tried[0].test.is_safe and self.goal.objective.needs_outcomes
        if contender.mitigates and not is_done:
            tried += self._walk(tried[0], least, optimism)
        if not tried[-1].is_acceptable:  # it stalled or collapsed; a bolder rule may be nearer
            known = [self._try(position, weights, optimism) for weights in contender.known]
            bold = min(known, key=lambda settled: settled.rank, default=tried[-1])
            tried += known
            if bold.is_acceptable:
                tried += self._walk(bold, least, optimism)
        return min(tried, key=lambda settled: settled.rank)

    def _walk(self, last: Settled, least: float, optimism: Floats | None) -> Iterator[Settled]:
        """From `last`, a rule for each caution from the `least` up, until one is safe."""
        scores = self.contenders[last.position].scores
        for step, further in enumerate(_FURTHER):
            if further not in _SHORT_WALK and self.lacks_rows(last.test.counts):
                continue
            aim = self.goal.aim_from(least + further, last.test.counts)
            weights = scores.solve(aim, last.weights, last.test.shift if step else None)
            last = self._try(last.position, weights, optimism)
            yield last
            if last.test.is_safe and last.shipped.agrees:
                return

    def _try(self, position: int, weights: Floats, optimism: Floats | None) -> Settled:
        """Measure these weights. If a tie splits the folds, first move the cut-off clear of it."""
        settled = self._measure(position, weights, optimism)
        if settled.shipped.agrees or self.goal.objective.approve is not None:
            return settled
        # At the share that the served rule favours, all the folds take the tied people's same side.
        clear = self.contenders[position].scores.at_share(weights, settled.shipped.shares[-1])
        return self._measure(position, clear, optimism)

    def _measure(self, position: int, weights: Floats, optimism: Floats | None) -> Settled:
        """What the out-of-fold scores show of one contender at these weights."""
        goal, contender = self.goal, self.contenders[position]
        objective, averaging = goal.objective, contender.averaging
        counts, tiers = contender.scores.counts(weights), contender.scores.tiers(weights)
        shift = averaging.shift(weights, tiers) + (0 if optimism is None else optimism)
        shipped = Shipped(SELECTION.of(counts.cells[:, 0, 0]), True)
        if not self.is_resample:  # which is never served
            shipped = averaging.ship(weights, tiers, counts)
        has_share = objective.has_its_shares(shipped.shares, counts.effective_rows)
        if not (has_share and objective.approves_its_share(counts)):
            shipped = shipped._replace(agrees=False)
        test: CrossFitted | Forecast
        if self.is_sealed:
            test = Forecast(goal, counts, self.confidence, shift + shipped.rounding)
        else:
            test = CrossFitted(goal.limits, counts, self.confidence, shift, shipped.rounding)
        taught = contender.scores.taught_counts(weights) or counts
        has_gain = objective.beats_constant(taught) and objective.gain(taught) >= self.least_gain
        has_gain = has_gain and not self._flattens_a_stratum(contender, counts)
        # The user's own score is to change as little as it can, even where a change would pay.
        loss = contender.scores.changed(weights) if goal.score else objective.loss(taught)
        return Settled(position, weights, test, loss + contender.handicap, has_gain, shipped)

    def _flattens_a_stratum(self, contender: Contender, counts: Counts) -> bool:
        """Whether the rule closes some stratum's gap by giving nearly all of it one answer.

        The other strata's gain would hide that from a test of the whole table.
        """
        goal = self.goal
        if not counts.strata or not any(limit.compares_groups for limit in goal.limits):
            return False
        if goal.stratum_shares or not goal.objective.needs_outcomes:
            return False  # each stratum's share is fixed, or is itself the objective
        shares = SELECTION.of(counts.cells[-1, 1:, 0]).tolist()
        usual_shares = SELECTION.of(contender.unadjusted_counts.cells[-1, 1:, 0]).tolist()
        return any(map(is_nearly_one_answer, shares, usual_shares))

    def lacks_rows(self, counts: Counts) -> bool:
        """Whether, near these rates, the margin alone is wider than some limit."""
        return bool(self.goal.aim_from(self._least_caution(counts), counts).allowed.min() <= 0)

    def _least_caution(self, unadjusted: Counts) -> float:
        """The least caution, in standard errors, at which a rule could be safe.

        Each stratum that must be mended ends at its limit, so those strata share the risk.
        """

        def caution(sharing: int) -> float:
            if self.is_sealed:
                return caution_for(FIRST_RISK / sharing, self.goal, self.confidence)
            return float(ndtri(1 - allowed_risk(self.confidence) / sharing))

        aim = self.goal.aim_from(caution(1), unadjusted)
        excess = aim.excess(aim.rates(unadjusted))
        strata = {peers.stratum for peers in aim.peers if excess[peers.rows].max() > 0}
        return caution(max(len(strata), 1))
