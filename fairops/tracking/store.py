"""Opening MLflow's store."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from sqlalchemy import URL, make_url

from ..errors import InputError
from ..output.redaction import redact
from .client import Client
from .relocation import follow_move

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
        follow_move(path, claim=create)
    return client


def _address(path: Path, like: str = "sqlite://") -> str:
    # Always absolute: MLflow caches connections by address, whatever the working directory.
    return URL.create("sqlite", database=str(path), query=make_url(like).query).render_as_string()


def _create(path: Path) -> None:
    """Whole or not at all, so that neither a crash nor a second run meets half of the tables."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"), TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        if not path.exists():
            draft = Path(folder) / path.name
            Client(_address(draft), _address(draft)).search_registered_models()
            draft.replace(path)
