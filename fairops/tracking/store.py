"""Opening MLflow's store, and keeping an SQLite one working after its folder is moved or copied."""

from __future__ import annotations

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlparse

from filelock import FileLock
from sqlalchemy import URL, make_url

from ..errors import InputError
from ..output.redaction import redact
from .client import Client

_POOL = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"
_ARTIFACTS = "mlruns"  # beside the database
_HOME_TAG = "fairops.home"  # on the oldest experiment: where the database was when last opened
# MLflow records absolute artifact paths in these columns, and has no call that changes them.
_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_unrecorded_moves: dict[
    Path, set[Path]
] = {}  # the former homes of a database that could not be updated

# MLflow's own patience with a server that is down is four minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "4")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
# It would print the server's address, password included, for every trial.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def _without_passwords(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True


for _handler in logging.getLogger("mlflow").handlers:
    _handler.addFilter(_without_passwords)
# It logs a failure of the database with a traceback and the SQL, and then raises it as well.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


def tracking_uri() -> str:
    """`MLFLOW_TRACKING_URI`, else SQLite in the working directory."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _address(Path("mlflow.db").resolve())


def database() -> Path | None:
    """The store's file, if it is SQLite."""
    uri = tracking_uri()
    return Path(make_url(uri).database or "").resolve() if uri.startswith("sqlite:") else None


def store_folder() -> Path:
    """Where the files that go with the store are kept."""
    return path.parent if (path := database()) else Path.cwd()


def open_store(*, create: bool = False) -> Client:
    """A client for runs and the registry. Only a command that starts a run may `create` a store."""
    uri = tracking_uri()
    _refuse_unity_catalog(os.environ.get("MLFLOW_REGISTRY_URI") or uri)
    if path := database():
        if not path.exists() and not create:
            raise InputError(
                f"There is no MLflow store at {path}. Run this in the folder where you ran "
                "`fairops tune`, or set MLFLOW_TRACKING_URI."
            )
        if not path.exists():
            _create(path)
        uri = _address(path, uri)
    client = Client(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
    if path:
        _follow_move(path, claim=create)
    return client


def _refuse_unity_catalog(registry_uri: str) -> None:
    if (urlparse(registry_uri).scheme or registry_uri) in ("databricks-uc", "uc"):
        raise InputError(
            "fairops cannot use Unity Catalog as its registry: a version's verdict is in its tags, "
            "which Unity Catalog leaves out of searches. Set MLFLOW_REGISTRY_URI to an MLflow "
            "server or database."
        )


def _address(path: Path, like: str = "sqlite://") -> str:
    # Always absolute: MLflow caches connections by address, whatever the working directory.
    return URL.create("sqlite", database=str(path), query=make_url(like).query).render_as_string()


def _create(path: Path) -> None:
    """Create an SQLite store under a temporary name, and rename it once it is complete.

    Neither a crash nor a second run can then meet a database with half of its tables.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"), TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        if not path.exists():
            draft = Path(folder) / path.name
            # A pool would keep the file open, and Windows does not rename an open file.
            pool, os.environ[_POOL] = os.environ.get(_POOL, ""), "NullPool"
            try:
                Client(_address(draft), _address(draft)).search_registered_models()
            finally:
                os.environ[_POOL] = pool
            draft.replace(path)


def artifact_root(home: Path) -> str:
    """The artifact folder beside a database, with `%` escaped, since MLflow decodes any path."""
    return (home / _ARTIFACTS).as_posix().replace("%", "%25") + "/"


def present_location(location: str) -> str:
    """A recorded artifact location, corrected for any move that could not be written down."""
    if path := database():
        for home in _unrecorded_moves.get(path, ()):
            location = _moved(location, home, path.parent)
    return location


def _follow_move(database: Path, *, claim: bool) -> None:
    """Point the artifact paths at the database's present folder. `claim` starts keeping track."""
    here = database.parent
    homes: set[Path] = set()
    try:
        with closing(sqlite3.connect(database, timeout=60)) as sql, sql:
            rows = sql.execute("SELECT value FROM experiment_tags WHERE key = ?", (_HOME_TAG,))
            homes = {Path(value) for (value,) in rows}
            is_tracked = bool(homes) or claim
            is_up_to_date = homes == {here} and len(_spellings(here)) == 1
            if not is_tracked or is_up_to_date:
                return
            if not (here / _ARTIFACTS).exists() and any(
                (home / _ARTIFACTS).exists() for home in homes
            ):
                return  # the database moved alone, and its artifacts are where it says
            _rewrite_paths(sql, homes | {here}, here)
    except sqlite3.OperationalError as error:
        code = error.sqlite_errorcode & 0xFF
        if code not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_ERROR):
            raise
        _unrecorded_moves[database] = homes
        if code == sqlite3.SQLITE_ERROR and homes - {here}:
            logging.getLogger(__name__).warning(
                "This store has been moved, and fairops cannot update the paths in this version "
                f"of MLflow's tables ({error}). Its models still decide, but move it back to "
                f"{min(homes)} before you tune in it."
            )


def _rewrite_paths(sql: sqlite3.Connection, homes: set[Path], here: Path) -> None:
    """Rewrite the artifact paths under any of `homes` to lie under `here`, the new home."""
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
    """The ways in which the artifact root under `home` is written: by fairops, and by MLflow."""
    return {artifact_root(home), f"{(home / _ARTIFACTS).as_posix()}/"}


def _moved(location: str, home: Path, here: Path) -> str:
    """The location with `here` in place of `home`. One outside `home` stays as it is."""
    root = next((root for root in _spellings(home) if location.startswith(root)), None)
    return artifact_root(here) + location.removeprefix(root) if root else location


def _has_strayed(location: str, home: Path) -> bool:
    """Whether MLflow put these files outside `home`, by decoding a `%` in its path."""
    path = Path(unquote(location))
    return not path.is_relative_to(home) and path.exists()
