import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from joblib import parallel_config
from sklearn.base import clone, is_classifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from fairops import estimators
from fairops.config.settings import Settings
from fairops.errors import InputError, NoModelError
from fairops.estimators import (
    AdversarialClassifier,
    BaselineClassifier,
    CovarianceClassifier,
    DecoupledClassifier,
    ReductionsClassifier,
    UncertifiedWarning,
)
from fairops.estimators.options import AS_IN_TUNE
from fairops.methods.table import METHODS
from fairops.metrics import bad_rate, demographic_parity_difference
from fairops.population.prepare import prepare
from tests.support import loans

pytestmark = pytest.mark.filterwarnings("ignore::fairops.estimators.UncertifiedWarning")
FRAME, NEW = loans(2000), loans(4000, seed=1)
NUMBERS = ["income", "debts", "hours"]
X, Y, SEX = FRAME[[*NUMBERS, "job"]], FRAME["repaid"], FRAME["sex"]


def made(name, **options):
    estimator = getattr(estimators, f"{name.capitalize()}Classifier")(favourable="good", folds=3)
    estimator.set_params(**options)
    return estimator.set_params(learner="logistic") if hasattr(estimator, "learner") else estimator


def gap(estimator, rows=NEW):
    decisions = estimator.predict(rows, sensitive_features=rows["sex"])
    return demographic_parity_difference(
        rows["repaid"], decisions, sensitive_features=rows["sex"], pos_label="good"
    )


@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_a_classifier_that_aims_at_its_limit(name):
    estimator = made(name, limit="demographic_parity_difference<=0.15", free="hours")
    assert is_classifier(estimator)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    fitted = clone(estimator).fit(X, Y, sensitive_features=SEX)
    assert fitted.get_params() == estimator.get_params()
    assert gap(fitted) > 0.3 if name == "baseline" else 0.05 < gap(fitted) < 0.18
    assert fitted.certificate_.verdict == ("violated" if name == "baseline" else "certified")
    assert fitted.directions_["income"] == "increasing"
    assert fitted.score(NEW, NEW["repaid"]) > 0.7
    chances = pickle.loads(pickle.dumps(fitted)).predict_proba(NEW)
    assert np.array_equal(fitted.classes_[chances.argmax(axis=1)], fitted.predict(NEW))
    shuffled = np.random.default_rng(0).permutation(len(NEW))[:50]
    assert fitted.predict_proba(NEW.iloc[shuffled]) == pytest.approx(chances[shuffled], abs=1e-9)
    calibrated, repaid = fitted.predict_calibrated_proba(NEW)[:, 1], NEW["repaid"] == "good"
    assert repaid.groupby(pd.qcut(calibrated, 4)).mean().to_numpy() == pytest.approx(
        pd.Series(calibrated).groupby(pd.qcut(calibrated, 4)).mean().to_numpy(), abs=0.05
    )


@pytest.mark.parametrize("name", METHODS)
def test_help_describes_every_option(name):
    kind = type(made(name))
    assert all(f"    {option}: " in kind.__doc__ for option in inspect.signature(kind).parameters)


def test_the_options_that_tune_has_too_have_its_defaults():
    for name in (*AS_IN_TUNE, "limit"):
        default = getattr(BaselineClassifier(), name)
        given = {"name": "a", "target": "y", "favourable": 1, "sensitive": "s"}
        assert Settings(**given, **{name: default}) == Settings(**given)


@pytest.mark.parametrize("evidence", ["sealed", "cross-fitted"])
def test_the_certificate_is_on_the_rows_that_tune_would_hold_out(evidence):
    fitted = made("plugin", evidence=evidence, confidence=0.9, directions="given")
    certificate = fitted.fit(X, Y, sensitive_features=SEX).certificate_
    given = {"target": "repaid", "favourable": "good", "sensitive": "sex", "evidence": evidence}
    truth = prepare(Settings(name="loans", **given), FRAME).held_out.truth
    sizes = truth.tables[0].sum(axis=(1, 2)).tolist()
    assert (certificate.evidence_kind, certificate.confidence) == (evidence, 0.9)
    assert [group["rows"] for group in certificate.groups["sex"].values()] == sizes
    assert fitted.directions_ == {}


def test_a_share_to_approve_a_direction_and_a_reference():
    # Women fall behind here, so with them as the reference there is nothing to correct.
    options = {
        "approve": 0.3,
        "reference": "Female",
        "decreasing": ["debts", 2],
        "confidence": 0.84,
    }
    fitted = made("plugin", **options).fit(X, Y, sensitive_features=SEX)
    assert np.mean(fitted.predict(NEW) == "good") == pytest.approx(0.3, abs=0.03)
    assert fitted.certificate_.verdict == "certified" and gap(fitted) > 0.2
    assert fitted.certificate_.confidence == 0.84
    longer = NEW.assign(hours=NEW["hours"] + 5)
    assert (fitted.predict_proba(longer)[:, 1] <= fitted.predict_proba(NEW)[:, 1]).all()


def test_a_limit_holds_within_each_stratum():
    def rows_of(size, seed):
        # Most women are in the east, which approves more, so the gap over both hides the two.
        rows, rng = loans(size, seed), np.random.default_rng(seed + 1)
        east = rng.random(size) < np.where(rows["sex"] == "Female", 0.75, 0.25)
        repaid = rows["repaid"].mask(east & (rng.random(size) < 0.3), "good")
        return rows.assign(branch=np.where(east, "east", "west"), repaid=repaid)

    rows, new = rows_of(4000, 3), rows_of(8000, 4)
    gaps = {}
    for within in (None, "branch"):
        options = {"limit": "demographic_parity_difference<=0.15", "directions": "given"}
        fitted = made("plugin", within=within, free="hours", **options)
        fitted.fit(rows[[*X, "branch"]], rows["repaid"], sensitive_features=rows["sex"])
        assert fitted.certificate_.verdict == "certified"
        approved = pd.Series(fitted.predict(new) == "good").groupby([new["branch"], new["sex"]])
        gaps[within] = approved.mean().unstack().diff(axis=1).abs().max(axis=None)
    assert gaps["branch"] < 0.15 < 0.25 < gaps[None]


def test_each_tier_takes_its_share_and_keeps_the_limit():
    options = {"limit": "demographic_parity_difference<=0.15", "directions": "given"}
    fitted = made("plugin", approve=[0.25, 0.5], **options).fit(X, Y, sensitive_features=SEX)
    rows = NEW[::-1]
    found = fitted.decisions(rows)
    assert fitted.certificate_.verdict == "certified" and found.index.equals(rows.index)
    assert found["decision"].tolist() == fitted.predict(rows).tolist()
    assert found["tier"].isna().equals(found["decision"] == "bad")
    for tier, share in ((1, 0.25), (2, 0.5)):
        reached = (found["tier"] <= tier).fillna(False).astype(bool)
        assert reached.mean() == pytest.approx(share, abs=0.04)
        assert np.ptp(reached.groupby(rows["sex"]).mean()) < 0.15


def test_the_most_approvals_at_a_bad_rate():
    limits = ["bad_rate<=0.2", "demographic_parity_difference<=0.3"]
    fitted = made("plugin", limit=limits, objective="selection_rate", directions="given")
    decisions = fitted.fit(X, Y, sensitive_features=SEX).predict(NEW)
    assert fitted.certificate_.verdict == "certified"
    assert 0.12 < bad_rate(NEW["repaid"], decisions, pos_label="good") < 0.2


def test_rows_with_no_outcome_count_when_they_are_declared():
    y = Y.mask(X["income"] < X["income"].quantile(0.3))  # as a lender's refusals
    options = {"limit": "demographic_parity_difference<=0.1", "directions": "given"}
    fitted = made("plugin", unlabelled="worst-case", **options).fit(X, y, sensitive_features=SEX)
    certificate = fitted.certificate_
    assert (certificate.held_out_rows, certificate.unlabelled_rows) == (len(X), y.isna().sum())
    assert fitted.certificate_.verdict == "certified" and gap(fitted) < 0.11
    assert fitted.classes_.tolist() == ["bad", "good"]
    assert fitted.score(X, y) == np.mean((fitted.predict(X) == y)[y.notna()])


@pytest.mark.parametrize("limit", ["demographic_parity_difference<=0.15", None])
def test_a_scorecard_decides_by_whole_points(limit):
    estimator = made("plugin", limit=limit, free="hours").set_params(learner="scorecard")
    found = estimator.fit(X, Y, sensitive_features=SEX).decisions(NEW)
    points = found.groupby("decision")["points"]
    assert found["points"].dtype.kind == "i" and points.max()["bad"] < points.min()["good"]
    assert estimator.score(NEW, NEW["repaid"]) > 0.7
    assert gap(estimator) < 0.17 if limit else gap(estimator) > 0.3


def test_with_no_limit_it_is_the_learner_alone():
    fitted = made("reductions", limit=None).fit(X.assign(sex=SEX), Y, sensitive_features=SEX)
    assert fitted.certificate_ is None and fitted.model_.columns == tuple(X)
    assert np.array_equal(fitted.predict_proba(X), made("baseline").fit(X, Y).predict_proba(X))


def test_weights_undo_a_rebalancing_by_label():
    rows = loans(6000, seed=2)
    kept = rows[(rows["repaid"] == "good") | (rows.index % 4 == 0)]
    weights = np.where(kept["repaid"] == "good", 1, 4)
    estimator = made("plugin", objective="accuracy", directions="given")

    def approved(**given):
        estimator.fit(kept[list(X)], kept["repaid"], sensitive_features=kept["sex"], **given)
        return np.mean(estimator.predict(NEW) == "good")

    assert approved() > 0.7
    assert approved(sample_weight=weights) == pytest.approx(0.5, abs=0.07)
    assert gap(estimator) < 0.06


@pytest.mark.parametrize("form", ["pandas", "polars", "array"])
def test_columns_are_read_as_a_file_s_are(form):
    def given(rows):
        return {"pandas": rows, "polars": pl.from_pandas(rows), "array": rows.to_numpy()}[form]

    clean = X.assign(income=X["income"].mask(X.index == 7))
    untidy = clean.assign(income=X["income"].astype("str").mask(X.index == 7, "?"))
    expected = made("covariance", bound=0).fit(clean, Y, sensitive_features=SEX)
    y, sex = (pl.from_pandas(each) if form == "polars" else each for each in (Y, SEX))
    fitted = clone(expected).fit(given(untidy), y, sensitive_features=sex)
    assert np.array_equal(fitted.predict_proba(given(untidy)), expected.predict_proba(clean))


def test_a_column_that_is_left_out_is_named_and_one_declared_a_category_is_one():
    rows = X.assign(ref=[f"A{n}" for n in X.index], hours=X["hours"].astype("category"))
    with pytest.warns(UserWarning, match="not features: 'ref'"):
        fitted = made("covariance", bound=0).fit(rows, Y, sensitive_features=SEX)
    assert fitted.readings_["hours"].startswith("feature: category")


def people_behind(estimator):
    """About how many independent people, in two even groups, give a margin like its own."""
    evidence = estimator.certificate_.evidence[0]
    return (2 / (evidence.bound - evidence.estimate)) ** 2


def test_repeated_people_do_not_vouch_for_themselves():
    rows = loans(500).rename_axis("customer_id").reset_index()
    rows = pd.concat([rows.assign(hours=rows["hours"] + k) for k in range(3)], ignore_index=True)
    estimator = made("baseline", directions="given")
    estimator.fit(rows.drop(columns="repaid"), rows["repaid"], sensitive_features=rows["sex"])
    assert estimator.certificate_.held_out_rows == 1500
    assert people_behind(estimator) == pytest.approx(500, rel=0.3)
    assert any("'customer_id'" in note for note in estimator.notes_)


@pytest.mark.filterwarnings("ignore:These columns of X")
def test_a_column_that_may_name_people_must_be_settled():
    # Either column may name the people, and they disagree on which rows belong together.
    rows = X.assign(customer_id=X.index // 2, member_id=X.index % 1000)
    estimator = made("baseline", directions="given")
    with pytest.raises(InputError, match=r"'person': '\w+_id'"):
        estimator.fit(rows, Y, sensitive_features=SEX)
    estimator.set_params(data_options={"person": "customer_id"})
    assert estimator.fit(rows, Y, sensitive_features=SEX).certificate_.held_out_rows == len(X)


def scores_through(caller, estimator, x, y):
    """Each row's score for each of the sorted labels, from a caller that recodes them."""
    if caller == "folds":
        return cross_val_predict(estimator, x, y, cv=3, method="predict_proba")
    if caller == "rest":
        with parallel_config("threading"):
            return OneVsRestClassifier(estimator, n_jobs=2).fit(x, y).predict_proba(x)
    ensemble = {
        "voting": VotingClassifier([("ours", make_pipeline(SimpleImputer(), estimator))]),
        "stacking": StackingClassifier([("ours", estimator)], cv=2),
        "bagging": BaggingClassifier(estimator, n_estimators=1, random_state=0),
        "clone": VotingClassifier([("ours", estimator)]),
    }[caller]
    member = ensemble.fit(x, y).estimators_[0]
    return (clone(member).fit(x, y) if caller == "clone" else member).predict_proba(x)


@pytest.mark.parametrize(("good", "bad"), [(1, 2), (0, -1), (1, 0), ("good", "bad")])
@pytest.mark.parametrize("caller", ["folds", "rest", "voting", "stacking", "bagging", "clone"])
def test_where_labels_are_recoded_it_is_the_right_label_or_an_error(caller, good, bad):
    """A wrong approval costs so much that few are approved; with the labels flipped, most are."""
    x, y = X[["income", "hours"]][:400], pd.Series(np.where(Y == "good", good, bad)[:400])
    with pytest.raises(InputError, match="favourable=max if the greater"):
        scores_through(caller, made("baseline", favourable=good), x, y)
    estimator = made("baseline", favourable=max if good > bad else min, cost_ratio=5)
    approved = np.unique(y)[scores_through(caller, estimator, x, y).argmax(axis=1)] == good
    assert 0.05 < approved.mean() < 0.3 and np.mean(y[approved] == good) > 0.8


def test_by_default_the_greater_label_is_favourable_and_a_doubtful_one_is_named():
    estimator = BaselineClassifier(learner="logistic")
    with pytest.warns(UserWarning, match="the greater, 2, and not 1") as warned:
        assert estimator.fit(X, np.where(Y == "good", 1, 2)).model_.schema.favourable == 2
    assert warned[0].filename == __file__
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert estimator.fit(X, np.where(Y == "good", 1, 0)).model_.schema.favourable == 1


@pytest.mark.parametrize(
    ("bad", "good"), [(0, 2), (1, 0), (-1, 1), (False, True), (0.0, 1.0), ("z", "a")]
)
def test_labels_come_back_in_their_own_type(bad, good):
    y = pd.Series(np.where(Y == "good", good, bad))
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
    with pytest.raises(InputError, match=r"has 2 features, but .* is expecting 3"):
        plain.predict(rows.to_numpy()[:, :2])


def test_indexes_that_differ_are_refused_and_repeated_ones_are_kept_in_place():
    estimator = made("covariance", bound=0)
    for y, sex in ((Y[::-1], SEX), (Y, SEX[::-1])):
        with pytest.raises(InputError, match="different indexes"):
            estimator.fit(X, y, sensitive_features=sex)
    expected = estimator.fit(X, Y, sensitive_features=SEX).predict(X)
    x, y, sex = (part.set_axis(np.arange(len(X))[::-1] // 2) for part in (X, Y, SEX))
    assert np.array_equal(estimator.fit(x, y, sensitive_features=sex).predict(x), expected)


@pytest.mark.parametrize("form", [lambda each: each, pl.from_pandas])
def test_a_sensitive_column_in_x_is_not_a_feature(form):
    fitted = made("covariance", bound=10)
    fitted.fit(form(X.assign(Sex=SEX)), Y, sensitive_features=form(SEX))
    assert fitted.model_.columns == tuple(X)


def test_a_model_that_reads_the_group_asks_for_it():
    fitted = made("plugin", read_group=True, directions="given", settings=None)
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
        pipeline = make_pipeline(SimpleImputer(), made("decoupled", directions="given"))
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
    assert lottery.certificate_ is None
    with pytest.raises(InputError, match="none was left to calibrate on"):
        lottery.predict_calibrated_proba(X)
    joint = DecoupledClassifier(learner="logistic", theta=(0, 0.35), choose_by="joint_loss")
    assert joint.fit(X, y, sensitive_features=SEX).held_out_["joint_loss"] < 0.14
    weak, strong = (AdversarialClassifier(alpha=a, favourable="good") for a in (0.1, 10))
    assert gap(weak.fit(X, Y, sensitive_features=SEX)) > 0.3
    assert gap(strong.fit(X, Y, sensitive_features=SEX)) < 0.1


def test_a_randomised_model_is_certified_on_sealed_rows():
    options = {"randomised": True, "limit": "demographic_parity_difference<=0.2"}
    fitted = made("reductions", **options).fit(X, Y, sensitive_features=SEX)
    assert fitted.model_.rule.randomised and fitted.certificate_.evidence_kind == "sealed"


def test_the_baseline_needs_no_groups():
    assert BaselineClassifier(learner="logistic").fit(X, Y == "good").score(X, Y == "good") > 0.78


@pytest.mark.parametrize(
    ("name", "options"),
    [("covariance", {}), ("covariance", {"bound": 0}), ("reductions", {"epsilon": 0.01})],
)
def test_noise_gives_no_model(name, options):
    noise = np.where(np.random.default_rng(0).random(len(X)) < 0.3, "good", "bad")
    with pytest.raises(NoModelError, match=r"constant answer|the same answer"):
        made(name, **options).fit(X, noise, sensitive_features=SEX)


def test_a_limit_out_of_reach_is_a_warning():
    estimator = made("covariance", limit="equalized_odds_difference<=0.01", directions="given")
    with pytest.warns(UncertifiedWarning, match="rows"):
        estimator.fit(X, Y, sensitive_features=SEX)
    assert estimator.certificate_.verdict != "certified"


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"favourable": 1}, {}, "not among 'bad', 'good'"),
        ({"limit": "parity<0.1"}, {}, "Cannot read the limit"),
        ({"objective": "accuracy", "cost_ratio": 5}, {}, "sets the objective"),
        ({"epsilon": 0.01, "approve": 0.3}, {}, "approve needs held-out rows"),
        ({"epsilon": 0.01, "within": "job"}, {}, "within needs held-out rows"),
        ({"epsilon": 0.01, "limit": "precision_ratio>=0.8"}, {}, "0.8' needs held-out rows"),
        ({"epsilon": 0.01, "limit": None}, {}, "limit is None"),
        ({"limit": []}, {}, "limit"),
        ({"within": "jbo"}, {}, "Did you mean 'job'"),
        ({"unlabelled": "drop"}, {}, "'worst-case' or 'ignore'"),
        ({"unlabelled": "ignore"}, {"y": [None] * len(X)}, "missing in every row"),
        ({"favourable": None}, {"y": Y.astype(object).replace("bad", 0)}, "mixes text and numbers"),
        ({"randomised": True, "evidence": "cross-fitted"}, {}, "no cut-off to set"),
        ({"increasing": "incme"}, {}, "Did you mean 'income'"),
        ({"increasing": 4}, {}, "4 columns"),
        ({"reference": "Men"}, {}, "no group of 'sex'"),
        ({"data_options": {"trials": 2}}, {}, "Unknown data option"),
        ({}, {"sample_weight": -np.ones(len(X))}, "0 or more"),
        ({"learner": "scorecard"}, {}, "baseline and plugin give a scorecard"),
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


def test_a_data_option_takes_a_column_by_its_position():
    frame = loans(300).assign(who=np.arange(300) // 2)
    options = {"drop": [2], "person": 4, "time": None}
    model = BaselineClassifier(learner="logistic", favourable="good", data_options=options)
    model.fit(frame.drop(columns=["sex", "repaid"]), frame["repaid"])
    assert (model.model_.columns, model.model_.schema.person) == (("income", "debts", "job"), "who")
