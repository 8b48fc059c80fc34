"""Logistic regression with a ridge penalty."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from scipy import linalg, sparse

from ...fairness.counts import Floats
from ...model.design import Design
from ...model.scorers import Network, sigmoid
from ..base import Params, Space
from .base import Learner, Task

_STEPS = 50
_TOLERANCE = 1e-6  # on Newton's estimate of the mean loss still to gain


class Logistic(Learner):
    name = "logistic"
    defaults: ClassVar[Params] = {"logistic_penalty": 1.0}  # 1 / scikit-learn's C

    def suggest(self, space: Space) -> Params:
        return {"logistic_penalty": space.suggest_float("logistic_penalty", 0.1, 100, log=True)}

    def fit(self, task: Task, params: Params) -> Network:
        x = task.features.sparse()
        weights = np.ones(x.shape[0]) if task.weights is None else task.weights
        ridge = np.append(np.full(x.shape[1] - 1, params["logistic_penalty"]), 1e-6)
        signs = np.where(task.labels, 1.0, -1.0)

        def loss(coefficients: Floats) -> float:
            mistakes = np.logaddexp(0, -signs * (x @ coefficients))
            return float(weights @ mistakes + ridge @ coefficients**2 / 2)

        coefficients = np.zeros(x.shape[1])
        if isinstance(task.start, Network) and task.start.design is task.features.design:
            coefficients = np.append(task.start.weights[0], task.start.biases[0])
        current = loss(coefficients)
        for _ in range(_STEPS):
            chance = sigmoid(x @ coefficients)
            gradient = x.T @ (weights * (chance - task.labels)) + ridge * coefficients
            curvature = sparse.diags_array(weights * chance * (1 - chance))
            hessian = (x.T @ (curvature @ x)).toarray() + np.diag(ridge)
            step = linalg.cho_solve(linalg.cho_factor(hessian), gradient)
            gain = gradient @ step
            while (reached := loss(coefficients - step)) > current + 1e-9 * abs(current):
                step = step / 2
            coefficients, current = coefficients - step, reached
            if gain < _TOLERANCE * x.shape[0]:
                break
        return linear(task.features.design, coefficients)


def linear(design: Design, coefficients: Floats) -> Network:
    """The scorer for coefficients on the design, of which the last is the intercept."""
    values = np.asarray(coefficients, dtype=np.float64)
    return Network(design, (values[:-1, None],), (values[-1:],))
