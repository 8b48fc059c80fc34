"""scikit-learn's own checks, on the six classes as they are shipped.

The checks pass no groups, and most of their tables are a few rows of noise, on which no limit can
be kept. So they run with `limit=None`. `test_estimators.py` holds fits under a limit to the same
contract.
"""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairops import estimators

_WEIGHTS = (
    "A weight is a sampling weight. A row of weight 2 is still one person, so it counts once where "
    "a repeated row counts twice: in the bounds, the scaling and the floors of ten people."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
}


@pytest.mark.filterwarnings("ignore:The favourable label is taken to be the greater")
@parametrize_with_checks(
    [
        estimators.BaselineClassifier(learner="logistic"),
        estimators.PluginClassifier(limit=None, learner="logistic"),
        estimators.DecoupledClassifier(limit=None, learner="logistic"),
        estimators.ReductionsClassifier(limit=None, learner="logistic"),
        estimators.CovarianceClassifier(limit=None),
        estimators.AdversarialClassifier(limit=None),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)
