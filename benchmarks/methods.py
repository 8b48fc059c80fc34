"""Three methods beside their peers on Adult by sex: CPU seconds on one thread, accuracy and gap.

python benchmarks/methods.py [covariance] [logistic] [lightgbm] [adversarial]

Both sides get the same encoded rows. Accuracy and the parity difference are of held-out rows.
"""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from fairlearn.adversarial import AdversarialFairnessClassifier
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from fairops.adjustment.route import Route
from fairops.config.pipeline import load_settings
from fairops.learners.table import default_learner
from fairops.methods import adversarial
from fairops.methods.base import Params
from fairops.methods.sample import Features, Sample
from fairops.methods.table import METHODS
from fairops.population.prepare import prepare
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem

Decide = Callable[[Sample], Any]  # each row's chance of a favourable decision
Train = Callable[[Sequence[Sample]], list[Decide]]


def dense(sample: Sample, like: Sample) -> Any:
    """The design of the rows `like`, written out."""
    design, matrix = like.features.design, sample.features.matrix
    x = np.zeros((len(sample), design.width))
    x[:, : len(design.centre)] = design.quantities(matrix)
    np.put_along_axis(x, design.indicators(matrix), 1, axis=1)
    return x


def ours(problem: Problem, name: str, params: Params, samples: Sequence[Sample]) -> Any:
    rules = [fit.rule for fit in METHODS[name].fit_folds(samples, params, problem.goal)]
    return [lambda rows, rule=rule: rule.margin(rows.inputs) >= 0 for rule in rules]


def slsqp(sample: Sample) -> Decide:
    """Zafar et al.'s way, at c = 0, on the same penalised loss."""
    x = np.column_stack([dense(sample, sample), np.ones(len(sample))])
    signs, group = np.where(sample.labels, 1, -1), sample.groups.codes[:, 0]
    covariance = (group - group.mean()) @ x / len(x)
    w = minimize(
        lambda w: np.logaddexp(0, -signs * (x @ w)).sum() + w[:-1] @ w[:-1] / 2,
        np.zeros(x.shape[1]),
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda w: [covariance @ w, -covariance @ w]},
        options={"maxiter": 100_000},
    ).x
    return lambda rows: dense(rows, sample) @ w[:-1] + w[-1] >= 0


def exponentiated_gradient(learner: str, epsilon: float, sample: Sample) -> Decide:
    def table(rows: Sample) -> Any:
        return dense(rows, sample) if learner == "logistic" else rows.features.matrix

    same = default_learner("lightgbm")
    trees = LGBMClassifier(
        n_estimators=same["lightgbm_trees"],
        learning_rate=same["lightgbm_rate"],
        num_leaves=same["lightgbm_leaves"],
        min_child_samples=same["lightgbm_leaf_rows"],
        colsample_bytree=same["lightgbm_feature_share"],
        reg_lambda=same["lightgbm_penalty"],
        categorical_feature=np.flatnonzero(sample.features.levels).tolist(),
        n_jobs=1,
        verbose=-1,
    )
    estimator = LogisticRegression(max_iter=1000) if learner == "logistic" else trees
    peer = ExponentiatedGradient(estimator, DemographicParity(difference_bound=epsilon))
    peer.fit(table(sample), sample.labels.astype(int), sensitive_features=sample.groups.codes)
    return lambda rows: peer._pmf_predict(table(rows))[:, 1]


def fairlearn_adversary(sample: Sample) -> Decide:
    same = adversarial.DEFAULTS
    peer = AdversarialFairnessClassifier(
        backend="torch",
        predictor_model=[same["adversarial_width"], "relu"] * same["adversarial_layers"],
        adversary_model=[],
        epochs=same["adversarial_warm_up"] + same["adversarial_epochs"],
        batch_size=same["adversarial_batch"],
        shuffle=True,
        random_state=0,
    )
    groups = sample.groups.codes[:, 0]
    peer.fit(dense(sample, sample), sample.labels.astype(int), sensitive_features=groups)
    return lambda rows: peer.predict(dense(rows, sample))


def measure(title: str, train: Train, folds: Route) -> float:
    # New objects, so that nothing worked out for one side is remembered for the other.
    fresh = [
        replace(rows, features=Features(rows.features.matrix, rows.features.levels))
        for rows in folds.training
    ]
    started = time.process_time()
    models = train(fresh)
    seconds = time.process_time() - started
    sides = zip(models, folds.held_out, strict=True)
    favoured = np.concatenate([decide(rows) for decide, rows in sides]) * 1.0
    labels = np.concatenate([rows.labels for rows in folds.held_out])
    groups = np.concatenate([rows.groups.codes[:, 0] for rows in folds.held_out])
    accuracy = 1 - np.abs(favoured - labels).mean()
    gap = np.ptp(np.bincount(groups, favoured) / np.bincount(groups))
    print(f"  {title:<10} {seconds:7.2f} s   accuracy {accuracy:.4f}   gap {gap:.4f}", flush=True)
    return seconds


def main(chosen: Sequence[str]) -> None:
    settings = load_settings("adult", {"directions": "given"})  # the peers hold none
    data = prepare(settings)
    problem = Problem.of(data, settings, Plan.of(settings))
    # A group's distance from the overall rate, for a difference of 0.05.
    groups = problem.sample.groups.codes[:, 0]
    epsilon = 0.05 * np.bincount(groups).max() / len(groups)

    def reduction(learner: str) -> tuple[Any, ...]:
        params = {"learner": learner, "reductions_epsilon": epsilon}
        peer = partial(exponentiated_gradient, learner, epsilon)
        return ("reductions", params), "Fairlearn", peer

    races = {
        "covariance": (
            ("covariance", {"covariance_form": "bound"}),
            "SLSQP",
            slsqp,
        ),
        "logistic": reduction("logistic"),
        "lightgbm": reduction("lightgbm"),
        "adversarial": (("adversarial", {}), "Fairlearn", fairlearn_adversary),
    }
    torch.optim.Adam([torch.zeros(1)])  # its imports are no part of a fit
    for name in chosen or races:
        (own, rival, peer), folds = races[name], problem.route
        print(f"{name}, {len(folds.training)} x {len(folds.training[0]):,} rows")
        seconds = measure("fairops", partial(ours, problem, *own), folds)
        print(f"  {measure(rival, partial(each, peer), folds) / seconds:.1f} times faster")


def each(peer: Callable[[Sample], Decide], samples: Sequence[Sample]) -> list[Decide]:
    return list(map(peer, samples))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main(sys.argv[1:])
