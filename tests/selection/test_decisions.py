"""What the chosen model does to new people: its share, its score, references and weights."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from fairops.errors import NoModelError
from tests.selection.selecting import favoured, selected, selection_rates
from tests.support import loans

NEW = loans(30_000, seed=99)
GOOD = (NEW["repaid"] == "good").to_numpy()
OPTIONS = {"limit": "demographic_parity_difference<=0.1", "directions": "given"}
either = pytest.mark.parametrize("evidence", ["sealed", "cross-fitted"])


@either
@pytest.mark.parametrize("method", ["plugin", "covariance"])
def test_the_share_asked_for_is_approved_within_the_limit(method, evidence):
    gaps = []
    for seed in range(4):
        options = {"approve": 0.25, "methods": method, "evidence": evidence, **OPTIONS}
        findings = selected(loans(8000, seed), **options)
        assert findings.certificate.verdict == "certified"
        assert favoured(findings, NEW).mean() == pytest.approx(0.25, abs=0.02)
        gaps.append(np.ptp(selection_rates(findings, NEW)))
    # One certificate in twenty may be false, so two of four would be a chance of 1.4%.
    assert sorted(gaps)[-2] <= 0.1


def test_a_book_with_few_bad_loans_is_led_to_a_share_that_gives_a_model():
    rng, frame = np.random.default_rng(0), loans(3000)
    risk = 0.03 + 0.05 * (frame["debts"] > 5.6)
    frame["repaid"] = np.where(rng.random(3000) < risk, "bad", "good")
    with pytest.raises(NoModelError, match="--approve"):
        selected(frame, cost_ratio=5, **OPTIONS)
    assert selected(frame, cost_ratio=5, approve=0.7, **OPTIONS).certificate.verdict == "certified"


@either
def test_the_score_ranks_by_a_calibrated_probability_within_each_decision(evidence):
    findings = selected(loans(6000), evidence=evidence, **OPTIONS)
    _, score, probability = findings.model.decisions(NEW)
    for side in (score >= 0.5, score < 0.5):
        assert (np.diff(score[side][np.argsort(probability[side])]) >= 0).all()
    x = NEW[["income", "debts", "hours"]].fillna(5)
    x = (x - x.mean()) / x.std()
    best = roc_auc_score(GOOD, LogisticRegression().fit(x, GOOD).decision_function(x))
    assert roc_auc_score(GOOD, probability) > best - 0.01
    tenths = np.array_split(np.argsort(probability), 10)
    assert np.mean([abs(probability[t].mean() - GOOD[t].mean()) for t in tenths]) < 0.02


@either
def test_a_group_above_the_reference_loses_nothing_and_one_below_is_lifted(evidence):
    options = {"evidence": evidence, "methods": "baseline,plugin,covariance", **OPTIONS}
    above = selected(loans(4000), reference="sex=Female", **options)
    assert above.certificate.verdict == "certified"
    assert np.array_equal(above.held_out.decisions, above.held_out.unconstrained_decisions)
    below = selected(loans(4000), reference="sex=Male", **options)
    rates = selection_rates(below, NEW)
    assert below.certificate.verdict == "certified" and rates["Male"] - rates["Female"] <= 0.1


@pytest.mark.parametrize("method", ["plugin", "reductions", "adversarial"])
def test_weights_undo_a_file_that_was_rebalanced_by_group_and_label(method):
    frame = loans(9000)
    thinned = (frame["repaid"] == "good") & (frame["sex"] == "Male")
    frame = frame.assign(w=np.where(thinned, 4.0, 1.0))[~thinned | (frame.index % 4 == 0)]
    findings = selected(frame, methods=method, weight="w", **OPTIONS)
    assert findings.certificate.verdict == "certified"
    assert np.ptp(selection_rates(findings, NEW)) <= 0.1
    assert findings.model.decisions(NEW).probability.mean() == pytest.approx(GOOD.mean(), abs=0.02)
    if method == "plugin":
        unweighted = selected(frame.drop(columns="w"), **OPTIONS)
        assert np.ptp(selection_rates(unweighted, NEW)) > 0.1
