"""Ordered categories: which columns are, how they are read, and how a model shows them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fairops.errors import InputError
from fairops.learners.base import Task
from fairops.learners.features import Features
from fairops.learners.points import in_points
from fairops.learners.table import fit_learner
from fairops.model.comparison import with_reasons
from fairops.model.encoder import Encoder
from fairops.model.file import dumps, loads
from fairops.model.model import Model
from fairops.model.points_table import points_table
from fairops.model.reasons import explain
from fairops.model.rules import Inputs, Threshold
from fairops.population.orders import find_order
from fairops.selection.directions import declared_directions, signs_of
from fairops.tables.sql.dialects import TESTED
from tests.databases import connected, predicted

from .helpers import kinds, prepared, settings_for

BANDS = ["Under 520", "520-580", "580-640", "640-700", "700+"]
YEARS = ["<1", *map(str, range(1, 31)), ">30"]
GRADES = ["Poor", "Fair", "Good"]
OPTIONS = {"order": {"grade": GRADES}, "increasing": ["band", "years", "grade"]}


def order_of(labels, times=12):
    return find_order(pd.Series(labels[::-1] * times, dtype="str"), None)


def applicants(rows=2500):
    rng = np.random.default_rng(0)
    band, years, grade = (rng.integers(len(each), size=rows) for each in (BANDS, YEARS, GRADES))
    is_exempt = rng.random(rows) < 0.1
    merit = np.where(is_exempt, -1, band) + years / 8 + grade - 4.5
    return pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], rows),
            "band": np.where(is_exempt, "Exempt", np.array(BANDS)[band]),
            "years": np.array(YEARS)[years],
            "grade": np.array(GRADES)[grade],
            "repaid": np.where(merit + rng.logistic(size=rows) > 0, "good", "bad"),
        }
    )


@cache
def card():
    dataset = prepared(applicants(), **OPTIONS)
    schema, rows = dataset.schema, dataset.development
    encoder = Encoder.fit(schema.features, rows.typed)
    directions = declared_directions(settings_for(**OPTIONS), schema)
    features = Features(encoder.encode(rows.typed), encoder.levels, encoder=encoder)
    features = replace(features, directions=signs_of(directions, encoder))
    fit = Threshold(fit_learner(Task(features, rows.labels), {"learner": "scorecard"}))
    inputs = Inputs(features.matrix)
    model = Model("baseline", schema, encoder, in_points(fit, (), inputs)[0], fit)
    return loads(dumps(with_reasons(model, inputs)))


@pytest.mark.parametrize(
    "labels",
    [
        BANDS,
        YEARS,
        ["[0-10)", "[10-20)", "[90-100)", "[100-110)"],
        ["under $11k", "$11-$25k", "$25-$50k", ">$50k"],
        ["<20%", "20%-<30%", "30%-<36%", "36", "37", "50%-60%", ">60%"],
        ["< 6 months", "6-12 months", "1-2 years", "10+ years"],
        ["under 500", "500-1.000", "1.000-2.000", "over 2.000"],
        ["0", "<5", "5-10", ">10", ">20"],
    ],
)
def test_ranges_and_numbers_are_put_in_order(labels):
    assert order_of(labels).labels == tuple(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["1", "2", "3", "more"],
        ["1-3", "2-4", "3-5"],
        ["5th-6th", "7th-8th", "Bachelors", "Masters", "Doctorate"],
        ["A11", "A12", "A13"],
    ],
)
def test_codes_and_words_are_not(labels):
    assert order_of(labels) is None


def test_a_stray_range_among_codes_orders_nothing():
    postcodes = [f"0{code}" for code in range(2100, 2120)] * 12 + ["02134-5678"]
    assert find_order(pd.Series(postcodes, dtype="str"), None) is None
    telephones = [f"{100 + number}-{5000 + number}" for number in range(800)]
    assert find_order(pd.Series(telephones, dtype="str"), None) is None


def test_words_and_codes_stand_outside_the_order():
    order = order_of(["<25", "25-74", ">74", "8888", "Exempt"])
    assert (order.labels, order.others) == (("<25", "25-74", ">74"), ("8888", "Exempt"))


def test_a_rare_range_is_not_stored_and_ranks_with_its_neighbour():
    order = find_order(pd.Series(BANDS[1:4] * 12 + ["Under 520", "700+"] * 9, dtype="str"), None)
    assert order.labels == tuple(BANDS[1:4])
    assert [order.rank(key) for key in ("under 520", "700+", "600", "640")] == [0, 2, 1, 2]
    assert np.isnan(order.rank("declined"))


def test_measurements_with_an_open_end_keep_their_order():
    values = np.sort(np.random.default_rng(0).gamma(2, 2, 1000)).round(3)
    cells = ["<0.5" if value < 0.5 else str(value) for value in values]
    frame = applicants(1000).assign(level=cells)
    [column] = (each for each in prepared(frame).schema.features if each.name == "level")
    ranks = column.coerce(cells)
    assert (np.diff(ranks) >= 0).all() and ranks[-1] >= 15


def test_categorical_keeps_ranges_unordered():
    found = kinds(prepared(applicants(400), categorical="band"))
    assert (found["band"], found["years"], found["grade"]) == ("category", "ordered", "category")


def test_a_declared_order_says_what_it_lacks_and_what_no_row_has():
    notes = " ".join(prepared(applicants(400), order={"grade": ["poor", "Fiar", "good"]}).notes)
    assert "lists 'Fiar', which no row has" in notes and "lacks 'Fair'" in notes


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ({"grade": ["a", "b"]}, "No row of 'grade'"),
        ({"grade": ["Poor", "poor"]}, "each label once"),
        ({"grad": GRADES}, "'grade'"),
    ],
)
def test_a_wrong_order_is_refused(order, message):
    with pytest.raises(InputError, match=message):
        prepared(applicants(400), order=order)


def test_a_direction_on_a_plain_category_names_the_remedy():
    with pytest.raises(InputError, match=r"order: \{grade:"):
        declared_directions(settings_for(increasing="grade"), prepared(applicants(400)).schema)


@pytest.mark.parametrize(("name", "labels"), [("band", BANDS), ("years", YEARS), ("grade", GRADES)])
def test_points_rise_along_the_order(name, labels):
    rows = applicants().iloc[[0] * len(labels)].assign(**{name: labels})
    points = card().decisions(rows).points
    assert (np.diff(points) >= 0).all() and points[-1] > points[0]


def test_the_card_and_the_reasons_give_the_users_labels():
    model = card()
    bins = [row.bin.split("; ")[0] for row in points_table(model).rows if row.column == "band"]
    assert bins == [*BANDS, "Exempt"]
    rows = {"band": ["under 520", "exempt"], "years": ["14", "14"], "grade": ["Fair", "Fair"]}
    low, exempt = (reasons[0] for reasons in explain(model, rows, model.inputs(rows)))
    assert (low.value, exempt.value) == ("under 520", "exempt")
    assert "'under 520', which is lower than" in low.text
    assert "'exempt', which scores lower" in exempt.text


@pytest.mark.parametrize("dialect", TESTED)
def test_the_query_decides_as_the_model_or_not_at_all(dialect):
    model, rows = card(), applicants(300).astype(object)
    rows.loc[:5, "years"] = ["7.5", "45", None, "declined", " >30", "40-50"]
    rows.loc[6:7, "grade"] = ["GOOD", "superb"]
    expected = predicted(model, rows)
    for answers in expected.values():
        answers[5] = None
    with connected(dialect) as database:
        assert database.decide(model, rows) == expected
