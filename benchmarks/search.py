"""How soon a front is reached on Adult, against what a user would write today.

    python benchmarks/search.py [--trials 20]

That is Optuna around Fairlearn's ExponentiatedGradient with LightGBM, on the same five folds, with
each fold's metrics and model logged to MLflow. Each side's out-of-fold front is then refitted and
judged on the same held-out rows, which is not timed. Both run on one core.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Iterable
from typing import Any

import mlflow
import numpy as np
import optuna
from fairlearn.metrics import demographic_parity_difference
from harness import measure_tune, new_store
from lightgbm import LGBMClassifier
from peers import Array, exponentiated_gradient

import fairops
from fairops.config.pipeline import load_settings
from fairops.fairness.limits import Limit
from fairops.learners.merging import mean_of
from fairops.model.encoder import Encoder
from fairops.model.rules import Inputs
from fairops.population.dataset import Dataset
from fairops.population.prepare import prepare
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem
from fairops.selection.trials import fit_trial

Point = tuple[float, float]  # accuracy, gap
WIDEST_GAP = 0.2


def point(labels: Array, decisions: Array, group: Array) -> Point:
    gap = demographic_parity_difference(labels, decisions, sensitive_features=group)
    return float(np.mean(labels == decisions)), float(gap)


def hypervolume(points: Iterable[Point], worst_accuracy: float) -> float:
    area, reached = 0.0, worst_accuracy
    for accuracy, gap in sorted(points, key=lambda p: p[1]):
        area += max(accuracy - reached, 0) * max(WIDEST_GAP - gap, 0)
        reached = max(reached, accuracy)
    return area


def by_hand(dataset: Dataset, trials: int) -> tuple[float, list[Point]]:
    """The peer's CPU seconds, and its front on the held-out rows."""
    rows, sealed = dataset.development, dataset.sealed
    encoder = Encoder.fit(dataset.schema.features, rows.typed)
    x, y, group = encoder.encode(rows.typed), rows.labels * 1, rows.groups.codes[:, 0]

    def fit(params: dict[str, Any], which: Array) -> Any:
        options = {name: value for name, value in params.items() if name != "limit"}
        learner = LGBMClassifier(**options, n_jobs=1, verbose=-1)
        limit = Limit("demographic_parity_difference", params["limit"])
        return exponentiated_gradient(learner, x[which], y[which], group[which], limit)

    def objective(trial: optuna.Trial) -> Point:
        trial.suggest_float("limit", 0.002, WIDEST_GAP, log=True)
        trial.suggest_int("num_leaves", 8, 48, log=True)
        trial.suggest_float("learning_rate", 0.04, 0.2, log=True)
        points = []
        with mlflow.start_run():
            mlflow.log_params(trial.params)
            for fold in np.unique(dataset.folds).tolist():
                model, out = fit(trial.params, dataset.folds != fold), dataset.folds == fold
                points.append(point(y[out], model.predict(x[out], random_state=0), group[out]))
                mlflow.log_metrics(dict(zip(("accuracy", "gap"), points[-1], strict=True)), fold)
                mlflow.sklearn.log_model(
                    model,
                    name=f"fold-{fold}",
                    pip_requirements=["fairlearn", "lightgbm"],
                    serialization_format="cloudpickle",
                )
        return tuple(np.mean(points, axis=0).tolist())

    started = time.process_time()
    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
    study.optimize(objective, trials)
    seconds = time.process_time() - started
    new_x, everyone = encoder.encode(sealed.typed), np.ones(len(y), bool)
    decided = (fit(t.params, everyone).predict(new_x, random_state=0) for t in study.best_trials)
    return seconds, [point(sealed.labels, d, sealed.groups.codes[:, 0]) for d in decided]


def with_fairops(dataset: Dataset, trials: int) -> tuple[float, list[Point]]:
    """The whole command's CPU seconds, gates and registry included, and its front."""
    seconds = measure_tune("adult", "--trials", trials, "--jobs", 1).cpu_seconds
    outcome = fairops.tune(pipeline="adult", trials=trials, jobs=1, resume=True)  # fits no trial
    settings, sealed, points = outcome.settings, dataset.sealed, []
    problem = Problem.of(dataset, settings, Plan.of(settings))
    inputs = Inputs(problem.encoder.encode(sealed.typed))
    for key in dict.fromkeys(candidate.key for candidate in outcome.findings.front):
        on_front = [candidate for candidate in outcome.findings.front if candidate.key == key]
        families = fit_trial(problem, *key, on_front[0].params, logged=False).families
        # A mean of several trials is no candidate of any one of them.
        for candidate in (c for c in on_front if not c.name.startswith("averaged")):
            weights = np.array(candidate.setting["weights"])
            rule = mean_of([family.rule(weights) for family in families])
            points.append(point(sealed.labels, rule.margin(inputs) >= 0, sealed.groups.codes[:, 0]))
    return seconds, points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="of the peer")
    parser.add_argument("--our-trials", type=int, default=1, help="for each of fairops's methods")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peer's own
    dataset = prepare(load_settings("adult", {}))
    constant = max(share := float(dataset.sealed.labels.mean()), 1 - share)
    times = []
    for name, tool, trials in (
        ("fairops", with_fairops, options.our_trials),
        ("Optuna and Fairlearn", by_hand, options.trials),
    ):
        with new_store():
            seconds, points = tool(dataset, trials)
        times.append(seconds)
        print(f"{name}: {seconds:.0f} CPU s, hypervolume {hypervolume(points, constant):.5f}")
    print(f"fairops took {times[0] / times[1]:.3f} of the time")


if __name__ == "__main__":
    main()
