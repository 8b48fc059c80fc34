"""Fitted learners as data. Each maps the compact matrix to raw scores, a row at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .card import Card
from .design import Design
from .encoder import Matrix
from .forest import Forests
from .parts import stored_as

Activation = Literal["relu", "cosine", "sign"]
ACTIVATIONS: dict[Activation, Callable[[Matrix], Matrix]] = {
    "relu": lambda x: np.maximum(x, 0),
    "cosine": np.cos,
    "sign": lambda x: np.where(x > 0, 1.0, -1.0),
}
_BLOCK = 4096  # rows at a time, so that a wide layer's memory does not grow with the batch


def sigmoid(x: NDArray[Any]) -> Matrix:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def rowwise(x: Matrix, weights: Matrix) -> Matrix:
    """`x @ weights`, one product for each row.

    A matrix product sums in an order that depends on the batch, which would let a person's score
    depend on who else is in it.
    """
    return np.matmul(np.ascontiguousarray(x)[:, None, :], weights)[:, 0]


@stored_as("network", "design weights biases activation")
@dataclass(frozen=True, eq=False)
class Network:
    """A neural network on the design. With one layer, it is a linear model.

    The activation `cosine` gives random Fourier features, and `sign` a vote of stumps. `weights[i]`
    has the shape (inputs, outputs).
    """

    design: Design
    weights: tuple[Matrix, ...]
    biases: tuple[Matrix, ...]
    activation: Activation = "relu"

    def raw(self, matrix: Matrix) -> Matrix:
        starts = range(0, max(len(matrix), 1), _BLOCK)
        return np.concatenate([self._forward(matrix[i : i + _BLOCK]) for i in starts])

    def _forward(self, matrix: Matrix) -> Matrix:
        first = self.weights[0]
        quantities = self.design.quantities(matrix)
        x = rowwise(quantities, first[: quantities.shape[1]]) + self.biases[0]
        for columns in self.design.indicators(matrix).T:
            x += first[columns]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            x = rowwise(ACTIVATIONS[self.activation](x), weights) + bias
        return x


@stored_as("trees", "text start")
@dataclass(frozen=True, eq=False)
class Trees:
    """A LightGBM model in its text format, optionally boosted from a linear model's scores."""

    text: str
    start: Network | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Trees, (self.text, self.start)  # without what was parsed from the text

    @cached_property
    def _forests(self) -> Forests:
        return Forests(self.text)

    def raw(self, matrix: Matrix) -> Matrix:
        scores = self._forests.score(matrix)
        return np.asarray(scores if self.start is None else scores + self.start.raw(matrix))


# `raw` has a column of log-odds for a yes-or-no target, or a column of logits for each class.
Scorer = Network | Trees | Card
