"""The folds of a run, each with its anchors, and the family of rules that a fit makes with them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ..learners.slicing import slices_of
from ..methods.base import Fit, Method, Params
from ..methods.goal import Goal
from ..methods.sample import Sample
from ..model.card import Bins, Card
from ..model.rules import Blend, Curve, Priced, Rule, Threshold
from .anchors import anchors_of
from .bins import plain_card, shortfalls, with_bins, with_divided_bins
from .bounds import Bounds
from .cards import sloped
from .families import Blends, Family, Prices
from .own_score import added_to


@dataclass(frozen=True, eq=False)
class Route:
    """The folds, the bounds and the anchors: all that turns a score into a family of rules.

    Each sequence has an entry for each fold.
    """

    sample: Sample  # the rows that have an outcome; its `everyone` has the others too
    training: Sequence[Sample]
    held_out: Sequence[Sample]
    bounds: Bounds
    anchors: Sequence[tuple[Rule, ...]]
    stepped_anchors: Sequence[tuple[Rule, ...]]  # the same on the plain card's own few bins

    @classmethod
    def of(
        cls,
        sample: Sample,
        training: Sequence[Sample],
        held_out: Sequence[Sample],
        goal: Goal,
        free: Collection[str] = (),
        kept_bins: Bins | None = None,
    ) -> Route:
        """Find the bounds, and fit the anchors.

        Args:
            sample: It and the `training` rows come `with_label_bins`.
            free: The columns that the adjustment may use in any way.
            kept_bins: Those of an earlier card, which every card is then to have.
        """
        samples = [sample, *training]
        if kept_bins:
            samples = [with_bins(rows, kept_bins) for rows in samples]
        bounds = Bounds.of([plain_card(rows, goal) for rows in samples[1:]], held_out, free)
        return cls.within(bounds, samples, held_out, goal, () if kept_bins else bounds.open)

    @classmethod
    def within(
        cls,
        bounds: Bounds,
        samples: Sequence[Sample],
        held_out: Sequence[Sample],
        goal: Goal,
        divided: Collection[int],
    ) -> Route:
        """The route within given bounds. `samples` are all the rows, and then each fold's.

        Their bins are first divided again at the positions `divided`.
        """
        below = shortfalls(samples[0], goal)
        sample, *training = (with_divided_bins(rows, goal, below, divided) for rows in samples)
        by_fold = [anchors_of(rows, plain_card(rows, goal), bounds, goal) for rows in training]
        slices, threshold = slices_of(sample.features, bounds.ordered), goal.log_odds_threshold
        stepped = [tuple(Threshold(card, threshold) for card in cards) for cards in by_fold]
        anchors = [
            tuple(Threshold(sloped(card, slices), threshold) for card in cards) for cards in by_fold
        ]
        return cls(sample, training, held_out, bounds, anchors, stepped)

    def fit(self, method: Method, params: Params, goal: Goal) -> list[Fit]:
        """The method's fit of each fold, with only those leaning rules that keep the bounds."""
        if goal.score:
            return [Fit(goal.score.rule) for _ in self.training]
        if not method.leans:
            return method.fit_folds(self.training, params, goal)
        if self.bounds == Bounds():  # no column may be leant on
            return [Fit(fit.plain) for fit in method.fit_folds(self.training, params, goal)]
        card = plain_card(self.sample, goal)
        # A direction would replace a learner of the user's own by trees that imitate it.
        takes_directions = isinstance(params.get("learner", ""), str)
        confined = [
            self.bounds.confine(rows, card if takes_directions else None) for rows in self.training
        ]
        fits = method.fit_folds(confined, params, goal)
        plain = [fit.plain for fit in fits]
        sound = [
            number
            for number, leaning in enumerate(zip(*(fit.leaning for fit in fits), strict=True))
            if not self.bounds.is_broken(plain, leaning, confined, card)
        ]
        return [
            replace(fit, leaning=tuple(fit.leaning[number] for number in sound)) for fit in fits
        ]

    def families(self, fits: Sequence[Fit]) -> list[Family]:
        """For each fold, the rules that its fit can be adjusted to.

        Any score that no held-out row has trained will do as a fit, on the scale of log-odds.
        For a card the anchors keep their few bins, so that its blends are cards too.
        """
        if isinstance(score := fits[0].plain, Curve):
            return [added_to(score, anchors) for anchors in self.stepped_anchors]
        is_directed = bool(self.sample.features.directed)
        by_fold = self.stepped_anchors if _is_card(fits[0].plain) else self.anchors
        return [
            Prices(fit.plain, is_directed)
            if isinstance(fit.plain, Priced)
            else Blends(fit.plain, fit.leaning + anchors)
            for fit, anchors in zip(fits, by_fold, strict=True)
        ]


def _is_card(rule: Rule) -> bool:
    if isinstance(rule, Blend):
        return all(map(_is_card, rule.members))
    return isinstance(rule, Threshold) and isinstance(rule.scorer, Card)
