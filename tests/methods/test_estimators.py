import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fairops import estimators
from fairops.errors import InputError, NoModelError
from fairops.estimators import (
    AdversarialClassifier,
    BaselineClassifier,
    CovarianceClassifier,
    DecoupledClassifier,
    PluginClassifier,
    ReductionsClassifier,
)
from fairops.methods.table import METHODS
from fairops.metrics import demographic_parity_difference
from tests.support import loans

FRAME, NEW = loans(2000), loans(4000, seed=1)
NUMBERS = ["income", "debts", "hours"]
X, Y, SEX = FRAME[[*NUMBERS, "job"]], FRAME["repaid"], FRAME["sex"]


def made(name, **options):
    estimator = getattr(estimators, f"{name.capitalize()}Classifier")(favourable="good", **options)
    return estimator.set_params(learner="logistic") if hasattr(estimator, "learner") else estimator


def gap(estimator, rows=NEW):
    decisions = estimator.predict(rows, sensitive_features=rows["sex"])
    return demographic_parity_difference(
        rows["repaid"], decisions, sensitive_features=rows["sex"], pos_label="good"
    )


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_a_classifier_that_aims_at_its_limit(name):
    estimator = made(name, limit="demographic_parity_difference<=0.15")
    assert is_classifier(estimator)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    fitted = clone(estimator).fit(X, Y, sensitive_features=SEX)
    assert fitted.get_params() == estimator.get_params()
    assert gap(fitted) > 0.3 if name == "baseline" else 0.05 < gap(fitted) < 0.18
    assert fitted.score(NEW, NEW["repaid"]) > 0.72
    chances = pickle.loads(pickle.dumps(fitted)).predict_proba(NEW)
    assert np.array_equal(fitted.classes_[chances.argmax(axis=1)], fitted.predict(NEW))


@pytest.mark.parametrize(
    ("bad", "good"), [(0, 2), (1, 0), (-1, 1), (False, True), (0.0, 1.0), ("z", "a")]
)
def test_labels_come_back_in_their_own_type(bad, good):
    y = np.where(Y == "good", good, bad)
    fitted = CovarianceClassifier(bound=10, favourable=good).fit(X, y, sensitive_features=SEX)
    decisions = fitted.predict(X)
    assert {type(label) for label in decisions.tolist()} == {type(good)}
    assert np.mean(decisions == y) > 0.78
    assert np.array_equal(fitted.classes_[fitted.predict_proba(X).argmax(axis=1)], decisions)


def test_arrays_go_by_position_and_frames_by_name():
    estimator, rows = made("covariance", bound=0), X[NUMBERS]
    named = clone(estimator).fit(rows, Y, sensitive_features=SEX)
    plain = estimator.fit(rows.to_numpy(), Y.tolist(), sensitive_features=SEX.to_numpy())
    expected = named.predict_proba(rows)
    assert np.array_equal(plain.predict_proba(rows), expected)
    assert np.array_equal(named.predict_proba(rows.to_numpy()), expected)
    assert np.array_equal(named.predict_proba(rows[NUMBERS[::-1]]), expected)
    with pytest.raises(InputError, match="'debts'"):
        named.predict(rows.drop(columns="debts"))
    with pytest.raises(InputError, match="2 columns, and had 3"):
        plain.predict(rows.to_numpy()[:, :2])


def test_indexes_that_differ_are_refused_and_repeated_ones_are_kept_in_place():
    estimator = made("covariance", bound=0)
    for y, sex in ((Y[::-1], SEX), (Y, SEX[::-1])):
        with pytest.raises(InputError, match="different indexes"):
            estimator.fit(X, y, sensitive_features=sex)
    expected = estimator.fit(X, Y, sensitive_features=SEX).predict(X)
    x, y, sex = (part.set_axis(np.arange(len(X))[::-1] // 2) for part in (X, Y, SEX))
    assert np.array_equal(estimator.fit(x, y, sensitive_features=sex).predict(x), expected)


def test_a_sensitive_column_in_x_is_not_a_feature():
    fitted = made("covariance", bound=10).fit(X.assign(sex=SEX), Y, sensitive_features=SEX)
    assert fitted.model_.columns == tuple(X)


def test_a_model_that_reads_the_group_asks_for_it():
    fitted = PluginClassifier(learner="logistic", read_group=True, favourable="good")
    fitted.fit(X, Y, sensitive_features=SEX)
    with pytest.raises(InputError, match="pass sensitive_features"):
        fitted.predict(X)
    with pytest.raises(InputError, match="different indexes"):
        fitted.predict(X, sensitive_features=SEX[::-1])
    with pytest.raises(InputError, match="'Other'"):
        fitted.predict(X[:1], sensitive_features=["Other"])


def test_in_a_pipeline():
    pipeline = make_pipeline(SimpleImputer(), made("covariance"))
    pipeline.fit(X[NUMBERS], Y, covarianceclassifier__sensitive_features=SEX)
    decisions = pipeline.predict(X[NUMBERS])
    assert (
        demographic_parity_difference(Y, decisions, sensitive_features=SEX, pos_label="good") < 0.06
    )


def test_in_a_search_over_a_pipeline_with_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SimpleImputer(), made("decoupled"))
        grid = {"decoupledclassifier__theta": [0, 0.3]}
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        best = search.fit(X[NUMBERS], Y, sensitive_features=SEX).best_estimator_
        assert search.best_score_ > 0.7
        assert set(best.predict(X[NUMBERS], sensitive_features=SEX)) == {"good", "bad"}


def test_the_papers_own_settings():
    y = Y == "good"
    lottery = ReductionsClassifier(learner="logistic", epsilon=0.01, randomised=True)
    assert lottery.fit(X, y, sensitive_features=SEX).model_.rule.randomised
    assert lottery.history_["largest_violation"][-1] == pytest.approx(0.01)
    joint = DecoupledClassifier(learner="logistic", theta=(0, 0.35), choose_by="joint_loss")
    assert joint.fit(X, y, sensitive_features=SEX).held_out_["joint_loss"] < 0.14
    weak, strong = (AdversarialClassifier(alpha=a, favourable="good") for a in (0.1, 10))
    assert gap(weak.fit(X, Y, sensitive_features=SEX)) > 0.3
    assert gap(strong.fit(X, Y, sensitive_features=SEX)) < 0.1


def test_the_baseline_needs_no_groups():
    assert BaselineClassifier(learner="logistic").fit(X, Y == "good").score(X, Y == "good") > 0.78


def test_noise_gives_no_model():
    noise = np.random.default_rng(0).random(len(X)) < 0.3
    with pytest.raises(NoModelError, match="constant answer"):
        CovarianceClassifier().fit(X, noise, sensitive_features=SEX)


def test_a_limit_out_of_reach_is_a_warning():
    estimator = made("covariance", limit="equalized_odds_difference<=0.0001")
    with pytest.warns(UserWarning, match="No candidate kept the limits"):
        estimator.fit(X, Y, sensitive_features=SEX)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"favourable": 1}, {}, "not among 'bad', 'good'"),
        ({"limit": "parity<0.1"}, {}, "Cannot read the limit"),
        ({"learner": "forest"}, {}, "Unknown learner"),
        ({"settings": {"logistic_penalti": 1}}, {}, "Did you mean 'logistic_penalty'"),
        ({}, {"sensitive_features": None}, "needs each row's group"),
        ({}, {"sensitive_features": X["income"]}, "band or pool"),
        ({}, {"sensitive_features": [None] * len(X)}, "It has 0"),
        ({}, {"y": X["job"]}, "found 4"),
        ({}, {"y": Y.mask(Y.index == 5)}, "Row 6.*missing"),
        ({}, {"y": Y[:10]}, "y has 10"),
        ({}, {"X": pd.concat([X, X], axis=1)}, "two columns called 'income'"),
        ({"limit": "equalized_odds_ratio>=0.8"}, {"sensitive_features": Y}, "undefined"),
    ],
)
def test_bad_input_names_its_cause(options, given, message):
    estimator = made("reductions").set_params(**options)
    with pytest.raises(InputError, match=message):
        estimator.fit(**{"X": X, "y": Y, "sensitive_features": SEX, **given})
