"""A support vector machine with the RBF kernel, on random Fourier features.

The exact kernel would store its support vectors, which are people's rows.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from ..fairness.rates import Floats
from ..model.scorers import Network, sigmoid
from .base import Learner, Task
from .newton import Basis, LogLoss, minimise
from .space import Params, Space

_CORNER = 0.1  # the width over which the hinge is rounded, so that Newton's method applies
_BLOCK = 8192  # rows at a time, which bounds the memory


class _Hinge(LogLoss):
    """The hinge loss, with its corner rounded."""

    steepness = 1 / _CORNER

    def of_margins(self, margins: Floats) -> Floats:
        return _CORNER * super().of_margins((margins - 1) / _CORNER)

    def derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        inside = sigmoid((1 - margins) / _CORNER)
        bend = inside * (1 - inside)
        return -inside, np.where(bend > 1e-3, bend, 0) / _CORNER


class SVM(Learner):
    """A linear machine on random Fourier features, with its margins scaled to log-odds."""

    name = "svm"
    defaults: ClassVar[Params] = {
        "svm_penalty": 1.0,  # 1 / scikit-learn's C
        "svm_gamma": 1.0,  # a multiple of scikit-learn's gamma="scale"
        "svm_features": 512,
    }

    def suggest(self, space: Space) -> Params:
        return {
            "svm_penalty": space.suggest_float("svm_penalty", 0.03, 10, log=True),
            "svm_gamma": space.suggest_float("svm_gamma", 0.1, 3, log=True),
            "svm_features": space.suggest_int("svm_features", 256, 768, log=True),
        }

    def fit(self, task: Task, params: Params) -> Network:
        design, count = task.features.design, params["svm_features"]
        plain, rng = Basis.of(task.features), np.random.default_rng(task.seed)
        gamma = params["svm_gamma"] / (design.width * _variance(plain))
        frequencies = rng.normal(scale=np.sqrt(2 * gamma), size=(design.width, count))
        phases = rng.uniform(0, 2 * np.pi, size=(count,))
        basis = Basis.with_intercept(_waves(plain, np.vstack([frequencies, phases])))

        # The kernel's features are sqrt(2 / count) times the waves.
        hinge = _Hinge(basis, task.labels, task.row_weights, params["svm_penalty"] * count / 2)
        warm = task.warm_start
        start = None if warm is None else np.append(warm.weights[1], warm.biases[1])
        coefficients = minimise(hinge, start)

        # Platt's scaling to log-odds. It has no intercept, so the decisions stay the machine's.
        distances = Basis(basis.scores(coefficients)[:, None], 0 * basis.sparse)
        scale = minimise(LogLoss(distances, task.labels, task.row_weights, 1.0))[0]
        last = np.asarray(coefficients * max(scale, 1e-3), dtype=np.float64)
        return Network(design, (frequencies, last[:-1, None]), (phases, last[-1:]), "cosine")


def _variance(basis: Basis) -> float:
    """The variance of all the design's entries together, as gamma="scale" takes it."""
    ones, entries = basis.sparse.nnz - len(basis.dense), len(basis.dense) * (basis.width - 1)
    mean = (basis.dense.sum() + ones) / entries
    return max(float(((basis.dense**2).sum() + ones) / entries - mean**2), 1e-9)


def _waves(basis: Basis, frequencies: Floats) -> Floats:
    first, rest = np.split(frequencies, [basis.dense.shape[1]])
    waves = np.empty((len(basis.dense), frequencies.shape[1]), dtype=np.float32)
    for start in range(0, len(waves), _BLOCK):
        rows = slice(start, start + _BLOCK)
        waves[rows] = basis.dense[rows] @ first + basis.sparse[rows] @ rest
    return np.cos(waves, out=waves)
