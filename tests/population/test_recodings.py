import numpy as np
import pandas as pd
import pytest

from tests.population.helpers import detail, kinds, prepared
from tests.support import loans

ROWS = 1500
rng = np.random.default_rng(1)
FRAME = loans(ROWS)
IS_MALE = (FRAME.sex == "Male").to_numpy()
RACE = rng.choice(["white", "black", "hispanic", "asian"], ROWS, p=[0.6, 0.2, 0.17, 0.03])
RECODINGS = {
    "a code": IS_MALE + 1,
    "a title": np.where(IS_MALE, "Mr", rng.choice(["Ms", "Mrs", "Miss"], ROWS)),
    "with slips": IS_MALE ^ (rng.random(ROWS) < 0.02),
    "with blanks": np.where(rng.random(ROWS) < 0.4, "", np.where(IS_MALE, "M", "F")),
    "by being blank": np.where(IS_MALE, np.nan, rng.integers(4, size=ROWS)),
    "a range": rng.random(ROWS) + IS_MALE,
}


@pytest.mark.parametrize("how", RECODINGS)
def test_a_recoding_of_the_group_is_no_feature(how):
    dataset = prepared(FRAME.assign(v=RECODINGS[how]))
    assert detail(dataset, "v") == "a recoding of sex"
    assert list(kinds(dataset)) == ["income", "debts", "hours", "job"]


def test_a_few_columns_that_tell_the_group_between_them_are_no_features():
    frame = FRAME.assign(**{r[0]: (r == RACE) * 1 for r in ("white", "black", "hispanic")})
    assert list(kinds(prepared(frame, sensitive="w", drop="sex"))) == list(FRAME)[:4]


def test_a_part_or_a_source_of_a_protected_attribute_is_no_feature():
    age = rng.integers(18, 80, ROWS)
    frame = FRAME.assign(race=RACE, is_asian=RACE == "asian", age=age, born=2024 - age)
    assert list(kinds(prepared(frame, protected=["race", "age"]))) == list(FRAME)[:4]


def test_a_feature_that_tells_some_people_s_group_stays_and_is_named():
    is_married = rng.random(ROWS) < 0.45
    role = np.where(is_married, np.where(IS_MALE, "Husband", "Wife"), "Single")
    dataset = prepared(FRAME.assign(role=role))
    (giveaway,) = dataset.coverage[0].giveaways
    assert "role" in kinds(dataset)
    assert (giveaway.column, giveaway.share) == ("role", pytest.approx(is_married.mean()))
    assert dataset.caveats[0] in dataset.notes
    assert "'role' gives away" in dataset.caveats[0]


def test_a_recoding_that_the_user_lets_in_is_named():
    dataset = prepared(FRAME.assign(v=IS_MALE), allow_feature="v")
    assert "for 100% of people" in dataset.caveats[0]


def test_chance_makes_no_recoding_of_a_rare_group_among_many_columns():
    noise = pd.DataFrame(rng.random((300, 60)) < np.linspace(0.02, 0.5, 60)).add_prefix("x")
    frame = loans(300).assign(sex=np.where(np.arange(300) < 20, "X", "Male")).join(noise)
    dataset = prepared(frame)
    assert (len(kinds(dataset)), dataset.caveats) == (64, ())


def test_groups_cut_from_probabilities_are_called_estimates():
    derive = {"race": {"column": "p", "cases": {"likely": {"min": 0.5}}, "otherwise": "unlikely"}}
    frame = FRAME.assign(p=rng.random(ROWS))
    (coverage,) = prepared(frame, sensitive="race", derive=derive).coverage
    assert coverage.is_proxy
    assert "not one by the real groups" in coverage.caveats[0]
    assert not prepared(FRAME).coverage[0].is_proxy
