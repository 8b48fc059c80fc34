"""The other libraries, each asked for a limit in the way that its docs describe.

Each gives None for a limit that it cannot express.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from error_parity import RelaxedThresholdOptimizer
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import (
    DemographicParity,
    EqualizedOdds,
    ExponentiatedGradient,
    TruePositiveRateParity,
)
from numpy.typing import NDArray
from oxonfair import DataDict, FairPredictor, group_metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import train_test_split

from fairops.fairness.limits import Limit

Array = NDArray[Any]
Decide = Callable[[Array, Array], Array]  # from features and groups


def unmitigated(learner: Any, x: Array, y: Array, group: Array, limit: Limit) -> Decide | None:
    fitted = clone(learner).fit(x, y)
    return lambda x, _: fitted.predict(x)


def fairlearn(learner: Any, x: Array, y: Array, group: Array, limit: Limit) -> Decide | None:
    fitted = exponentiated_gradient(learner, x, y, group, limit)
    return lambda x, _: fitted.predict(x, random_state=0)


def exponentiated_gradient(learner: Any, x: Array, y: Array, group: Array, limit: Limit) -> Any:
    # It bounds each group's distance from the overall rate, not from another group's.
    share = np.bincount(group).max() / len(group) if group.max() == 1 else 0.5
    moment = {
        (None,): DemographicParity,
        (1,): TruePositiveRateParity,
        (1, 0): EqualizedOdds,
    }[tuple(rate.among.outcome for rate in limit.rates)]
    if limit.is_ratio:
        constraint = moment(ratio_bound=limit.value**share)
    else:
        constraint = moment(difference_bound=limit.value * share)
    return ExponentiatedGradient(learner, constraint).fit(x, y, sensitive_features=group)


def oxonfair(learner: Any, x: Array, y: Array, group: Array, limit: Limit) -> Decide | None:
    # With more groups, or both error rates, its measures are means and not the worst case.
    measure = {
        "demographic_parity_difference": group_metrics.demographic_parity,
        "demographic_parity_ratio": group_metrics.disparate_impact,
        "equal_opportunity_difference": group_metrics.equal_opportunity,
    }.get(limit.metric)
    if measure is None or group.max() > 1:
        return None
    train, held_out = _quarter_out(y)
    predictor = FairPredictor(
        clone(learner).fit(x[train], y[train]),
        DataDict(y[held_out], x[held_out], group[held_out]),
        inferred_groups=clone(learner).fit(x[train], group[train]),
    )
    predictor.fit(group_metrics.accuracy, measure, limit.value)
    return lambda x, _: predictor.predict({"data": x})


def error_parity(learner: Any, x: Array, y: Array, group: Array, limit: Limit) -> Decide | None:
    constraint = {
        "demographic_parity_difference": "demographic_parity",
        "equal_opportunity_difference": "true_positive_rate_parity",
        "equalized_odds_difference": "equalized_odds",
    }.get(limit.metric)
    if constraint is None:
        return None
    train, held_out = _quarter_out(y)
    fitted = clone(learner).fit(x[train], y[train])
    optimiser = RelaxedThresholdOptimizer(
        predictor=lambda x: fitted.predict_proba(x)[:, 1],
        constraint=constraint,
        tolerance=limit.value,
    )
    optimiser.fit(x[held_out], y[held_out], group=group[held_out])
    return lambda x, group: optimiser(x, group=group)


class FirstColumn(ClassifierMixin, BaseEstimator):
    """A model that is already trained, whose chances are the first column of the features."""

    def fit(self, x: Array, y: Array) -> FirstColumn:
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, x: Array) -> Array:
        return np.column_stack([1 - x[:, 0], x[:, 0]])


def threshold_optimizer(learner: Any, x: Array, y: Array, group: Array, limit: Limit) -> Decide:
    optimiser = ThresholdOptimizer(
        estimator=FirstColumn().fit(x, y),
        prefit=True,
        predict_method="predict_proba",
        tol=limit.value,
    )
    optimiser.fit(x, y, sensitive_features=group)
    return lambda x, group: optimiser.predict(x, sensitive_features=group, random_state=0)


def oxonfair_on_a_score(learner: Any, x: Array, y: Array, group: Array, limit: Limit) -> Decide:
    """Half the rows teach it the groups, and the others set its thresholds."""
    train, held_out = train_test_split(np.arange(len(y)), test_size=0.5, random_state=0)
    predictor = FairPredictor(
        FirstColumn().fit(x, y),
        DataDict(y[held_out], x[held_out], group[held_out]),
        inferred_groups=clone(learner).fit(x[train], group[train]),
    )
    predictor.fit(group_metrics.accuracy, group_metrics.demographic_parity, limit.value)
    return lambda x, _: predictor.predict({"data": x})


def _quarter_out(y: Array) -> list[Array]:
    return list(train_test_split(np.arange(len(y)), test_size=0.25, random_state=0))


PEERS = {
    "No mitigation": unmitigated,
    "Fairlearn": fairlearn,
    "OxonFair": oxonfair,
    "error-parity (reads the group)": error_parity,
}
# For a limit on the difference in selection rates, where the first feature is a model's chances.
ON_A_SCORE = {
    "OxonFair": oxonfair_on_a_score,
    "ThresholdOptimizer (reads the group)": threshold_optimizer,
}
