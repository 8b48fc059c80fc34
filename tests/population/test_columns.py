import tracemalloc

import numpy as np
import pandas as pd
import pytest

from fairops.errors import InputError
from fairops.model.column import Codes
from fairops.model.encoder import Encoder
from fairops.model.model import Model
from fairops.model.rules import Inputs
from fairops.model.unknown import UNSEEN_CODE, UNUSUAL, unknown_values
from fairops.population.codes import find_codes
from tests.population.helpers import assert_same_rows, detail, feature, kinds, prepared
from tests.support import loans

ROWS = 600
rng = np.random.default_rng(1)
COLUMNS = {
    "zip": (rng.choice(["01234", "90210"], ROWS), "category"),
    "children": (rng.choice(["1", "2", "3", "more"], ROWS), "category"),
    "quoted": (rng.integers(99, size=ROWS).astype(str), "number"),
    "near_1e9": (1e9 + rng.normal(size=ROWS), "number"),
    "salary": (rng.integers(20_000, 900_000, ROWS), "number"),
    "flag": (rng.choice(["Y", "n", ""], ROWS), "boolean"),
    "nullable": (pd.array(rng.choice([True, False, None], ROWS), "boolean"), "boolean"),
    "count": (pd.array(rng.choice([1, 2, None], ROWS), "Int64"), "number"),
    "phone": (rng.choice(["yes", "none"], ROWS), "category"),
    "branch_id": (rng.integers(15, size=ROWS), "category"),
    "day": (20240100 + rng.integers(1, 29, ROWS), "date"),
    "zoned": (pd.date_range("2024-01-01", periods=ROWS, freq="7h", tz="Asia/Tokyo"), "date"),
    "row": (np.arange(ROWS), "an identifier"),
    "customerId": (rng.integers(10**12, size=ROWS), "an identifier"),
    "LoanNr_ChkDgt": (rng.integers(10**4, 10**9, ROWS), "a sequence number"),
    "v9": (rng.integers(10**9, 9 * 10**9, ROWS), "a sequence number"),
    "price": (1000 * rng.integers(1000, 9000, ROWS), "number"),
    "token": ([f"x{n:x}" for n in rng.integers(10**12, size=ROWS)], "an identifier"),
    "comment": ([f"called about loan number {n} again" for n in range(ROWS)], "free text"),
    "opened": (rng.integers(44_000, 45_000, ROWS), "dates stored as numbers"),
    "created_at": (rng.integers(16e8, 17e8, ROWS), "dates stored as numbers"),
    "country": (["UK"] * ROWS, "it has one value"),
    "blank": ([None] * ROWS, "it is empty"),
}


@pytest.fixture(scope="module")
def varied():
    return prepared(loans(ROWS).assign(**{name: values for name, (values, _) in COLUMNS.items()}))


@pytest.mark.parametrize("name", COLUMNS)
def test_how_a_column_is_read(varied, name):
    expected = COLUMNS[name][1]
    assert detail(varied, name).startswith(expected)
    assert kinds(varied).get(name) == (None if " " in expected else expected)


def test_the_prepared_table_gives_a_model_the_same_values(varied):
    typed = varied.schema.coerce({name: cells.to_numpy() for name, cells in varied.table.items()})
    for name, values in typed.items():
        np.testing.assert_array_equal(values, feature(varied, name))
    assert set(typed["zip"]) == {"01234", "90210"}


def test_the_user_can_overrule_a_guess():
    frame = loans(ROWS).assign(row=np.arange(ROWS))
    found = kinds(prepared(frame, categorical="hours", allow_feature="row", drop="debts"))
    assert found == {"income": "number", "hours": "category", "job": "category", "row": "number"}
    assert list(kinds(prepared(frame, features=["job", "sex"]))) == ["job"]


def test_a_date_never_enters_as_an_absolute_time():
    start = pd.Timestamp("2001-01-01") + pd.to_timedelta(np.arange(ROWS) % 300, "D")

    def encoded(shift):
        frame = loans(ROWS).assign(applied=start + shift, due=start + shift + pd.Timedelta(days=30))
        dataset = prepared(frame.assign(who=np.arange(ROWS)), person="who")
        typed = dataset.development.typed
        return Encoder.fit(dataset.schema.features, typed).encode(typed)

    # The calendar repeats after 28 years.
    np.testing.assert_array_equal(encoded(pd.Timedelta(0)), encoded(pd.Timedelta(days=10_227)))


def test_a_category_may_have_thousands_of_values():
    frame = loans(40_000).assign(town=[f"town {n % 2000}" for n in range(40_000)])
    assert detail(prepared(frame), "town").startswith("category, 2,000 values")


def test_a_unique_text_id_costs_no_more_than_its_rows():
    frame = loans(200_000).assign(reference=[f"ref-{n}" for n in range(200_000)])
    tracemalloc.start()
    dataset = prepared(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert detail(dataset, "reference") == "an identifier"
    assert peak < 500 * len(frame)


@pytest.mark.parametrize("row", range(4))
def test_a_word_among_numbers_is_an_error_on_either_side_of_the_seal(row, tmp_path):
    frame = loans(ROWS).astype({"hours": object})
    frame.loc[row, "hours"] = "twelve"
    (tmp_path / "t.csv").write_text("Loans\n\n" + frame.to_csv(index=False))
    with pytest.raises(
        InputError, match=f"Line {row + 4}, column 'hours'.*'twelve'.*--categorical"
    ):
        prepared(data=tmp_path / "t.csv")


def test_a_column_of_bytes_is_refused():
    with pytest.raises(InputError, match="'photo' holds bytes"):
        prepared(loans(ROWS).assign(photo=b"\xff\xd8"))


def test_no_column_with_another_role_is_a_feature():
    frame = loans(ROWS).assign(who=np.arange(ROWS) // 2, when=np.arange(ROWS) % 9, debts=1)
    frame["skill"] = np.arange(ROWS) % 7
    derive = {"pay": {"column": "income", "cases": {"low": {"max": 4e4}}, "otherwise": "high"}}
    options = {"person": "who", "time": "when", "protected": "job", "derive": derive}
    overruled = {"allow_feature": ["sex", "income"], "categorical": ["job", "who", "when"]}
    dataset = prepared(frame, sensitive=["sex", "pay"], **options, **overruled)
    assert list(kinds(dataset)) == ["hours", "skill"]


def test_sealed_features_change_nothing_else():
    frame = loans(ROWS).assign(same=1.0, code="a", digits=(np.arange(ROWS) % 5 + 10).astype(str))
    frame["who"] = np.arange(ROWS)  # the draws follow the person, whatever their features
    before = prepared(frame, person="who", evidence="sealed")
    sealed = before.sealed.positions
    frame.loc[sealed, ["income", "same"]] = np.random.default_rng(0).normal(size=(len(sealed), 2))
    frame.loc[sealed, "job"] = frame.loc[sealed, "code"] = [f"id{n}" for n in sealed]
    frame.loc[sealed, ["debts", "digits"]] = [np.nan, "007"]
    after = prepared(frame, person="who", evidence="sealed")
    for field in ("schema", "readings", "notes", "identifiers"):
        assert getattr(after, field) == getattr(before, field)
    assert_same_rows(after.development, before.development)
    np.testing.assert_array_equal(after.folds, before.folds)
    assert after.hash != before.hash


def test_a_frame_is_read_by_position_and_left_as_it_was():
    frame = loans(ROWS)
    for index in (frame.index[::-1], [0] * ROWS):
        given = frame.set_axis(index)
        assert_same_rows(prepared(given).development, prepared(frame).development)
        pd.testing.assert_frame_equal(given, loans(ROWS).set_axis(index))


@pytest.mark.parametrize(
    "name", ["Gender", "applicant_race-1", "Race1", "is_female", "hasDisability", "RELIGION"]
)
def test_a_column_that_is_named_for_a_protected_trait_is_reported_and_not_read(name):
    frame = loans(ROWS).assign(**{name: np.arange(ROWS) % 2})
    dataset = prepared(frame)
    assert (name in kinds(dataset), dataset.development.protected.groupings) == (False, (name,))
    assert f"--allow-feature {name}" in dataset.notes[0]
    assert prepared(frame, allow_feature=name).personal == (name,)
    assert not prepared(frame, drop=name).development.protected.groupings


def test_a_near_name_or_a_district_s_share_stays_a_feature():
    near = dict.fromkeys(("grace_period", "Essex", "loan_age"), np.arange(ROWS) % 3)
    dataset = prepared(loans(ROWS).assign(**near, pct_hispanic=rng.random(ROWS)))
    assert len(kinds(dataset)) == 8
    assert dataset.personal == ("pct_hispanic",)


def spread(*parts):
    """Sixty amounts, ten rows each, and then each value so many times."""
    return np.concatenate([np.arange(60.0).repeat(10), *(np.full(n, v) for v, n in parts)])


@pytest.mark.parametrize(
    ("numbers", "codes"),
    [
        (spread((-7, 200), (-8, 30), (-6, 2)), Codes((-8, -7), low=0)),
        (spread((-1, 300)), Codes((-1,), low=0)),
        (spread((999, 40), (998, 12)), Codes((998, 999))),
        (spread((999_999.4, 8)), Codes(high=500_000)),
        (np.append(spread() - 9000, [365_243] * 100), Codes((365_243,))),
        (np.append(np.arange(300) % 5, [-9] * 20), Codes((-9,), low=0)),
        (spread((-1, 10), (-2, 10), (-3, 10)), Codes()),
        (spread((99_999, 1), (-40, 1)), Codes()),
        (np.append(spread() + 5000, [0] * 100), Codes()),
        (np.arange(600) % 3 - 1.0, Codes()),
        (np.random.default_rng(0).lognormal(3, 2, 5000).round(), Codes()),
    ],
)
def test_the_plain_special_codes(numbers, codes):
    assert find_codes(numbers) == codes


def test_the_user_names_more_codes_or_none():
    frame = loans(ROWS).assign(late=np.resize([-7, 0, 1, 2, 3, 4, 5, 9], ROWS))

    def codes(**options):
        return prepared(frame, **options).schema.features[-1].codes

    assert "'late': -7" in prepared(frame).notes[0]
    assert codes(code="Late=9.0") == Codes((-7, 9), low=0)
    assert (codes(code="late=none"), codes(code=["late=none", "late=9"])) == (None, Codes((9,)))
    for option, message in (("lat=9", "Did you mean 'late'"), ("late=never", "--missing")):
        with pytest.raises(InputError, match=message):
            codes(code=option)


def test_the_same_instants_in_another_zone_are_the_same_rows():
    instants = pd.date_range("2024-01-01", periods=ROWS, freq="7h", tz="UTC")
    days = (instants.tz_localize(None) - pd.Timestamp(0)).days
    for zone in ("UTC", "America/New_York", "Asia/Kolkata"):
        local = instants.tz_convert(zone)
        for cells in (local, local.map(pd.Timestamp.isoformat)):
            dataset = prepared(loans(ROWS).assign(applied=cells))
            np.testing.assert_array_equal(feature(dataset, "applied"), days)
            np.testing.assert_array_equal(dataset.schema.features[-1].coerce(cells), days)


def test_an_impossible_number_and_an_unseen_code_are_listed():
    dataset = prepared(loans(ROWS).assign(late=np.resize([-7, 0, 1, 2, 3], ROWS)))
    encoder = Encoder.fit(dataset.schema.features, dataset.development.typed)
    model = Model("baseline", dataset.schema, encoder, rule=None)
    rows = dataset.table.head(4).assign(income=[-1, 4e4, 4e4, 4e4], debts=1, late=[0, -7, -8, 1])
    rows["hours"] = [40, 40, 40, 4000]
    inputs = Inputs(encoder.encode(dataset.schema.coerce(rows)))
    found = [(u.column, *u.rows, u.treatment) for u in unknown_values(model, rows, inputs)]
    assert found == [("income", 0, UNUSUAL), ("hours", 3, UNUSUAL), ("late", 2, UNSEEN_CODE)]


def test_a_column_of_very_many_rare_values_is_read_only_if_allowed():
    often = 1 / np.arange(4, 400)
    ranks = np.random.default_rng(2).choice(len(often), 2000, p=often / often.sum())
    words = np.array([chr(97 + n % 26) + "o" + chr(97 + n // 26) for n in range(len(often))])
    frame = loans(2000).assign(called=words[ranks], town=words[ranks % 120 // 2])
    frame.loc[:59, "job"] = words[:60]  # stray spellings
    dataset = prepared(frame)
    assert "called" not in kinds(dataset) and {"town", "job"} <= kinds(dataset).keys()
    assert "--allow-feature" in detail(dataset, "called") and not dataset.identifiers
    assert kinds(prepared(frame, allow_feature="called"))["called"] == "category"
    assert "called" in kinds(prepared(frame, features=["income", "called"]))
