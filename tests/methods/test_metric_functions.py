import math
import pickle
import re
from inspect import signature

import fairlearn.metrics
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import precision_score

from fairops import metrics
from fairops.errors import InputError
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import METRICS, measure

RNG = np.random.default_rng(0)
Y, Z = RNG.integers(2, size=(2, 300))
GROUPS = pd.DataFrame({"sex": RNG.choice(["f", "m"], 300), "age": RNG.integers(3, size=300)})
WEIGHTS = RNG.random(300)
STRATA = pd.DataFrame({"job": RNG.choice(["care", "sales"], 300)})
GAPS = [name for name in metrics.__all__ if name.endswith(("_difference", "_ratio"))]
FLOORS = [name for name in metrics.__all__ if name.endswith("_group_min")]
FAIRLEARN_S = [name for name in metrics.__all__ if hasattr(fairlearn.metrics, name)]


def bad_rate(y, decisions, **options):
    return 1 - precision_score(y, decisions, **options)


def oracles(name):
    """Fairlearn's or scikit-learn's function for each rate in a metric."""
    notion = re.sub("_(difference|ratio|group_min)$", "", name)
    rates = {
        "demographic_parity": ["selection_rate"],
        "equal_opportunity": ["true_positive_rate"],
        "equalized_odds": ["true_positive_rate", "false_positive_rate"],
    }.get(notion, [notion])
    own = {"precision": precision_score, "bad_rate": bad_rate}
    return {rate: own.get(rate) or getattr(fairlearn.metrics, rate) for rate in rates}


def frame_of(name, **options):
    weights = {rate: {"sample_weight": WEIGHTS} for rate in oracles(name)}
    given = {"y_true": Y, "y_pred": Z, "sensitive_features": GROUPS["age"], **options}
    return fairlearn.metrics.MetricFrame(metrics=oracles(name), sample_params=weights, **given)


@pytest.mark.parametrize("name", [name for name in GAPS if name in FAIRLEARN_S])
@pytest.mark.parametrize(
    "options",
    [
        {"sensitive_features": GROUPS["age"].tolist()},
        {"sensitive_features": GROUPS, "sample_weight": WEIGHTS},
        {"sensitive_features": GROUPS.to_numpy(), "method": "to_overall"},
    ],
)
def test_gaps_agree_with_fairlearn(name, options):
    for extra in [{}, {"agg": "mean"}] if name.startswith("equalized") else [{}]:
        expected = getattr(fairlearn.metrics, name)(Y, Z, **options, **extra)
        assert getattr(metrics, name)(Y, Z, **options, **extra) == pytest.approx(expected)


@pytest.mark.parametrize("name", GAPS + FLOORS)
@pytest.mark.parametrize("strata", [None, STRATA])
def test_each_metric_is_that_of_the_worst_stratum_in_fairlearn_s_frame(name, strata):
    frame, form = frame_of(name, control_features=strata), METRICS[name].form
    given = {"sensitive_features": GROUPS["age"], "control_features": strata}
    for method in [{}] if name in FLOORS else [{}, {"method": "to_overall"}]:
        figures = getattr(frame, form)(**method).to_numpy(float)
        found = getattr(metrics, name)(Y, Z, sample_weight=WEIGHTS, **given, **method)
        assert found == pytest.approx(figures.max() if form == "difference" else figures.min())


@pytest.mark.parametrize("name", sorted({*metrics.__all__} - {*GAPS, *FLOORS}))
def test_rates_agree_with_fairlearn(name):
    ours, theirs = getattr(metrics, name), oracles(name)[name]
    for options in ({}, {"pos_label": 0, "sample_weight": WEIGHTS}):
        assert ours(Y, Z, **options) == pytest.approx(theirs(Y, Z, **options))
    by_stratum = frame_of(name, control_features=STRATA).overall[name]
    worst = by_stratum.max() if name.startswith(("false", "bad")) else by_stratum.min()
    assert ours(Y, Z, WEIGHTS, control_features=STRATA) == pytest.approx(worst)


@pytest.mark.parametrize("name", METRICS)
def test_each_metric_of_a_limit_has_a_function_that_measures_it_alike(name):
    ages, jobs = GROUPS[["age"]].to_numpy(), (STRATA["job"] == "sales").to_numpy(int)
    groups = Groups(ages, ("age",), (("0", "1", "2"),), strata=jobs, stratum_names=("a", "b"))
    function = pickle.loads(pickle.dumps(getattr(metrics, name)))
    given = {"sensitive_features": ages} if name in GAPS + FLOORS else {}
    expected = measure(name, count(Y, Z == 1, groups))
    assert function(Y, Z, control_features=jobs, **given) == pytest.approx(expected)
    assert all(f"    {each}: " in function.__doc__ for each in signature(function).parameters)


def test_parity_counts_rows_with_no_outcome():
    y, groups = [1, None, None, 0], ["a", "a", "b", "b"]
    assert metrics.demographic_parity_ratio(y, [1, 1, 1, 0], sensitive_features=groups) == 0.5
    with pytest.raises(InputError, match="missing"):
        metrics.precision_ratio(y, [1, 1, 1, 0], sensitive_features=groups)


def test_a_group_that_is_absent_from_a_stratum_leaves_the_gap_undefined():
    given = {"sensitive_features": ["a", "b", "a", "a"], "control_features": [0, 0, 1, 1]}
    assert math.isnan(metrics.demographic_parity_difference(Y[:4], [1, 0, 1, 0], **given))


def test_undefined_stays_undefined():
    groups = ["a", "a", "b", "b"]
    assert math.isnan(metrics.demographic_parity_ratio(Y[:4], [0] * 4, sensitive_features=groups))
    no_favourable_b = [1, 0, 0, 0]
    gap = metrics.equalized_odds_difference(no_favourable_b, Z[:4], sensitive_features=groups)
    assert math.isnan(gap)


@pytest.mark.parametrize("name", GAPS)
@pytest.mark.parametrize("method", ["between_groups", "to_overall"])
def test_one_known_group_has_no_gap_to_measure(name, method):
    groups = ["Male", "Male", None, math.nan] * 75
    assert math.isnan(getattr(metrics, name)(Y, Z, sensitive_features=groups, method=method))


@pytest.mark.parametrize(("bad", "good"), [("rejected", "hired"), (2, 1), (False, True)])
def test_nobody_selected_is_a_rate_of_zero(bad, good):
    y, decisions = [good, bad, bad], [bad] * 3
    expected = fairlearn.metrics.selection_rate(y, decisions, pos_label=good)
    assert metrics.selection_rate(y, decisions, pos_label=good) == expected == 0
    assert metrics.false_positive_rate(decisions, decisions, pos_label=good) == 0


def test_text_labels_need_their_pos_label_even_if_everyone_is_selected():
    with pytest.raises(InputError, match="Name it with pos_label"):
        metrics.selection_rate(None, ["hired"] * 3)


def test_polars_gives_what_pandas_does():
    gap = metrics.equalized_odds_difference
    given = {"sensitive_features": pl.from_pandas(GROUPS), "sample_weight": pl.Series(WEIGHTS)}
    expected = gap(Y, Z, sensitive_features=GROUPS, sample_weight=WEIGHTS)
    assert gap(pl.Series(Y), pl.Series(Z), **given) == expected


def test_only_a_missing_group_is_left_out_and_every_value_is_a_group_as_in_fairlearn():
    values = ["Female", "female ", "NA", "?", "Prefer not to say", "A gender not listed here"]
    groups = np.resize(values, len(Y))
    expected = fairlearn.metrics.demographic_parity_ratio(Y, Z, sensitive_features=groups)
    y, decisions = [*Y, 0, 0], [*Z, 0, 0]
    found = metrics.demographic_parity_ratio(y, decisions, sensitive_features=[*groups, None, None])
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y_pred": pd.Series(Z)[::-1]}, "different indexes"),
        ({"y_pred": WEIGHTS}, "Expected two labels"),
        ({"pos_label": "yes"}, "Name it with pos_label"),
        ({"sample_weight": -WEIGHTS}, "0 or more"),
        ({"method": "worst"}, "'to_overall'"),
        ({"sensitive_features": [None] * 300}, "missing in every row"),
    ],
)
def test_bad_input_names_its_cause(given, message):
    with pytest.raises(InputError, match=message):
        metrics.demographic_parity_difference(
            **{"y_true": Y, "y_pred": Z, "sensitive_features": GROUPS, **given}
        )
