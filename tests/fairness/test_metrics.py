import math
from dataclasses import replace

import fairlearn.metrics
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score

from fairops.fairness.constraints import Constraints
from fairops.fairness.counts import Counts, count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import (
    GAPS,
    METRICS,
    Limit,
    higher_is_better,
    measure,
    widest_gaps,
    worst_gap,
)
from fairops.fairness.metrics import summarise
from fairops.fairness.objective import Objective
from fairops.fairness.rates import divide

# By [group, label, decision]: 20 rows with 5 favoured, and 80 with 40.
TABLE = np.array([[[11, 1], [4, 4]], [[30, 10], [10, 30]]])
HAND = Counts.of(TABLE.sum(axis=0), (TABLE,))


def drawn(seed, group_count, rows=400):
    rng = np.random.default_rng(seed)
    codes = rng.integers(group_count, size=rows)
    labels = rng.random(rows) < 0.5
    decisions = rng.random(rows) < rng.uniform(0.2, 0.8, (group_count, 2))[codes, labels * 1]
    groups = Groups(codes[:, None], ("g",), (tuple(map(str, range(group_count))),))
    return labels, decisions, groups


ORACLES = {
    "selection_rate": fairlearn.metrics.selection_rate,
    "true_positive_rate": fairlearn.metrics.true_positive_rate,
    "false_positive_rate": fairlearn.metrics.false_positive_rate,
    "false_negative_rate": fairlearn.metrics.false_negative_rate,
    "precision": precision_score,
    "bad_rate": lambda labels, decisions: 1 - precision_score(labels, decisions),
}


@pytest.mark.parametrize("metric", METRICS)
def test_metrics_agree_with_fairlearn_in_every_stratum_and_tier(metric):
    labels, decisions, groups = drawn(0, 3, rows=900)
    strata, by_cut = np.arange(900) % 2, np.array([decisions & (np.arange(900) % 5 > 1), decisions])
    groups, (rates, form) = (
        replace(groups, strata=strata, stratum_names=("a", "b")),
        METRICS[metric],
    )
    expected = []
    for own in by_cut:
        frame = fairlearn.metrics.MetricFrame(
            metrics={rate.name: ORACLES[rate.name] for rate in rates},
            y_true=labels * 1,
            y_pred=own * 1,
            sensitive_features=groups.codes[:, 0],
            control_features=strata,
        )
        found = frame.overall if form in ("floor", "ceiling") else getattr(frame, form)()
        expected.append(found.min(axis=1) if higher_is_better(metric) else found.max(axis=1))
    measured = widest_gaps(metric, count(labels, by_cut, groups)).values
    assert measured == pytest.approx(np.array(expected))


@pytest.mark.parametrize("metric", GAPS)
@pytest.mark.parametrize("group_count", [2, 3, 5])
def test_metrics_agree_with_fairlearn(metric, group_count):
    labels, decisions, groups = drawn(group_count, group_count)
    expected = getattr(fairlearn.metrics, metric)(
        labels * 1, decisions * 1, sensitive_features=groups.codes[:, 0]
    )
    assert measure(metric, count(labels, decisions, groups)) == pytest.approx(expected)


def test_figures_match_a_hand_count():
    assert summarise(HAND) == pytest.approx(
        {
            "accuracy": 0.75,
            "balanced_accuracy": (41 / 52 + 34 / 48) / 2,
            "selection_rate": 0.45,
            "precision": 34 / 45,
            "bad_rate": 11 / 45,
            "demographic_parity_difference": 0.25,
            "demographic_parity_ratio": 0.5,
            "equal_opportunity_difference": 0.25,
            "equal_opportunity_ratio": 2 / 3,
            "equalized_odds_difference": 0.25,
            "equalized_odds_ratio": 1 / 3,
            "mean_violation": 0.2 * 0.2 + 0.8 * 0.05,
            "largest_violation": 0.2,
        }
    )


@given(
    st.integers(0, 10_000), st.integers(2, 5), st.sampled_from(list(METRICS)), st.floats(0.05, 0.95)
)
def test_the_inequalities_hold_exactly_when_the_limit_does(seed, group_count, metric, value):
    counts, limit = count(*drawn(seed, group_count)), Limit(metric, value + 1e-7)
    pairs = Constraints.of([limit], [group_count])
    held = (pairs.excess(divide(*pairs.tally(counts))) <= 0).all()
    assert held == limit.admits(measure(metric, counts))
    assert held == (worst_gap([limit], counts) <= limit.allowed)


def test_rows_of_unknown_group_count_overall_and_in_no_group():
    groups = Groups(np.array([[0], [1], [-1], [-2]]), ("g",), (("a", "b"),))
    counts = count(np.ones(4, bool), np.array([True, True, False, False]), groups)
    assert (counts.rows, counts.tables[0].sum()) == (4, 2)
    assert measure("demographic_parity_difference", counts) == 0


def test_an_undefined_rate_passes_no_limit():
    nobody = np.array([[[5, 0], [5, 0]], [[10, 0], [0, 0]]])
    counts = Counts.of(nobody.sum(axis=0), (nobody,))
    for text in ("demographic_parity_ratio>=0", "equal_opportunity_difference<=1"):
        limit = Limit.parse(text)
        assert math.isnan(measure(limit.metric, counts))
        assert not limit.admits(measure(limit.metric, counts))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("demographic_parity_difference", "in quotes"),
        ("parity<=0.1", "Unknown metric"),
        ("demographic_parity_ratio<=0.8", "takes >="),
        ("demographic_parity_difference<=5", "write 5% as 0.05"),
    ],
)
def test_a_bad_limit_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Limit.parse(text)


def test_objectives():
    assert Objective.choose("auto", None, 0.3).name == "accuracy"
    assert Objective.choose("auto", None, 0.95).name == "balanced_accuracy"
    assert Objective.choose("auto", 3, 0.5).value(HAND) == pytest.approx((3 * 11 + 14) / 100)


@given(st.integers(0, 10_000))
def test_beating_a_constant_is_a_paired_test_of_two_standard_errors(seed):
    labels, decisions, groups = drawn(seed, 2)
    gains = [(decisions == labels) * 1.0 - (labels == answer) for answer in (False, True)]
    expected = all(gain.mean() > 2 * gain.std() / np.sqrt(len(gain)) for gain in gains)
    assert Objective().beats_constant(count(labels, decisions, groups)) == expected
    assert Objective().gain(count(labels, decisions, groups)) == pytest.approx(
        np.mean(gains, 1).min()
    )
