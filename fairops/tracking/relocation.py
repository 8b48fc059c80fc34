"""Keeps a SQLite store working after its folder is moved or copied.

MLflow records absolute artifact paths, and has no call that changes them.
"""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

ARTIFACTS = "mlruns"  # beside the database
_HOME_TAG = "fairops.home"  # on the oldest experiment: where the database was when last opened
_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def follow_move(database: Path, *, claim: bool) -> None:
    """Point the artifact paths at the database's present folder. `claim` starts keeping track."""
    here = database.parent
    with closing(sqlite3.connect(database, timeout=60)) as sql, sql:
        found = sql.execute("SELECT value FROM experiment_tags WHERE key = ?", (_HOME_TAG,))
        homes = {Path(value) for (value,) in found}
        if homes == {here} or not (homes or claim):
            return
        for home in homes:
            old, new = home / ARTIFACTS, here / ARTIFACTS
            if old.exists() and not new.exists():
                return  # the database moved alone, and its artifacts are where it says
            for table, column in _PATHS:
                sql.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old.as_posix()}/", "new": f"{new.as_posix()}/"},
                )
        sql.execute("DELETE FROM experiment_tags WHERE key = ?", (_HOME_TAG,))
        sql.execute(
            "INSERT INTO experiment_tags (key, value, experiment_id) "
            "SELECT ?, ?, min(experiment_id) FROM experiments",
            (_HOME_TAG, str(here)),
        )
