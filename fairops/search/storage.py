"""Where the studies are kept."""

from __future__ import annotations

import os
from pathlib import Path

import optuna
from filelock import FileLock


def open_studies(folder: Path) -> optuna.storages.RDBStorage:
    """`FAIROPS_STUDIES_URI`, else SQLite in the store's folder."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    uri = os.environ.get("FAIROPS_STUDIES_URI") or f"sqlite:///{folder / 'optuna.db'}?timeout=60"
    # Two processes that create the tables at once would collide.
    with FileLock(folder / "optuna.db.lock"):
        return optuna.storages.RDBStorage(uri)
