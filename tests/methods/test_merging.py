import pickle

import numpy as np
import pytest

from fairops.learners.base import Task
from fairops.learners.features import Features
from fairops.learners.merging import merged
from fairops.learners.table import fit_learner
from fairops.model.rules import Blend, Inputs, Threshold


@pytest.mark.parametrize("learner", ["scorecard", "logistic", "lightgbm"])
def test_copies_of_a_scorer_from_workers_merge_to_the_same_bits_as_the_scorer_itself(learner):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(500, 3))
    labels = matrix.sum(axis=1) + rng.normal(size=500) > 0
    scorer = fit_learner(Task(Features(matrix, (0, 0, 0)), labels), {"learner": learner})
    weights = (0.1, 0.7, 0.3)
    shared = tuple(Threshold(scorer) for _ in weights)
    copies = tuple(pickle.loads(pickle.dumps(rule)) for rule in shared)

    expected = merged(Blend(shared, weights)).margin(Inputs(matrix))

    assert np.array_equal(merged(Blend(copies, weights)).margin(Inputs(matrix)), expected)
