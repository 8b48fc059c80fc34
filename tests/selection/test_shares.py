"""Beside the system in use: each stratum keeps its share, and the documented point is taken."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

from fairops.fairness.objective import Objective
from fairops.selection.averaging import Shipped
from fairops.selection.incumbent import seek_fairer
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem
from fairops.selection.shortlist import _why_useless
from tests.selection.selecting import prepared, selected, selection_rates
from tests.support import loans

Point = namedtuple("Point", "title wrong")
PASSED = {"north": 0.25, "south": 0.6}


def candidates(rows, seed):
    """The old screen passes fewer in the north, where more would do well."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 1000)
    frame["site"] = np.where(frame["income"] + rng.normal(0, 12_000, rows) > 40_000, *PASSED)
    rank = frame.groupby("site")["income"].rank(pct=True, ascending=False)
    return frame.assign(old=np.where(rank <= frame["site"].map(PASSED), "good", "bad"))


@pytest.mark.parametrize("learner", ["logistic", "scorecard"])
def test_each_stratum_keeps_the_incumbent_s_share(learner):
    options = {"incumbent": "old", "within": "site", "limit": "demographic_parity_difference<=0.3"}
    found = selected(candidates(6000, 0), learners=learner, **options)
    assert found.certificate.verdict == "certified" and found.certificate.objective.by_stratum
    for point in found.certified:
        rates = selection_rates(point, candidates(30_000, 9), "site")
        assert rates.to_dict() == pytest.approx(PASSED, abs=0.03)


def test_with_no_point_within_the_tolerance_the_most_accurate_is_taken():
    frame = loans(2000)
    dataset, settings = prepared(frame.assign(old=frame["repaid"]), incumbent="old")
    problem, good = Problem.of(dataset, settings, Plan.of(settings)), dataset.held_out.labels
    points = [Point("fairest", 0.3), Point("middle", 0.1), Point("boldest", 0.2)]

    def decisions(point):
        return good ^ (np.arange(len(good)) < point.wrong * len(good))

    chosen, found = seek_fairer(points, decisions, len(points), problem, dataset, settings)
    assert chosen.title == "middle" and not found.comparable


@pytest.mark.parametrize(("served", "advice"), [(0.31, "--approve 0.31"), (0.401, "another share")])
def test_a_share_that_ties_rule_out_is_not_itself_the_one_advised(served, advice):
    test = SimpleNamespace(counts=SimpleNamespace(effective_rows=3000))
    best = SimpleNamespace(has_gain=True, test=test, shipped=Shipped(np.array([served]), False))
    goal = SimpleNamespace(objective=Objective(approve=0.4), learners=("scorecard",), score=None)
    message = _why_useless(best, goal, ())
    assert advice in message and "--approve 0.40" not in message
