"""Safe defaults: what a model may not read unasked, and what a guess may not overrule."""

import numpy as np
import pandas as pd
import pytest

from fairops.errors import InputError
from fairops.gates.running import run_gates
from fairops.model.column import Codes
from fairops.population.prepare import prepare
from fairops.selection.directions import contradictions, declared_directions
from tests.support import loans

from .helpers import kinds, prepared, settings_for

ROWS = 800
AGES = 18 + np.arange(ROWS) * 7 % 60
THREE = np.arange(ROWS) % 3


def codes_of(dataset, name):
    return next(column.codes for column in dataset.schema.features if column.name == name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, AGES) for name in ("AGE", "driver_age", "age_at_loan", "DAYS_BIRTH", "cust_age2")),
        ("account_holder_age", AGES),
        ("age", np.where(AGES > 70, ">70", AGES.astype(str))),
        ("ageBand", np.array(["[20-40)", "[40-60)", "[60-80)"])[THREE]),
        *((name, THREE) for name in ("MARRIAGE", "marital-status", "country_of_birth")),
        ("Nationality", np.array(["a", "b", "c"])[THREE]),
    ],
)
def test_age_marital_status_and_origin_are_read_only_if_allowed(name, values):
    frame = loans(ROWS).assign(**{name: values})
    dataset = prepared(frame)
    assert name not in kinds(dataset) and dataset.development.protected.groupings == (name,)
    assert f"--allow-feature {name}" in " ".join(dataset.notes)
    allowed = prepared(frame, allow_feature=name)
    assert name in kinds(allowed) and not allowed.schema.traits


def test_a_date_of_birth_is_left_out():
    born = pd.Timestamp("1960-01-01") + pd.to_timedelta(np.arange(ROWS) * 17, "D")
    frame = loans(ROWS).assign(dob=born.strftime("%Y-%m-%d"))
    assert "dob" not in kinds(prepared(frame))
    assert "dob" in kinds(prepared(frame, allow_feature="dob"))


def test_the_age_of_a_thing_is_read():
    names = ["account_age", "AgeOfOldestTrade", "vehicle age", "customer_account_age", "mileage"]
    names += ["birth_weight", "median_age", "gestational_age", "origination_fee"]
    frame = loans(ROWS).assign(**{name: np.roll(AGES, n) for n, name in enumerate(names)})
    assert kinds(prepared(frame)).keys() >= set(names)


def test_a_direction_does_not_allow_an_age():
    frame = loans(ROWS).assign(age=AGES)
    with pytest.raises(InputError, match="--allow-feature age"):
        declared_directions(settings_for(increasing="age"), prepared(frame).schema)


def test_strata_by_race_need_a_yes_and_are_then_known_to_be_read():
    frame = loans(ROWS).assign(race=np.array(["a", "b", "c"])[THREE])
    with pytest.raises(InputError, match="--allow-feature race"):
        prepared(frame, within="race")
    assert prepared(frame, within="race", allow_feature="race").schema.traits == ("race",)


def test_an_allowed_copy_of_the_group_is_known_as_one():
    frame = loans(ROWS)
    frame["title"] = np.where(frame["sex"] == frame["sex"][0], "x", "y")
    assert prepared(frame, allow_feature="title").schema.traits == ("title",)


def test_no_code_is_guessed_against_a_declared_direction():
    frame = loans(ROWS)
    frame.loc[:19, "income"] = 9_999_999
    assert codes_of(prepared(frame), "income") == Codes((9_999_999,))
    directed = prepared(frame, increasing="income")
    assert codes_of(directed, "income") is None
    assert "--code income=9999999" in " ".join(directed.notes)
    named = prepared(frame, increasing="income", code="income=9999999")
    assert codes_of(named, "income") == Codes((9_999_999,))


def test_a_direction_that_the_rows_contradict_is_a_warning_with_its_cost():
    frame, settings = loans(2000), settings_for(decreasing="income")
    dataset = prepare(settings, frame)
    [gate] = (gate for gate in run_gates(dataset, settings).gates if gate.name == "directions")
    assert gate.status == "warning" and "the rows show the opposite" in gate.message
    kept, turned = (float(word[:-1]) for word in gate.message.split() if word.endswith("%"))
    assert turned > kept + 3
    assert not contradictions(settings_for(increasing="income"), dataset)


def test_a_renewal_adds_no_column_unasked_and_keeps_each_order():
    bands = np.array(["<10", "10-20", ">20"])[THREE]
    former = prepared(loans(ROWS).assign(band=bands)).schema
    frame = loans(ROWS, seed=1).assign(band=np.where(THREE, bands, "10-20"), old=AGES)
    renewed = prepare(settings_for(), frame, former)
    assert renewed.schema.features[-1].order == former.features[-1].order
    assert "old" not in kinds(renewed) and "--allow-feature old" in " ".join(renewed.notes)
    assert "old" in kinds(prepare(settings_for(allow_feature="old"), frame, former))
