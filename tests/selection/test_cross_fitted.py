"""A certificate from every row, judged on other people by a plain count."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from fairops.errors import InputError, NoModelError
from fairops.evidence.certificate import Certificate
from fairops.evidence.outlook import Outlook
from fairops.fairness.rates import SELECTION
from fairops.learners.logistic import constant
from fairops.methods.base import Fit
from fairops.methods.baseline import Baseline
from fairops.methods.covariance import Covariance
from fairops.methods.table import METHODS
from fairops.model import file
from fairops.model.rules import Threshold
from fairops.selection import in_process
from fairops.selection.shortlist import make_shortlist
from tests.selection.selecting import favoured, prepared, selected, selection_rates
from tests.support import loans

NEW = loans(40_000, seed=99)
LIMIT = "demographic_parity_difference<=0.1"


def applicants(rows, seed):
    """The best unconstrained rule has a gap of 0.105. Only `area`, if freed, can narrow it."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    skill = rng.normal(size=rows) + 0.264 * (male - 0.5)
    return pd.DataFrame(
        {
            "skill": skill.round(3),
            "area": (rng.normal(size=rows) + 0.6 * male).round(3),
            "sex": np.where(male, "Male", "Female"),
            "repaid": np.where(2 * skill + rng.logistic(size=rows) > 0, "good", "bad"),
        }
    )


def test_with_the_true_gap_just_past_the_limit_the_whole_choice_keeps_its_error():
    people, draws = applicants(60_000, seed=1000), 70
    assert 0.1 < np.ptp((people["skill"] > 0).groupby(people["sex"]).mean()) < 0.115
    options = {"limit": LIMIT, "methods": "baseline,plugin,covariance", "directions": "given"}
    options |= {"free": "area"}
    gaps, flattery, unconstrained = [], [], 0
    for seed in range(draws):
        findings = selected(applicants(900, seed), **options)
        if findings.certificate.verdict == "certified":
            gaps.append(np.ptp(selection_rates(findings, people)))
            accuracy = np.mean(favoured(findings, people) == (people["repaid"] == "good"))
            flattery.append(findings.certificate.objective_value - accuracy)
            unconstrained += findings.chosen.method == "baseline"
    assert len(gaps) >= 0.9 * draws
    assert np.sum(np.array(gaps) > 0.1) <= binom.ppf(0.9, draws, 0.05)
    assert np.mean(gaps) > 0.02  # the margin is no wider than it need be
    assert unconstrained < 0.15 * draws
    assert np.mean(flattery) < 2 * np.std(flattery) / np.sqrt(len(gaps))


@pytest.mark.parametrize("method", [name for name in METHODS if name != "baseline"])
def test_every_method_is_certified_on_three_groups_with_a_direction(method):
    groups, reads = ("a", "b", "c"), method == "decoupled"
    limit = "equal_opportunity_difference<=0.12"
    options = {"directions": "given", "decreasing": "debts", "allow_sensitive_at_predict": reads}
    findings = selected(loans(3600, groups=groups), methods=method, limit=limit, **options)
    assert (findings.certificate.verdict, findings.chosen.method) == ("certified", method)
    new = loans(20_000, seed=99, groups=groups)
    assert np.ptp(selection_rates(findings, new[new["repaid"] == "good"])) <= 0.12
    assert (favoured(findings, new.assign(debts=new["debts"] - 1)) >= favoured(findings, new)).all()


@pytest.fixture(scope="module")
def averaged():
    return selected(loans(), trials=2, learners="lightgbm,logistic", limit=LIMIT, free="hours")


def test_the_served_rule_is_the_mean_of_the_folds_as_one_scorer_and_one_card(averaged):
    model = file.loads(file.dumps(averaged.model))
    inputs = model.inputs(NEW.head(500))
    mean = np.mean([fold.rule.margin(inputs) for fold in averaged.folds], axis=0)
    kinds = [type(member.scorer).__name__ for member in model.rule.members]
    assert kinds == ["Trees", "Card"] and "averaged with" in averaged.chosen.title
    assert model.rule.margin(inputs) == pytest.approx(mean, abs=1e-9)


def test_a_learner_that_would_spoil_the_mean_is_left_out():
    frame = loans()
    bent = frame["hours"].between(36, 39) & (frame.index % 3 == 0)  # only trees can follow this
    frame["repaid"] = frame["repaid"].mask(bent, "bad")
    findings = selected(frame, trials=2, learners="lightgbm,logistic", limit=LIMIT, free="hours")
    assert findings.chosen.title == "plugin 0 (lightgbm), final"


def test_each_row_is_counted_by_the_fold_that_never_saw_it(averaged):
    frame, (dataset, _) = loans(), prepared(loans(), limit=LIMIT)
    decisions = np.empty(len(frame), bool)
    for number, fold in enumerate(averaged.folds):
        rows = dataset.development.positions[dataset.folds == number]
        decisions[rows] = fold.predict(frame.iloc[rows])[1] >= 0.5
    assert np.array_equal(decisions[averaged.held_out.rows.positions], averaged.held_out.decisions)
    gap = np.ptp(pd.Series(decisions).groupby(frame["sex"]).mean())
    assert averaged.certificate.evidence[0].estimate == pytest.approx(gap)


def test_the_certificate_says_which_evidence_it_is_and_opens_whole(averaged):
    stored = json.loads(json.dumps(averaged.certificate.to_json(), allow_nan=False))
    assert (stored["evidence"], stored["rows"]["held_out"]) == ("cross-fitted", 3000)
    assert "about 95% confidence" in stored["explanation"]
    assert stored["limits"][0]["estimate"] < stored["limits"][0]["bound"] <= 0.1
    assert Certificate.from_json(stored).to_json() == stored


def test_a_persons_rows_all_count_but_add_no_evidence():
    frame = loans(1500).assign(who=range(1500))
    twice = pd.concat([frame, frame.assign(income=frame["income"] + 10)], ignore_index=True)
    findings = selected(twice, person="who", limit=LIMIT)
    counts = findings.counts
    assert (counts.rows, counts.effective_rows) == (3000, 1500)
    assert counts.binomial(0, SELECTION)[1].sum() < 1600


@pytest.mark.parametrize("evidence", ["cross-fitted", "sealed"])
def test_too_few_rows_give_the_safest_model_and_the_figure_that_was_known_before(evidence):
    frame, options = loans(800), {"evidence": evidence, "directions": "given"}
    before, findings = Outlook.of(*prepared(frame, **options)), selected(frame, **options)
    assert findings.certificate.verdict == "inconclusive"
    assert before.rows_needed > 800 and before.in_words() in findings.certificate.in_words()
    assert np.ptp(selection_rates(findings, NEW)) < 0.15  # unconstrained, it is over 0.5
    assert not findings.certified


def test_two_equal_groups_need_about_two_thousand_rows_and_the_tightest_limit_is_reached():
    frame = loans(1000)
    outlook = Outlook.of(*prepared(frame))
    assert 2000 <= outlook.rows_needed <= 2300
    findings = selected(frame, limit=outlook.tightest[0], directions="given", free="hours")
    assert findings.certificate.verdict == "certified"


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (3000, {}, "cross-fitted"),
        (3000, {"sealed_share": 0.4}, "sealed"),
        (3000, {"time": "hours"}, "sealed"),
        (3000, {"confidence": 0.999999}, "sealed"),
        (24_000, {"limit": LIMIT}, "cross-fitted"),
        (130_000, {"limit": "demographic_parity_difference<=0.02"}, "cross-fitted"),
        (130_000, {}, "sealed"),
    ],
)
def test_auto_seals_where_that_costs_little(rows, options, expected):
    assert prepared(loans(rows), **options)[0].evidence == expected


def test_a_confidence_that_cross_fitting_cannot_give_is_refused():
    with pytest.raises(InputError, match="--evidence sealed"):
        prepared(loans(), evidence="cross-fitted", confidence=0.999999)


def test_folds_that_disagree_cannot_certify_a_mean_that_breaks_the_limit(monkeypatch):
    def erratic(self, samples, params, goal):
        """Two folds barely favour everyone, so their rows show no gap. The third has all of it."""
        fair = [Fit(Threshold(constant(sample.features.design, 0.01))) for sample in samples]
        return [*fair[:2], Baseline().fit(samples[2], {"learner": "logistic"}, goal)]

    monkeypatch.setattr(Covariance, "fit_folds", erratic)
    monkeypatch.setattr(Covariance, "mitigates", False)
    with pytest.raises(NoModelError, match="folds disagree"):
        selected(loans(), methods="covariance", limit="demographic_parity_difference<=0.3")


def test_a_fairer_point_is_certified_only_by_its_own_test(monkeypatch):
    def with_a_failing_first_point(*arguments):
        shortlist = make_shortlist(*arguments)
        first, *others = shortlist.points
        unfair = shortlist.unconstrained.candidate.counts
        failing = first._replace(test=replace(first.test, counts=unfair))
        assert others and not failing.test.is_safe
        return replace(shortlist, points=[failing, *others])

    monkeypatch.setattr(in_process, "make_shortlist", with_a_failing_first_point)
    findings = selected(loans(), limit=LIMIT)
    assert findings.certified
    assert all(point.certificate.is_inside for point in findings.certified)


def test_a_stored_certificate_gives_no_rate_of_a_few_people():
    frame = loans()
    few = frame.index[(frame["sex"] == "Female") & (frame["repaid"] == "bad")][:60]
    frame.loc[few, "sex"], frame.loc[few[:4], "repaid"] = "Other", "good"
    limit = "demographic_parity_difference<=0.6"
    findings = selected(frame, limit=limit, directions="given")
    assert findings.counts.tables[0][2, 1].sum() == 4
    made = findings.certificate
    stored = made.to_json()
    assert stored["groups"]["sex"]["Other"]["true_positive_rate"] is None
    assert "counts" not in stored
    assert Certificate.from_json(stored).to_json() == stored
    assert stored["limits"][0]["estimate"] == made.evidence[0].estimate
