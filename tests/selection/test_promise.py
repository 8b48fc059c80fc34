"""Fairness never reverses a column or makes a silent one count, and what is reported is served."""

import numpy as np
import pandas as pd
import pytest

from fairops.adjustment.bins import plain_card
from fairops.adjustment.bounds import Bounds
from fairops.adjustment.cards import moved_cards
from fairops.errors import NoModelError
from fairops.learners.merging import mean_of, merged
from fairops.methods.base import Fit
from fairops.methods.baseline import Baseline
from fairops.methods.covariance import Covariance
from fairops.methods.table import METHODS
from fairops.model import file
from fairops.model.card import Binning, Bins, Card
from fairops.model.points_table import points_table
from fairops.model.rules import Blend, Threshold
from tests.methods.fitted import route_of
from tests.selection.selecting import favoured, selected
from tests.support import encoded, goal_for, loans

LIMIT = "demographic_parity_difference<=0.1"
AGES = (22, 33, 45, 57, 68)


def planted(rows, seed, effect=0.0):
    """`savings` goes with the group, and adds only `effect` to the log-odds for each deviation.

    `age` also goes with the group, and is best in the middle.
    """
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    savings, skill, tenure = rng.normal(size=(3, rows)) + np.outer([1.6, 0.7, 0], male - 0.5)
    age = np.clip(45 + 11 * rng.normal(size=rows) + 10 * (male - 0.5), 18, 75).round()
    merit = 1.3 * skill + tenure + effect * savings - ((age - 45) / 14) ** 2 + 0.6
    columns = {"savings": savings.round(2), "skill": skill.round(2), "tenure": tenure.round(2)}
    return pd.DataFrame(columns).assign(
        years=age,
        sex=np.where(male, "Male", "Female"),
        repaid=np.where(merit + rng.logistic(size=rows) > 0, "good", "bad"),
    )


PEOPLE = planted(3000, seed=1000)


def approvals(model, **values):
    """The share of the same people who are approved, when all are given these values."""
    return np.mean(model.predict(PEOPLE.assign(**values))[1] >= 0.5)


def lift(model, column):
    return approvals(model, **{column: 1.5}) - approvals(model, **{column: -1.5})


@pytest.mark.parametrize(
    ("method", "learner"),
    [
        *((name, "lightgbm") for name in METHODS if name not in ("baseline", "decoupled")),
        ("plugin", "scorecard"),
        ("plugin", "logistic"),
        ("reductions", "logistic"),
    ],
)
@pytest.mark.parametrize(("seed", "effect"), [(0, 0.0), (1, 0.05), (2, 0.25)])
def test_no_method_reverses_or_magnifies_a_column_that_goes_with_the_group(
    method, learner, seed, effect
):
    frame = planted(4000, seed, effect)
    found = selected(frame, methods=method, learners=learner, limit=LIMIT, directions="given")
    assert (found.certificate.verdict, found.chosen.method) == ("certified", method)
    for model in (point.model for point in found.certified):
        # Beside `tenure`, whose effect is 1. A learner's own noise may give either sign a little.
        assert -0.1 < lift(model, "savings") / lift(model, "tenure") < effect + 0.1
        assert lift(model, "skill") >= 0
        if learner != "logistic" and method in ("plugin", "reductions"):  # they can follow a hump
            young, _, middle, _, old = (approvals(model, years=age) for age in AGES)
            assert middle >= max(young, old)


@pytest.mark.parametrize("method", ["plugin", "covariance"])
def test_a_freed_column_may_count_in_any_way(method):
    found = selected(planted(4000, 0), methods=method, limit=LIMIT, free="savings")
    assert lift(found.model, "savings") < -0.1


def test_a_card_s_ordered_bins_only_move_closer_and_it_keeps_its_plain_points():
    found = selected(planted(6000, 0), learners="scorecard", limit=LIMIT, directions="given")
    model = file.loads(file.dumps(found.model))
    for table in (points_table(model), found.adjustment):
        rows = pd.DataFrame(table.rows[1:])
        for column in ("skill", "tenure", "years"):
            bins = rows[rows["column"] == column]
            after, before = (
                np.subtract.outer(*[bins[name].to_numpy()] * 2)
                for name in ("points", "plain_points")
            )
            assert (after[before > 0] >= -1).all() and (after <= before + 2)[before >= 0].all()
        skill = rows[rows["column"] == "skill"]
        assert np.ptp(skill["points"]) < 0.7 * np.ptp(skill["plain_points"])


@pytest.mark.parametrize("learner", ["scorecard", "lightgbm"])
def test_the_adjustment_says_how_far_each_category_moved(learner):
    frame, rng = planted(6000, 0), np.random.default_rng(0)
    trade = np.digitize(frame["savings"], [-0.8, 0, 0.8])
    frame["trade"] = np.array(["care", "desk", "shop", "site"])[trade]
    frame.loc[(trade == 1) & (rng.random(6000) < 0.3), "repaid"] = "bad"
    found = selected(frame.drop(columns="savings"), learners=learner, limit=LIMIT)
    moves = {r.bin: r.points - r.plain_points for r in found.adjustment.rows if r.column == "trade"}
    assert moves["care"] > 3 and moves["site"] < -3


def test_a_category_that_says_little_moves_only_within_its_reach():
    card = Card(Bins((Binning(category=0, by_code=(0, 0, 1, 2)),)), np.array([0.0, 0.1, 0.2]))
    matrix = np.tile([1.0, 2.0, 3.0], 300)[:, None]
    pull, weights = 10 * (2 - matrix[:, 0]), np.ones(900)
    (listed,), (freed,) = (
        moved_cards(card, Bounds(**{kind: frozenset({0})}), matrix, weights, [pull])
        for kind in ("listed", "free")
    )
    assert listed.values == pytest.approx([0.6, 0.1, -0.4], abs=0.01)
    assert np.ptp(freed.values) > 18


def test_a_model_that_needs_no_adjustment_has_none():
    found = selected(planted(3000, 0), learners="scorecard", limit=LIMIT.replace("0.1", "0.6"))
    assert found.adjustment is None
    assert all(row.plain_points == row.points for row in points_table(found.model).rows)


def test_the_column_in_the_way_is_named_and_freeing_it_certifies():
    frame = planted(4000, 0)[["savings", "skill", "sex", "repaid"]]
    options = {"limit": "demographic_parity_difference<=0.08", "approve": 0.5}
    held = selected(frame, **options)
    assert held.certificate.verdict != "certified" and held.in_the_way == ("savings",)
    assert selected(frame, free="savings", **options).certificate.verdict == "certified"


def test_no_column_is_blamed_where_the_rows_are_too_few():
    found = selected(planted(400, 0), limit="demographic_parity_difference<=0.03")
    assert found.certificate.verdict != "certified" and found.in_the_way == ()


def test_a_leaning_rule_that_reverses_a_hump_is_left_out(monkeypatch):
    frame = loans(3000)
    frame.loc[(frame["hours"] - 38).abs() > 9, "repaid"] = "bad"
    sample = encoded(frame)[2]
    goal = goal_for(sample)

    def fit(self, rows, params, goal):
        card = plain_card(rows, goal)
        kept, reversed_ = (Card(card.bins, scale * card.values) for scale in (0.5, -0.5))
        return Fit(Threshold(card), (Threshold(reversed_), Threshold(kept)))

    monkeypatch.setattr(Covariance, "fit", fit)
    for each in route_of(sample, goal).fit(Covariance(), {}, goal):
        (leaning,) = each.leaning
        assert leaning.scorer.values == pytest.approx(each.plain.scorer.values / 2)


@pytest.mark.parametrize("learner", ["lightgbm", "logistic", "mlp", "scorecard"])
def test_a_confined_learner_reads_no_silent_column(learner):
    _, _, sample = encoded(loans(1000))
    goal, params = goal_for(sample), {"learner": learner}
    confined = Bounds(frozenset({0, 1})).confine(sample, None)
    rule = Baseline().fit(confined, params, goal).rule
    assert np.array_equal(rule.margin(sample.inputs), rule.margin(confined.inputs))
    assert np.ptp(rule.margin(sample.inputs)) > 1


def test_cards_on_different_bins_are_served_as_one():
    sample = encoded(loans(3000))[2]
    route = route_of(sample, goal_for(sample), free=[3], folds=3)
    rule = Blend(
        (mean_of([anchors[0] for anchors in route.anchors]), route.stepped_anchors[0][1]),
        (0.6, 0.4),
    )
    assert isinstance(merged(rule).scorer, Card)
    assert merged(rule).margin(sample.inputs) == pytest.approx(rule.margin(sample.inputs))


def coarse(rows, seed):
    """Three columns of a few values each, so that a fifth of the people can share one score."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    degree, shift = rng.choice(3, (2, rows), p=[0.2, 0.6, 0.2])
    licence = rng.random(rows) < 0.6 + 0.15 * male
    merit = 0.9 * degree + 0.8 * shift + licence - 2.4 + rng.logistic(size=rows)
    return pd.DataFrame({"degree": degree, "shift": shift, "licence": licence}).assign(
        sex=np.where(male, "Male", "Female"), repaid=np.where(merit > 0, "good", "bad")
    )


@pytest.mark.parametrize("learner", ["scorecard", "lightgbm"])
@pytest.mark.parametrize("seed", range(3))
def test_on_a_coarse_table_the_served_model_favours_whom_the_report_says(learner, seed):
    frame = coarse(4000, seed)
    for point in selected(frame, learners=learner, limit=LIMIT).certified or pytest.fail("none"):
        served = pd.Series(favoured(point, frame)).groupby(frame["sex"]).mean()
        told = [group["selection_rate"] for group in point.certificate.groups["sex"].values()]
        assert served.tolist() == pytest.approx(told, abs=0.035)


@pytest.mark.parametrize("learner", ["scorecard", "lightgbm"])
def test_a_share_that_ties_rule_out_is_refused_with_one_that_they_allow(learner):
    frame, options = coarse(4000, 0), {"learners": learner, "limit": LIMIT.replace("0.1", "0.2")}
    with pytest.raises(NoModelError, match="tie at a cut-off") as refusal:
        selected(frame, approve=0.42, **options)
    share = float(str(refusal.value).partition("--approve ")[2][:4])
    found = selected(frame, approve=share, **options)
    assert favoured(found, frame).mean() == pytest.approx(share, abs=0.02)
