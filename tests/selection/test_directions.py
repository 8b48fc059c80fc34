"""Directions, from inference to the served score."""

import numpy as np
import pandas as pd
import pytest

from fairops.errors import InputError
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem
from tests.selection.selecting import favoured, prepared, selected


def people(rows=4000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(rows, 4)).round(2), columns=["up", "down", "hump", "noise"]
    )
    gains = np.where(rng.random(rows) < 0.4, rng.integers(1, 7, rows), 0)
    merit = frame["up"] - frame["down"] + frame["hump"] - 0.8 * frame["hump"] ** 2
    merit += np.array([0, 1.5, -2.5, 2, 2.5, 3, 3.5])[gains]  # it rises, but for one value
    return frame.assign(
        gains=gains * 1000.5,
        town=rng.choice(["a", "b"], rows),
        sex=rng.choice(["f", "m"], rows),
        repaid=np.where(merit + rng.logistic(size=rows) > 0, "good", "bad"),
    )


def directions(**options):
    dataset, settings = prepared(people(), **options)
    return dict(Problem.of(dataset, settings, Plan.of(settings)).directions)


def test_only_a_clear_trend_that_costs_nothing_is_inferred():
    assert directions() == {"up": "increasing", "down": "decreasing"}


def test_the_user_has_the_last_word():
    assert directions(free="up", decreasing="hump") == {"down": "decreasing", "hump": "decreasing"}
    assert directions(directions="given", increasing="noise") == {"noise": "increasing"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"increasing": "town"}, "is a category"),
        ({"decreasing": "dwn"}, "Did you mean 'down'"),
        ({"free": "sex"}, "not a feature"),
        ({"increasing": "up", "free": "up"}, "more than one"),
    ],
)
def test_a_direction_that_cannot_be_held_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        directions(**options)


@pytest.mark.parametrize("evidence", ["sealed", "cross-fitted"])
def test_on_a_single_score_the_decision_switches_once(evidence):
    rng = np.random.default_rng(0)
    male = rng.random(6000) < 0.5
    score = (560 + 45 * male + 90 * rng.normal(size=6000)).round().clip(300, 850)
    good = (score - 580) / 45 + rng.logistic(size=6000) > 0
    frame = pd.DataFrame({"score": score, "sex": male, "repaid": np.where(good, "good", "bad")})
    options = {"limit": "demographic_parity_ratio>=0.75", "learners": "lightgbm"}
    findings = selected(frame, evidence=evidence, methods="plugin,reductions", **options)
    line = {"score": np.arange(300, 851)}
    assert findings.certificate.verdict == "certified"
    assert np.diff(favoured(findings, line).astype(int)).tolist().count(0) == 549
    assert (np.diff(findings.model.predict(line)[1]) >= 0).all()


def test_a_cut_off_that_keeps_the_limit_is_found_beyond_those_that_are_worse():
    rng = np.random.default_rng(0)
    male = rng.random(8000) < 0.5
    # Women are missing from the middle scores and men from a band below them.
    bands = np.where(
        male,
        rng.choice(4, 8000, p=[0.3, 0, 0.35, 0.35]),
        rng.choice(4, 8000, p=[0.3, 0.3, 0.1, 0.3]),
    )
    good = rng.random(8000) < np.array([0.02, 0.3, 0.8, 0.95])[bands]
    score = (bands + 0.5 * rng.random(8000)).round(2)
    frame = pd.DataFrame({"score": score, "sex": male, "repaid": np.where(good, "good", "bad")})
    limit = "demographic_parity_difference<=0.04"
    findings = selected(frame, limit=limit, learners="lightgbm", allow_feature="score")
    assert findings.certificate.verdict == "certified"
    assert favoured(findings, {"score": np.array([0.2, 1.3, 2.2, 3.2])}).tolist() == [0, 1, 1, 1]
