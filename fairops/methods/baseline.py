"""No mitigation: what fairness is measured against."""

from __future__ import annotations

from functools import partial

from ..learners.table import fit_learner, suggest_learner
from ..model.rules import Threshold
from ..model.scorers import Scorer
from .base import Fit, Method, Params, Space
from .goal import Goal
from .sample import Sample


class Baseline(Method):
    """The learner alone, with no adjustment."""

    name = "baseline"
    first_trials, trials = 4, 7
    mitigates = False

    def suggest(self, space: Space, goal: Goal) -> Params:
        return suggest_learner(space, goal.learners)

    def starts(self, goal: Goal) -> list[Params]:
        return [goal.default_learner(name) for name in goal.learners]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        return Fit(Threshold(plain_scorer(sample, params, goal), goal.log_odds_threshold))


def plain_scorer(sample: Sample, params: Params, goal: Goal) -> Scorer:
    """The learner's fit of the label. Methods that start from the same settings share it."""
    settings = sorted(item for item in params.items() if not item[0].startswith("plugin_"))
    fit = partial(fit_learner, goal.task(sample), params)
    return sample.features.remember((*settings, goal.seed), fit)
