"""Which model is chosen: a scorecard, one of several points, or the fairest beside an incumbent."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from fairops.errors import InputError
from fairops.selection.conclusion import _card_cost
from tests.selection.selecting import favoured, selected, selection_rates
from tests.selection.test_cross_fitted import applicants
from tests.support import loans

NEW = loans(40_000, seed=99)
LIMIT = "demographic_parity_difference<=0.1"
both_kinds = pytest.mark.parametrize("evidence", ["cross-fitted", "sealed"])


@both_kinds
def test_the_scorecard_learner_gives_certified_cards_in_whole_points(evidence):
    found = selected(loans(6000), learners="scorecard", limit=LIMIT, evidence=evidence)
    assert found.certificate.verdict == "certified" and found.card_cost is None
    assert all(point.model.card for point in found.certified)
    points = found.model.decisions(NEW).points
    assert np.array_equal(points >= found.model.card.cut_offs(())[-1], favoured(found, NEW))
    assert np.ptp(selection_rates(found, NEW)) <= 0.1


def test_no_other_method_can_give_a_card():
    with pytest.raises(InputError, match="give a scorecard"):
        selected(loans(), learners="scorecard", methods="reductions")


def test_a_card_wins_unless_it_is_visibly_worse_and_then_its_cost_is_known():
    frame, options = loans(4000), {"trials": 2, "learners": "lightgbm,scorecard", "limit": LIMIT}
    options |= {"free": "hours"}
    banded = frame.assign(income=frame["income"].round(-4), debts=frame["debts"].round())
    assert selected(banded, **options).model.card
    crossed = (frame["debts"] > 5) ^ (frame["income"] > 40_000)  # no sum of points can follow this
    frame["repaid"] = frame["repaid"].mask(frame.index % 2 > 0, np.where(crossed, "good", "bad"))
    found = selected(frame, directions="given", **options)
    assert not found.model.card and found.card_cost > 0.02


@pytest.mark.parametrize(
    ("gap", "cost"),
    [(0.08, 0.015), (0.3, 0.0), (0.021, None), (0.01, None)],
    ids=["between like cards", "less fair than all", "on a cliff", "fairer than all"],
)
def test_a_card_s_cost_is_told_only_where_the_cards_tried_pin_it_down(gap, cost):
    losses = {0.02: 0.38, 0.05: 0.32, 0.1: 0.31, 0.2: 0.3}
    cards = [SimpleNamespace(gap=g, loss=losses[g], is_card=True, feasible=True) for g in losses]
    chosen = SimpleNamespace(gap=gap, loss=0.3, resolution=0.007, is_card=False)
    assert _card_cost(chosen, cards) == pytest.approx(cost)


def test_bins_that_follow_noise_do_not_flatter_a_card():
    def coded(frame, seed):
        return frame.assign(
            code=np.random.default_rng(seed).integers(120, size=len(frame)).astype(str)
        )

    frame, new = coded(loans(2500), 1), coded(NEW, 2)
    found = selected(frame, learners="scorecard", categorical="code", limit=LIMIT)
    accuracy = np.mean(favoured(found, new) == (new["repaid"] == "good"))
    assert found.certificate.objective_value < accuracy + 0.015


def test_the_points_run_from_the_fairest_to_the_chosen_one():
    found = selected(loans(8000), limit="demographic_parity_difference<=0.2", free="hours")
    assert len(found.certified) >= 4 and found.certified[-1].candidate is found.chosen
    gaps = [np.ptp(selection_rates(point, NEW)) for point in found.certified]
    assert gaps == sorted(gaps) and gaps[0] < 0.03 and gaps[-1] <= 0.2
    said = [point.certificate.evidence[0].estimate for point in found.certified]
    assert said == pytest.approx(gaps, abs=0.03)


def with_incumbent(rows, seed):
    """It is the best rule there is, so whatever is fairer is less accurate."""
    frame = applicants(rows, seed)
    return frame.assign(old=np.where(frame["skill"] > 0, "good", "bad"))


def test_neither_found_nor_any_listed_point_is_false_more_often_than_the_error_level():
    people, draws, tolerance = with_incumbent(60_000, 1000), 25, 0.01
    old, right = people["old"] == "good", people["repaid"] == "good"
    options = {"limit": LIMIT, "incumbent": "old", "tolerance": tolerance, "free": "area"}
    claims = false = broken = 0
    for seed in range(draws):
        found = selected(with_incumbent(8000, seed), **options)
        broken += any(np.ptp(selection_rates(point, people)) > 0.1 for point in found.certified)
        if found.incumbent.found:
            cost = np.mean(old == right) - np.mean(favoured(found, people) == right)
            wider = np.ptp(selection_rates(found, people)) >= np.ptp(old.groupby(people.sex).mean())
            claims, false = claims + 1, false + (wider or cost > tolerance)
    assert claims >= draws / 4
    assert max(false, broken) <= binom.ppf(0.9, draws, 0.05)


@both_kinds
def test_a_wider_tolerance_buys_a_fairer_model(evidence):
    frame, people = with_incumbent(16_000, 0), with_incumbent(60_000, 1000)
    options = {
        "limit": "demographic_parity_difference<=0.3",
        "incumbent": "old",
        "evidence": evidence,
        "free": "area",
    }
    strict, lax = (
        selected(frame, tolerance=t, directions="given", **options) for t in (None, 0.05)
    )
    assert lax.incumbent.found and np.ptp(selection_rates(lax, people)) < 0.04
    fairer = [each.comparison for each in strict.incumbent.alternatives if each.comparison.fairer]
    nearest = min(fairer, key=lambda each: each.worst_cost)
    assert not strict.incumbent.found and nearest.cost_in_words() in strict.incumbent.conclusion
    assert lax.incumbent.drivers[0][0] == "skill" and len(lax.incumbent.alternatives) >= 3
    assert favoured(lax, people).mean() == pytest.approx((people.old == "good").mean(), abs=0.02)


def test_a_model_with_a_wider_gap_is_called_less_fair():
    frame = loans(4000)
    frame["old"] = np.where(frame["debts"] < 5, "good", "bad")
    options = {"limit": "demographic_parity_difference<=0.7", "incumbent": "old"}
    found = selected(frame, methods="baseline", **options).incumbent
    assert found.less_fair and found.conclusion.startswith("This model is less fair")


def test_outcomes_of_the_incumbent_s_approvals_alone_cannot_show_that_a_model_is_as_accurate():
    frame = with_incumbent(8000, 0)
    options = {"limit": LIMIT, "incumbent": "old", "tolerance": 0.2, "free": "area"}
    approved_only = frame.assign(repaid=frame["repaid"].where(frame["old"] == "good"))
    found = selected(approved_only, **options).incumbent
    assert not found.found and "cannot be compared" in found.conclusion
    by_lot = frame.assign(repaid=frame["repaid"].where(frame.index % 3 == 0))
    assert selected(by_lot, **options).incumbent.found
