"""Gradient-boosted trees, by LightGBM."""

from __future__ import annotations

import re
from typing import Any, ClassVar

import numpy as np

from ..fairness.counts import Bools, Floats, Ints
from ..model.encoder import MANY_CATEGORIES, MIN_ROWS
from ..model.scorers import Network, Trees
from .base import Learner, Task
from .features import Features
from .logistic import Logistic
from .space import Params, Space

_FIXED = {
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # trials run side by side instead
    "verbose": -1,
    "feature_pre_filter": False,
    "min_data_in_bin": MIN_ROWS,
    "min_data_per_group": 50,
    "cat_smooth": 30,
    "cat_l2": 50,
}


class LightGBM(Learner):
    name = "lightgbm"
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

    def fit(self, task: Task, params: Params) -> Trees:
        start = None
        if max(task.features.levels) > MANY_CATEGORIES:
            # Trees overfit so many categories, and ridge regression does not. Starting from half
            # of its scores is about as good as averaging the two.
            ridge = Logistic().fit(task, {"logistic_penalty": 3.0})
            start = Network(ridge.design, (ridge.weights[0] / 2,), (ridge.biases[0] / 2,))
        return boost(task.features, task.labels, 2, params, task.seed, task.weights, start)


def boost(
    features: Features,
    classes: Bools | Ints,
    class_count: int,
    params: Params,
    seed: int,
    weights: Floats | None = None,
    start: Network | None = None,
) -> Trees:
    """Trees that score two classes, or more."""
    import lightgbm

    options: dict[str, Any] = _FIXED | {
        "learning_rate": params["lightgbm_rate"],
        "num_leaves": params["lightgbm_leaves"],
        "min_data_in_leaf": params["lightgbm_leaf_rows"],
        "feature_fraction": params["lightgbm_feature_share"],
        "lambda_l2": params["lightgbm_penalty"],
        "seed": seed,
        "objective": "binary" if class_count == 2 else "multiclass",
        "num_class": 1 if class_count == 2 else class_count,
    }
    rows = lightgbm.Dataset(
        features.matrix,
        classes.astype(np.float32),
        weight=weights,
        init_score=None if start is None else start.raw(features.matrix)[:, 0],
        categorical_feature=[i for i, levels in enumerate(features.levels) if levels],
        params=options,
    )
    booster = lightgbm.train(options, rows, params["lightgbm_trees"], keep_training_booster=True)
    return Trees(_without_ranges(booster.model_to_string(), len(features.levels)), start)


def _without_ranges(text: str, width: int) -> str:
    """LightGBM records each feature's extremes, which are two people's values."""
    return re.sub(
        r"(?m)^feature_infos=.*$", "feature_infos=" + " ".join(["none"] * width), text, count=1
    )
