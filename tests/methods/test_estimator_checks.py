"""scikit-learn's own checks, on all six estimators.

The checks pass no groups, and most of their tables are a few rows of noise, of which a fair
classifier rightly makes no model. So `Padded` adds groups and learnable rows between the checks of
the arguments and the training. Everything else is the estimator as it is.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairops import estimators

ADDED_ROWS = 160
NO_GAP_IS_TOO_WIDE = {"limit": "demographic_parity_difference<=0.9"}
QUICK = {"learner": "logistic", "folds": 2, "directions": "given", **NO_GAP_IS_TOO_WIDE}

_WEIGHTS = (
    "A weight is a sampling weight. A row of weight 2 is still one person, so it counts once where "
    "a repeated row counts twice: in the bounds, the scaling and the floors of ten people."
)
EXPECTED_FAILURES = {
    "check_classifiers_classes": "Of two labels in text, the user must name the favourable one.",
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
}


class Padded:
    def _fit(self, given):
        rows, rng = given.features.to_numpy(float), np.random.default_rng(0)
        spread = rows.std(axis=0) + 1e-3
        added = rows[np.arange(ADDED_ROWS) % len(rows)]
        added = added + 0.2 * spread * rng.normal(size=added.shape)
        towards = rows[given.labels].mean(axis=0) - rows[~given.labels].mean(axis=0)
        merit = added @ ((towards + 1e-3) / spread**2)
        size = len(rows) + ADDED_ROWS
        weights = None if given.weights is None else np.append(given.weights, np.ones(ADDED_ROWS))
        super()._fit(
            replace(
                given,
                features=pd.DataFrame(np.vstack([rows, added]), columns=given.features.columns),
                sensitive=pd.DataFrame({"group": rng.integers(2, size=size)}),
                labels=np.append(given.labels, merit > np.median(merit)),
                weights=weights,
            )
        )

    def _inputs(self, X, sensitive_features):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super()._inputs(X, np.zeros(rows, int))


class Plugin(Padded, estimators.PluginClassifier): ...


class Decoupled(Padded, estimators.DecoupledClassifier): ...


class Covariance(Padded, estimators.CovarianceClassifier): ...


class Adversarial(Padded, estimators.AdversarialClassifier): ...


class Reductions(Padded, estimators.ReductionsClassifier): ...


SHORT_GAME = {"adversarial_warm_up": 1, "adversarial_epochs": 1, "adversarial_rate": 0.05}


@pytest.mark.filterwarnings("ignore::fairops.estimators.UncertifiedWarning")
@parametrize_with_checks(
    [
        estimators.BaselineClassifier(learner="logistic"),
        Plugin(settings={"plugin_group": "blend"}, **QUICK),
        Decoupled(**QUICK),
        Covariance(bound=1),
        Adversarial(alpha=0.1, settings=SHORT_GAME),
        Reductions(learner="logistic", epsilon=0.5),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)
