"""Newton's method for a linear model with a convex loss, free or under linear inequalities."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import nnls

from ..fairness.rates import Bools, Floats, Ints
from ..model.scorers import sigmoid
from .features import Features

_STEPS = 60  # at most; `_TOLERANCE` usually ends the search first
_TOLERANCE = 1e-6  # on Newton's estimate of the mean loss still to gain
_STILL = 0.2  # while the log-odds have moved less, at the root mean square, the Hessian is kept
_GIVE = 1e-6  # breaking an inequality by e costs (e / this)^2 / 2, so there is always a solution
_BLOCK = 8192  # rows at a time, which bounds the memory
_TERMS = 64  # of a sum in single precision, which is then off by fewer roundings than this
_LAST_BASIS: WeakKeyDictionary[Features, Basis] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Basis:
    """A linear model's inputs: dense columns, then sparse ones, the last of which is all ones."""

    dense: Floats
    sparse: sparse.csr_array
    signs: Ints | None = None  # that the first coefficients must have; 0 leaves one free

    @classmethod
    def of(cls, features: Features) -> Basis:
        """The basis of these features' design.

        The latest one is cached, since a method fits the same rows many times in a row.
        """
        if (basis := _LAST_BASIS.get(features)) is None:
            design, rows = features.design, len(features)
            ones = np.column_stack(
                [design.indicators(features.matrix), np.full(rows, design.width)]
            )
            columns = (ones - len(design.centre)).ravel().astype(np.int32)
            starts = np.arange(rows + 1, dtype=np.int32) * ones.shape[1]
            indicators = sparse.csr_array((np.ones(ones.size), columns, starts))
            basis = cls(design.quantities(features.matrix), indicators, features.design_signs)
            _LAST_BASIS.clear()
            _LAST_BASIS[features] = basis
        return basis

    @classmethod
    def with_intercept(cls, dense: Floats) -> Basis:
        return cls(dense, sparse.csr_array(np.ones((len(dense), 1))))

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + self.sparse.shape[1])

    @cached_property
    def sign_rows(self) -> Floats:
        """The signs as inequalities: `sign_rows @ coefficients <= 0`."""
        signs = np.zeros(0) if self.signs is None else self.signs
        signed = np.flatnonzero(signs)
        rows = np.zeros((len(signed), self.width))
        rows[np.arange(len(signed)), signed] = -signs[signed]
        return rows

    def with_signs(self, coefficients: Floats) -> Floats:
        """The coefficients, with 0 for any that the solver's tolerance left with the wrong sign."""
        wrong = (self.sign_rows @ coefficients > 0) @ np.abs(self.sign_rows)
        return np.where(wrong, 0.0, coefficients)

    @cached_property
    def _patterns(self) -> tuple[Any, Ints]:
        """The distinct rows of `sparse`, and each row's place among them.

        Many people share all their categories, and products of indicators are most of the cost of a
        Hessian.
        """
        marks = self.sparse @ np.random.default_rng(0).random(self.sparse.shape[1])
        order, pattern_of = np.argsort(marks), np.empty(len(marks), np.intp)
        is_first = np.diff(marks[order], prepend=-1) > 0
        is_first[::_TERMS] = True  # a common one is listed again, so that no sum grows long
        pattern_of[order] = np.cumsum(is_first) - 1
        return self.sparse[order[is_first]], pattern_of

    def scores(self, coefficients: Floats) -> Floats:
        first, rest = np.split(coefficients, [self.dense.shape[1]])
        return np.asarray(self.dense @ first.astype(self.dense.dtype) + self.sparse @ rest)

    def sums(self, weights: Floats) -> Floats:
        """Each column's weighted sum over the rows."""
        first = self.dense.T @ weights.astype(self.dense.dtype, copy=False)
        return np.concatenate([first, self.sparse.T @ weights])

    def means(self, weights: sparse.csr_array) -> Floats:
        """As `sums`, for each row of `weights`."""
        return np.hstack([weights @ self.dense, (weights @ self.sparse).toarray()])

    def gram(self, weights: Floats) -> Floats:
        """The weighted sum of the rows' outer products."""
        corner = np.zeros((self.dense.shape[1],) * 2)
        used = np.flatnonzero(weights)
        for start in range(0, len(used), _BLOCK):
            rows = used[start : start + _BLOCK]
            root_weights = np.sqrt(weights[rows, None]).astype(self.dense.dtype)
            block = self.dense.take(rows, axis=0) * root_weights
            corner += block.T @ block
        patterns, pattern_of = self._patterns
        layout = weights.astype(self.dense.dtype), pattern_of, np.arange(len(weights) + 1)
        side = patterns.T @ (sparse.csc_array(layout) @ self.dense)
        rest = (patterns.T * np.bincount(pattern_of, weights)) @ patterns
        return np.block([[corner, side.T], [side, rest.toarray()]])


class LogLoss:
    """The weighted mean logistic loss, with a ridge on all but the intercept."""

    steepness = 1.0  # how fast the curvature changes with a score

    def __init__(self, basis: Basis, labels: Bools, weights: Floats, penalty: float) -> None:
        self.basis = basis
        self._signs = np.where(labels, 1.0, -1.0)
        self._weights = weights / len(labels)
        self._ridge = np.append(np.full(basis.width - 1, penalty), 1e-4) / len(labels)

    def of_margins(self, margins: Floats) -> Floats:
        return np.asarray(np.log1p(np.exp(-np.abs(margins))) + np.maximum(-margins, 0))

    def derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        wrong = sigmoid(-margins)
        return -wrong, wrong * (1 - wrong)

    def value(self, coefficients: Floats, scores: Floats) -> float:
        mistakes = self._weights @ self.of_margins(self._signs * scores)
        return float(mistakes + self._ridge @ coefficients**2 / 2)

    def gradient(self, coefficients: Floats, scores: Floats) -> Floats:
        slope = self.derivatives(self._signs * scores)[0] * self._signs
        return self.basis.sums(self._weights * slope) + self._ridge * coefficients

    def root(self, scores: Floats) -> Floats:
        """The Hessian's lower Cholesky factor."""
        hessian = self.basis.gram(self._weights * self.derivatives(self._signs * scores)[1])
        # Indicators are collinear, so rounding could otherwise outweigh a small ridge.
        rounding = _TERMS * np.finfo(self.basis.dense.dtype).eps * hessian.diagonal()
        return np.asarray(linalg.cholesky(hessian + np.diag(self._ridge + rounding), lower=True))


class SquaredLoss(LogLoss):
    """Half the weighted mean squared distance from some targets, with the same ridge."""

    steepness = 0.0

    def __init__(self, basis: Basis, targets: Floats, weights: Floats, penalty: float) -> None:
        super().__init__(basis, np.ones(len(targets), bool), weights, penalty)
        self._targets = targets

    def of_margins(self, margins: Floats) -> Floats:
        return (margins - self._targets) ** 2 / 2

    def derivatives(self, margins: Floats) -> tuple[Floats, Floats]:
        return margins - self._targets, np.ones(len(margins))


def minimise(
    loss: LogLoss, start: Floats | None = None, keep: tuple[Floats, Floats] | None = None
) -> Floats:
    """The coefficients w of least loss; with `keep` = (A, b), among those with A w <= b.

    They have the basis's signs.
    """
    point = np.zeros(loss.basis.width) if start is None else start
    matrix, bound = keep or (np.zeros((0, len(point))), np.zeros(0))
    matrix = np.vstack([matrix, loss.basis.sign_rows])
    bound = np.append(bound, np.zeros(len(loss.basis.sign_rows)))
    scores = loss.basis.scores(point)
    current_loss, drift = loss.value(point, scores), np.inf
    for taken in range(_STEPS):
        gradient, slack = loss.gradient(point, scores), bound - matrix @ point
        if drift > _STILL:
            root, drift = loss.root(scores), 0.0
        step = newton_step(root, gradient, matrix, slack)
        shift, share = loss.basis.scores(step), 1.0
        # The first step from outside the inequalities lands inside them, whatever it costs.
        is_outside = not taken and (slack < -1e-9).any()
        new_loss = loss.value(point + step, scores + shift)
        while new_loss > current_loss + 1e-12 and not is_outside and share > 1e-9:
            share /= 2
            new_loss = loss.value(point + share * step, scores + share * shift)
        point, scores, current_loss = point + share * step, scores + share * shift, new_loss
        drift += share * loss.steepness * float(np.sqrt(np.mean(shift**2)))
        if not is_outside and -gradient @ step < _TOLERANCE:
            break
    return loss.basis.with_signs(point)


def newton_step(root: Floats, gradient: Floats, matrix: Floats, room: Floats) -> Floats:
    """The step that solves the KKT system of the quadratic model and `matrix @ step <= room`."""

    def whiten(vectors: Floats) -> Floats:
        return np.asarray(linalg.solve_triangular(root, vectors, lower=True))

    # Where the Hessian is the identity, this is the nearest point to the free step that keeps the
    # inequalities: Lawson and Hanson's least-distance programme.
    step, normals = -whiten(gradient), whiten(matrix.T)
    excess = step @ normals - room
    if (excess > 0).any():
        system = np.vstack([normals, np.full(len(room), _GIVE), excess])
        target = np.append(np.zeros(len(system) - 1), 1.0)
        multipliers = nnls(system, target, maxiter=50 * len(room))[0]
        step = step - normals @ multipliers / max(1 - excess @ multipliers, 1e-12)
    return np.asarray(linalg.solve_triangular(root, step, lower=True, trans="T"))
