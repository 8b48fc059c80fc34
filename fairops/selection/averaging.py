"""The rule that is served, the mean of the fold models, and how its rates differ from theirs.

The evidence is about the folds. The two agree if the learner is stable. They do not if, say, one
fold favours everyone: its rows then show no gap, while the mean still has one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..fairness.counts import count, tabulate
from ..fairness.rates import Bools, Floats, Ints, divide
from ..learners.merging import in_points, mean_of, merged
from ..methods.adjustment import cuts_at
from ..methods.cards import on_one_card
from ..methods.families import Family, combine
from ..methods.goal import Goal
from ..methods.sample import Sample
from ..model.model import passes
from .candidates import Served

_MOST_ROWS = 8_000
_NOISE = 2.0  # standard errors of a shift, which are taken off it
# Times the anchors' weights. Each rounds to other whole points, and so to slightly other rates.
_PULLS = (1.0, 1.03, 0.97, 1.06, 0.94, 1.1, 1.15, 1.22)
_CLOSE = 0.002


@dataclass(frozen=True, eq=False)
class Averaging:
    families: Sequence[Sequence[Family]]  # by trial, then fold
    everyone: Sample
    rows: Sample  # some of `everyone`, on which all folds are compared
    goal: Goal
    is_card: bool

    def serve(self, weights: Floats, tiers: Sequence[float]) -> Served:
        """The mean of the folds' rules, as one rule; a scorecard in whole points."""
        if self.is_card:
            return self._nearest_card(weights, tiers)[0]
        families = [family for own in self.families for family in own]
        return self._cut(families, weights, self._decisions(weights, tiers)[2])

    def shift(self, weights: Floats, tiers: Sequence[float]) -> Floats:
        """For each event, the mean's rate less the folds' mean rate, beyond chance."""
        rows, pairs = self.rows, self.goal.constraints
        margins, folds, cuts = self._decisions(weights, tiers)
        served = margins >= cuts[:, None]

        def sums(amounts: Floats) -> Floats:
            return tabulate(rows.outcomes, served, rows.groups, amounts)[pairs.place]

        (hit, among), cells = pairs.masks(), sums(rows.row_weights)
        hits, sizes = ((cells * mask).sum(axis=(1, 2)) for mask in (hit, among))
        residuals = hit - np.nan_to_num(divide(hits, sizes))[:, None, None] * among
        # What favouring a row of each outcome, in place of refusing it, does to the rate.
        slopes = np.nan_to_num(divide(np.diff(residuals)[..., 0], sizes[:, None]))
        change = rows.row_weights * (served - folds)
        shift = (slopes * sums(change).sum(axis=2)).sum(axis=1)
        noise = _NOISE * np.sqrt((slopes**2 * sums(change**2).sum(axis=2)).sum(axis=1))
        return np.asarray(shift - shift.clip(-noise, noise))

    def rounding(self, weights: Floats, tiers: Sequence[float]) -> Floats:
        """For each event, the served scorecard's rate less the mean's, on all the rows."""
        return self._nearest_card(weights, tiers)[1]

    def _nearest_card(self, weights: Floats, tiers: Sequence[float]) -> tuple[Served, Floats]:
        """Of a few cards in whole points, the one whose gaps are most like the mean's."""
        rows, pairs, mass = self.everyone, self.goal.constraints, self.everyone.groups.weights
        blocks = self.goal.strata.of(rows.inputs) if self.goal.strata else None
        cuts = self._decisions(weights, tiers)[2]
        passed = combine(self._all_terms, weights, blocks) >= cuts[:, None]
        shares = np.average(passed, axis=1, weights=mass).tolist()

        def rates(decisions: Bools) -> Floats:
            return np.nan_to_num(pairs.rates(count(rows.outcomes, decisions, rows.groups)))

        def card(pull: float) -> tuple[Served, Floats]:
            own = weights.copy()
            total = own[..., :-1].sum(axis=-1, keepdims=True)
            own[..., :-1] *= np.minimum(pull, 1 / total.clip(1e-9))
            margins = combine(self._card.terms(rows.inputs), own, blocks)
            rounded = in_points(
                *self._cut([self._card], own, cuts_at(margins, mass, shares)), rows.inputs
            )
            assert rounded is not None
            served = Served(*rounded)
            return served, rates(passes(served.rule.margin(rows.inputs), served.tiers)) - exact

        def distance(found: tuple[Served, Floats]) -> float:
            return float(np.abs(pairs.matrix @ found[1]).max())

        exact, best = rates(passed), None
        for pull in _PULLS if weights[..., :-1].any() else _PULLS[:1]:
            best = min(filter(None, [best, card(pull)]), key=distance)
            if distance(best) < _CLOSE:
                break
        assert best is not None
        return best

    def _cut(self, families: Sequence[Family], weights: Floats, cuts: Floats) -> Served:
        """The families' mean rule, with the last of the `cuts` as its decision."""
        *better, last = cuts.tolist()
        moved = weights + last * np.eye(weights.shape[-1])[-1]
        rule = merged(mean_of([family.rule_in(self.goal.strata, moved) for family in families]))
        return Served(rule, tuple(max(cut - last, 0.0) for cut in better))

    def _decisions(self, weights: Floats, tiers: Sequence[float]) -> tuple[Floats, Floats, Floats]:
        """The mean margins, the share of folds that pass each cut-off, and the mean's cut-offs."""
        margins = np.array([combine(own, weights, self._blocks) for own in self._terms])
        mean, folds = margins.mean(axis=0), np.mean([passes(own, tiers) for own in margins], axis=0)
        if self.goal.objective.approve is None:
            return mean, folds, np.zeros(1)
        # A mean varies less than its members, so at their cut-off it would miss their share.
        shares = np.average(folds, axis=1, weights=self.rows.groups.weights)
        return mean, folds, cuts_at(mean, self.rows.groups.weights, shares.tolist())

    @classmethod
    def of(
        cls, families: Sequence[Sequence[Family]], sample: Sample, goal: Goal, is_card: bool
    ) -> Averaging:
        everyone = sample.everyone or sample
        order = np.random.default_rng(0).permutation(len(everyone))[:_MOST_ROWS]
        # Trials share scorers, whose outputs on these rows are then worked out only once.
        rows = everyone.features.remember("averaged", lambda: everyone.take(order))
        return cls(families, everyone, rows, goal, is_card)

    @cached_property
    def _terms(self) -> Floats:
        """By [fold, term, row]."""
        terms = [[family.terms(self.rows.inputs) for family in own] for own in self.families]
        return np.asarray(np.mean(terms, axis=0))

    @cached_property
    def _all_terms(self) -> Floats:
        inputs = self.everyone.inputs
        return np.asarray(np.mean([f.terms(inputs) for own in self.families for f in own], axis=0))

    @cached_property
    def _card(self) -> Family:
        return on_one_card(self._all_terms, self.everyone)

    @cached_property
    def _blocks(self) -> Ints | None:
        return self.goal.strata.of(self.rows.inputs) if self.goal.strata else None
