"""The learners by name, and the `learner` setting of the methods that take one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..model.card import Bins, Card
from ..model.scorers import Scorer
from .adaboost import AdaBoost
from .base import Learner, Task
from .logistic import Logistic, constant
from .networks import MLP, ReLU, WideReLU
from .scorecard import Scorecard
from .space import Params, Space
from .svm import SVM
from .trees import LightGBM, regress

_SURE = 6.0  # log-odds beyond which no decision changes

LEARNERS: dict[str, Learner] = {
    learner.name: learner
    for learner in (
        LightGBM(),
        Logistic(),
        Scorecard(),
        MLP(),
        SVM(),
        AdaBoost(),
        ReLU(),
        WideReLU(),
    )
}


def suggest_learner(space: Space, names: Sequence[str]) -> Params:
    name = space.suggest_categorical("learner", list(names))
    return {"learner": name, **LEARNERS[name].suggest(space)}


def default_learner(name: str, rows: int | None = None) -> Params:
    learner = LEARNERS[name]
    return {"learner": name, **(learner.defaults_for(rows) if rows else learner.defaults)}


def fit_learner(task: Task, params: Params) -> Scorer:
    """Fit `params["learner"]`, a name or a `Learner`. Absent settings take their defaults."""
    if task.labels.all() or not task.labels.any():
        # One label only, as in a small group: Laplace's rule of succession.
        log_odds = math.log(len(task.labels) + 1) * (1 if task.labels.all() else -1)
        if params["learner"] == Scorecard.name:
            return Card(Bins(()), np.zeros(0), log_odds)
        return constant(task.features.design, log_odds)
    learner = params["learner"]
    learner = LEARNERS[learner] if isinstance(learner, str) else learner
    scorer = learner.fit(task, {**learner.defaults, **params})
    if not task.features.directed or learner.monotone:
        return scorer
    # Distilled: trees that keep the directions learn to give its scores.
    scores = scorer.raw(task.features.matrix)[:, 0].clip(-_SURE, _SURE)
    return regress(task.features, scores, task.weights, task.seed)
