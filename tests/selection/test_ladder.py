"""The certificate's promise, by simulation: the real ladder, on models of known true rates."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from fairops.errors import NoModelError
from fairops.fairness.counts import Counts
from fairops.fairness.limits import Limit, measure, worst_gap
from fairops.fairness.objective import Objective
from fairops.methods.goal import Goal
from fairops.selection.candidates import UNASKED, Candidate, Trial, front, usable
from fairops.selection.ladder import Forecast, caution_for, climb
from fairops.selection.plan import promising
from tests.selection.selecting import selected, selection_rates
from tests.selection.test_cross_fitted import applicants

DIFFERENCE = Limit("demographic_parity_difference", 0.2)
RATIO = Limit("demographic_parity_ratio", 0.6)
DRAWS = 1000


def counted(hits, sizes):
    table = np.array([[[n - h, 0], [0, h]] for h, n in zip(hits, sizes, strict=True)])
    return Counts.of(table.sum(axis=0), (table,))


def candidate(number, counts, method="plugin", barred=None):
    gap = worst_gap([DIFFERENCE], counts)
    return Candidate(
        *(method, number, {}, "final", {}, counts, False),
        loss=0.3 - gap / 10,  # as in life, a wider gap is more accurate
        gain=0.1 + gap / 10,
        gap=gap,
        feasible=DIFFERENCE.admits(measure(DIFFERENCE.metric, counts)),
        barred=barred,
    )


def models(*hits):
    return [candidate(number, counted(pair, [1000, 1000])) for number, pair in enumerate(hits)]


def passed(limit, rates, sizes, rng):
    """How many of a ladder of models with these true rates pass. Each is counted on its own draw,
    which gives many rungs the most separate chances."""
    ladder = models(*[(1, 1)] * 8)
    rungs = climb(ladder, lambda _: counted(rng.binomial(sizes, rates), sizes), [limit], 0.95)
    return sum(rung.passed for rung in rungs)


@pytest.mark.parametrize("sizes", [(3000, 3000), (30, 30), (25, 2000), (400, 200, 60)])
@pytest.mark.parametrize(("limit", "low"), [(DIFFERENCE, 0.399), (RATIO, 0.359)])
def test_models_just_past_the_limit_are_certified_at_most_one_time_in_twenty(limit, low, sizes):
    rng, rates = np.random.default_rng(0), (0.6, low, 0.5)[: len(sizes)]
    certified = np.mean([passed(limit, rates, sizes, rng) > 0 for _ in range(DRAWS)])
    assert certified <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / DRAWS)


@pytest.mark.parametrize("risk", [0.05, 0.5])
def test_a_rule_that_aims_at_a_caution_fails_as_often_as_is_forecast(risk):
    rng, developed, sealed = np.random.default_rng(0), np.full(2, 6000), np.full(2, 2000)
    goal = Goal((DIFFERENCE,), Objective(), counted((3000, 3000), developed), sealed.sum())
    gap = goal.aim_from(caution_for(risk, goal, 0.95), goal.truth).allowed[0]
    measured = np.array([0.5 + gap / 2, 0.5 - gap / 2])
    forecast = Forecast(goal, counted((measured * developed).round(), developed), 0.95, np.zeros(2))
    truths = rng.binomial(developed, measured, (DRAWS, 2)) / developed
    failures = np.mean([not passed(DIFFERENCE, rates, sealed, rng) for rates in truths])
    assert failures == pytest.approx(forecast.risk, abs=0.04)
    assert forecast.risk == pytest.approx(risk, abs=0.04)


def test_sealed_rows_nearly_always_certify_a_point_and_rarely_one_past_the_limit():
    people, draws = applicants(60_000, seed=1000), 20
    options = {"limit": "demographic_parity_difference<=0.1", "free": "area"}
    runs = [selected(applicants(8000, seed), evidence="sealed", **options) for seed in range(draws)]
    gaps = [np.ptp(selection_rates(run, people)) for run in runs if run.certified]
    assert len(gaps) >= 0.9 * draws
    assert np.sum(np.array(gaps) > 0.1) <= binom.ppf(0.9, draws, 0.05)
    assert np.mean(gaps) > 0.045  # it climbs, rather than stay on the safest rung
    for run in runs:
        assert [point.candidate for point in run.certified] == [
            rung.candidate for rung in run.ladder if rung.passed
        ]


def test_the_climb_stops_at_the_first_failure():
    ladder = models((500, 480), (500, 450), (900, 100), (500, 500))
    rungs = climb(ladder, lambda c: c.counts, [DIFFERENCE], 0.95)
    assert [rung.passed for rung in rungs] == [True, True, False, False]
    assert rungs[2].evidence and rungs[3].evidence is None


def test_without_an_eligible_candidate_the_reason_is_given():
    counts = counted((1, 1), [100, 100])
    bars = {"baseline": UNASKED, "plugin": "it is constant"}
    trials = [Trial(m, 0, {}, (candidate(0, counts, m, bar),), 1.0) for m, bar in bars.items()]
    with pytest.raises(NoModelError, match=r"because it is constant\."):
        usable(trials)


def test_the_front_is_what_nothing_beats_on_both_counts():
    rng = np.random.default_rng(1)
    (one,) = models((1, 1))
    points = [Candidate(**vars(one) | {"loss": a, "gap": b}) for a, b in rng.random((60, 2))]
    expected = [p for p in points if not any(q.loss < p.loss and q.gap < p.gap for q in points)]
    assert front(points) == sorted(expected, key=lambda p: p.gap)


def test_further_trials_go_to_the_methods_near_the_best_within_the_limits():
    fair, unfair = (replace(c, resolution=0.002) for c in models((500, 400), (900, 100)))
    own = {
        "baseline": replace(unfair, loss=0.1),
        "plugin": replace(fair, loss=0.2),
        "reductions": replace(fair, loss=0.203),
        "covariance": replace(fair, loss=0.21),
        "decoupled": replace(fair, loss=0.15, barred="it reads the group"),
    }
    trials = [Trial(name, 0, {}, (replace(c, method=name),), 1.0) for name, c in own.items()]
    assert promising(trials, DIFFERENCE.allowed) == {"plugin", "reductions"}
