"""Reject inference: what the rows with no outcome teach, and what they may never touch."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairops.config.settings import Settings
from fairops.fairness.rates import NO_OUTCOME
from fairops.learners.table import default_learner
from fairops.population.prepare import prepare
from fairops.selection.in_process import select
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem
from fairops.selection.unseen import _draw

OPTIONS = {"target": "ok", "favourable": "yes", "sensitive": "sex", "name": "unseen", "folds": 3}
PARITY = "demographic_parity_ratio>=0.7"


def applicants(rows=3000, seed=0):
    """The old score refuses everyone who is in arrears, and is right to."""
    rng = np.random.default_rng(seed)
    income, arrears = rng.normal(size=rows), (rng.random(rows) < 0.25) * rng.integers(1, 4, rows)
    return pd.DataFrame(
        {
            "income": income.round(2),
            "arrears": arrears,
            "sex": rng.choice(["F", "M"], rows),
            "old": (income - 10 * arrears).round(2),
            "ok": np.where(rng.random(rows) < expit(2 + income - 2 * arrears), "yes", "no"),
        }
    )


def known_for(table, known):
    return table.assign(ok=table["ok"].where(known))


def approved_only(table):
    return known_for(table, table["old"] >= -1)


def prepared(table, **options):
    options = {"limit": PARITY} | ({} if "incumbent" in options else {"drop": "old"}) | options
    settings = Settings(**OPTIONS, **options)
    return prepare(settings, table), settings


def problem_of(dataset, settings):
    return Problem.of(dataset, settings, Plan.of(settings))


def found(table, learner="lightgbm", method="plugin", **options):
    params = default_learner(learner, len(table))
    dataset, settings = prepared(table, methods=[method], learners=[learner], **options)
    return select(dataset, settings, {"baseline": [params], method: [params]})


def share_approved(findings, people):
    return np.mean(np.array(findings.model.decisions(people).decision) == "yes")


@pytest.mark.parametrize("learner", ["lightgbm", "scorecard", "logistic"])
def test_what_the_old_system_screened_out_is_not_taken_for_harmless(learner):
    table, others = approved_only(applicants()), applicants(seed=1).query("arrears > 0")
    options = {"incumbent": "old", "cutoff": -1}
    cautious = found(table, learner, **options)
    assert share_approved(cautious, others) < 0.2
    # The verdict and its figures count known outcomes alone.
    assert cautious.counts.unlabelled_rows == table["ok"].isna().sum()
    assert cautious.chosen.counts.unlabelled_rows == table["ok"].isna().sum()


def test_odds_of_one_turn_it_off():
    table, others = approved_only(applicants()), applicants(seed=1).query("arrears > 0")
    naive = found(table, "logistic", approve=0.6, unlabelled_odds=1)
    assert share_approved(naive, others) > 0.5


def test_blanks_that_fall_by_lot_change_nothing():
    table = known_for(applicants(), np.random.default_rng(5).random(3000) < 0.4)
    problem = problem_of(*prepared(table, incumbent="old", cutoff=-1))
    assert problem.unlabelled_odds == ()
    assert len(problem.sample) == table["ok"].notna().sum()


def test_a_held_out_outcome_never_reaches_the_labels_of_its_folds_training():
    dataset, settings = prepared(approved_only(applicants()), incumbent="old", cutoff=-1)
    rows = dataset.development
    flipped = np.where((dataset.folds == 0) & rows.is_labelled, 1 - rows.outcomes, rows.outcomes)
    altered = replace(dataset, development=replace(rows, outcomes=flipped))
    before, after = (problem_of(each, settings).route for each in (dataset, altered))
    assert len(before.training[0]) > (rows.is_labelled & (dataset.folds != 0)).sum()
    assert np.array_equal(before.training[0].outcomes, after.training[0].outcomes)
    assert not np.array_equal(before.training[1].outcomes, after.training[1].outcomes)
    for fold, held_out in enumerate(before.held_out):
        assert np.array_equal(held_out.outcomes, rows.outcomes[dataset.folds == fold])


@pytest.mark.parametrize("incumbent", [{}, {"incumbent": "old", "cutoff": -1}])
def test_where_those_who_looked_worst_have_the_outcomes_the_unseen_are_better(incumbent):
    table = applicants()
    audited = known_for(table, table["old"] < -1)
    assert problem_of(*prepared(audited, **incumbent)).unlabelled_odds == (4,)
    assert problem_of(*prepared(approved_only(table), **incumbent)).unlabelled_odds == (0.25,)


def test_the_odds_that_are_asked_for_are_those_of_the_inferred_labels():
    rng = np.random.default_rng(2)
    table = applicants(6000).assign(ok=rng.choice(["yes", "no"], 6000))
    problem = problem_of(*prepared(known_for(table, table["arrears"] == 0), unlabelled_odds=0.5))
    everyone = problem.sample.everyone
    inferred = everyone.inferred[~everyone.is_labelled]
    assert (inferred != NO_OUTCOME).mean() > 0.98
    assert inferred[inferred != NO_OUTCOME].mean() == pytest.approx(1 / 3, abs=0.04)


def test_a_draw_gives_rows_of_like_chances_their_share():
    chances = np.tile([0.0, 0.2, 0.7, 1.0], 100)
    drawn = _draw(chances, np.random.default_rng(0)).reshape(100, 4).sum(axis=0)
    assert drawn.tolist() == [0, 20, 70, 100]


def test_a_cap_is_certified_for_the_worst_case_by_approving_few_with_no_outcome():
    limits = ["bad_rate<=0.1", PARITY]
    findings = found(approved_only(applicants()), limit=limits, objective="selection_rate")
    assert findings.certificate.verdict == "certified"
    bad, good, unknown = findings.counts.overall[:, 1]
    assert (bad + unknown) / (bad + good + unknown) < 0.1
    assert good > 3000 / 3
