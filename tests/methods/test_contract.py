"""What every method promises. A new one in the table is tested here without a change."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from fairops.errors import CellError, TrialError
from fairops.fairness.groups import Groups
from fairops.fairness.limits import measure, worst_gap
from fairops.fairness.objective import Objective
from fairops.fairness.rates import SELECTION
from fairops.learners.base import Task
from fairops.learners.table import LEARNERS, fit_learner
from fairops.methods.sample import Features, Sample
from fairops.methods.table import METHODS
from fairops.model import file
from fairops.model.model import Model
from fairops.model.rules import Inputs, Threshold
from tests.methods.fitted import adjusted, counts_of
from tests.support import columns, encoded, goal_for, loans

MITIGATING = [name for name in METHODS if name != "baseline"]
every_method = pytest.mark.parametrize("name", METHODS)
mitigating = pytest.mark.parametrize("name", MITIGATING)
HOURS = 2  # its position. It goes with the group, and says little of the label.
CAUTIONS = (-4.0, 0.0, 2.0)

TRAINING = loans(2400)
NEW = loans(300, seed=1)


def strictest(name, sample, goal, cautions, free=()):
    found = adjusted(name, sample, goal, cautions, free)
    useful = [counts for counts, _ in found if goal.objective.beats_constant(counts)]
    return min(useful, key=lambda counts: worst_gap(goal.limits, counts))


def fit_models(name):
    schema, encoder, sample = encoded(TRAINING)
    found = adjusted(name, sample, goal_for(sample), CAUTIONS, [HOURS])
    return [Model(name, schema, encoder, rule) for _, rule in found]


models = cache(fit_models)


@every_method
def test_a_fit_repeats_to_the_byte(name):
    assert list(map(file.dumps, fit_models(name))) == list(map(file.dumps, models(name)))


@every_method
def test_a_score_does_not_depend_on_the_batch(name):
    order = np.random.default_rng(0).permutation(len(NEW))
    for model in models(name):
        scores = model.predict(columns(NEW))[1]
        assert np.array_equal(model.predict(columns(NEW.iloc[order]))[1], scores[order])
        for row in range(8):
            assert model.predict(columns(NEW.iloc[[row, row]]))[1].tolist() == [scores[row]] * 2
            assert model.predict(columns(NEW.iloc[[row]]))[1].tolist() == [scores[row]]


@every_method
def test_the_users_labels_come_back(name):
    for model in models(name):
        decisions, scores = model.predict(columns(NEW))
        assert decisions == np.where(scores >= 0.5, "good", "bad").tolist()
        assert np.mean(decisions == NEW["repaid"]) > 0.68


def test_models_load_and_decide_in_a_process_without_torch(tmp_path):
    expected = {}
    for name in METHODS:
        for number, model in enumerate(models(name)):
            (tmp_path / f"{name}{number}.zip").write_bytes(file.dumps(model))
            expected[f"{name}{number}"] = model.predict(columns(NEW))[1].tolist()
    script = """
import json, pathlib, sys
sys.modules.update(torch=None, pandas=None, sklearn=None, optuna=None)
from fairops.model import file
rows = json.load(sys.stdin)
paths = pathlib.Path(sys.argv[1]).iterdir()
print(json.dumps({p.stem: file.loads(p.read_bytes()).predict(rows)[1].tolist() for p in paths}))
"""
    rows = json.dumps(NEW.to_dict("list"))
    command = [sys.executable, "-c", script, tmp_path]
    done = subprocess.run(command, input=rows, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == expected


@every_method
def test_an_unseen_group_is_an_error_only_for_a_model_that_reads_it(name):
    model, stranger = models(name)[-1], columns(NEW.assign(sex="Other"))
    assert model.rule.reads_group == (name == "decoupled")
    if model.rule.reads_group:
        with pytest.raises(CellError, match="'Other'"):
            model.predict(stranger)
    else:
        assert np.array_equal(model.predict(stranger)[1], model.predict(columns(NEW))[1])


@mitigating
def test_a_stricter_limit_gives_a_smaller_gap_on_new_rows(name):
    sample, gaps = encoded(loans(24_000))[2], []
    training, new = sample.take(np.arange(8000)), sample.take(np.arange(8000, len(sample)))
    for allowed in (0.25, 0.15, 0.05):
        goal = goal_for(training, f"demographic_parity_difference<={allowed}")
        rule = adjusted(name, training, goal, [0.0])[-1][1]
        gaps.append(measure("demographic_parity_difference", counts_of(rule, new)))
    assert gaps == pytest.approx([0.25, 0.15, 0.05], abs=0.04)


@mitigating
@pytest.mark.parametrize(
    "limits",
    [
        ["demographic_parity_ratio>=0.8"],
        ["equal_opportunity_difference<=0.08"],
        ["equalized_odds_difference<=0.1"],
        ["equal_opportunity_ratio>=0.88", "demographic_parity_difference<=0.2"],
    ],
    ids=" ".join,
)
def test_every_kind_of_limit_is_kept_out_of_fold_with_three_groups(name, limits):
    sample = encoded(loans(5000, groups=("a", "b", "c")))[2]
    goal, cautions = goal_for(sample, *limits), (0.0, 1.5, 3.0)
    allowed = goal.limits[0].allowed
    assert worst_gap(goal.limits, strictest("baseline", sample, goal, ())) > 1.5 * allowed
    assert worst_gap(goal.limits, strictest(name, sample, goal, cautions)) <= allowed


@mitigating
def test_two_groupings_with_unknown_rows(name):
    frame = loans(4000)
    sample = encoded(frame)[2]
    rng = np.random.default_rng(0)
    indebted = frame["debts"].to_numpy() + rng.normal(0, 1, len(frame)) > 5
    codes = np.column_stack([sample.groups.codes, indebted])
    codes[rng.random(codes.shape) < 0.15] = -1
    sample = replace(sample, groups=Groups(codes, ("sex", "age"), (("f", "m"), ("old", "young"))))
    goal = goal_for(sample, "demographic_parity_difference<=0.08")
    free = strictest("baseline", sample, goal, ())
    assert min(np.ptp(SELECTION.of(table)) for table in free.tables) > 0.15
    assert worst_gap(goal.limits, strictest(name, sample, goal, (0.0, 2.5), [HOURS])) <= 0.08


@every_method
def test_costly_wrong_favours_make_favours_rarer(name):
    sample, favoured = encoded(TRAINING)[2], []
    for ratio in (0.25, 4.0):
        objective = Objective("expected_cost", ratio)
        goal = goal_for(sample, "demographic_parity_difference<=0.15", objective=objective)
        favoured.append(SELECTION.of(adjusted(name, sample, goal, [0.0])[-1][0].overall))
    assert favoured[0] > 0.65 and favoured[1] < 0.35


@every_method
def test_a_small_table_gives_a_useful_model(name):
    sample = encoded(loans(250))[2]
    goal = goal_for(sample, "demographic_parity_difference<=0.2")
    found = adjusted(name, sample, goal, CAUTIONS)
    assert max(goal.objective.value(counts) for counts, _ in found) > 0.7


@every_method
def test_huge_constant_and_separating_columns_give_finite_scores(name):
    rng = np.random.default_rng(0)
    labels, codes = rng.random(600) < 0.5, rng.integers(2, size=(600, 1))
    matrix = np.column_stack([1e9 + rng.normal(size=600), np.full(600, 7.0), labels])
    sample = Sample(Features(matrix, (0, 0, 0)), labels, Groups(codes, ("g",), (("a", "b"),)))
    found = adjusted(name, sample, goal_for(sample), CAUTIONS)
    assert all(np.isfinite(rule.margin(sample.inputs)).all() for _, rule in found)
    assert max(Objective().value(counts) for counts, _ in found) == 1


@mitigating
def test_a_group_without_one_label_does_not_break_the_fit(name):
    sample = encoded(loans(600))[2]
    sample = sample.take(sample.labels | (sample.groups.codes[:, 0] == 1))
    goal = goal_for(sample, "equalized_odds_difference<=0.1")
    try:
        found = adjusted(name, sample, goal, [0.0])
    except TrialError as error:
        assert "collapsed" in str(error)
    else:
        assert all(np.isfinite(rule.margin(sample.inputs)).all() for _, rule in found)


@every_method
def test_a_study_draws_each_start_as_it_is(name):
    from optuna.trial import FixedTrial

    goal = goal_for(encoded(NEW)[2])
    for start in METHODS[name].starts(goal):
        assert METHODS[name].suggest(FixedTrial(start), goal) == start


def directed(sample):
    """`hours` is declared against its trend, so that a rule has every reason to break it."""
    return replace(sample, features=replace(sample.features, directions=(1, -1, -1, 0)))


def assert_monotone(rule, sample):
    rng, matrix = np.random.default_rng(0), sample.features.matrix
    before = rule.margin(sample.inputs)
    for position, step in ((0, 4000), (1, -1), (2, -3)):
        moved = matrix.copy()
        moved[:, position] += step * rng.lognormal(0, 2, len(matrix))
        assert (rule.margin(Inputs(moved, sample.groups.codes)) >= before - 1e-9).all()


@every_method
@pytest.mark.parametrize(
    "limit", ["demographic_parity_ratio>=0.8", "equalized_odds_difference<=0.05"]
)
def test_moving_a_column_in_its_direction_never_lowers_the_score(name, limit):
    sample = directed(encoded(TRAINING)[2])
    for _, rule in adjusted(name, sample, goal_for(sample, limit), CAUTIONS):
        assert_monotone(rule, sample.take(np.arange(600)))


def test_prices_on_the_group_keep_the_directions():
    sample = directed(encoded(TRAINING)[2])
    _, rule = adjusted("plugin", sample, goal_for(sample), [2.0], plugin_group="read")[-1]
    assert np.abs(rule.members[0].prices).max() > 0.05
    assert_monotone(rule, sample)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_keeps_the_directions_and_still_learns(learner):
    sample = directed(encoded(loans(1200))[2])
    rule = Threshold(fit_learner(Task(sample.features, sample.labels), {"learner": learner}))
    assert_monotone(rule, sample)
    assert Objective().value(counts_of(rule, sample)) > 0.77
