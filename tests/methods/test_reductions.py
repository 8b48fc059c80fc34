import math

import numpy as np
import pytest
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from sklearn.linear_model import LogisticRegression

from fairops.fairness.metrics import violation
from fairops.learners.table import LEARNERS
from fairops.methods.reductions import randomised
from fairops.methods.table import METHODS
from tests.methods.fitted import counts_of, design_matrix
from tests.support import encoded, goal_for, loans

SAMPLE = encoded(loans(3000))[2]
PARITY, ODDS = "demographic_parity_difference<=0.05", "equalized_odds_difference<=0.05"


def fitted(limit=PARITY, learner="logistic", sample=SAMPLE, **params):
    params = {f"reductions_{key}": value for key, value in params.items()}
    return METHODS["reductions"].fit(
        sample, {"learner": learner, **params}, goal_for(sample, limit)
    )


def expected_decisions(lottery):
    pairs = zip(lottery.members, lottery.weights, strict=True)
    return sum(weight * (SAMPLE.inputs.log_odds(member) >= 0) for member, weight in pairs)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:fairlearn")
@pytest.mark.parametrize(("limit", "form"), [(PARITY, DemographicParity), (ODDS, EqualizedOdds)])
def test_error_and_violation_agree_with_fairlearn(limit, form):
    x, y, group = design_matrix(SAMPLE.features), SAMPLE.labels.astype(int), SAMPLE.groups.codes
    oracle = ExponentiatedGradient(LogisticRegression(), form(difference_bound=0.02))
    theirs = oracle.fit(x, y, sensitive_features=group)._pmf_predict(x)[:, 1]
    fit = fitted(limit, epsilon=0.02)
    ours = expected_decisions(randomised(fit, SAMPLE))
    moment = form()
    moment.load_data(x, y, sensitive_features=group)
    violations = [moment.gamma(lambda _, p=p: p).max() for p in (ours, theirs)]
    assert violations == pytest.approx([0.02, 0.02], abs=1e-3)
    assert np.abs(ours - y).mean() == pytest.approx(np.abs(theirs - y).mean(), abs=0.004)
    assert fit.history["error"][-1] == pytest.approx(np.abs(ours - y).mean())
    assert fit.history["largest_violation"][-1] == pytest.approx(violations[0])


def test_it_stops_at_the_first_duality_gap_under_the_tolerance():
    *earlier, last = fitted(epsilon=0.01, tolerance=0.002).history["duality_gap"]
    assert last <= 0.002 < min(earlier)
    assert len(fitted(epsilon=0.01, tolerance=0, iterations=2).history["error"]) == 2


def test_a_limit_that_does_not_bind_needs_one_fit():
    fit = fitted("demographic_parity_difference<=1")
    assert fit.history["duality_gap"] == pytest.approx([0])
    assert len(fit.rule.members) == 1


def test_the_theorems_slack_widens_the_bound_by_its_formula():
    small, large = np.sort(np.bincount(SAMPLE.groups.codes[:, 0]))
    # The smaller group's distance from the overall rate is this share of the two rates' difference.
    share = large / (small + large)
    slack = 0.5 * share * math.sqrt(math.log(1 / 0.1)) * (small**-0.5 + large**-0.5)
    history = fitted(epsilon=0, slack=0.5, delta=0.1).history
    assert history["largest_violation"][-1] == pytest.approx(slack)


def test_the_lottery_draws_members_by_their_weights():
    lottery = randomised(fitted(epsilon=0.01, iterations=2), SAMPLE)
    chances = expected_decisions(lottery)
    drawn = lottery.margin(SAMPLE.inputs) >= 0
    assert len(np.unique(chances)) > 2
    for chance in np.unique(chances):
        rows = chances == chance
        assert drawn[rows].mean() == pytest.approx(chance, abs=1.5 / math.sqrt(rows.sum()))


@pytest.mark.parametrize("learner", LEARNERS)
def test_any_learner_is_brought_near_parity(learner):
    sample = SAMPLE.take(np.arange(1500))
    fit = fitted(learner=learner, sample=sample, epsilon=0.02)
    assert fit.history["response_largest_violation"][0] > 0.15
    assert violation(counts_of(fit.rule, sample).tables[0])[1] < 0.05
