"""No mitigation: what fairness is measured against."""

from __future__ import annotations

from ..learners.table import fit_learner, suggest_learner
from ..model.rules import Rule, Threshold
from ..model.scorers import Scorer
from .base import Method, Params, Space
from .goal import Goal
from .sample import Sample


class Baseline(Method[Scorer]):
    name = "baseline"
    first_trials, trials = 4, 7
    mitigates = False

    def suggest(self, space: Space, goal: Goal) -> Params:
        return suggest_learner(space, goal.learners)

    def starts(self, goal: Goal) -> list[Params]:
        return [goal.default_learner(name) for name in goal.learners]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Scorer:
        return fit_learner(goal.task(sample), params)

    def rule(self, fit: Scorer, setting: Params, goal: Goal) -> Rule:
        return Threshold(fit, goal.log_odds_threshold)
