"""Keeps a SQLite store working after its folder is moved or copied.

MLflow records absolute artifact paths, and has no call that changes them.
"""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

_ARTIFACTS = "mlruns"  # beside the database
_HOME_TAG = "fairops.home"  # on the oldest experiment: where the database was when last opened
_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_unrecorded: dict[Path, set[Path]] = {}  # the former homes of each database that is read-only


def artifact_root(home: Path) -> str:
    """As MLflow must be given it: it decodes even a plain path, as if that were a URL."""
    return (home / _ARTIFACTS).as_posix().replace("%", "%25") + "/"


def follow_move(database: Path, *, claim: bool) -> None:
    """Point the artifact paths at the database's present folder. `claim` starts keeping track."""
    here = database.parent
    with closing(sqlite3.connect(database, timeout=60)) as sql:
        found = sql.execute("SELECT value FROM experiment_tags WHERE key = ?", (_HOME_TAG,))
        homes = {Path(value) for (value,) in found}
        if not (homes or claim) or (homes == {here} and len(_spellings(here)) == 1):
            return
        if not (here / _ARTIFACTS).exists() and any((h / _ARTIFACTS).exists() for h in homes):
            return  # the database moved alone, and its artifacts are where it says
        try:
            with sql:
                _record(sql, homes | {here}, here)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_READONLY:
                raise
            _unrecorded[database] = homes


def present_location(database: Path, location: str) -> str:
    """Where a recorded location is now, though the database could not be told of its move."""
    for home in _unrecorded.get(database, ()):
        location = _moved(location, home, database.parent)
    return location


def _record(sql: sqlite3.Connection, homes: set[Path], here: Path) -> None:
    sql.execute("BEGIN IMMEDIATE")  # two that read first would deadlock when both came to write
    for table, column in _PATHS:
        changes = [
            (new, row)
            for row, old in sql.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
            for home in homes
            if old and (new := _moved(old, home, here)) != old
            # Files that MLflow has put under a decoded name stay there. New runs' do not.
            if table == "experiments" or Path(unquote(new)).exists() or not _has_strayed(old, home)
        ]
        sql.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", changes)
    sql.execute("DELETE FROM experiment_tags WHERE key = ?", (_HOME_TAG,))
    sql.execute(
        "INSERT INTO experiment_tags (key, value, experiment_id) "
        "SELECT ?, ?, min(experiment_id) FROM experiments",
        (_HOME_TAG, str(here)),
    )


def _spellings(home: Path) -> set[str]:
    """Ours, and that of the experiments that MLflow makes itself."""
    return {artifact_root(home), f"{(home / _ARTIFACTS).as_posix()}/"}


def _moved(location: str, home: Path, here: Path) -> str:
    root = next((root for root in _spellings(home) if location.startswith(root)), None)
    return artifact_root(here) + location.removeprefix(root) if root else location


def _has_strayed(location: str, home: Path) -> bool:
    path = Path(unquote(location))
    return not path.is_relative_to(home) and path.exists()
