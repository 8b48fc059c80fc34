import numpy as np
import pandas as pd
import pytest

from fairops.errors import CellError, InputError
from fairops.population.grouping import POOL
from fairops.population.labels import read_labels
from tests.population.helpers import group_sizes, kinds, prepared
from tests.support import loans


def with_groups(**sizes):
    values = np.repeat(list(sizes), list(sizes.values()))
    return loans(len(values)).assign(sex=values)


def assigned_again(dataset):
    """What a served model would make of the held-out rows' groups."""
    rows = dataset.table.iloc[dataset.held_out.positions]
    table = {name: cells.to_numpy() for name, cells in rows.items()}
    return np.column_stack([grouping.assign(table) for grouping in dataset.schema.groupings])


def test_unknown_groups_are_kept_and_counted():
    dataset = prepared(with_groups(F=200, M=100, **{"": 3, "NA": 4, "?": 5, "Unknown": 6, "-": 2}))
    assert group_sizes(dataset) == {"F": 200, "M": 100}
    assert len(dataset.development) + len(dataset.sealed) == dataset.total_rows == 320
    assert "unknown in 20 of 320 rows" in dataset.notes[0]
    np.testing.assert_array_equal(assigned_again(dataset), dataset.held_out.groups.codes)


def test_case_and_spaces_make_no_new_group():
    frame = with_groups(**{"female ": 20, "Female": 50, "Male": 60, "none": 30})
    assert group_sizes(prepared(frame)) == {"Female": 70, "Male": 60, "none": 30}


@pytest.mark.parametrize("joint", [",", " & "])
def test_intersections_never_run_together(joint):
    frame = with_groups(**{f"a{joint}b": 100, "a": 200})
    frame["other"] = ["c"] * 100 + [f"b{joint}c"] * 200
    crossed = prepared(frame, sensitive=["sex", "other"], intersect=True)
    by_hand = prepared(frame.assign(sex=frame["sex"] + "|" + frame.pop("other")))
    assert sorted(group_sizes(crossed).values()) == [100, 200]
    pairs = np.hstack([crossed.held_out.groups.codes, by_hand.held_out.groups.codes])
    assert len(np.unique(pairs, axis=0)) == 2


def test_several_columns_apart_or_intersected():
    frame = loans(800)
    frame.loc[:9, "job"] = None
    apart = prepared(frame, sensitive=["sex", "job"])
    assert group_sizes(apart, 0) == frame["sex"].value_counts().to_dict()
    assert group_sizes(apart, 1) == frame["job"].value_counts().to_dict()
    crossed = prepared(frame, sensitive=["sex", "job"], intersect=True)
    assert group_sizes(crossed) == (frame["sex"] + " & " + frame["job"]).value_counts().to_dict()
    np.testing.assert_array_equal(assigned_again(crossed), crossed.held_out.groups.codes)


def test_pooling_says_who_is_pooled_but_stores_no_rare_name():
    dataset = prepared(with_groups(a=500, b=400, cee=40, dee=25, secret=3), pool_below=0.05)
    assert group_sizes(dataset) == {"a": 500, "b": 400, POOL: 68}
    assert "cee, dee, 1 smaller group" in dataset.notes[0]
    assert "secret" not in repr((dataset.schema, dataset.notes, dataset.readings))
    np.testing.assert_array_equal(assigned_again(dataset), dataset.held_out.groups.codes)


def test_a_model_that_reads_the_group_refuses_an_unseen_one():
    (grouping,) = prepared(loans(200)).schema.groupings
    with pytest.raises(CellError, match=r"Row 2.*'Martian'"):
        grouping.assign_known({"sex": ["male", "Martian"]})


def test_ranges_include_their_ends_and_leave_a_missing_number_unknown():
    frame = loans(500).assign(age=[24.9, 25, 60, 61, None] * 100)
    derive = {
        "age": {"column": "age", "cases": {"mid": {"min": 25, "max": 60}}, "otherwise": "rest"}
    }
    dataset = prepared(frame, sensitive="age", derive=derive)
    assert group_sizes(dataset) == {"mid": 200, "rest": 200}
    assert "age" not in kinds(dataset)


def test_a_derived_name_cannot_hide_a_column():
    derive = {"sex": {"column": "job", "cases": {"a": ["care"]}, "otherwise": "b"}}
    with pytest.raises(InputError, match="has a column of that name"):
        prepared(loans(200), derive=derive)


def test_protected_columns_are_reported_in_groups_of_ten_or_more():
    frame = loans(600)
    frame.loc[:2, "job"] = "astronaut"
    dataset = prepared(frame, protected=["job", "income", "sex"])
    protected = dataset.held_out.protected
    assert protected.groupings == ("job", "income")
    assert protected.names[0] == ("care", "clerk", "sales", "trade", POOL)
    assert [name.split()[0] for name in protected.names[1]] == ["up", "over", "over", "over"]


@pytest.mark.parametrize(
    ("good", "bad", "favourable", "back"),
    [
        (2, 0, "2", (2, 0)),
        (1, -1, "1", (1, -1)),
        ("good", "bad", "GOOD", ("good", "bad")),
        (True, False, "true", (True, False)),
        (1.0, 0.0, "1", (1, 0)),
        (0, 1, "0", (0, 1)),
        (">50K", "<=50K", ">50K", (">50K", "<=50K")),
        ("01", "02", "01", ("01", "02")),
        ("none", "some", "none", ("none", "some")),
        ("+", "-", "+", ("+", "-")),
    ],
)
def test_the_users_labels_come_back(good, bad, favourable, back, tmp_path):
    frame = loans(200)
    truth = (frame["repaid"] == "good").to_numpy()
    frame["repaid"] = np.where(truth, good, bad)
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    for source in ({"frame": frame}, {"data": tmp_path / "t.csv"}):
        dataset = prepared(**source, favourable=favourable)
        assert repr((dataset.schema.favourable, dataset.schema.unfavourable)) == repr(back)
        np.testing.assert_array_equal(dataset.held_out.labels, truth[dataset.held_out.positions])


def test_rows_with_no_label_stay_in_the_table():
    frame = loans(200)
    frame.loc[:3, "repaid"] = [None, "?", "unknown", " "]
    dataset = prepared(frame)
    assert dataset.total_rows == len(dataset.table) == 200
    assert (dataset.unlabelled_rows, len(dataset.development.labelled)) == (4, 196)


@pytest.mark.parametrize("values", ["abcd", "1234"])
def test_four_classes_are_listed_and_the_user_says_which_are_favourable(values):
    frame, (a, b, c, d) = loans(400).assign(repaid=list(values) * 100), values
    with pytest.raises(InputError, match="must have two values, and has 4") as caught:
        prepared(frame, favourable=b)
    assert all(f"'{value}' (100)" in str(caught.value) for value in values)
    assert f"--merge 'repaid=VALUE=>{b}'" in str(caught.value)
    dataset = prepared(frame, favourable=b, merge=[f"repaid={a}=>{b}", f"repaid={c}=>(blank)"])
    assert (dataset.development.labels.sum(), dataset.unlabelled_rows) == (200, 100)
    assert str(dataset.schema.unfavourable) == d


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"favourable": "god"}, "Did you mean 'good'"),
        ({"sensitive": "sexe"}, "no column 'sexe'. Did you mean 'sex'"),
        ({"drop": "incom"}, "Did you mean 'income'"),
        ({"keep_rows": {"repaid": "good"}}, "the one value 'good'"),
        ({"keep_rows": {"hours": {"min": 999}}}, "No row is left"),
        ({"keep_rows": {"job": {"min": 1}}}, "Row 1, column 'job'.*A range needs"),
        ({"time": "job"}, "--time takes"),
        ({"features": "sex"}, "No column is left"),
    ],
)
def test_a_mistaken_setting_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        prepared(loans(200), **options)


def test_filters_keep_and_drop_and_report_a_value_that_no_row_has():
    frame = loans(600)
    rules = {"keep_rows": {"job": ["Care", "clrek"]}, "drop_rows": {"debts": ["NA"]}}
    dataset = prepared(frame, **rules)
    assert dataset.total_rows == ((frame["job"] == "care") & frame["debts"].notna()).sum()
    assert "lists 'clrek' for 'job', and no row has it" in dataset.notes[0]


def test_an_audit_may_find_that_nobody_was_selected():
    labels = read_labels(pd.DataFrame({"hired": ["no", "No"]}), "hired", "yes", need_both=False)
    assert labels.is_known.all()
    assert not labels.is_favourable.any()


def banded(cases, otherwise=None):
    frame = loans(300).assign(age=np.resize([20, 24, 24.5, 25, 60, 70], 300))
    derive = {"band": {"column": "age", "cases": cases, "otherwise": otherwise}}
    return group_sizes(prepared(frame, sensitive="band", derive=derive))


@pytest.mark.parametrize("otherwise", ["old", None])
def test_a_value_in_a_gap_between_ranges_stops_the_run(otherwise):
    with pytest.raises(InputError, match=r"between 24 and 25.* 50 of 300 rows, first on row 3"):
        banded({"young": {"max": 24}, "middle": {"min": 25, "max": 60}}, otherwise)


def test_ranges_can_meet_and_otherwise_can_name_the_one_gap():
    sizes = {"young": 150, "middle": 100, "old": 50}
    assert banded({"young": {"below": 25}, "middle": {"min": 25, "max": 60}}, "old") == sizes
    assert banded({"young": {"below": 25}, "old": {"above": 60}}, "middle") == sizes
    assert banded({"young": {"max": 24.5}, "middle": {"min": 25, "max": 60}}, "old") == sizes


def test_twins_are_spellings_and_not_near_words():
    frame = with_groups(Asian=300, AIAN=20, Iran=200, Iraq=20, Female=100, Femlae=10)
    assert prepared(frame).coverage[0].twins == (("sex", "Femlae", "Female"),)
