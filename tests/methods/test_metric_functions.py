import math

import fairlearn.metrics
import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairops import metrics
from fairops.errors import InputError

RNG = np.random.default_rng(0)
Y, Z = RNG.integers(2, size=(2, 300))
GROUPS = pd.DataFrame({"sex": RNG.choice(["f", "m"], 300), "age": RNG.integers(3, size=300)})
WEIGHTS = RNG.random(300)
RATES = [name for name in metrics.__all__ if name.endswith("_rate")]


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if name not in RATES])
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


@pytest.mark.parametrize("name", RATES)
@pytest.mark.parametrize("options", [{}, {"pos_label": 0, "sample_weight": WEIGHTS}])
def test_rates_agree_with_fairlearn(name, options):
    expected = getattr(fairlearn.metrics, name)(Y, Z, **options)
    assert getattr(metrics, name)(Y, Z, **options) == pytest.approx(expected)


def test_undefined_stays_undefined():
    groups = ["a", "a", "b", "b"]
    assert math.isnan(metrics.demographic_parity_ratio(Y[:4], [0] * 4, sensitive_features=groups))
    no_favourable_b = [1, 0, 0, 0]
    gap = metrics.equalized_odds_difference(no_favourable_b, Z[:4], sensitive_features=groups)
    assert math.isnan(gap)


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if name not in RATES])
@pytest.mark.parametrize("method", ["between_groups", "to_overall"])
def test_one_known_group_has_no_gap_to_measure(name, method):
    groups = ["Male", "male", None, "?"] * 75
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


def test_unknown_groups_are_left_out_and_spellings_are_one_group():
    groups, decisions = ["Female", "female ", "Male", "Male", None, "?"], [1, 0, 1, 1, 0, 0]
    gap = metrics.demographic_parity_difference(Y[:6], decisions, sensitive_features=groups)
    assert gap == 0.5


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
