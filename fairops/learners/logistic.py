"""Logistic regression with a ridge penalty."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from ..fairness.rates import Floats
from ..model.design import Design
from ..model.scorers import Network
from .base import Learner, Task
from .features import Features
from .newton import Basis, LogLoss, SquaredLoss, minimise
from .space import Params, Space

_LEAST_SQUARES_PENALTY = 15.0  # a category of so many rows gets half of its own effect


class Logistic(Learner):
    """Ridge logistic regression, fitted by Newton's method."""

    name = "logistic"
    monotone = True
    defaults: ClassVar[Params] = {"logistic_penalty": 1.0}  # 1 / scikit-learn's C

    def suggest(self, space: Space) -> Params:
        return {"logistic_penalty": space.suggest_float("logistic_penalty", 0.1, 100, log=True)}

    def fit(self, task: Task, params: Params) -> Network:
        basis, warm = Basis.of(task.features), task.warm_start
        loss = LogLoss(basis, task.labels, task.row_weights, params["logistic_penalty"])
        start = None if warm is None else np.append(warm.weights[0], warm.biases[0])
        return linear(task.features.design, minimise(loss, start))


def least_squares(features: Features, targets: Floats, weights: Floats | None) -> Network:
    """A ridge regression that keeps the directions."""
    weights = np.ones(len(targets)) if weights is None else weights
    loss = SquaredLoss(Basis.of(features), targets, weights, _LEAST_SQUARES_PENALTY)
    return linear(features.design, minimise(loss))


def linear(design: Design, coefficients: Floats) -> Network:
    """The scorer for coefficients on the design, of which the last is the intercept."""
    values = np.asarray(coefficients, dtype=np.float64)
    return Network(design, (values[:-1, None],), (values[-1:],))


def constant(design: Design, log_odds: float) -> Network:
    return linear(design, np.append(np.zeros(design.width), log_odds))
