"""The rule that is served, the mean of the fold models, and how its rates differ from theirs.

The evidence is about the folds. The two agree if the learner is stable. They do not if, say, one
fold favours everyone: its rows then show no gap, while the mean still has one. Nor do they where
many people tie at the cut-off, since some folds favour them all and the others none.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..adjustment.bins import plain_card
from ..adjustment.cards import on_one_card
from ..adjustment.families import Blends, Family, combine
from ..adjustment.own_score import on_the_score
from ..adjustment.route import Route
from ..adjustment.scores import at_stratum_shares, cuts_at
from ..fairness.counts import Counts, count, tabulate
from ..fairness.rates import SELECTION, Bools, Floats, Ints, divide
from ..learners.merging import mean_of, merged
from ..learners.points import before_and_after, in_points, with_plain_points
from ..methods.goal import Goal
from ..methods.sample import Sample
from ..model.model import passes
from ..model.rules import Points, Rule
from .candidates import Served

_MOST_ROWS = 8_000  # on which the mean is compared with the folds
_NOISE = 2.0  # standard errors, within which two rates are taken to agree
_UNSEEN = 0.01  # a difference in the share favoured that no reader would act on
# Times the anchors' weights. Each rounds to other whole points, and so to slightly other rates.
_PULLS = (1.0, 1.03, 0.97, 1.06, 0.94, 1.1, 1.15, 1.22)
_CLOSE = 0.002  # a card whose gaps are this near the mean's ends the search; a convention


class Shipped(NamedTuple):
    """How the served rule's decisions compare with those that the folds were measured on."""

    shares: Floats  # of all the rows, above each of its cut-offs
    agrees: bool  # whether it favours about the reported share of every group, in every stratum
    rounding: Floats | float = 0.0  # for each event, a scorecard's rate less the folds' mean's


class _Decisions(NamedTuple):
    """The folds' rules and their mean, on the same rows."""

    margins: Floats  # of the mean, by row
    fold_shares: Floats  # by [cut-off, row], the share of the folds that pass the row
    cuts: Floats  # the mean's cut-offs, the decision last

    @property
    def passed(self) -> Bools:
        """By [cut-off, row], whether the mean passes the row."""
        return self.margins >= self.cuts[:, None]


class _Rounded(NamedTuple):
    """A scorecard in whole points, with the `exact` rule that it was rounded from."""

    table: Points
    tiers: tuple[float, ...]
    exact: Rule
    counts: Counts
    rounding: Floats


@dataclass(frozen=True, eq=False)
class Averaging:
    """The fold models of some trials, and the one served rule that their mean makes."""

    families: Sequence[Sequence[Family]]  # by trial, then fold
    everyone: Sample
    rows: Sample  # some of `everyone`, on which all folds are compared
    goal: Goal
    route: Route
    is_card: bool

    @classmethod
    def of(
        cls, families: Sequence[Sequence[Family]], route: Route, goal: Goal, is_card: bool
    ) -> Averaging:
        everyone = route.sample.everyone or route.sample
        order = np.random.default_rng(0).permutation(len(everyone))[:_MOST_ROWS]
        # Trials share scorers, whose outputs on these rows are then worked out only once.
        rows = everyone.features.remember("averaged", lambda: everyone.take(order))
        return cls(families, everyone, rows, goal, route, is_card)

    def serve(self, weights: Floats, tiers: Sequence[float]) -> Served:
        """The mean of the folds' rules, as one rule; a scorecard in whole points."""
        if not self.is_card:
            return self._cut(self._mean, weights, self._decisions(weights, tiers).cuts)
        card = self._nearest_card(weights, tiers)
        if self.goal.score:  # every point is an adjustment
            return Served(card.table, card.tiers)
        table = with_plain_points(card.table, self._card.base, card.exact, self.everyone.inputs)
        return Served(table, card.tiers)

    def adjustment(self, weights: Floats) -> Points | None:
        """The nearest table of points before and after these weights; None if they move no column.

        A threshold for each group moves none. The user's own score has no points to start from.
        """
        if self.goal.score:
            return None
        if not isinstance(self.families[0][0], Blends) or not weights[..., :-1].any():
            return None
        adjusted = self._card.rule_in(self.goal.strata, weights)
        return before_and_after(self._card.base, adjusted, self.everyone.inputs)

    def shift(self, weights: Floats, tiers: Sequence[float]) -> Floats:
        """For each event, the mean's rate less the folds' mean rate, beyond chance."""
        rows, pairs = self.rows, self.goal.constraints
        decisions = self._decisions(weights, tiers)
        served = decisions.passed

        def sums(amounts: Floats) -> Floats:
            return tabulate(rows.outcomes, served, rows.groups, amounts)[pairs.place]

        hit, among = pairs.masks()
        cells = sums(rows.row_weights)
        hits, sizes = ((cells * mask).sum(axis=(1, 2)) for mask in (hit, among))
        residuals = hit - np.nan_to_num(divide(hits, sizes))[:, None, None] * among
        # What favouring a row of each outcome, in place of refusing it, does to the rate.
        slopes = np.nan_to_num(divide(np.diff(residuals)[..., 0], sizes[:, None]))
        change = rows.row_weights * (served - decisions.fold_shares)
        shift = (slopes * sums(change).sum(axis=2)).sum(axis=1)
        noise = _NOISE * np.sqrt((slopes**2 * sums(change**2).sum(axis=2)).sum(axis=1))
        return np.asarray(shift - shift.clip(-noise, noise))

    def ship(self, weights: Floats, tiers: Sequence[float], reported: Counts) -> Shipped:
        """Compare the served rule with the folds, which gave the `reported` counts."""
        reported_shares = SELECTION.of(reported.cells)
        departure: Floats
        rounding: Floats | float = 0.0
        if self.is_card:
            card, rows = self._nearest_card(weights, tiers), self.everyone
            departure, rounding = SELECTION.of(card.counts.cells) - reported_shares, card.rounding
        else:
            # Trees know their training rows, so the mean is set beside the folds on the same ones.
            decisions, rows = self._decisions(weights, tiers), self.rows
            change = decisions.passed - decisions.fold_shares
            departure = divide(_totals(rows, rows.row_weights * change), _totals(rows))
        people = divide(_totals(rows) ** 2, _totals(rows, rows.row_weights[None] ** 2))
        # One more person either way keeps a share of 0 or 1 from looking certain.
        smoothed = divide(reported_shares * people + 1, people + 2)
        noise = _NOISE * np.sqrt(divide(smoothed * (1 - smoothed), people))
        agrees = not (np.abs(departure) > _UNSEEN + noise).any()
        return Shipped((reported_shares + departure)[:, 0, 0], agrees, rounding)

    def _nearest_card(self, weights: Floats, tiers: Sequence[float]) -> _Rounded:
        """Of a few cards in whole points, the one whose gaps and shares are nearest the mean's."""
        rows, pairs, mass = self.everyone, self.goal.constraints, self.everyone.groups.weights
        blocks = self.goal.strata.of(rows.inputs) if self.goal.strata else None
        cuts = self._decisions(weights, tiers).cuts
        passed = combine(self._all_terms, weights, blocks) >= cuts[:, None]
        asked = self.goal.objective.shares
        shares = asked or np.average(passed, axis=1, weights=mass).tolist()
        mean_rates = np.nan_to_num(pairs.rates(count(rows.outcomes, passed, rows.groups)))

        def card(pull: float) -> _Rounded:
            pulled = weights.copy()
            total = pulled[..., :-1].sum(axis=-1, keepdims=True)
            pulled[..., :-1] *= np.minimum(pull, 1 / total.clip(1e-9))
            if (kept := self.goal.stratum_shares) and blocks is not None:
                pulled = at_stratum_shares(pulled, self._card_terms, blocks, mass, kept)
            margins = combine(self._card_terms, pulled, blocks)
            exact = self._cut([self._card], pulled, cuts_at(margins, mass, shares))
            table, table_tiers = in_points(*exact, rows.inputs, self.goal.score)
            decisions = passes(table.margin(rows.inputs), table_tiers)
            counts = count(rows.outcomes, decisions, rows.groups)
            rounding = np.nan_to_num(pairs.rates(counts)) - mean_rates
            return _Rounded(table, table_tiers, exact.rule, counts, rounding)

        def distance(rounded: _Rounded) -> tuple[bool, float]:
            gaps = pairs.excess(rounded.rounding) + pairs.bound
            misses_share = not self.goal.objective.approves_its_share(rounded.counts)
            return misses_share, float(np.abs(gaps).max())

        best = card(_PULLS[0])
        for pull in _PULLS[1:] if weights[..., :-1].any() else ():
            misses_share, gap = distance(best)
            if not misses_share and gap < _CLOSE:
                break
            best = min(best, card(pull), key=distance)
        return best

    def _cut(self, families: Sequence[Family], weights: Floats, cuts: Floats) -> Served:
        """The families' mean rule, with the last of the `cuts` as its decision."""
        *better, last = cuts.tolist()
        moved = weights + last * np.eye(weights.shape[-1])[-1]
        rule = merged(mean_of([family.rule_in(self.goal.strata, moved) for family in families]))
        return Served(rule, tuple(max(cut - last, 0.0) for cut in better))

    def _decisions(self, weights: Floats, tiers: Sequence[float]) -> _Decisions:
        by_fold = np.array([combine(terms, weights, self._blocks) for terms in self._terms])
        mean = by_fold.mean(axis=0)
        fold_shares = np.mean([passes(margins, tiers) for margins in by_fold], axis=0)
        if self.goal.objective.approve is None:
            return _Decisions(mean, fold_shares, np.zeros(1))
        # A mean varies less than its members, so at their cut-off it would miss their share.
        mass = self.rows.groups.weights
        shares = np.average(fold_shares, axis=1, weights=mass)
        return _Decisions(mean, fold_shares, cuts_at(mean, mass, shares.tolist()))

    @cached_property
    def _mean(self) -> list[Family]:
        """Families whose mean is that of all. Blends become one, whose rules share its trees."""
        families = [family for by_fold in self.families for family in by_fold]
        blends = [family for family in families if isinstance(family, Blends)]
        if not blends:
            return families
        members = zip(*((blend.base, *blend.others) for blend in blends), strict=True)
        base, *others = (merged(mean_of(rules)) for rules in members)
        return [replace(blends[0], base=base, others=tuple(others))]

    def _mean_terms(self, rows: Sample) -> Floats:
        """The families' terms on these rows, averaged over the trials, by [fold, term, row]."""
        by_fold = zip(*self.families, strict=True)
        return np.array([np.mean([f.terms(rows.inputs) for f in fold], 0) for fold in by_fold])

    @cached_property
    def _terms(self) -> Floats:
        return self._mean_terms(self.rows)

    @cached_property
    def _all_terms(self) -> Floats:
        return np.asarray(self._mean_terms(self.everyone).mean(axis=0))

    @cached_property
    def _card(self) -> Blends:
        """The family of single scorecards that is nearest to the mean's family."""
        bounds = self.route.bounds
        if score := self.goal.score:
            plain = plain_card(self.route.sample, self.goal)
            return on_the_score(score.rule, self._all_terms, self.everyone, plain, bounds)
        if self.is_card:
            return on_one_card(self._all_terms, self.everyone, bounds)
        return on_one_card(self._terms.mean(axis=0), self.rows, bounds)

    @cached_property
    def _card_terms(self) -> Floats:
        return self._card.terms(self.everyone.inputs)

    @cached_property
    def _blocks(self) -> Ints | None:
        return self.goal.strata.of(self.rows.inputs) if self.goal.strata else None


def _totals(rows: Sample, amounts: Floats | None = None) -> Floats:
    """By [cut-off, stratum, line], the sum of an amount for each cut-off and row, or the weight."""
    amounts = rows.row_weights[None] if amounts is None else amounts
    cells = tabulate(rows.outcomes, np.zeros(amounts.shape, bool), rows.groups, amounts)
    return np.asarray(cells.sum(axis=(-2, -1)))
