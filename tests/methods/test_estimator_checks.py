"""scikit-learn's own checks on the six classes: as they are shipped, and fitting their methods.

The checks pass no groups, and most of their tables are a few rows of noise, on which no limit can
be kept. So each class runs with `limit=None`, where it fits its learner alone, and again with
`InTwoGroups`, which gives its method a table that it can learn from.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairops import estimators
from fairops.estimators.arguments import as_features

_WEIGHTS = (
    "A weight is a sampling weight. A row of weight 2 is still one person, so it counts once where "
    "a repeated row counts twice: in the bounds, the scaling and the floors of ten people."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
}
ADDED_ROWS = 200


def in_two_groups(given):
    """The checked arguments of `fit`, with groups, and with more rows around each class's mean.

    The second group is favourable a little more often, so there is a gap to close.
    """
    rng = np.random.default_rng(0)
    size = len(given.outcomes)
    groups = np.arange(size + ADDED_ROWS) % 2
    outcomes = (rng.random(ADDED_ROWS) < 0.45 + 0.1 * groups[size:]).astype(int)
    added = given.features.sample(ADDED_ROWS, replace=True, random_state=0, ignore_index=True)
    for name in given.features.select_dtypes("number"):
        means = given.features[name].groupby(given.outcomes).mean().to_numpy()
        added[name] = rng.normal(means[outcomes], np.ptp(means) / 2)
    return replace(
        given,
        features=pd.concat([given.features, added], ignore_index=True),
        sensitive=pd.DataFrame({"group": np.where(groups, "second", "first")}),
        outcomes=np.concatenate([given.outcomes, outcomes]),
        weights=None if given.weights is None else np.append(given.weights, np.ones(ADDED_ROWS)),
    )


class InTwoGroups:
    """Adds groups once `fit` has checked its arguments, so the checks still meet its own errors."""

    def _plan(self, given):
        method, grid, is_single = super()._plan(in_two_groups(given))
        assert method == self._method
        return method, grid, is_single

    def _prepare(self, given, *arguments, **options):
        return super()._prepare(in_two_groups(given), *arguments, **options)

    def _inputs(self, X, sensitive_features):
        return super()._inputs(X, ["first"] * len(as_features(X)))


class Plugin(InTwoGroups, estimators.PluginClassifier):
    pass


class Decoupled(InTwoGroups, estimators.DecoupledClassifier):
    pass


class Reductions(InTwoGroups, estimators.ReductionsClassifier):
    pass


class Covariance(InTwoGroups, estimators.CovarianceClassifier):
    pass


class Adversarial(InTwoGroups, estimators.AdversarialClassifier):
    pass


@pytest.mark.filterwarnings("ignore:The favourable label is taken to be the greater")
@pytest.mark.filterwarnings("ignore::fairops.estimators.UncertifiedWarning")
@parametrize_with_checks(
    [
        estimators.BaselineClassifier(learner="logistic"),
        estimators.PluginClassifier(limit=None, learner="logistic"),
        estimators.DecoupledClassifier(limit=None, learner="logistic"),
        estimators.ReductionsClassifier(limit=None, learner="logistic"),
        estimators.CovarianceClassifier(limit=None),
        estimators.AdversarialClassifier(limit=None),
        Plugin(limit="demographic_parity_difference<=0.3", learner="logistic", folds=2),
        Decoupled(choose_by="joint_loss", learner="logistic", folds=2),
        Reductions(epsilon=0.05, learner="logistic"),
        Covariance(loss_slack=0.01),
        Adversarial(alpha=0.1),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)
