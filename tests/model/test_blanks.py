"""A blank that training never saw never helps, and a model needs only the columns that move it."""

import sqlite3
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fairops.learners.base import Task
from fairops.learners.table import default_learner, fit_learner
from fairops.model import file
from fairops.model.comparison import with_reasons
from fairops.model.model import Model
from fairops.model.points_table import points_table
from fairops.model.reasons import explain
from fairops.model.rules import Inputs, Threshold
from fairops.model.unknown import LOWERED, unknown_values
from fairops.tables.sql import query_for

from .cards import COLUMNS, DIRECTIONS, TOWN, applicants, card, training

# Training had blanks in none of these.
FULL = ["income", "hours", TOWN, "term", "months clean", "late_1", "owner", "applied"]
WAYS = tuple((name, "increasing" if s > 0 else "decreasing") for name, s in DIRECTIONS.items())


@cache
def model_of(learner):
    if learner.startswith("card"):
        return replace(card(within=learner == "card within"), worst_blanks=True, directions=WAYS)
    schema, features, labels = training()
    params = default_learner(learner, len(labels))
    rule = Threshold(fit_learner(Task(features, labels), params))
    return Model("baseline", schema, features.encoder, rule, rule, WAYS, worst_blanks=True)


def margins(model, rows):
    return model.rule.margin(model.inputs(rows))


@pytest.mark.parametrize("learner", ["card", "card within", "logistic", "lightgbm", "mlp"])
def test_no_value_does_worse_than_a_blank(learner):
    model, rows = model_of(learner), applicants(300, seed=1)
    # A network is searched on a grid, between whose points it may dip a little.
    slack = 0.02 if learner == "mlp" else 1e-9
    for name in FULL:
        blank = margins(model, rows.assign(**{name: None}))
        assert (blank <= margins(model, rows) + slack).all(), name
    assert (margins(model, rows.assign(**dict.fromkeys(FULL))) < margins(model, rows)).all()


def test_a_blank_earns_exactly_the_fewest_points_of_its_column():
    model, rows = model_of("card"), applicants(1, seed=1)
    for name in ("income", "hours", TOWN, "months clean"):
        values = applicants()[name].unique()
        each = model.decisions(rows.iloc[[0] * len(values)].assign(**{name: values})).points
        assert model.decisions(rows.assign(**{name: None})).points == [each.min()]


def test_a_blank_that_training_saw_keeps_what_was_learnt():
    model, rows = model_of("lightgbm"), applicants(200, seed=1).assign(debts=None)
    np.testing.assert_array_equal(
        margins(model, rows), margins(replace(model, worst_blanks=False), rows)
    )


def test_a_row_is_decided_alike_alone_and_in_a_batch_and_after_saving():
    model, rows = model_of("lightgbm"), applicants(12, seed=1)
    rows = rows.astype(object).mask(np.random.default_rng(0).random(rows.shape) < 0.3, None)
    alone = [margins(model, rows.iloc[[row]])[0] for row in range(len(rows))]
    np.testing.assert_array_equal(margins(file.loads(file.dumps(model)), rows), alone)


def test_such_a_blank_is_reported_once_and_is_a_reason():
    model = model_of("card")
    rows = applicants(3, seed=1).assign(income=[None, 40_000, None], term=["036", None, "036"])
    inputs = model.inputs(rows)
    found = [(u.column, u.rows.tolist(), u.treatment) for u in unknown_values(model, rows, inputs)]
    assert found == [("income", [0, 2], LOWERED), ("term", [1], LOWERED)]
    assert explain(model, rows, inputs)[0][0].code == "income missing"


@pytest.mark.parametrize("learner", ["card", "card within"])
def test_the_query_gives_a_blank_the_same_points(learner):
    model, rows = model_of(learner), applicants(200, seed=1)
    is_blank = np.random.default_rng(0).random((len(rows), len(FULL))) < 0.2
    rows[FULL] = rows[FULL].astype(object).mask(is_blank, None)
    with sqlite3.connect(":memory:") as database:
        rows.convert_dtypes().to_sql("people", database)
        query = query_for(model, model.card, "sqlite", "people", ["index"], [])
        found = pd.read_sql(query, database).sort_values("index")
    np.testing.assert_array_equal(found["points"], model.decisions(rows).points)
    reasons = explain(model, rows, model.inputs(rows))
    assert found["reason_1"].tolist() == [each[0].code for each in reasons]


@pytest.mark.parametrize("learner", ["card", "card within"])
def test_the_points_table_puts_missing_in_the_lowest_bin(learner):
    table = pd.DataFrame(points_table(model_of(learner)).rows).fillna({"stratum": ""})
    for _, bins in table[table["column"].isin(FULL)].groupby(["stratum", "column"]):
        is_missing = bins["bin"].str.contains("missing")
        assert bins["points"][is_missing].tolist() == [bins["points"].min()]


@pytest.mark.parametrize("learner", ["scorecard", "logistic", "lightgbm"])
def test_a_trimmed_model_needs_only_what_moves_it_and_decides_alike(learner):
    frame = applicants().assign(hours=40, term="036")  # no learner can use these
    schema, features, labels = training(frame, columns=COLUMNS[::-1])
    rule = Threshold(fit_learner(Task(features, labels), default_learner(learner, len(labels))))
    whole = Model("baseline", schema, features.encoder, rule, rule, (("hours", "increasing"),))
    model = with_reasons(whole.trimmed(), Inputs(features.matrix))
    assert "hours" not in model.columns and "income" in model.columns and not model.directions
    assert "hours" not in str(model.encoder)
    rows = applicants(200, seed=1)
    needed = rows[list(model.columns)]
    np.testing.assert_array_equal(model.decisions(needed).score, whole.decisions(rows).score)
    reasons = explain(model, needed, model.inputs(needed))
    assert {reason.column for each in reasons for reason in each} <= set(model.columns)
