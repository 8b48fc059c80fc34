"""The other libraries, each asked for a parity difference in the way that its docs describe."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from error_parity import RelaxedThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from numpy.typing import NDArray
from oxonfair import DataDict, FairPredictor, group_metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import train_test_split

from fairops.learners.base import Task
from fairops.learners.table import fit_learner
from fairops.methods.sample import Features
from fairops.model.scorers import sigmoid

Array = NDArray[Any]
Decide = Callable[[Array, Array], Array]  # from features and groups


class OurLearner(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A learner with the settings that fairops found, on the matrix of fairops's encoder."""

    def __init__(self, params: dict[str, Any], levels: tuple[int, ...]) -> None:
        self.params, self.levels = params, levels

    def fit(self, x: Array, y: Array, sample_weight: Array | None = None) -> OurLearner:
        weights = None if sample_weight is None else np.asarray(sample_weight)
        task = Task(Features(np.asarray(x), self.levels), np.asarray(y) == 1, weights)
        self.scorer_, self.classes_ = fit_learner(task, self.params), np.array([0, 1])
        return self

    def predict_proba(self, x: Array) -> Array:
        favourable = sigmoid(self.scorer_.raw(np.asarray(x)))
        return np.hstack([1 - favourable, favourable])

    def predict(self, x: Array) -> Array:
        return np.asarray(self.predict_proba(x).argmax(axis=1))


def unmitigated(learner: Any, x: Array, y: Array, group: Array, limit: float) -> Decide:
    fitted = clone(learner).fit(x, y)
    return lambda x, _: fitted.predict(x)


def fairlearn(learner: Any, x: Array, y: Array, group: Array, limit: float) -> Decide:
    fitted = exponentiated_gradient(learner, x, y, group, limit)
    return lambda x, _: fitted.predict(x, random_state=0)


def exponentiated_gradient(learner: Any, x: Array, y: Array, group: Array, limit: float) -> Any:
    # It bounds each group's distance from the overall rate, not from the other group's.
    bound = limit * np.bincount(group).max() / len(group)
    reduction = ExponentiatedGradient(learner, DemographicParity(difference_bound=bound))
    return reduction.fit(x, y, sensitive_features=group)


def oxonfair(learner: Any, x: Array, y: Array, group: Array, limit: float) -> Decide:
    train, held_out = _quarter_out(y)
    predictor = FairPredictor(
        clone(learner).fit(x[train], y[train]),
        DataDict(y[held_out], x[held_out], group[held_out]),
        inferred_groups=clone(learner).fit(x[train], group[train]),
    )
    predictor.fit(group_metrics.accuracy, group_metrics.demographic_parity, limit)
    return lambda x, _: predictor.predict({"data": x})


def error_parity(learner: Any, x: Array, y: Array, group: Array, limit: float) -> Decide:
    train, held_out = _quarter_out(y)
    fitted = clone(learner).fit(x[train], y[train])
    optimiser = RelaxedThresholdOptimizer(
        predictor=lambda x: fitted.predict_proba(x)[:, 1],
        constraint="demographic_parity",
        tolerance=limit,
    )
    optimiser.fit(x[held_out], y[held_out], group=group[held_out])
    return lambda x, group: optimiser(x, group=group)


def _quarter_out(y: Array) -> list[Array]:
    return list(train_test_split(np.arange(len(y)), test_size=0.25, random_state=0))


PEERS = {
    "No mitigation": unmitigated,
    "Fairlearn": fairlearn,
    "OxonFair": oxonfair,
    "error-parity (reads the group)": error_parity,
}
