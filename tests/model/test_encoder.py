import numpy as np

from fairops.model.encoder import RARE, Encoder
from fairops.model.schema import Column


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
