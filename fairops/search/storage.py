"""Where the studies are kept."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from filelock import FileLock
from sqlalchemy import URL

from ..errors import InputError


@contextmanager
def open_studies(folder: Path) -> Iterator[optuna.storages.RDBStorage]:
    """`FAIROPS_STUDIES_URI`, else SQLite in the store's folder."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    local = URL.create("sqlite", database=str(folder / "optuna.db"), query={"timeout": "60"})
    uri = os.environ.get("FAIROPS_STUDIES_URI") or local.render_as_string()
    try:
        # Two processes that create the tables at once would collide.
        with FileLock(folder / "optuna.db.lock"):
            storage = optuna.storages.RDBStorage(uri, {"pool_pre_ping": True})
    except ImportError as error:
        raise InputError(
            f"FAIROPS_STUDIES_URI needs a driver that is not installed ({error.__cause__}). For "
            "PostgreSQL, install the `postgres` extra and begin it with postgresql+psycopg://."
        ) from error
    try:
        yield storage
    finally:
        storage.remove_session()
        storage.engine.dispose()
