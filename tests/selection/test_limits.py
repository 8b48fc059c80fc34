"""Strata, tiers, floors and rows with no outcome, judged on other people by a plain count."""

import numpy as np
import pandas as pd
import pytest

from examples.make_tables import discharges
from fairops.model import file
from fairops.model.reasons import explain
from tests.selection.selecting import favoured, selected, selection_rates
from tests.support import loans

NEW = loans(40_000, seed=99)
RATIO = "demographic_parity_ratio>=0.8"
both_kinds = pytest.mark.parametrize("evidence", ["cross-fitted", "sealed"])


def applicants(rows, seed):
    """Sales favours men and care favours women, so the two gaps cancel in the whole."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 1)
    family = rng.choice(["sales", "care", "desk"], rows)
    swapped = frame["sex"].map({"Male": "Female", "Female": "Male"})
    sex = np.select(
        [family == "care", family == "desk"], [swapped, rng.permutation(swapped)], frame.sex
    )
    return frame.assign(family=family, sex=sex)


def in_unlike_families(rows, seed):
    """Each family favours men. Most women are in care, which approves more, and so hides some."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 1)
    in_care = rng.random(rows) < np.where(frame["sex"] == "Female", 0.7, 0.3)
    is_lifted = in_care & (rng.random(rows) < 0.3)
    family = np.where(in_care, "care", "sales")
    return frame.assign(family=family, repaid=frame["repaid"].mask(is_lifted, "good"))


def ratio(rates):
    return rates.min() / rates.max()


@both_kinds
def test_a_limit_holds_within_each_stratum(evidence):
    frame, new = in_unlike_families(9000, 0), in_unlike_families(40_000, 99)
    options = {"evidence": evidence, "directions": "given", "free": "hours"}
    found = selected(frame, limit=RATIO, within="family", **options)
    assert found.certificate.verdict == "certified"
    assert "within each family" in found.certificate.in_words()
    assert {part.stratum for part in found.certificate.evidence[0].parts} == set(new["family"])
    # These new people measure a stratum's ratio only to about 0.01.
    assert min(ratio(selection_rates(found, own)) for _, own in new.groupby("family")) >= 0.79
    assert selection_rates(found, new, "family").between(0.2, 0.9).all()
    stored = file.loads(file.dumps(found.model))
    assert np.array_equal(stored.predict(new[:500])[1], found.model.predict(new[:500])[1])
    assert 0.2 < favoured(found, new.assign(family="unseen")).mean() < 0.9


@both_kinds
def test_approving_nearly_all_of_a_stratum_earns_no_certificate(evidence):
    frame, new = applicants(9000, 0), applicants(10_000, 99)
    found = selected(frame, limit=RATIO, within="family", evidence=evidence, directions="given")
    assert found.certificate.verdict != "certified"
    assert selection_rates(found, new, "family").max() < 0.9


def test_without_strata_the_same_table_hides_its_gaps():
    found, new = selected(applicants(9000, 0), limit=RATIO), applicants(40_000, 99)
    assert found.certificate.verdict == "certified"
    assert ratio(selection_rates(found, new[new["family"] == "sales"])) < 0.6


@both_kinds
@pytest.mark.parametrize("learner", ["logistic", "scorecard"])
def test_every_tier_keeps_the_limit_its_share_and_the_directions(evidence, learner):
    options = {"limit": RATIO, "decreasing": "debts", "directions": "given", "learners": learner}
    options |= {"free": "hours"} if learner == "scorecard" else {}  # debts alone has too few bins
    found = selected(loans(9000), approve="0.25,0.5,0.75", evidence=evidence, **options)
    assert found.certificate.verdict == "certified"
    answers = found.model.decisions(NEW)
    tiers = pd.Series(answers.tier, dtype=float).fillna(4)
    for tier, share in enumerate((0.25, 0.5, 0.75), 1):
        assert (tiers <= tier).mean() == pytest.approx(share, abs=0.025)
        assert ratio((tiers <= tier).groupby(NEW["sex"]).mean()) >= 0.8
    assert tiers[np.argsort(-answers.score, kind="stable")].is_monotonic_increasing
    better = found.model.decisions(NEW.assign(debts=NEW["debts"] - 1)).tier
    assert (pd.Series(better, dtype=float).fillna(4) <= tiers).all()


def measured(found, metric):
    many = loans(200_000, seed=99)  # an error rate is of a quarter of them
    people = many.assign(yes=favoured(found, many), good=many["repaid"] == "good")
    precision = people[people.yes].groupby("sex").good.mean()
    caught, false = (people[own].groupby("sex").yes.mean() for own in (people.good, ~people.good))
    return {
        "precision_difference": np.ptp(precision),
        "false_negative_rate_ratio": ratio(1 - caught),
        "false_positive_rate_difference": np.ptp(false),
        "precision": people[people.yes].good.mean(),
        "true_positive_rate_group_min": caught.min(),
    }[metric]


@pytest.mark.parametrize(
    ("limit", "method", "evidence"),
    [
        ("precision_difference<=0.08", "plugin", "cross-fitted"),
        ("false_negative_rate_ratio>=0.6", "covariance", "cross-fitted"),
        ("false_positive_rate_difference<=0.08", "adversarial", "cross-fitted"),
        ("false_positive_rate_difference<=0.12", "reductions", "sealed"),
        ("precision>=0.92", "reductions", "sealed"),
        ("true_positive_rate_group_min>=0.85", "plugin", "cross-fitted"),
    ],
)
def test_each_kind_of_limit_is_certified_and_kept(limit, method, evidence):
    found = selected(
        loans(8000), limit=limit, methods=method, evidence=evidence, directions="given"
    )
    (kept,) = found.certificate.limits
    assert found.certificate.verdict == "certified"
    assert kept.admits(measured(found, kept.metric))
    assert 0.1 < favoured(found, NEW).mean() < 0.9


@both_kinds
def test_the_most_approvals_lie_just_inside_the_bad_rate(evidence):
    limits = ["bad_rate<=0.25", "demographic_parity_ratio>=0.7"]
    options = {"objective": "selection_rate", "evidence": evidence, "free": "hours"}
    found = selected(loans(8000), limit=limits, **options)
    assert found.certificate.verdict == "certified"
    assert 0.2 < 1 - measured(found, "precision") <= 0.25
    assert ratio(selection_rates(found, NEW)) >= 0.7


def test_limits_that_cannot_both_hold_are_not_certified_and_one_is_named():
    limits = ["precision>=0.95", "true_positive_rate>=0.9"]
    certificate = selected(loans(4000), limit=limits, directions="given").certificate
    assert certificate.verdict != "certified"
    assert any(
        f"'{e.limit}'." in certificate.in_words() for e in certificate.evidence if not e.shown
    )


@both_kinds
@pytest.mark.parametrize("method", ["plugin", "covariance"])
def test_parity_is_of_all_applicants_though_only_the_approved_have_an_outcome(evidence, method):
    frame = loans(6000)
    frame["repaid"] = frame["repaid"].where(frame["income"] > 37_000)
    found = selected(frame, limit=RATIO, evidence=evidence, methods=method, directions="given")
    certificate = found.certificate
    assert (certificate.verdict, certificate.total_rows) == ("certified", 6000)
    assert certificate.to_json()["rows"]["unlabelled"] == frame["repaid"].isna().sum()
    assert "no outcome" in certificate.in_words() and "of its favourable" in certificate.in_words()
    assert ratio(selection_rates(found, NEW)) >= 0.8


def test_rows_with_no_outcome_tighten_the_certificate():
    frame = loans(12_000)
    frame["repaid"] = frame["repaid"].where(frame.index < 1000)
    more, few = (selected(own, directions="given").certificate for own in (frame, frame[:1000]))
    assert (more.verdict, few.verdict) == ("certified", "inconclusive")
    assert "unlike" not in more.in_words()


def test_a_fixed_share_is_the_served_rules_and_not_only_the_folds():
    frame = loans(1500).assign(
        **dict(zip("abcdef", np.random.default_rng(0).random((6, 1500)), strict=True))
    )
    new = NEW.assign(
        **dict(zip("abcdef", np.random.default_rng(1).random((6, len(NEW))), strict=True))
    )
    noisy = {"lightgbm_trees": 150, "lightgbm_leaves": 30, "lightgbm_rate": 0.3}
    options = {"limit": "demographic_parity_difference<=0.3", "directions": "given"}
    found = selected(frame, settings=noisy, learners="lightgbm", approve=0.1, **options)
    assert favoured(found, new).mean() == pytest.approx(0.1, abs=0.015)


def test_a_gap_that_closes_only_far_from_the_fit_is_reached_at_a_fixed_share():
    """The one strong column is a proxy with a direction, so a small step away changes nothing."""
    frame = discharges(np.random.default_rng(6), 6000, 0)
    roles = {"target": "readmitted", "favourable": "yes", "sensitive": "insurance"}
    options = {"person": "patient", "approve": 0.2, "learners": "scorecard", "folds": 5}
    found = selected(frame, limit="false_negative_rate_difference<=0.1", **roles, **options)
    assert found.certificate.verdict == "certified"


@pytest.mark.parametrize("learner", ["scorecard", "logistic", "lightgbm"])
def test_every_decision_in_a_pooled_stratum_has_a_reason(learner):
    def staffed(rows, seed):
        """Two small families are pooled, though one is hired far less often than the other."""
        frame, rng = loans(rows, seed), np.random.default_rng(seed)
        family = rng.choice(["desk", "easy", "hard"], rows, p=[0.7, 0.15, 0.15])
        is_moved = rng.random(rows) < 0.5
        moved = [is_moved & (family == "easy"), is_moved & (family == "hard")]
        return frame.assign(family=family, repaid=np.select(moved, ["good", "bad"], frame.repaid))

    options = {"within": "family", "pool_below": 0.2, "learners": learner}
    model = selected(staffed(5000, 0), limit="demographic_parity_difference<=0.3", **options).model
    people = staffed(3000, 1)
    assert all(explain(model, people, model.inputs(people)))
