from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from fairops.fairness.groups import Groups
from fairops.fairness.metrics import joint_loss
from fairops.learners.logistic import linear
from fairops.methods import decoupled
from fairops.methods.decoupled import _training_rows, cross_validate_thresholds
from fairops.methods.sample import Features, Sample
from fairops.model.rules import Inputs, Priced, Shares
from tests.methods.fitted import counts_of, rule_of
from tests.support import encoded, goal_for, loans


def scored(chances, labels, codes):
    """A sample whose one feature is its log-odds, and the rule that reads it."""
    chances = np.array(chances)
    features = Features(np.log(chances / (1 - chances))[:, None], (0,), standardise=False)
    groups = Groups(np.array(codes)[:, None], ("g",), (("a", "b"),))
    shares = Shares(((0, 0, None), (0, 1, None)))
    rule = Priced(linear(features.design, np.array([1.0, 0.0])), 0.5, shares, np.zeros(2))
    return Sample(features, np.array(labels, dtype=bool), groups), rule


def by_joint_loss(monkeypatch, rule, weight, folds):
    """The thresholds for a `rule` that is the same in every fold."""
    monkeypatch.setattr(decoupled, "fit_experts", lambda *_: rule)
    pairs, params = [(rows, rows) for rows in folds], {"decoupled_accuracy_weight": weight}
    return cross_validate_thresholds(pairs, params, goal_for(folds[0]))[1]


def test_the_joint_loss_by_hand(monkeypatch):
    chances = [0.91, 0.41, 0.21, 0.11, 0.91, 0.81, 0.71, 0.11]
    sample, rule = scored(chances, [1, 0, 0, 0, 1, 1, 1, 0], [0] * 4 + [1] * 4)
    # No mistakes, and favours of 1 and 3, each 1 from their mean: 0.6 * 2 / 8.
    assert joint_loss(counts_of(rule, sample).tables[0], 0.4) == pytest.approx(0.15)
    prices = by_joint_loss(monkeypatch, rule, 0.4, [sample]).prices
    chosen = counts_of(replace(rule, prices=prices), sample).tables[0]
    # Equal favours cost two mistakes: 0.4 * 2 / 8.
    assert joint_loss(chosen, 0.4) == pytest.approx(0.1)


@pytest.mark.parametrize("weight", [0.3, 0.5, 0.9])
def test_thresholds_reach_the_least_joint_loss_and_never_see_their_own_fold(weight, monkeypatch):
    rng = np.random.default_rng(0)
    codes = (rng.random(300) < 0.7).astype(int)
    chances = rng.integers(1, 8, 300) / 10 + 0.2 * codes + 0.002
    sample, rule = scored(chances, rng.random(300) < chances, codes)

    def loss(prices):
        priced = replace(rule, prices=np.array(prices))
        return joint_loss(counts_of(priced, sample).tables[0], weight)

    folds = [sample.take(np.arange(150)), sample.take(np.arange(150, 300))]
    chosen = by_joint_loss(monkeypatch, rule, weight, folds)
    least = min(map(loss, product(np.arange(-0.45, 0.5, 0.1), repeat=2)))
    assert loss(chosen.prices) == pytest.approx(least)
    first, second = (
        counts_of(
            replace(rule, prices=by_joint_loss(monkeypatch, rule, weight, [other]).prices), rows
        )
        for rows, other in (folds, folds[::-1])
    )
    assert np.array_equal(chosen.counts.cells, (first + second).cells)


@pytest.mark.parametrize(("to_largest", "expected"), [(False, [120, 300]), (True, [120, 326])])
def test_theta_is_a_share_of_the_other_groups_rows(to_largest, expected):
    codes = np.repeat([0, 1, 2, -1], [25, 300, 5, 75])[:, None]
    params = {"decoupled_theta": 0.25, "decoupled_transfer_to_largest": to_largest}
    rows = dict(_training_rows(codes, params, seed=0))
    assert list(rows) == [(0,), (1,)]
    assert [rows[0,].sum(), rows[1,].sum()] == expected
    assert rows[0,][:25].all() and rows[1,][25:325].all()


def test_experts_learn_opposite_rules_and_an_unknown_group_gets_the_shared_model():
    sample = encoded(loans(2000))[2]
    sample = replace(sample, outcomes=sample.outcomes ^ (sample.groups.codes[:, 0] == 0))
    goal, params = goal_for(sample), {"learner": "logistic", "decoupled_theta": 0}
    rule, shared = (rule_of(name, sample, params, goal) for name in ("decoupled", "baseline"))
    accuracies = [goal.objective.value(counts_of(each, sample)) for each in (rule, shared)]
    assert accuracies[0] > accuracies[1] + 0.08
    unknown = Inputs(sample.features.matrix, np.full((len(sample), 1), -1))
    assert np.array_equal(rule.margin(unknown) >= 0, shared.margin(unknown) >= 0)
