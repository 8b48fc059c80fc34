"""Ranges as people write them."""

from math import inf

import pytest

from fairops.model import coerce
from fairops.model.ranges import parse


@pytest.mark.parametrize(
    ("label", "inside", "outside"),
    [
        ("[70-80)", (70, 79.9), (69.9, 80)),
        ("(0.5, 20.0]", (0.51, 20), (0.5, 20.1)),
        ("[100,200)", (100, 199), (99, 200)),
        ("(-inf, 3]", (-inf, 3), (3.1,)),
        ("520\u2013580", (520, 580), (519, 581)),
        ("-5 to -1", (-5, -1), (-6, 0)),
        ("Under 520", (-inf, 519.9), (520,)),
        ("760+", (760, inf), (759,)),
        ("$11-$25k", (11_000, 25_000), (10_999, 25_001)),
        ("$500 to $1K", (500, 1000), (499, 1001)),
        ("$1,000 - $24,999", (1000, 24_999), (999, 25_000)),
        ("over £1m", (1_000_001,), (1_000_000,)),
        ("20%-<30%", (20, 29.9), (19.9, 30)),
        ("0<=X<200", (0, 199), (-1, 200)),
        ("<1", (0.9,), (1,)),
        (">20", (20.1,), (20,)),
        ("≥ 65 years", (65,), (64,)),
        ("200 DM or more", (200, inf), (199,)),
        ("18 or younger", (18, 0), (19,)),
        ("between 3 and 5", (3, 5), (2, 6)),
        ("6 months to 2 years", (0.5, 2), (0.4, 2.1)),
        ("7", (7,), (6.9, 7.1)),
    ],
)
def test_a_range_holds_the_numbers_that_its_words_say(label, inside, outside):
    found = parse(coerce.key(label))
    assert all(found.low <= number <= found.high for number in inside)
    assert not any(found.low <= number <= found.high for number in outside)


@pytest.mark.parametrize(
    "label",
    ["exempt", "2020-01-05", "2019-20", "1st-4th", "v57", "1,5", "5 kg - 7 m", "over", "a-1"],
)
def test_other_text_is_no_range(label):
    assert parse(label) is None


def test_a_range_is_given_in_the_unit_that_is_asked_for():
    assert parse("1-2 yrs", unit="month") == (12, 24, "month")
    assert parse("3", unit="year") == (3, 3, "year")
    assert parse("3 kg", unit="year") is None
    assert parse("1.000-2.500,5", "comma")[:2] == (1000, 2500.5)
