import subprocess
import sys

import lightgbm
import numpy as np
import pytest

from fairops.model.forest import Forests, parse


def table(rows, seed):
    """Numbers with gaps, without, and mostly zero; and a category of more than 32 codes."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 4))
    matrix[rng.random(rows) < 0.2, 0] = np.nan
    matrix[rng.random(rows) < 0.6, 2] = 0
    matrix[:, 3] = rng.integers(70, size=rows)
    signal = np.nan_to_num(matrix[:, :3], nan=1.5).sum(axis=1) + np.sin(matrix[:, 3])
    return matrix, signal + rng.normal(size=rows)


def train(**options):
    matrix, signal = table(2000, 0)
    labels = np.digitize(signal, [0, 1][: options.get("num_class", 2) - 1])
    usual = {"objective": "binary", "verbose": -1, "min_data_in_leaf": 5, "min_data_per_group": 5}
    rows = lightgbm.Dataset(matrix, labels, categorical_feature=[3])
    return lightgbm.Booster(model_str=lightgbm.train(usual | options, rows, 15).model_to_string())


@pytest.mark.parametrize(
    "options",
    [
        *({"num_leaves": leaves} for leaves in (2, 8, 9, 33, 200)),
        {"objective": "multiclass", "num_class": 3},
        {"min_gain_to_split": 1e9},  # one tree of one leaf
    ],
    ids=str,
)
def test_scores_equal_lightgbm_s_to_the_last_bit(options):
    booster, rng = train(**options), np.random.default_rng(1)
    forests = parse(booster.model_to_string())
    matrix, splits = table(17_001, 1)[0], booster.trees_to_dataframe().dropna(subset="threshold")
    zero = float(np.float32(1e-35))
    for position in range(4):
        own = splits["threshold"][splits["split_feature"] == f"Column_{position}"]
        edges = [*range(100), -0.5, 3.5] if position == 3 else own.astype(float).tolist()
        awkward = [np.nan, 0, -0.0, zero, -zero, -1, 1e6, *edges, *np.nextafter(edges, 9)]
        awkward = [value for value in awkward if not abs(value) > 1e6]
        matrix[rng.integers(len(matrix), size=5000), position] = rng.choice(awkward, 5000)
    expected = booster.predict(matrix, raw_score=True).reshape(len(matrix), -1)
    assert np.array_equal(np.column_stack([forest.score(matrix) for forest in forests]), expected)
    assert forests[0].score(matrix[7:8]) == expected[7, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"num_leaves": 257, "min_data_in_leaf": 1},
        {"zero_as_missing": True},
        {"linear_tree": True},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
    ],
    ids=str,
)
def test_trees_of_other_kinds_are_left_to_lightgbm(options):
    booster, matrix = train(**options), table(3000, 2)[0]
    assert parse(text := booster.model_to_string()) == ()
    assert np.array_equal(
        Forests(text).score(matrix)[:, 0], booster.predict(matrix, raw_score=True)
    )


def test_lightgbm_is_imported_only_once_small_batches_keep_coming():
    script = """
import sys, numpy
from fairops.model.forest import Forests
forests = Forests(sys.stdin.read())
for rows in (1, 1, 5000, 1, 1, 1):
    print(forests.score(numpy.ones((rows, 4)))[0, 0], "lightgbm" in sys.modules)
"""
    booster = train()
    text, [score] = booster.model_to_string(), booster.predict(np.ones((1, 4)), raw_score=True)
    printed = subprocess.check_output([sys.executable, "-c", script], input=text, text=True)
    assert printed.splitlines() == [f"{score} False"] * 5 + [f"{score} True"]
