import cvxpy as cp
import numpy as np
import pytest

from fairops.methods.table import METHODS
from tests.methods.fitted import counts_of, design_matrix, rule_of
from tests.support import encoded, goal_for, loans

SAMPLE = encoded(loans(800, groups=("a", "b", "c")))[2]
PARITY, ODDS = "demographic_parity_difference<=0.05", "equalized_odds_difference<=0.05"


class Programme:
    """The thesis's (4.3) to (4.5), written for a general convex solver."""

    def __init__(self, limit, sample=SAMPLE):
        x, y, group = design_matrix(sample.features), sample.labels, sample.groups.codes[:, 0]
        self.w, self.b = cp.Variable(x.shape[1]), cp.Variable()
        self.distance = x @ self.w + self.b
        mistakes = cp.logistic(cp.multiply(np.where(y, -1, 1), self.distance))
        self.loss = (cp.sum(mistakes) + cp.sum_squares(self.w) / 2) / len(y)
        covariances = []
        for rows in [y | ~y] if limit == PARITY else [y, ~y]:
            for a in np.eye(group.max() + 1)[group[rows]].T:
                covariances.append((a - a.mean()) @ self.distance[rows] / rows.sum())
        self.covariances = cp.hstack(covariances)

    def solve(self, objective, *constraints):
        return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)

    def take(self, rule):
        self.w.value, self.b.value = rule.scorer.weights[0][:, 0], rule.scorer.biases[0][0]


def fitted(limit, sample=SAMPLE, **params):
    params = {f"covariance_{key}": value for key, value in params.items()}
    return rule_of("covariance", sample, params, goal_for(sample, limit))


@pytest.mark.parametrize("limit", [PARITY, ODDS])
@pytest.mark.parametrize("bound", [0, 0.05, 10])
def test_the_bounded_form_agrees_with_a_convex_solver(limit, bound):
    oracle = Programme(limit)
    oracle.solve(oracle.loss, cp.abs(oracle.covariances) <= bound)
    ours = fitted(limit, form="bound", bound=bound).margin(SAMPLE.inputs)
    assert ours == pytest.approx(oracle.distance.value, abs=2e-3)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_the_converse_agrees_with_a_convex_solver():
    oracle = Programme(PARITY)
    allowed = 1.05 * oracle.solve(oracle.loss)
    least = oracle.solve(cp.norm_inf(oracle.covariances), oracle.loss <= allowed)
    oracle.take(fitted(PARITY, form="loss", loss_slack=0.05))
    assert least > 0.01
    assert np.abs(oracle.covariances.value).max() == pytest.approx(least, abs=1e-3)
    assert oracle.loss.value == pytest.approx(allowed, rel=1e-4)


def test_a_negative_bound_reverses_the_covariance_and_the_gap():
    sample = encoded(loans(800))[2]
    oracle, rule = Programme(PARITY, sample), fitted(PARITY, sample, form="bound", bound=-0.1)
    oracle.take(rule)
    assert oracle.covariances.value == pytest.approx([0.1, -0.1], abs=1e-6)
    women, men = counts_of(rule, sample).tables[0].sum(axis=1)
    assert women[1] / women.sum() > men[1] / men.sum()


def test_under_a_limit_it_leans_to_zero_covariance_and_past_it():
    fit, oracle = METHODS["covariance"].fit(SAMPLE, {}, goal_for(SAMPLE)), Programme(PARITY)
    found = []
    for rule in (fit.plain, *fit.leaning):
        oracle.take(rule)
        found.append(oracle.covariances.value)
    free, past_zero, zero = found
    assert np.abs(free).max() > 0.1
    assert past_zero == pytest.approx(-free / 2, abs=1e-5) and zero == pytest.approx(0, abs=1e-5)
