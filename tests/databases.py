"""The databases that the exported query is tested on. Each server is the test's own."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
import pytest
from sqlglot import exp

from fairops.model.reasons import explain
from fairops.tables.sql import query_for
from tests.jobs.test_team import INITDB, postgresql

MARIADB = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
_TYPES = {"number": "DOUBLE PRECISION", "boolean": "BOOLEAN", "date": "DATE"}
_TYPES |= {"category": "TEXT", "ordered": "TEXT"}


@dataclass
class Database:
    dialect: str
    connection: Any

    def run(self, statement, rows=None):
        cursor = self.connection if self.dialect == "duckdb" else self.connection.cursor()
        if rows is None:
            cursor.execute(statement)
        else:
            cursor.executemany(statement, rows)
        return cursor

    def store(self, frame, columns, types=None):
        """Make the table `applicants`. `types` overrules a kind's or a column's usual type."""
        types = _TYPES | (types or {})
        declared = [
            f"{exp.to_identifier(column.name, quoted=True).sql(self.dialect)} "
            + types.get(column.name, types[column.kind])
            for column in columns
        ]
        self.run("DROP TABLE IF EXISTS applicants")
        self.run(f"CREATE TABLE applicants (id INTEGER, {', '.join(declared)})")
        cells = frame[[column.name for column in columns]].astype(object)
        if self.dialect == "mysql":  # which has no NaN
            cells = cells.where(cells.notna(), None)
        mark = "%s" if self.dialect in ("mysql", "postgres") else "?"
        marks = ", ".join([mark] * (1 + len(columns)))
        self.run(f"INSERT INTO applicants VALUES ({marks})", list(cells.itertuples(name=None)))

    def select(self, query):
        """The query's answers by column, without the key."""
        found = self.run(query)
        names = [each[0] for each in found.description]
        table = pd.DataFrame(list(found.fetchall()), columns=names, dtype=object)
        if "id" in table:
            table = table.sort_values("id").drop(columns="id")
        return table.to_dict("list")

    def decide(self, model, frame, types=None):
        self.store(frame, model.schema.features, types)
        return self.select(query_for(model, model.card, self.dialect, "applicants", ["id"], []))


def predicted(model, frame):
    """The model's own answers, in the form that `Database.select` gives."""
    answers, reasons = model.decisions(frame), explain(model, frame, model.inputs(frame))
    expected = {
        "decision": answers.decision,
        "points": answers.points.tolist(),
        "tier": answers.tier,
    }
    for n in range(4):
        expected[f"reason_{n + 1}"] = [found[n].code if found[n:] else None for found in reasons]
        expected[f"reason_{n + 1}_points"] = [
            found[n].weight if found[n:] else None for found in reasons
        ]
    return {name: cells for name, cells in expected.items() if cells is not None}


@contextmanager
def connected(dialect):
    """A `Database`. Outside CI, the test is skipped if its server is not installed."""
    is_absent = {"postgres": not INITDB, "mysql": not MARIADB}.get(dialect)
    if is_absent and not os.environ.get("CI"):
        pytest.skip(f"needs the server programs of {dialect}")
    connect = {"sqlite": _sqlite, "duckdb": _duckdb, "postgres": _postgres, "mysql": _mariadb}
    with connect[dialect]() as connection:
        yield Database(dialect, connection)


def _sqlite():
    return closing(sqlite3.connect(":memory:"))


def _duckdb():
    return closing(duckdb.connect(":memory:"))


@contextmanager
def _postgres():
    psycopg = pytest.importorskip("psycopg")
    with postgresql() as address:
        address = f"{address.replace('+psycopg', '')}/runs"
        with psycopg.connect(address, autocommit=True) as connection:
            yield connection


@contextmanager
def _mariadb():
    import pymysql

    with TemporaryDirectory() as folder:
        socket, log = Path(folder, "socket"), Path(folder, "log")
        options = [f"--datadir={folder}", f"--socket={socket}", f"--log-error={log}"]
        options += ["--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=4M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        server = subprocess.Popen([MARIADB, "--no-defaults", *options])
        try:
            deadline = time.monotonic() + 120
            while not socket.exists():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            with pymysql.connect(unix_socket=str(socket), user="root", autocommit=True) as client:
                client.cursor().execute("CREATE DATABASE lending CHARACTER SET utf8mb4")
                client.select_db("lending")
                yield client
        finally:
            server.kill()
            server.wait()
