"""The one cross-validation: a method's candidates, each with its held-out scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import TrialError
from ..fairness.counts import Counts, count
from ..fairness.rates import Floats
from ..learners.space import Params
from ..methods.adjusted import TIERS, WEIGHTS, adjusted_choices
from ..methods.anchors import MILD, form_for, with_anchors
from ..methods.base import Choice, Method
from ..methods.families import Family
from ..methods.goal import Goal
from ..methods.sample import Sample
from ..model.model import passes
from ..model.rules import Rule
from ..population.split import deal_folds


class Fold(NamedTuple):
    train: Sample
    held_out: Sample


@dataclass(frozen=True, eq=False)
class Measured:
    """One choice of one setting. Each sequence has an entry for each fold."""

    params: Params
    choice: Choice
    rules: Sequence[Rule]
    margins: Sequence[Floats]  # of the held-out rows
    fold_counts: Sequence[Counts]

    @property
    def counts(self) -> Counts:
        return sum(self.fold_counts[1:], self.fold_counts[0])

    @property
    def randomised(self) -> bool:
        return self.rules[0].randomised


def make_folds(sample: Sample, number: int, seed: int) -> list[Fold]:
    """For rows that have no folds yet."""
    fold = deal_folds(sample.labels, sample.groups, number, seed)
    return [Fold(sample.take(fold != k), sample.take(fold == k)) for k in range(number)]


class CrossValidated(NamedTuple):
    """One setting, with a fit and a family for each fold, and every choice that they offer."""

    fits: Sequence[Any]
    families: Sequence[Family]  # empty unless the method adjusts
    measured: Sequence[Measured]


def cross_validate(
    method: Method[Any], folds: Sequence[Fold], params: Params, goal: Goal
) -> CrossValidated:
    training, held_out = zip(*folds, strict=True)
    fits, families = method.fit_folds(training, params, goal), []
    if method.adjusts(params, goal):
        families = [
            _family(method, *each, params, goal) for each in zip(fits, training, strict=True)
        ]
        cautions = goal.cautions if method.mitigates else ()
        choices = adjusted_choices(families, held_out, goal, cautions)
    else:
        choices = method.choices(fits, held_out, params, goal)
    measured = []
    for choice in choices:
        settings = choice.settings(len(folds))
        rules = [
            rule_of(method, params, *each, goal)
            for each in zip(fits, training, settings, strict=True)
        ]
        measured.append(measure_rules(params, choice, rules, folds))
    return CrossValidated(fits, families, measured)


def rule_of(
    method: Method[Any], params: Params, fit: Any, sample: Sample, setting: Params, goal: Goal
) -> Rule:
    """The rule that a choice's setting makes of a fit of `sample`."""
    if WEIGHTS in setting:
        return _family(method, fit, sample, params, goal).rule_in(
            goal.strata, np.array(setting[WEIGHTS])
        )
    return method.rule(fit, setting, goal)


def _family(method: Method[Any], fit: Any, sample: Sample, params: Params, goal: Goal) -> Family:
    family = method.family(fit, sample, goal)
    if method.mitigates and not method.is_anchored and goal.is_beyond_training:
        return with_anchors(family, sample, goal, MILD, form_for(params, goal, method.is_linear))
    return family


def cross_validate_grid(
    method: Method[Any], sample: Sample, grid: Sequence[Params], goal: Goal, folds: int
) -> Iterator[Measured]:
    """Every choice of every setting in `grid`."""
    made = make_folds(sample, folds, goal.seed)
    for params in grid:
        yield from cross_validate(method, made, params, goal).measured


def measure_rules(
    params: Params, choice: Choice, rules: Sequence[Rule], folds: Sequence[Fold]
) -> Measured:
    sides = [fold.held_out for fold in folds]
    margins = [rule.margin(rows.inputs) for rule, rows in zip(rules, sides, strict=True)]
    if not all(np.isfinite(margin).all() for margin in margins):
        raise TrialError("It diverged: some scores are not finite.")
    counts = [
        count(rows.outcomes, passes(margin, setting.get(TIERS, ())), rows.groups)
        for margin, rows, setting in zip(margins, sides, choice.settings(len(folds)), strict=True)
    ]
    return Measured(params, choice, rules, margins, counts)
