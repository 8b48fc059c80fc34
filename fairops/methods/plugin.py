"""The plug-in rule: the best response to the fairness prices, in closed form.

With P(label, group | row) estimated once, every strictness is only another set of prices.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..learners.base import Task
from ..learners.table import LEARNERS, default_learner, fit_learner, suggest_learner
from ..learners.trees import boost
from ..model.rules import Priced, Rule, Shares
from ..model.scorers import Scorer
from .base import Choice, Method, Params, Space
from .goal import Goal
from .pricing import priced_choices, with_prices
from .sample import Features, Sample


class Plugin(Method[Priced]):
    name = "plugin"
    trials = 14

    def suggest(self, space: Space, goal: Goal) -> Params:
        params = dict(suggest_learner(space, _learners(goal)))
        if goal.may_read_group:
            params["read_group"] = space.suggest_categorical("read_group", [True, False])
        return params

    def starts(self, goal: Goal) -> list[Params]:
        reading = [{"read_group": True}, {"read_group": False}] if goal.may_read_group else [{}]
        return [{**default_learner(name), **how} for name in _learners(goal) for how in reading]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Priced:
        task = Task(sample.features, sample.labels, seed=goal.seed, device=goal.device)
        events = tuple(tuple(event) for event in goal.constraints.events)
        shares = Shares(events)  # type: ignore[arg-type]
        if not params.get("read_group"):
            given_label = any(condition is not None for *_, condition in events)
            scorers = tuple(
                sample.features.remember(
                    ("group scorer", grouping, given_label, goal.seed),
                    partial(_estimate_group, sample, grouping, given_label, goal.seed),
                )
                for grouping in range(len(sample.groups.names))
            )
            shares = Shares(shares.events, scorers, given_label)
        return Priced(fit_learner(task, params), goal.threshold, shares, np.zeros(len(events)))

    def choices(
        self, fits: Sequence[Priced], held_out: Sequence[Sample], params: Params, goal: Goal
    ) -> list[Choice]:
        return priced_choices(fits, held_out, goal)

    def rule(self, fit: Priced, setting: Params, goal: Goal) -> Rule:
        return with_prices(fit, setting)


def _learners(goal: Goal) -> tuple[str, ...]:
    """Trees estimate the probabilities best, so they get every trial if they are allowed."""
    return ("lightgbm",) if "lightgbm" in goal.learners else goal.learners


def _estimate_group(sample: Sample, grouping: int, given_label: bool, seed: int) -> Scorer:
    codes, features = sample.groups.codes[:, grouping], sample.features
    if given_label:
        features = Features(
            np.column_stack([features.matrix, sample.labels]), (*features.levels, 0)
        )
    known, group_count = codes >= 0, len(sample.groups.names[grouping])
    features, codes = features.take(known), codes[known]
    if group_count == 2:
        return fit_learner(Task(features, codes == 1, seed=seed), {"learner": "lightgbm"})
    return boost(features, codes, group_count, LEARNERS["lightgbm"].defaults, seed)
