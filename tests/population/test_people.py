import numpy as np
import pandas as pd
import pytest

from fairops.config.pipeline import load_settings
from fairops.population.prepare import prepare
from fairops.tables.source import load_table
from tests.population.helpers import detail, kinds, prepared
from tests.support import loans


def visits(people=400, seed=0, most=8):
    """Each person comes several times, in one group, with new figures and outcomes."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(people), rng.integers(1, most + 1, people)))
    frame = loans(len(who), seed + 1).drop(columns=["hours", "job"])
    return frame.assign(sex=rng.choice(["Female", "Male"], people)[who]), who


def coarse(rows, values=4, seed=0):
    """So few distinct rows that most have an equal by chance."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(values, size=(rows, 4)), columns=list("abcd"))
    frame["sex"] = np.where(rng.random(rows) < 0.3 + 0.3 * (frame.a > 1), "Female", "Male")
    frame["repaid"] = np.where(frame.b + rng.logistic(size=rows) > values / 2, "good", "bad")
    return frame


def assert_kept_together(dataset, who):
    sealed, development = who[dataset.sealed.positions], who[dataset.development.positions]
    assert len(sealed) + len(development) == len(who)
    assert not set(sealed) & set(development)
    assert pd.Series(dataset.folds).groupby(development).nunique().max() == 1
    assert pd.Series(dataset.people).groupby(who).nunique().max() == 1


def units(dataset):
    return dataset.total_rows if dataset.people is None else len(set(dataset.people))


COPYINGS = {
    "each twelve times": lambda f: f.loc[f.index.repeat(12)],
    "unevenly": lambda f: f.loc[f.index.repeat(1 + f.index % 7)].sample(frac=1, random_state=0),
    "a part twice": lambda f: pd.concat([f, f.head(150)]).sample(frac=1, random_state=0),
    "one label oversampled": lambda f: pd.concat([f, *[f[f.repaid == "bad"]] * 3]),
    "each numbered": lambda f: pd.concat([f] * 3).assign(ref=[f"r{n}" for n in range(3 * len(f))]),
    "with its batch dropped": lambda f: pd.concat([f.assign(batch=1), f.assign(batch=2)]),
}


@pytest.mark.parametrize("how", COPYINGS)
def test_copies_stay_in_the_table_and_are_one_unit(how, tmp_path):
    frame = loans(600).assign(batch=0)
    copied = COPYINGS[how](frame).reset_index(drop=True)
    copied.to_csv(tmp_path / "t.csv")  # with pandas' index, which differs in every row
    dataset = prepared(data=tmp_path / "t.csv", drop="batch")
    assert (dataset.total_rows, dataset.copies) == (len(copied), len(copied) - 600)
    assert_kept_together(dataset, copied.groupby(list(frame)[:-1], dropna=False).ngroup().values)
    assert "seem to be copies" in dataset.notes[0]


def test_one_row_that_was_copied_very_often_is_one_unit_among_chance_repeats():
    frame = coarse(3000, 6)
    odd = frame.head(1).assign(a=7)
    assert units(prepared(pd.concat([frame, *[odd] * 200]))) == 3001


def test_callbacks_by_first_name_are_no_copies():
    rng = np.random.default_rng(0)
    name = rng.integers(36, size=4870)
    frame = pd.DataFrame({"first name": [f"n{n}" for n in name], "degree": rng.random(4870) < 0.7})
    frame["sex"] = np.where(name < 18, "Female", "Male")
    frame["repaid"] = np.where(rng.random(4870) < np.linspace(0.02, 0.15, 36)[name], "good", "bad")
    assert prepared(frame).people is None


@pytest.mark.parametrize(("rows", "values"), [(300, 2), (5000, 2), (5000, 4), (5000, 9)])
def test_people_who_are_alike_by_chance_all_count(rows, values):
    frame = coarse(rows, values)
    assert frame.duplicated().mean() > 0.1
    dataset = prepared(frame)
    assert (dataset.total_rows, dataset.people) == (rows, None)


@pytest.mark.parametrize("sensitive", ["sex", "race"])
def test_adult_s_survey_weight_is_no_person(sensitive):
    settings = load_settings("adult", {}).model_copy(update={"sensitive": (sensitive,)})
    assert prepare(settings).people is None


def test_a_fraction_that_only_goes_with_the_group_is_no_person():
    frame, who = visits()
    assert prepared(frame.assign(w=np.random.default_rng(1).random(400)[who])).people is None


def test_adult_s_chance_repeats_all_count():
    adult = load_table(load_settings("adult", {})).drop(columns=["fnlwgt", "part"])
    assert adult.duplicated().mean() > 0.12
    options = {"target": "income", "favourable": ">50K", "sensitive": "race"}
    dataset = prepare(load_settings(None, options, has_table=True), adult)
    assert (dataset.total_rows, dataset.people) == (48_842, None)


@pytest.mark.parametrize("how", ["each twelve times", "unevenly", "a file added twice"])
def test_copies_among_chance_repeats_are_kept_together(how):
    frame = coarse(1000, 6).assign(original=np.arange(1000))
    copied = COPYINGS.get(how, lambda f: pd.concat([f, f.head(300)]))(frame)
    assert_kept_together(prepared(copied.drop(columns="original")), copied.original.to_numpy())


SPELLINGS = {
    "counted": lambda who: who + 7000,
    "text": lambda who: [f"K-{n}" for n in who],
    "eight digits": lambda who: np.random.default_rng(1).integers(10**7, 10**8, 400)[who],
    "five digits": lambda who: (10_001 + np.random.default_rng(1).choice(89_000, 400, False))[who],
    "too long for a float": lambda who: [str(10**18 + n) for n in who],
}


@pytest.mark.parametrize("evidence", ["sealed", "cross-fitted"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_person_is_known_under_a_meaningless_name(spelling, evidence):
    frame, who = visits()
    dataset = prepared(frame.assign(v7=SPELLINGS[spelling](who)), evidence=evidence)
    assert_kept_together(dataset, who)
    assert "v7" not in kinds(dataset)
    assert dataset.schema.person == "v7"
    assert f"400 in {len(who):,} rows" in dataset.notes[0]


def test_a_person_is_known_though_the_column_is_dropped_or_some_groups_are_mistyped():
    frame, who = visits()
    frame.loc[::60, "sex"] = "Female"
    assert_kept_together(prepared(frame.assign(v7=who), drop="v7"), who)


def test_a_person_is_known_in_a_file_that_was_numbered_by_group():
    frame, who = visits()
    frame = frame.assign(v7=who, sex=np.where(who < 200, "Female", "Male"), age=20 + who * 37 % 50)
    assert_kept_together(prepared(frame), who)


def test_a_person_is_known_by_the_figures_that_stay_with_them():
    frame, who = visits()
    own = loans(400, seed=5).iloc[who].reset_index(drop=True)
    frame = frame.assign(income=own.income + 0.5, age=20 + who % 41, repaid=own.repaid)
    frame["debts"] = np.random.default_rng(2).random(len(who))
    dataset = prepared(frame, allow_feature="age")
    assert_kept_together(dataset, who)
    assert {"income", "age"} <= kinds(dataset).keys()


def test_a_filler_for_a_missing_id_is_not_one_person():
    frame, who = visits()
    dataset = prepared(frame.assign(v7=np.where(who < 80, 0, who)))
    assert units(dataset) == 320 + (who < 80).sum()


def test_copies_under_different_names_count_once():
    frame = pd.concat([loans(600)] * 2).assign(who=np.arange(1200))
    assert units(prepared(frame, person="who")) == 600


@pytest.mark.parametrize("name", ["DeptID", "branch_id"])
def test_a_department_is_not_a_person(name):
    frame = loans(600).assign(**{name: np.random.default_rng(1).integers(30, size=600)})
    dataset = prepared(frame)
    assert (dataset.people, dataset.identifiers, kinds(dataset)[name]) == (None, (), "category")


def test_neither_a_measurement_nor_a_first_name_that_goes_with_the_group_is_a_person():
    frame, rng = loans(3000), np.random.default_rng(1)
    is_male = frame.sex == "Male"
    frame["first name"] = [f"n{n}" for n in rng.integers(300, size=3000) + 300 * is_male]
    frame["height"] = (1650 + 150 * is_male + rng.normal(0, 60, 3000)).round()
    dataset = prepared(frame.assign(shift=frame.hours % 2, even=frame.height % 2))
    assert (dataset.people, detail(dataset, "hours")) == (None, "number")
    assert detail(dataset, "height") == "number"
    assert "first name" not in kinds(dataset)


def test_an_age_that_the_group_was_cut_from_is_a_recoding_and_no_person():
    age = np.random.default_rng(1).integers(18, 85, 2000)
    dataset = prepared(loans(2000).assign(years=age, sex=np.where(age < 62, "young", "old")))
    assert (dataset.people, detail(dataset, "years")) == (None, "a recoding of sex")


def test_the_user_can_say_that_a_column_names_nobody():
    frame, who = visits()
    assert prepared(frame.assign(v7=who), allow_feature="v7").people is None


def test_many_copies_of_a_few_people_are_a_few_people():
    frame = loans(12)
    assert units(prepared(frame.loc[frame.index.repeat(40 + frame.index)])) == 12


def test_a_person_is_known_by_a_date_of_birth():
    frame, who = visits()
    born = pd.Timestamp("1960-01-01") + pd.to_timedelta(17 * who, "D")
    dataset = prepared(frame.assign(v7=born, x=np.random.default_rng(3).random(len(who))))
    assert_kept_together(dataset, who)


def test_repeated_people_whose_group_is_never_known_are_no_crash():
    dataset = prepared(loans(300).assign(sex=None, who=np.arange(300) // 2), person="who")
    assert dataset.coverage[0].unknown_rows == 300
