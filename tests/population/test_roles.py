"""Evidence, references, weights and the incumbent."""

import numpy as np
import pytest

from fairops.errors import InputError
from tests.population.helpers import kinds, prepared
from tests.population.test_groups_and_labels import with_groups
from tests.support import loans

FRAME = loans(600)
IS_GOOD = (FRAME.repaid == "good").to_numpy()
APPROVED = (FRAME.income > 40_000).to_numpy()


def test_cross_fitting_seals_nothing_and_holds_out_every_row():
    who = np.arange(600) // 3
    dataset = prepared(FRAME.assign(who=who), person="who", evidence="cross-fitted")
    assert (len(dataset.sealed), len(dataset.development)) == (0, 600)
    assert who[dataset.held_out.positions].tolist() == who.tolist()
    assert np.bincount(dataset.folds).tolist() == [120] * 5


@pytest.mark.parametrize("option", [{"time": "hours"}, {"sealed_share": 0.3}])
def test_what_says_which_rows_to_seal_needs_sealed_evidence(option):
    assert prepared(FRAME, evidence="auto", **option).evidence == "sealed"
    with pytest.raises(InputError, match="seals no rows"):
        prepared(FRAME, evidence="cross-fitted", **option)


def test_a_reference_is_found_by_name_and_never_pooled():
    frame = with_groups(a=300, b=8, c=12, d=280)
    dataset = prepared(frame, reference="SEX=C", pool_below=0.05)
    (grouping,) = dataset.schema.groupings
    assert grouping.names[grouping.reference] == "c"
    assert dataset.development.groups.references == (grouping.reference,)


def test_references_by_column_and_for_an_intersection():
    options = {"sensitive": ["sex", "job"]}
    assert prepared(FRAME, reference="job=clerk", **options).sealed.groups.references == (None, 1)
    both = ["job=clerk", "sex=Male"]
    (crossed,) = prepared(FRAME, reference=both, intersect=True, **options).schema.groupings
    assert crossed.names[crossed.reference] == "Male & clerk"
    with pytest.raises(InputError, match="for 'sex' too"):
        prepared(FRAME, reference="job=clerk", intersect=True, **options)


def test_weights_go_to_every_grouping_and_a_weight_of_zero_leaves_its_row_out():
    weights = np.arange(600) % 4
    dataset = prepared(
        FRAME.assign(w=weights), weight="w", protected="job", evidence="cross-fitted"
    )
    for groups in (dataset.development.groups, dataset.development.protected):
        np.testing.assert_array_equal(groups.weights, weights[weights > 0])
    assert "w" not in kinds(dataset)
    assert dataset.notes[0] == "Left out 150 of 600 rows, which have a weight of 0."


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (np.where(APPROVED, "Good", "bad"), {}),
        (np.where(APPROVED, "Y", "N"), {}),
        (APPROVED, {}),
        (np.where(APPROVED, "ok", "no"), {"merge": "old=ok=>favourable"}),
        (FRAME.income, {"cutoff": 40_010}),
        (-FRAME.income, {"cutoff": -40_010, "lower_is_better": True}),
    ],
)
def test_the_incumbent_s_decisions(cells, options):
    frame = FRAME.assign(old=cells).astype({"old": object})
    frame.loc[:9, "old"] = None
    dataset = prepared(frame, incumbent="old", evidence="cross-fitted", **options)
    assert dataset.development.incumbent.tolist() == [-1] * 10 + APPROVED[10:].tolist()
    assert "old" not in kinds(dataset)
    assert "no value in 10 of 600 rows" in dataset.notes[0]


def test_a_yes_that_may_mean_either_is_not_read_backwards():
    frame = FRAME.assign(repaid=np.where(IS_GOOD, "no", "yes"), old=np.where(APPROVED, "yes", "no"))
    options = {"favourable": "no", "incumbent": "old", "evidence": "cross-fitted"}
    with pytest.raises(InputError, match="--merge 'old=yes=>favourable'"):
        prepared(frame, **options)
    said = prepared(frame, merge=["old=yes=>favourable", "old=no=>unfavourable"], **options)
    forecast = prepared(frame.assign(old=np.where(APPROVED, "no", "yes")), **options)
    assert said.held_out.incumbent.tolist() == forecast.held_out.incumbent.tolist() == [*APPROVED]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "sex=Mael"}, "Did you mean 'Male'"),
        ({"reference": "job=care"}, "name of a sensitive column"),
        ({"reference": ["sex=Male", "sex=Female"]}, "names 2 groups"),
        ({"weight": "debts"}, r"has no value in \d+ of 600 rows, first on row \d+"),
        ({"weight": "signed"}, "is negative in 1 of 600 rows, first on row 1"),
        ({"weight": "job"}, "takes a column of numbers"),
        ({"incumbent": "hours"}, "add --cutoff"),
        ({"incumbent": "job", "cutoff": 3}, "takes a column of numbers"),
        ({"incumbent": "repaid"}, "is the target"),
        ({"cutoff": 3}, "--incumbent"),
        ({"reasons": {"R1": {"columns": "debt", "text": "Debts"}}}, "Did you mean 'debts'"),
        ({"reasons": {r: {"columns": "debts", "text": "Debts"} for r in "AB"}}, "under both"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        prepared(FRAME.assign(signed=np.arange(600) - 1), **options)
