import numpy as np
import pytest

from fairops.model.column import Codes
from fairops.model.design import Design
from fairops.model.encoder import AMOUNT, RARE, Encoder
from fairops.model.schema import Column


def fitted(column, values):
    encoder = Encoder.fit([column], {column.name: column.coerce(values)})
    return encoder, lambda values: encoder.encode({column.name: column.coerce(values)})


def test_rare_and_unseen_categories_are_one_and_are_not_stored():
    encoder, encode = fitted(Column("job", "category"), ["clerk"] * 10 + ["spy"] * 9)
    assert encode(["Clerk ", "spy", "pilot"]).ravel().tolist() == [1, RARE, RARE]
    assert "spy" not in repr(encoder)


@pytest.mark.parametrize(
    ("spelling", "places"), [("{}", [20, 25, 100, 999]), ("c{:03}", [1, 2, 9, 60])]
)
def test_many_codes_also_enter_by_their_number_or_else_their_order(spelling, places):
    _, encode = fitted(Column("code", "category"), [*map(spelling.format, range(10, 610, 10))] * 10)
    assert encode([*map(spelling.format, (20, 25, 100, 999))])[:, 1].tolist() == places


def test_a_date_is_its_month_and_weekday():
    _, encode = fitted(Column("opened", "date"), ["2020-01-01"] * 10)
    assert encode(["2024-12-31", "1996-12-31"]).tolist() == [[11, 1], [11, 1]]


def test_a_category_is_known_without_its_zeros_or_its_unit():
    _, encode = fitted(Column("c", "category"), ["01234"] * 12 + ["3 years"] * 11 + ["10+"] * 10)
    met = encode([1234, "1234.0", 3, "3 yrs", "3 months", 10])
    assert met.ravel().tolist() == [1, 1, 2, 2, RARE, RARE]
    _, encode = fitted(Column("c", "category"), ["010", "0010"] * 10)
    assert encode([10]).item() == RARE


def stored_figures(values, people=None):
    typed = {"x": np.asarray(values, float)}
    encoder = Encoder.fit([Column("x", "number")], typed, people)
    design = Design.fit(typed["x"][:, None], [0], people=people)
    (feature,) = encoder.features
    return feature, design.centre.tolist(), design.spread.tolist()


@pytest.mark.parametrize("rows", [1, 12])
@pytest.mark.parametrize(
    ("others", "lone", "rival"),
    [
        (np.zeros(300), 987_654.32, 123.45),
        (np.linspace(20_000, 90_000, 300), 987_654_321, 5_000_000),
        (np.arange(300) % 2, 0.4567, 0.4712),
    ],
)
def test_what_is_stored_does_not_tell_one_person_s_value(others, lone, rival, rows):
    people = None if rows == 1 else np.arange(301).repeat(rows)
    first, second = (np.append(others, value).repeat(rows) for value in (lone, rival))
    assert stored_figures(first, people) == stored_figures(second, people)


def test_every_floor_of_ten_counts_people():
    people = np.arange(40).repeat(12)
    typed = {
        "name": np.where(people < 10, "ann", people.astype(str)).astype(object),
        "pay": np.where(people < 9, np.nan, people),
        "bonus": np.where(people < 9, 7_000.0, np.nan),
    }
    columns = [Column("name", "category"), Column("pay", "number"), Column("bonus", "number")]
    encoder = Encoder.fit(columns, typed, people)
    name, pay, bonus = encoder.features
    assert (name.categories, pay.fill, bonus.typical) == (("ann",), 24, ())
    design = Design.fit(np.column_stack([typed["pay"], typed["bonus"]]), [0, 0], people=people)
    assert (design.flagged.tolist(), design.centre[1]) == ([1], 0)


def test_a_code_is_a_category_and_no_amount():
    column = Column("late", "number", codes=Codes((-8.0, -7.0, 99.0), low=0))
    encoder, encode = fitted(column, [*range(30), *[-7] * 12, *[-8] * 11, *[99] * 9, -3])
    assert [feature.categories for feature in encoder.features] == [(), (AMOUNT, "-7", "-8")]
    amounts, levels = encode([5, "-7.0", -8, 99, -1, None]).T
    np.testing.assert_array_equal(amounts, [5, *[np.nan] * 5])
    assert levels.tolist() == [1, 2, 3, RARE, RARE, RARE]
    assert encoder.features[0].median == 15


@pytest.mark.parametrize(
    "instant",
    [
        "2023-09-30T23:43:00-04:00",
        "2023-10-01T03:43:00Z",
        "2023-10-01 03:43",
        "30 Sep 2023 11:43 PM EDT",
        "Sat Sep 30 20:43:00 PDT 2023",
        "2023-10-01T12:43:00.5+0900",
    ],
)
def test_an_instant_has_one_date_in_any_zone(instant):
    column = Column("at", "date", utc=True)
    assert column.coerce([instant]) == column.coerce(["2023-10-01"])


def test_an_older_model_reads_the_date_as_written():
    column = Column("at", "date")
    assert column.coerce(["2023-09-30T23:43:00-04:00"]) == column.coerce(["2023-09-30"])
