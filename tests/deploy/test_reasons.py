from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from fairops.deploy.runtime.release import Batch, Release
from fairops.learners.table import default_learner
from fairops.methods.table import METHODS
from fairops.model.reasons import reasons
from fairops.model.rules import Blend, Inputs, Lottery, Rule, Threshold
from fairops.model.scorers import Network, Trees
from tests.deploy.making import linear, models, priced
from tests.support import columns, encoded, loans

ROWS = loans(40, seed=5).dropna()


def explained(model, frame=ROWS):
    return reasons(model, model.inputs(columns(frame)))


def assert_is_the_definition(model):
    """Each altered row is built and scored in full."""
    inputs = model.inputs(columns(loans(60, seed=6)))
    margin, weights = model.rule.margin(inputs), {}
    for position, feature in enumerate(model.encoder.features):
        for value, share in feature.typical:
            altered = Inputs(inputs.matrix.copy(), inputs.groups)
            altered.matrix[:, position], altered.draws = value, inputs.draws
            rise = share * (model.rule.margin(altered) - margin)
            weights[feature.column] = weights.get(feature.column, 0) + rise
    for row, found in enumerate(reasons(model, inputs)):
        expected = {column: each[row] for column, each in weights.items() if each[row] > 1e-9}
        if "sex" not in found:
            assert found == pytest.approx(expected, abs=1e-9)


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
        assert set(found) <= set(expected)
        for name, weight in expected.items():  # the model keeps only rounded figures
            assert found.get(name, 0) == pytest.approx(max(weight, 0), abs=0.05)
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
    batch = Batch(model.inputs(columns(ROWS)), [], [])
    assert "draws" in Release("loans", 1, model, {}).explain(batch)["note"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_names_the_column_that_sank_a_row_whoever_else_is_in_the_batch(method):
    frame = ROWS.assign(income=15_000, debts=5.0)
    choices = models(method, loans(1000), may_read_group=method == "decoupled")
    for model in (choices[0], choices[-1]):
        found = explained(model, frame)
        assert np.mean([list(each)[:1] == ["income"] for each in found]) > 0.8
        assert {column for each in found for column in each} <= set(model.columns)
        assert explained(model, frame[7:8]) == found[7:8]
        assert_is_the_definition(model)


def test_a_model_that_reads_the_group_gives_the_group_as_a_reason():
    model = models("plugin", loans(1000), {"learner": "logistic", "read_group": True})[0]
    prices = np.array([0.0, 0.3])  # the second group, Male, faces a higher threshold
    model = replace(model, rule=replace(model.rule, prices=prices))
    is_blamed = ["sex" in each for each in explained(model)]
    assert is_blamed == (ROWS["sex"] == "Male").tolist()


def test_no_rows_have_no_reasons():
    assert explained(linear(), ROWS[:0]) == []


@pytest.mark.parametrize("learner", ["svm", "adaboost"])
def test_networks_with_a_hidden_layer_get_the_weights_of_the_definition(learner):
    assert_is_the_definition(models(frame=loans(400), params=default_learner(learner))[0])


def test_three_estimated_groups_under_equalized_odds_get_the_weights_of_the_definition():
    frame = loans(600, groups=("Female", "Male", "Other"))
    model = priced(frame, 0.3, ["equalized_odds_difference<=0.05"])
    assert model.rule.shares.given_label
    assert_is_the_definition(model)


def boosted(leaves, **options):
    sample = encoded(loans())[2]
    options |= {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 5, "verbose": -1}
    rows = lightgbm.Dataset(sample.features.matrix, sample.labels, categorical_feature=[3])
    return Trees(lightgbm.train(options, rows, 20).model_to_string(), by_hand(income=0.3))


def test_a_blend_of_trees_boosted_from_a_line_gets_the_weights_of_the_definition():
    members = (Threshold(boosted(6), 0.2), Threshold(by_hand(debts=-1)))
    assert_is_the_definition(replace(linear(), rule=Blend(members, (0.7, 0.3))))


def test_a_rule_of_any_make_is_explained_through_its_margin():
    small, too_large_for_masks = Threshold(boosted(6)), Threshold(boosted(100))

    class Unknown(Rule):
        def margin(self, inputs):
            both = small.margin(inputs) * 0.7 + np.tanh(too_large_for_masks.margin(inputs))
            return both + inputs.matrix[:, 2] / 50

    assert_is_the_definition(replace(linear(), rule=Unknown()))


@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
@pytest.mark.parametrize("skew", [1, -1])
def test_a_directed_number_on_the_good_side_of_the_mean_or_median_is_never_blamed(
    direction, sign, skew
):
    training = loans()
    training["hours"] = skew * np.random.default_rng(0).lognormal(size=len(training))
    goodness = sign * training["hours"]

    class OnlyTheBestPass(Rule):
        def margin(self, inputs):
            return np.where(sign * inputs.matrix[:, 2] > goodness.quantile(0.9), 1.0, -1.0)

    free = replace(linear(), encoder=encoded(training)[1], rule=OnlyTheBestPass())
    directed = replace(free, directions=(("hours", direction),))
    before, after = (
        np.array(["hours" in each for each in explained(model, training)])
        for model in (free, directed)
    )
    is_good = goodness > min(goodness.mean(), goodness.median())
    assert before[is_good].any() and not after[is_good].any()
    assert after[
        goodness < min(goodness.mean() - goodness.std() / 10, goodness.quantile(0.45))
    ].all()


def test_the_commonest_and_worst_value_of_a_directed_number_can_be_blamed():
    training = loans().assign(hours=lambda frame: np.where(frame["hours"] > 46, 5.0, 0.1))
    model = models(frame=training, params=default_learner("logistic"))[0]
    weights = np.zeros_like(model.rule.scorer.weights[0])
    weights[2] = 1
    rule = Threshold(replace(model.rule.scorer, weights=(weights,)))
    model = replace(model, rule=rule, directions=(("hours", "increasing"),))
    found = explained(model, ROWS[:2].assign(hours=[0.1, 5.0]))
    assert list(map(list, found)) == [["hours"], []]


def test_a_network_too_wide_for_all_typical_values_gets_the_means_of_wider_slices():
    # relu(x + 100) - 100 is x, so this is linear, and wider slices change nothing.
    plain, units = by_hand(income=2, hours=-1), 30_000
    layers = (plain.weights[0].repeat(units, axis=1), np.full((units, 1), 1 / units))
    wide = Network(plain.design, layers, (np.full(units, 100.0), np.array([-100.0])))
    found, expected = (
        explained(replace(linear(), rule=Threshold(scorer)), ROWS[:4]) for scorer in (wide, plain)
    )
    assert any(found) and found == [pytest.approx(each) for each in expected]
