"""A scorecard: ridge logistic regression on a few bins of a few columns."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from ..fairness.rates import Floats
from ..model.card import Bins, Card
from .base import Learner, Task
from .binning import PENALTY, basis_of, bins_like, choose_bins, values_of
from .features import Features
from .newton import LogLoss, SquaredLoss, minimise
from .space import Params, Space

__all__ = ["Scorecard", "bins_like", "choose_bins", "regress"]

_LEAST_SQUARES_PENALTY = 15.0  # a bin of so many rows gets half of its own effect


class Scorecard(Learner):
    """A learner of cards. It uses the features' bins if they have any, and else chooses some.

    Cards on the same bins add up to a card, which is why a run shares them.
    """

    name = "scorecard"
    monotone = True
    defaults: ClassVar[Params] = {"scorecard_penalty": PENALTY}

    def suggest(self, space: Space) -> Params:
        return {"scorecard_penalty": space.suggest_float("scorecard_penalty", 0.3, 30, log=True)}

    def fit(self, task: Task, params: Params) -> Card:
        features, labels, weights = task.features, task.labels, task.row_weights
        bins = features.bins or choose_bins(features, labels, weights)
        loss = LogLoss(basis_of(bins, features), labels, weights, params["scorecard_penalty"])
        return _card(bins, minimise(loss))


def regress(features: Features, targets: Floats, weights: Floats | None) -> Card:
    """A card that estimates a number, by a ridge regression that keeps the directions."""
    weights = np.ones(len(targets)) if weights is None else weights
    bins = features.bins or choose_bins(features, targets > np.mean(targets), weights)
    loss = SquaredLoss(basis_of(bins, features), targets, weights, _LEAST_SQUARES_PENALTY)
    return _card(bins, minimise(loss))


def _card(bins: Bins, coefficients: Floats) -> Card:
    return Card(bins, np.asarray(values_of(bins, coefficients), float), float(coefficients[-1]))
