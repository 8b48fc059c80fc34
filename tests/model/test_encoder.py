import numpy as np
import pytest

from fairops.model.design import Design
from fairops.model.encoder import RARE, Encoder
from fairops.model.schema import Column
from fairops.tables.missing import sentinel_notes


def fitted(column, values):
    encoder = Encoder.fit([column], {column.name: column.coerce(values)})
    return encoder, lambda values: encoder.encode({column.name: column.coerce(values)})


def test_rare_and_unseen_categories_are_one_and_are_not_stored():
    encoder, encode = fitted(Column("job", "category"), ["clerk"] * 10 + ["spy"] * 9)
    assert encode(["Clerk ", "spy", "pilot"]).ravel().tolist() == [1, RARE, RARE]
    assert "spy" not in repr(encoder)


def test_many_codes_also_enter_by_their_order():
    _, encode = fitted(Column("code", "category"), [*range(10, 610, 10)] * 10)
    order = encode([20, 25, 90, 100, 9999])[:, 1]
    np.testing.assert_array_equal(order, [1, 2, 8, 9, 60])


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
    return feature.typical, feature.fill, design.centre.tolist(), design.spread.tolist()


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


@pytest.mark.parametrize("codes", [[365_243], [-99_998, -99_999], [-999_999, 999_999]])
def test_a_sentinel_leaves_the_real_values_their_spread(codes):
    real = np.random.default_rng(0).integers(-8000, 0, 1600)
    values = np.sort(np.append(real, np.resize(codes, 400))).astype(float)
    columns = Design.fit(values[:, None], [0]).quantities(values[:, None])
    is_real = ~np.isin(values, codes)
    assert columns[is_real, 0].std() > 0.3
    assert columns[is_real, -1].std() < 1e-9 < columns[:, -1].std()
    assert (np.diff(columns, axis=0) >= 0).all()
    assert "--missing days=VALUE" in sentinel_notes({"days": values})[0]
    assert not sentinel_notes({"days": values[is_real], "tail": np.exp(values[is_real] / 500)})
