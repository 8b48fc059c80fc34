"""Discrete AdaBoost on stumps, stored as a network whose hidden units are the stumps."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from scipy import sparse

from ..fairness.rates import Floats
from ..model.encoder import MIN_ROWS
from ..model.scorers import Network
from .base import Learner, Task
from .newton import Basis
from .space import Params, Space

_SLICES = 256  # of one column, at most; a convention


class AdaBoost(Learner):
    """Discrete AdaBoost, whose weak learners each test one column against one cut."""

    name = "adaboost"
    defaults: ClassVar[Params] = {"adaboost_stumps": 200, "adaboost_rate": 1.0}

    def suggest(self, space: Space) -> Params:
        return {
            "adaboost_stumps": space.suggest_int("adaboost_stumps", 50, 600, log=True),
            "adaboost_rate": space.suggest_float("adaboost_rate", 0.3, 1.5, log=True),
        }

    def fit(self, task: Task, params: Params) -> Network:
        stumps = _Stumps(Basis.of(task.features))
        signs, weights = np.where(task.labels, 1.0, -1.0), task.row_weights
        votes = np.zeros(len(stumps.cuts))
        for _ in range(params["adaboost_stumps"]):
            weights = weights / weights.sum()
            edges = stumps.edges(weights * signs)
            best = int(np.abs(edges).argmax())
            # The shrinkage keeps a perfect stump's vote finite.
            vote = params["adaboost_rate"] * np.arctanh(edges[best] * (1 - 1 / (len(signs) + 1)))
            votes[best] += vote
            weights = weights * np.exp(-vote * signs * stumps.answers(best))

        # The last stump asks about the intercept's column. The votes estimate half the log-odds.
        design, used = task.features.design, np.flatnonzero(votes[:-1])
        first = np.zeros((design.width, len(used)))
        first[stumps.columns[used], np.arange(len(used))] = 1
        layers = (first, 2 * votes[used, None]), (-stumps.cuts[used], 2 * votes[-1:])
        return Network(design, *layers, "sign")


class _Stumps:
    """All the stumps that may be used. Each asks whether one column is above one cut."""

    def __init__(self, basis: Basis) -> None:
        self._dense, self._indicators = basis.dense, basis.sparse.tocsc()
        cuts = [_cuts(values) for values in basis.dense.T]
        self._bins = list(map(np.searchsorted, cuts, basis.dense.T))
        self._counts = list(map(len, cuts))
        halves = np.full(basis.sparse.shape[1], 0.5)
        self.cuts = np.concatenate([*cuts, halves])
        stumps_by_column = self._counts + [1] * len(halves)  # an indicator has one
        self.columns = np.repeat(np.arange(basis.width), stumps_by_column)

    def edges(self, signed_weights: Floats) -> Floats:
        """Each stump's weight of right answers less that of wrong ones."""
        total = signed_weights.sum()
        above = [
            total - np.bincount(bins, signed_weights, count + 1).cumsum()[:-1]
            for bins, count in zip(self._bins, self._counts, strict=True)
        ]
        return 2 * np.concatenate([*above, self._indicators.T @ signed_weights]) - total

    def answers(self, stump: int) -> Floats:
        column, quantities = self.columns[stump], self._dense.shape[1]
        if column < quantities:
            values = self._dense[:, column]
        else:
            indicator: sparse.csc_array = self._indicators[:, [column - quantities]]
            values = indicator.toarray()[:, 0]
        return np.where(values > self.cuts[stump], 1.0, -1.0)


def _cuts(values: Floats) -> Floats:
    """A column's cuts, each halfway between two slices' means, so that none is a person's value."""
    slices = np.array_split(np.sort(values), np.clip(len(values) // MIN_ROWS, 1, _SLICES))
    means = np.unique([part.mean() for part in slices])
    return np.asarray((means[1:] + means[:-1]) / 2)
