"""The exported query against `predict`, on real databases."""

import json
import re
import sqlite3
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sqlglot

from fairops.errors import InputError
from fairops.learners.base import Task
from fairops.learners.points import in_points
from fairops.learners.table import fit_learner
from fairops.model.card import Bins
from fairops.model.column import Column
from fairops.model.comparison import with_reasons
from fairops.model.file import loads
from fairops.model.model import Model
from fairops.model.points_table import points_table
from fairops.model.rules import Inputs, Points, Threshold
from fairops.tables.deciding import read_for
from fairops.tables.sql import query_for
from fairops.tables.sql.dialects import DIALECTS, TESTED
from tests.databases import connected, predicted
from tests.deploy.making import registered
from tests.model.cards import COLUMNS, TOWN, TOWNS, applicants, card, training
from tests.support import run


@pytest.fixture(scope="module", params=TESTED)
def database(request):
    with connected(request.param) as database:
        yield database


def awkward(model, rows=500):
    rng, frame = np.random.default_rng(0), applicants(rows, seed=9).astype(object)
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}

    def spellings(words):
        cases = (str, str.upper, str.title)
        forms = (
            lambda word: word.translate(wide) if word.isascii() else word,
            lambda word: f"\t {word}\xa0\r\n",
            lambda word: word.replace(" ", " \u2003" * 9),
            lambda word: unicodedata.normalize("NFD", word),
        )
        blanks = [None, "", "  ", "N/A", "?", "unseen", "ñ", "Zurich"]
        return [form(case(word)) for word in words for form in forms for case in cases] + blanks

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
    frame = awkward(model)
    assert len(model.card.bins.columns) >= 10
    assert database.decide(model, frame) == predicted(model, frame)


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

    odd = "17|0017|17.0| 17 |2999|3000|8001.00|9999|900|17.5|0017.0|-17|1.7.0|x17"
    odd += "|.0|.||N/A"
    odd = [*odd.split("|"), "9" * 30, None]
    new = applicants(len(odd), seed=3).assign(job=np.array(odd, object))
    expected = predicted(model, new)
    assert database.decide(model, new) == expected
    assert expected["decision"][0] == "good" and expected["decision"][6] == "bad"  # both unseen


@pytest.mark.parametrize(
    ("name", "text", "decimal"),
    [
        ("income", "41,000.00", "point"),
        ("income", "41 000", "point"),
        ("income", "41.000", "comma"),
        ("income", "refused", "point"),
        ("opened", "12/31/21 or so", None),
        ("owner", "perhaps", None),
    ],
)
def test_text_that_sql_cannot_read_gives_no_decision_or_an_error(database, name, text, decimal):
    columns = tuple(replace(c, decimal=decimal) if c.name == name else c for c in COLUMNS)
    model = replace(card(), schema=replace(card().schema, features=columns))
    database.store(applicants(3).assign(**{name: text}), columns, {name: "TEXT"})
    query = query_for(model, model.card, database.dialect, "applicants", [], [])
    if database.dialect in ("duckdb", "postgres") and name != "owner":
        with pytest.raises(Exception, match=r"(?i)conver|invalid input|operator|no function"):
            database.select(query)
    else:
        assert all(cells == [None] * 3 for cells in database.select(query).values())


def test_sqlite_reads_a_file_s_plain_text_and_an_absent_column_is_an_error():
    model, frame = card(), applicants(3).assign(income=["", "NA", "61000"], owner=["Yes", "n", "?"])
    with connected("sqlite") as database:
        assert database.decide(model, frame, {"number": "TEXT"}) == predicted(model, frame)
        database.run("ALTER TABLE applicants DROP COLUMN income")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.select(query_for(model, model.card, "sqlite", "applicants", [], []))


def test_a_card_that_an_earlier_release_stored_exports_as_it_decides(database):
    folder = Path(__file__).parents[1] / "model" / "stored" / "format-3"
    model = loads((folder / "plugin-scorecard.zip").read_bytes())
    frame = pd.DataFrame(json.loads((folder / "rows.json").read_text()))
    stored = read_for(model, frame).reset_index(drop=True).astype(object)
    stored = stored.where(stored.notna(), None)
    assert database.decide(model, stored, {"boolean": "TEXT"}) == predicted(model, frame)


def test_a_reviewer_finds_each_range_of_the_points_table_under_its_column_s_name():
    query = query_for(card(), card().card, "postgres", "applicants", [], [])
    lines = re.search(r'(?s)WHEN "income" IS NULL.*?END AS "income_points"', query)[0]
    cuts = [f"{int(cut):,}" for cut in re.findall(r'"income" < (\d+)', lines)]
    points = [int(each) for each in re.findall(r"(?:THEN|ELSE) (\d+)", lines)][1:]
    rows = [row for row in points_table(card()).rows if row.column == "income"][: len(points)]
    assert points == [row.points for row in rows] and len(cuts) > 2
    assert all(f"under {cut}" in row.bin for cut, row in zip(cuts, rows[:-1], strict=True))
    assert len(sqlglot.parse_one(query, "postgres").ctes) <= 6


def test_names_that_the_query_would_use_itself_can_be_kept(database):
    names = ["total", "row", "code", "income", "income_points", "x" * 60]
    frame = applicants(20).assign(**{name: range(20) for name in names if name != "income"})
    extra = [Column(name, "number") for name in names if name != "income"]
    database.store(frame, [*COLUMNS, *extra])
    query = query_for(card(), card().card, database.dialect, "applicants", ["id", *names], [])
    assert database.select(query) == frame[names].to_dict("list") | predicted(card(), frame)


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "redshift", "snowflake", "spark"])
def test_other_dialects_get_one_statement_that_says_whether_it_is_tested(dialect):
    query = query_for(card(), card().card, dialect, "lending.a b", [], ["one\nDROP TABLE t;"])
    [statement] = sqlglot.parse(query, dialect)
    assert dialect in DIALECTS and statement.key == "select"
    names = {column.name for column in statement.find_all(sqlglot.exp.Column)}
    assert {TOWN, "INCOME" if dialect == "snowflake" else "income"} <= names
    assert query.startswith("-- UNTESTED") == (dialect != "mysql")


@pytest.mark.parametrize("dialect", ["oracle", "tsql", "fabric"])
def test_a_dialect_that_is_known_to_fail_is_refused(dialect):
    with pytest.raises(InputError, match="table of points instead"):
        query_for(card(), card().card, dialect, "applicants", [], [])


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
    with connected("sqlite") as database:
        database.store(frame, COLUMNS)
        assert database.select(query) == predicted(card(), frame)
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
    assert database.decide(model, frame) == predicted(model, frame)
