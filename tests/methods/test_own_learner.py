import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from fairops.errors import InputError
from fairops.estimators import (
    BaselineClassifier,
    DecoupledClassifier,
    PluginClassifier,
    ReductionsClassifier,
)
from fairops.metrics import demographic_parity_difference
from fairops.model import file
from tests.support import loans

FRAME, NEW = (
    loans(rows, seed).assign(job=lambda f: f["job"].str.title())
    for rows, seed in ((1200, 0), (3000, 1))
)
NUMBERS = ["income", "debts", "hours"]
X, Y, SEX = FRAME[[*NUMBERS, "job"]], FRAME["repaid"] == "good", FRAME["sex"]
LIMITED = {"limit": "demographic_parity_difference<=0.15", "folds": 2}


def pipeline(numbers=NUMBERS, job="job", last=None):
    jobs = OneHotEncoder(categories=[["Care", "Clerk", "Sales", "Trade"]])
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((scaled, numbers), (jobs, [job]))
    return make_pipeline(columns, last or LogisticRegression())


@pytest.mark.parametrize(
    ("learner", "rows"),
    [
        (pipeline(), X),
        (pipeline([0, 1, 2], 3), X.to_numpy()),
        (HistGradientBoostingClassifier(max_iter=5), X.astype({"job": "category"})),
        (GridSearchCV(pipeline(), {"logisticregression__C": [0.1]}, cv=2), X),
    ],
)
def test_unmitigated_it_is_the_user_s_own_model(learner, rows):
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(Y))
    weights /= weights.mean()
    with sklearn.config_context(enable_metadata_routing=True):
        ours = BaselineClassifier(learner=learner).fit(rows, Y, sample_weight=weights)
    is_bare = isinstance(learner, HistGradientBoostingClassifier)
    key = "sample_weight" if is_bare else "logisticregression__sample_weight"
    expected = sklearn.clone(learner).fit(rows, Y, **{key: weights}).predict_proba(rows)
    assert ours.predict_proba(rows) == pytest.approx(expected, abs=1e-4)
    assert not hasattr(learner, "classes_") and ours.settings_["learner"] is learner


@pytest.mark.parametrize(
    ("kind", "learner"),
    [
        (PluginClassifier, GaussianNB()),
        (DecoupledClassifier, GaussianNB()),
        (ReductionsClassifier, RidgeClassifier()),
    ],
)
def test_a_bare_classifier_takes_text_and_gaps_and_is_certified(kind, learner):
    fitted = kind(learner=learner, free="hours", **LIMITED).fit(X, Y, sensitive_features=SEX)
    decisions, y = pickle.loads(pickle.dumps(fitted)).predict(NEW), NEW["repaid"] == "good"
    assert fitted.certificate_.verdict == "certified" and fitted.directions_ == {}
    assert demographic_parity_difference(y, decisions, sensitive_features=NEW["sex"]) < 0.16
    assert np.mean(decisions == y) > 0.7
    with pytest.raises((TypeError, KeyError)):
        file.dumps(fitted.model_)


def test_a_direction_that_is_asked_for_holds():
    fitted = PluginClassifier(learner=GaussianNB(), decreasing="hours", **LIMITED)
    fitted.fit(X, Y, sensitive_features=SEX)
    longer = NEW.assign(hours=NEW["hours"] + 5)
    assert (fitted.predict_proba(longer)[:, 1] <= fitted.predict_proba(NEW)[:, 1]).all()


def test_a_pipeline_sees_every_column_in_its_place_and_nothing_of_the_group():
    seen = []

    def income(rows):
        seen.append(rows)
        return rows[["income"]] / 1e4

    rows = X.assign(sex=SEX, owner=X.index % 2 == 0, job=X["job"].mask(X.index == 0, "Pilot"))
    learner = make_pipeline(FunctionTransformer(income), LogisticRegression())
    BaselineClassifier(learner=learner, folds=2).fit(rows, Y, sensitive_features=SEX).predict(rows)
    expected = rows.assign(sex="", job=X["job"].mask(X.index == 0)).astype({"hours": float})
    pd.testing.assert_frame_equal(seen[-1], expected)


def test_a_pipeline_gets_special_codes_as_they_were_written():
    seen = []
    rows = X[["income", "hours"]].assign(hours=X["hours"].mask(X.index % 7 == 0, -9))
    spy = FunctionTransformer(lambda rows: seen.append(rows) or rows / 1e4)
    options = {"learner": make_pipeline(spy, LogisticRegression())}
    fitted = BaselineClassifier(data_options={"code": "hours=-9"}, **options).fit(rows, Y)
    fitted.predict(rows)
    assert fitted.model_.schema.features[1].codes
    pd.testing.assert_frame_equal(seen[-1], rows.astype(float))


@pytest.mark.parametrize(
    ("kind", "learner", "given", "message"),
    [
        (ReductionsClassifier, pipeline(last=KNeighborsClassifier()), {}, "KNeighborsClassifier's"),
        (
            ReductionsClassifier,
            VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier())]),
            {},
            "takes sample_weight",
        ),
        (
            PluginClassifier,
            KNeighborsClassifier(),
            {"sample_weight": Y + 1},
            "^sample_weight needs",
        ),
        (PluginClassifier, RidgeClassifier(), {}, "RidgeClassifier has none"),
        (PluginClassifier, LinearRegression(), {}, "scikit-learn classifier"),
        (PluginClassifier, LogisticRegression, {}, "an instance"),
    ],
)
def test_a_learner_that_cannot_serve_is_refused_before_any_fit(kind, learner, given, message):
    with pytest.raises(InputError, match=message):
        kind(learner=learner).fit(X, Y, sensitive_features=SEX, **given)


@pytest.mark.parametrize("wrap", [lambda frozen: frozen, CalibratedClassifierCV, make_pipeline])
def test_rows_cannot_certify_a_frozen_model_that_they_may_have_trained(wrap):
    frozen = FrozenEstimator(pipeline().fit(X, Y))
    with pytest.raises(InputError, match="holds a FrozenEstimator"):
        PluginClassifier(learner=wrap(frozen), **LIMITED).fit(X, Y, sensitive_features=SEX)


def test_a_frozen_model_may_serve_where_nothing_is_certified():
    theirs = pipeline().fit(X, Y)
    ours = BaselineClassifier(learner=FrozenEstimator(theirs)).fit(X, Y)
    assert ours.certificate_ is None and (ours.predict(X) == theirs.predict(X)).all()


def test_the_learner_s_own_error_reaches_the_user():
    with pytest.raises(ValueError, match=r"not a column|wage"):
        PluginClassifier(learner=pipeline(["wage"]), **LIMITED).fit(X, Y, sensitive_features=SEX)
