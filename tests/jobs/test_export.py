"""The exported query against `predict`, on real databases."""

import os
import sqlite3
import unicodedata
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
import sqlglot

from fairops.learners.base import Task
from fairops.learners.merging import in_points
from fairops.learners.table import fit_learner
from fairops.model.card import Bins
from fairops.model.column import Column
from fairops.model.comparison import with_reasons
from fairops.model.model import Model
from fairops.model.points_table import points_table
from fairops.model.reasons import explain
from fairops.model.rules import Inputs, Points, Threshold
from fairops.tables.sql import DIALECTS, query_for
from tests.deploy.making import registered
from tests.jobs.test_team import INITDB, postgresql
from tests.model.cards import COLUMNS, TOWN, TOWNS, applicants, card, training
from tests.support import run

TYPES = {"number": "DOUBLE PRECISION", "category": "TEXT", "boolean": "BOOLEAN", "date": "DATE"}


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request):
    """A dialect, and a connection that speaks it."""
    if request.param != "postgres":
        connect = sqlite3.connect if request.param == "sqlite" else duckdb.connect
        with closing(connect(":memory:")) as connection:
            yield request.param, connection
        return
    if not INITDB and not os.environ.get("CI"):
        pytest.skip("needs PostgreSQL's server programs")
    psycopg = pytest.importorskip("psycopg")
    with postgresql() as address:
        address = f"{address.replace('+psycopg', '')}/runs"
        with psycopg.connect(address, autocommit=True) as connection:
            yield request.param, connection


def selected(database, query, frame, read=COLUMNS):
    dialect, connection = database
    names = {'"' + c.name.replace('"', '""') + '"': TYPES[c.kind] for c in read}
    columns = ", ".join(f"{name} {kind}" for name, kind in names.items())
    connection.execute("DROP TABLE IF EXISTS applicants")
    connection.execute(f"CREATE TABLE applicants (id INTEGER, {columns})")
    marks = ", ".join(["%s" if dialect == "postgres" else "?"] * (1 + len(names)))
    rows = list(frame[[column.name for column in read]].astype(object).itertuples(name=None))
    writer = connection.cursor() if dialect == "postgres" else connection
    writer.executemany(f"INSERT INTO applicants VALUES ({marks})", rows)
    found = connection.execute(query)
    table = pd.DataFrame(
        found.fetchall(), columns=[each[0] for each in found.description], dtype=object
    )
    return (table.sort_values("id").drop(columns="id") if "id" in table else table).to_dict("list")


def predicted(model, frame):
    answers, reasons = model.decisions(frame), explain(model, frame, model.inputs(frame))
    expected = {
        "decision": answers.decision,
        "points": answers.points.tolist(),
        "tier": answers.tier,
    }
    for n in range(4):
        expected[f"reason_{n + 1}"] = [own[n].code if own[n:] else None for own in reasons]
        expected[f"reason_{n + 1}_points"] = [own[n].weight if own[n:] else None for own in reasons]
    return expected


def awkward(model, rows=500):
    rng, frame = np.random.default_rng(0), applicants(rows, seed=9).astype(object)
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}

    def spellings(words):
        forms = (str.upper, str.title, lambda w: w.translate(wide), lambda w: f"\t {w}\xa0\r\n")
        forms += (
            lambda w: w.replace(" ", " \u2003" * 9),
            lambda w: unicodedata.normalize("NFD", w),
        )
        blanks = [None, "", "  ", "N/A", "?", "unseen", "ñ"]
        return [
            *(one(other(word)) for word in words for one in forms for other in forms[::2]),
            *blanks,
        ]

    odd = {
        "job": spellings(["care", "trade", "none given"]),
        TOWN: spellings(TOWNS),
        "term": ["36", "36.0", "036", "48", "48.00", "48  MONTHS", "1.50", "1,5x", "360", None],
        "hours": [999],
        "months clean": [-7, -8, -9, -0.5, -0.0],
        "owner": [None],
        "opened": [None, "1969-12-31", "2024-02-29"],
        "applied": [None],
    }
    for column in model.card.bins.columns:
        feature = model.encoder.features[column.positions[0]]
        if feature.form == "number" and feature.column != "owner":
            edges = [np.nextafter(cut, to) for cut in column.cuts for to in (-1e9, cut, 1e9)]
            odd.setdefault(feature.column, []).extend(
                [*map(float, edges), None, np.nan, 1e40, -1e40]
            )
    for name, values in odd.items():
        chosen = rng.permutation(rows)[: rows // 2]
        frame.loc[chosen, name] = np.resize(np.array(values, object), len(chosen))
    return frame


@pytest.mark.parametrize("within", [False, True])
def test_the_query_gives_predict_s_decision_points_tier_and_reasons(database, within):
    model = card(within, worded=within)
    keep = ["id"] if within or database[0] == "postgres" else []  # whose tables have no order
    frame, query = (
        awkward(model),
        query_for(model, model.card, database[0], "applicants", keep, []),
    )
    assert len(model.card.bins.columns) >= 10
    assert selected(database, query, frame) == predicted(model, frame)


def test_a_long_list_of_numbered_codes_is_cut_into_ranges_that_the_query_keeps(database):
    rng, columns = (
        np.random.default_rng(0),
        (COLUMNS[0], Column("job", "category", missing=("9999",))),
    )
    jobs = np.where(
        rng.random(3000) < 0.5, rng.integers(60, size=3000) * 150, rng.integers(9000, size=3000)
    )
    merit = 3 * (jobs < 3000) - 1.5 + 3 * (jobs % 900 == 0) + rng.logistic(size=3000)
    frame = applicants().assign(job=[f"{job:04}" for job in jobs])
    schema, features, labels = training(
        frame.assign(repaid=np.where(merit > 0, "good", "bad")), columns=columns
    )
    rule, _ = in_points(Threshold(fit_learner(Task(features, labels), {"learner": "scorecard"})))
    model = with_reasons(Model("baseline", schema, features.encoder, rule), Inputs(features.matrix))
    ranges = [row.bin for row in points_table(model).rows if row.column == "job, by range of codes"]
    assert any(words.startswith("3000 ") for words in ranges) and "any other" in str(ranges)

    odd = "17|0017|17.0| 17 |\uff11\uff17|2999|3000|8001.00|9999|900|17.5|0017.0|-17|1.7.0|x17"
    odd += "|.0|.||N/A"
    odd = [*odd.split("|"), "9" * 30, None]
    new = applicants(len(odd), seed=3).assign(job=np.array(odd, object))
    query = query_for(model, model.card, database[0], "applicants", ["id"], [])
    expected = predicted(model, new)
    del expected["tier"]
    assert selected(database, query, new, columns) == expected
    assert expected["decision"][0] == "good" and expected["decision"][7] == "bad"  # both unseen


def test_text_in_sqlite_s_numbers_is_read_and_a_column_that_is_absent_is_an_error():
    model, frame = card(), applicants(3).assign(income=["", "NA", "61000"], owner=["Yes", "n", "?"])
    query = query_for(model, model.card, "sqlite", "applicants", ["id"], [])
    with closing(sqlite3.connect(":memory:")) as connection:
        assert selected(("sqlite", connection), query, frame) == predicted(model, frame)
        refused = selected(("sqlite", connection), query, frame.assign(owner="perhaps"))
        assert all(cell is None for cells in refused.values() for cell in cells)
        connection.execute("ALTER TABLE applicants DROP COLUMN income")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(query)


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "oracle", "snowflake", "spark", "tsql"])
def test_other_dialects_get_one_statement_in_which_names_stay_names(dialect):
    query = query_for(card(), card().card, dialect, "lending.a b", [], ["one\nDROP TABLE t;"])
    [statement] = sqlglot.parse(query, dialect)
    assert dialect in DIALECTS and statement.key == "select"
    assert TOWN in {column.name for column in statement.find_all(sqlglot.exp.Column)}


def test_export_obeys_the_registry_and_names_the_version_and_its_limits(store, monkeypatch):
    monkeypatch.setattr("tests.deploy.making.loans", applicants)
    registered(card(), verdict="inconclusive")
    registered(replace(card(), rule=card().calibrated, tiers=()))
    refused = run("export", "loans/1", "--format", "sql", "--out", "card.sql")
    assert refused.status and "--allow-uncertified" in refused.stderr
    assert "--learners scorecard" in run("export", "loans/2", "--out", "card.sql").stderr
    export = ("export", "loans/1", "--allow-uncertified", "--out")
    assert "Did you mean" in run(*export, "card.sql", "--dialect", "duckbd").stderr
    assert not (store / "card.sql").exists()

    assert run(*export, "card.sql", "--format", "sql", "--keep", "id").status == 0
    query, frame = (store / "card.sql").read_text(), applicants(50, seed=1)
    with closing(sqlite3.connect(":memory:")) as connection:
        assert selected(("sqlite", connection), query, frame) == predicted(card(), frame)
    assert '"income": a number' in query

    assert (
        run(*export, "card.csv", "--format", "table").status
        == run(*export, "card.xlsx").status
        == 0
    )
    table, sheet = pd.read_csv("card.csv"), openpyxl.load_workbook("card.xlsx").active
    assert table["points"][table["kind"] == "cut-off"].tolist() == [
        600,
        *card().card.cut_offs(card().tiers),
    ]
    assert not table["bin"].str.startswith("=").any() and sheet.max_row == len(table) + 1
    assert all(cell.data_type != "f" for row in sheet.rows for cell in row)
    for text in (query, table.to_csv()):
        assert all(words in text for words in ("loans/1", "inconclusive", "parity_difference<=0.1"))


def test_a_card_with_no_columns_gives_every_row_its_base_points(database):
    flat = Points(Bins(()), np.zeros((1, 0), int), np.array([610]), 600)
    model, frame = replace(card(), rule=flat, comparison=None), applicants(3)
    query = query_for(model, flat, database[0], "applicants", [], [])
    assert selected(database, query, frame) == predicted(model, frame)
