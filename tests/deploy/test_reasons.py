from dataclasses import replace

import numpy as np
import pytest

from fairops.deploy.runtime.release import Release
from fairops.methods.table import METHODS
from fairops.model.reasons import reasons
from fairops.model.rules import Lottery, Threshold
from fairops.model.scorers import Network
from tests.deploy.making import linear, models
from tests.support import columns, loans

ROWS = loans(40, seed=5).dropna()


def explained(model, frame=ROWS):
    return reasons(model, model.inputs(columns(frame)))


def by_hand(**per_deviation):
    """A linear scorer on standardised columns, with nothing on any other."""
    design = linear().rule.scorer.design
    weights = np.zeros((design.width, 1))
    weights[:3, 0] = [per_deviation.get(name, 0) for name in ("income", "debts", "hours")]
    return Network(design, (weights,), (np.zeros(1),))


def test_a_linear_model_s_weights_are_coefficient_times_distance_from_the_mean():
    model, training = replace(linear(), rule=Threshold(by_hand(income=2, hours=-1))), loans()
    for row, found in zip(ROWS.to_dict("records"), explained(model), strict=True):
        expected = {
            name: slope * (training[name].mean() - row[name]) / training[name].std(ddof=0)
            for name, slope in (("income", 2), ("hours", -1))
        }
        assert found == pytest.approx({name: w for name, w in expected.items() if w > 0})
        assert list(found.values()) == sorted(found.values(), reverse=True)


def test_a_lottery_is_explained_by_the_member_that_was_drawn_and_says_so():
    members = (by_hand(income=1), by_hand(hours=1))
    model = replace(linear(), rule=Lottery(members, (0.5, 0.5)))
    scores = model.predict(columns(ROWS))[1]
    alone = [replace(model, rule=Threshold(member)) for member in members]
    by_first = scores == alone[0].predict(columns(ROWS))[1]
    assert 0 < by_first.sum() < len(ROWS)
    first, second = map(explained, alone)
    expected = zip(by_first, first, second, strict=True)
    assert explained(model) == [a if is_first else b for is_first, a, b in expected]
    assert "draws" in Release("loans", 1, model, {}).explain(columns(ROWS))["note"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_names_the_column_that_sank_a_row_whoever_else_is_in_the_batch(method):
    frame = ROWS.assign(income=15_000, debts=5.0)
    choices = models(method, loans(1000), may_read_group=method == "decoupled")
    for model in (choices[0], choices[-1]):
        found = explained(model, frame)
        assert np.mean([list(each)[:1] == ["income"] for each in found]) > 0.8
        assert {column for each in found for column in each} <= set(model.columns)
        assert explained(model, frame[7:8]) == found[7:8]


def test_a_model_that_reads_the_group_gives_the_group_as_a_reason():
    model = models("plugin", loans(1000), {"learner": "logistic", "read_group": True})[0]
    prices = np.array([0.0, 0.3])  # the second group, Male, faces a higher threshold
    model = replace(model, rule=replace(model.rule, prices=prices))
    is_blamed = ["sex" in each for each in explained(model)]
    assert is_blamed == (ROWS["sex"] == "Male").tolist()


def test_no_rows_have_no_reasons():
    assert explained(linear(), ROWS[:0]) == []
