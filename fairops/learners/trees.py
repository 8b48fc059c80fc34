"""Gradient-boosted trees, by LightGBM."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..fairness.rates import Floats, Ints
from ..model.encoder import MANY_CATEGORIES, MIN_ROWS
from ..model.scorers import Network, Trees
from .base import Learner, Task
from .features import Features
from .forest import TreeTexts
from .logistic import Logistic, least_squares
from .space import Params, Space

_FIXED = {
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # trials run side by side instead
    "verbose": -1,
    "feature_pre_filter": False,
    "min_data_per_group": 50,
    "cat_smooth": 30,
    "cat_l2": 50,
}
_REGRESSION = {"lightgbm_trees": 80, "lightgbm_rate": 0.1, "lightgbm_penalty": 10.0}


class LightGBM(Learner):
    """Boosted trees in which every leaf holds ten people or more."""

    name = "lightgbm"
    monotone = True
    defaults: ClassVar[Params] = {
        "lightgbm_trees": 150,
        "lightgbm_rate": 0.07,
        "lightgbm_leaves": 20,
        "lightgbm_leaf_rows": 20,
        "lightgbm_feature_share": 0.5,
        "lightgbm_penalty": 1.0,
    }

    def suggest(self, space: Space) -> Params:
        return {
            "lightgbm_trees": space.suggest_int("lightgbm_trees", 80, 400, log=True),
            "lightgbm_rate": space.suggest_float("lightgbm_rate", 0.03, 0.12, log=True),
            "lightgbm_leaves": space.suggest_int("lightgbm_leaves", 4, 48, log=True),
            "lightgbm_leaf_rows": space.suggest_int("lightgbm_leaf_rows", MIN_ROWS, 100, log=True),
            "lightgbm_feature_share": space.suggest_float("lightgbm_feature_share", 0.3, 0.9),
            "lightgbm_penalty": space.suggest_float("lightgbm_penalty", 0.1, 30, log=True),
        }

    def defaults_for(self, rows: int) -> Params:
        leaves = np.clip(round(rows**0.5 / 8), 5, self.defaults["lightgbm_leaves"])
        return {**self.defaults, "lightgbm_leaves": int(leaves)}

    def fit(self, task: Task, params: Params) -> Trees:
        start = None
        if max(task.features.levels) > MANY_CATEGORIES:
            # Trees overfit so many categories, and ridge regression does not.
            start = _half(Logistic().fit(task, {"logistic_penalty": 3.0}))
        options = {"objective": "binary"}
        return boost(task.features, task.labels, options, params, task.seed, task.weights, start)


def regress(features: Features, targets: Floats, weights: Floats | None, seed: int) -> Trees:
    """Trees that estimate a number."""
    params = {**LightGBM().defaults_for(len(targets)), **_REGRESSION}
    start = _half(least_squares(features, targets, weights))
    return boost(features, targets, {"objective": "l2"}, params, seed, weights, start)


def boost(
    features: Features,
    targets: NDArray[Any],
    objective: Params,
    params: Params,
    seed: int,
    weights: Floats | None = None,
    start: Network | None = None,
) -> Trees:
    """Trees that keep the directions, under LightGBM's own `objective` options."""
    import lightgbm

    people = features.people
    floor = MIN_ROWS if people is None else round(MIN_ROWS * len(people) / len(np.unique(people)))
    options: dict[str, Any] = _FIXED | {
        **objective,
        "learning_rate": params["lightgbm_rate"],
        "num_leaves": params["lightgbm_leaves"],
        "min_data_in_bin": floor,
        "min_data_in_leaf": max(params["lightgbm_leaf_rows"], floor),
        "feature_fraction": params["lightgbm_feature_share"],
        "lambda_l2": params["lightgbm_penalty"],
        "seed": seed,
    }
    if features.directed:
        options["monotone_constraints"] = list(features.directions)
    rows = lightgbm.Dataset(
        features.matrix,
        targets.astype(np.float32),
        weight=weights,
        init_score=None if start is None else start.raw(features.matrix)[:, 0],
        categorical_feature=[i for i, levels in enumerate(features.levels) if levels],
        params=options,
    )
    booster = lightgbm.train(options, rows, params["lightgbm_trees"], keep_training_booster=True)
    forest = TreeTexts.parse(booster.model_to_string())
    sizes = forest.leaf_rows()
    if people is not None:
        sizes = _leaf_people(booster, features, people, sizes)
    return Trees(forest.pruned([size < MIN_ROWS for size in sizes]).text(), start)


def _half(linear: Network) -> Network:
    """A linear model with half the scores. Boosting from it is about as good as averaging both."""
    return Network(linear.design, (linear.weights[0] / 2,), (linear.biases[0] / 2,))


def _leaf_people(booster: Any, features: Features, people: Ints, rows: list[Ints]) -> list[Ints]:
    """For each tree, how many different people each leaf holds, from how many `rows` it does."""
    rows_by_person = np.bincount(people)
    has_other_rows = rows_by_person[people] > 1
    # A leaf with more rows than any nine people have holds ten people, and needs no count.
    most_of_nine = np.sort(rows_by_person)[1 - MIN_ROWS :].sum()
    if not has_other_rows.any() or min(leaf_rows.min() for leaf_rows in rows) > most_of_nine:
        return rows
    leaves = booster.predict(features.matrix[has_other_rows], pred_leaf=True, num_threads=1)
    leaves_by_tree = leaves.reshape(has_other_rows.sum(), -1).T
    person, everyone = people[has_other_rows], len(rows_by_person)
    sizes: list[Ints] = []
    for leaf_rows, leaf in zip(rows, leaves_by_tree, strict=True):
        is_doubtful = leaf_rows[leaf] <= most_of_nine
        # One number stands for each pair of a leaf and a person, so a repeat is a second row.
        pairs = np.sort(leaf[is_doubtful].astype(np.int64) * everyone + person[is_doubtful])
        leaves_of_repeats = pairs[1:][pairs[1:] == pairs[:-1]] // everyone
        sizes.append(leaf_rows - np.bincount(leaves_of_repeats, minlength=len(leaf_rows)))
    return sizes
