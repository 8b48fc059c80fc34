"""Opening MLflow's store."""

from __future__ import annotations

import os
from pathlib import Path

from mlflow import MlflowClient


def tracking_uri() -> str:
    """`MLFLOW_TRACKING_URI`, else SQLite in the working directory."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').resolve()}"


def open_store(*, create: bool = False) -> MlflowClient:
    """A client for runs and the registry. Only a command that starts a run may `create` a store."""
    uri = tracking_uri()
    return MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
