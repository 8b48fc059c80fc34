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
        *({"num_leaves": leaves} for leaves in (2, 8, 9, 33, 64)),
        {"objective": "multiclass", "num_class": 3},
        {"min_gain_to_split": 1e9},  # one tree of one leaf
    ],
    ids=str,
)
def test_scores_equal_lightgbm_s_to_the_last_bit(options):
    booster, rng = train(**options), np.random.default_rng(1)
    forests = parse(booster.model_to_string())
    matrix = table(5000, 1)[0]
    zero = float(np.float32(1e-35))
    for position in range(4):
        edges = [e for f in forests if position in f.splits for e in f.splits[position].cases]
        awkward = [np.nan, 0, -0.0, zero, -zero, -1, 1e6, *edges, *np.nextafter(edges, 9)]
        awkward = [value for value in awkward if not abs(value) > 1e6]
        matrix[rng.integers(5000, size=1500), position] = rng.choice(awkward, 1500)
    expected = booster.predict(matrix, raw_score=True).reshape(5000, -1)
    assert np.array_equal(np.column_stack([forest.score(matrix) for forest in forests]), expected)
    assert forests[0].score(matrix[7:8]) == expected[7, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"num_leaves": 65},
        {"zero_as_missing": True},
        {"linear_tree": True},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
    ],
    ids=str,
)
def test_trees_that_masks_cannot_hold_are_left_to_lightgbm(options):
    assert parse(train(**options).model_to_string()) == ()


def test_masks_take_over_for_a_large_batch_and_for_batches_that_keep_coming():
    booster, matrix = train(), table(4000, 2)[0]
    forests, expected = Forests(booster.model_to_string()), booster.predict(matrix, raw_score=True)
    assert np.array_equal(forests.score(matrix)[:, 0], expected)
    answers = [forests.score(matrix[:100]) for _ in range(6)]
    assert answers[0] is None and np.array_equal(answers[-1][:, 0], expected[:100])


@pytest.mark.parametrize("parts", [[[0], [1], [2], [3]], [[3, 0], [2]], [[1]]], ids=str)
def test_changes_are_those_of_scoring_the_altered_rows(parts):
    booster, (matrix, others) = train(), (table(300, seed)[0] for seed in (1, 2))
    [forest], before = parse(booster.model_to_string()), booster.predict(matrix, raw_score=True)
    for part, change in zip(parts, forest.changes(matrix, others, parts), strict=True):
        altered = np.where(np.isin(range(matrix.shape[1]), part), others, matrix)
        assert change == pytest.approx(booster.predict(altered, raw_score=True) - before, abs=1e-12)
