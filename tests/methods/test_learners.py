from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from fairops.learners.base import Task
from fairops.learners.newton import Basis, LogLoss, minimise
from fairops.learners.table import LEARNERS, fit_learner
from fairops.methods.sample import Features
from fairops.model.scorers import sigmoid
from tests.methods.fitted import design_matrix
from tests.support import encoded, loans

SAMPLE = encoded(loans(4000))[2]
TRAINING, NEW = SAMPLE.take(np.arange(2000)), SAMPLE.take(np.arange(2000, 4000))
TASK = Task(TRAINING.features, TRAINING.labels)
every_learner = pytest.mark.parametrize("name", LEARNERS)


def scores(task, name, rows=NEW.features, **params):
    return fit_learner(task, {"learner": name, **params}).raw(rows.matrix)[:, 0]


@every_learner
def test_scores_are_log_odds_and_repeat(name):
    first = scores(TASK, name)
    assert np.array_equal(first, scores(TASK, name))
    assert np.mean((first >= 0) == NEW.labels) > 0.78
    slope = LogisticRegression().fit(first[:, None], NEW.labels).coef_[0, 0]
    assert 0.6 < slope < 1.4


@every_learner
def test_row_weights_move_the_decisions_from_a_warm_start_too(name):
    plain = fit_learner(TASK, {"learner": name})
    weighted = replace(TASK, weights=TRAINING.weights((1, 6)), start=plain)
    assert np.mean(scores(weighted, name) >= 0) > np.mean(plain.raw(NEW.features.matrix) >= 0) + 0.1


@every_learner
def test_one_label_gives_that_answer(name):
    for label in (False, True):
        task = replace(TASK, labels=np.full(len(TRAINING), label))
        assert ((scores(task, name) >= 0) == label).all()


@every_learner
def test_categories_alone_are_enough(name):
    codes = np.random.default_rng(0).integers(4, size=(600, 2)).astype(float)
    features, labels = Features(codes, (4, 4)), codes[:, 0] == 2
    assert np.array_equal(scores(Task(features, labels), name, features) >= 0, labels)


@pytest.mark.parametrize("name", ["mlp", "relu", "relu_wide", "svm", "adaboost"])
def test_a_ring_is_learned(name):
    points = np.random.default_rng(0).normal(size=(1500, 2))
    features, labels = Features(points, (0, 0)), np.hypot(*points.T) < 1.2
    assert np.mean((scores(Task(features, labels), name, features) >= 0) == labels) > 0.95


def test_logistic_agrees_with_scikit_learn():
    weights = TRAINING.weights((1, 3))
    x = design_matrix(TRAINING.features)
    oracle = LogisticRegression(C=0.2, tol=1e-10, solver="newton-cholesky")
    expected = oracle.fit(x, TRAINING.labels, weights).decision_function(x)
    ours = scores(replace(TASK, weights=weights), "logistic", TASK.features, logistic_penalty=5)
    assert ours == pytest.approx(expected, abs=1e-3)


def test_svm_decides_nearly_as_the_exact_kernel():
    x = design_matrix(TRAINING.features)
    exact = SVC().fit(x, TRAINING.labels).predict(x)
    assert np.mean((scores(TASK, "svm", TASK.features) >= 0) == exact) > 0.97


def test_no_stump_cuts_at_one_persons_value():
    values = np.random.default_rng(0).normal(size=(400, 1))
    features = Features(values, (0,), standardise=False)
    stumps = fit_learner(Task(features, np.sin(3 * values[:, 0]) > 0), {"learner": "adaboost"})
    assert len(stumps.biases[0]) > 2
    assert np.abs(values + stumps.biases[0]).min() > 1e-9


def test_stacked_networks_match_the_stored_ones_and_autograd():
    import torch

    from fairops.learners.stack import Stack, initial

    x = design_matrix(TASK.features)[:50]
    networks = [initial(TASK.features.design, [5, 4], seed) for seed in (0, 1)]
    stack = Stack(networks, "cpu")
    log_odds = stack.forward(torch.tensor(np.stack([x, x]), dtype=torch.float32))
    gradient = stack.backward(log_odds.sigmoid())
    for k, network in enumerate(networks):
        stored = network.raw(TASK.features.matrix[:50])
        assert sigmoid(log_odds[k].numpy()) == pytest.approx(sigmoid(stored), abs=1e-6)
        layers = zip(network.weights, network.biases, strict=True)
        leaves = [torch.tensor(part, requires_grad=True) for layer in layers for part in layer]
        w1, b1, w2, b2, w3, b3 = leaves
        output = ((torch.tensor(x) @ w1 + b1).relu() @ w2 + b2).relu() @ w3 + b3
        torch.nn.functional.softplus(output).sum().backward()
        expected = torch.cat([leaf.grad.flatten() for leaf in leaves])
        assert gradient[k].numpy() == pytest.approx(expected.numpy(), abs=1e-4)


@pytest.mark.parametrize("rows", [100_000, 1_000_000])
def test_indicators_in_single_precision_are_fitted_on_many_rows(rows):
    """Each column's indicators add up to the intercept, and only a small ridge tells them apart."""
    rng = np.random.default_rng(0)
    dense = np.hstack([np.eye(n, dtype=np.float32)[rng.integers(n, size=rows)] for n in (2, 2, 5)])
    labels, basis = rng.random(rows) < 0.3 + 0.3 * dense[:, 0], Basis.with_intercept(dense)
    chances = sigmoid(basis.scores(minimise(LogLoss(basis, labels, np.ones(rows), 4.0))))
    for members in dense.T > 0:
        assert chances[members].mean() == pytest.approx(labels[members].mean(), abs=1e-3)
