"""Our edits of LightGBM's text, against LightGBM's own reading of them."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from fairops.learners.base import Task
from fairops.learners.features import Features
from fairops.learners.forest import TreeTexts
from fairops.learners.merging import merged
from fairops.learners.table import fit_learner
from fairops.model.rules import Blend, Inputs, Threshold

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(1500, 2)), RNG.integers(60, size=1500)])
Y = 3 * X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] % 3 + RNG.logistic(size=1500) > 1
FEATURES = Features(X, (0, 0, 60), directions=(1, 0, 0))
BUSHY = {"learner": "lightgbm", "lightgbm_leaf_rows": 10, "lightgbm_leaves": 40}


def leaves(text):
    return lightgbm.Booster(model_str=text).predict(X, pred_leaf=True).T


@pytest.mark.parametrize(
    "people", [None, np.argsort(np.argsort(X[:, 0] ** 3 + X[:, 1])) ** 2 // 6000]
)
def test_no_leaf_holds_under_ten_people_and_the_direction_survives(people):
    trees = fit_learner(Task(replace(FEATURES, people=people), Y), BUSHY)
    who = np.arange(len(X)) if people is None else people
    for tree, leaf in zip(TreeTexts.parse(trees.text).trees, leaves(trees.text), strict=True):
        sizes = [len(set(who[leaf == number])) for number in range(int(tree["num_leaves"]))]
        assert min(sizes) >= 10
    assert (trees.raw(X + np.array([0.3, 0, 0])) >= trees.raw(X)).all()


def test_pruning_moves_only_the_rows_of_the_leaves_that_go():
    booster = lightgbm.train({"num_leaves": 12, "verbose": -1}, lightgbm.Dataset(X, Y * 1.0), 1)
    forest, leaf = TreeTexts.parse(booster.model_to_string()), booster.predict(X, pred_leaf=True)
    before = booster.predict(X)
    for gone in ([0], [3, 4, 11], list(range(1, 12))):
        text = forest.pruned([np.isin(range(12), gone)]).text()
        after, stays = lightgbm.Booster(model_str=text).predict(X), ~np.isin(leaf.ravel(), gone)
        assert np.array_equal(after[stays], before[stays]) and set(after) == set(before[stays])
    assert (
        not lightgbm.Booster(model_str=forest.pruned([np.ones(12, bool)]).text()).predict(X).any()
    )


def test_a_merged_blend_has_the_same_margins():
    shared = replace(FEATURES, given_design=FEATURES.design)
    rules = [
        Threshold(fit_learner(Task(features.take(rows), Y[rows]), {"learner": name}), 0.2)
        for features, rows in (
            (shared, np.arange(900)),
            (shared, np.arange(600, 1500)),
            (FEATURES, np.arange(700)),
        )
        for name in ("lightgbm", "logistic")
    ]
    blend = Blend(
        (Blend(tuple(rules[:2]), (0.3, 0.7), 1.0), *rules[2:]), (0.5, 0.2, 0.1, 0.1, 0.1), -0.4
    )
    assert len(merged(blend).members) == 3  # the last two have another design
    assert merged(blend).margin(Inputs(X)) == pytest.approx(blend.margin(Inputs(X)), abs=1e-10)
