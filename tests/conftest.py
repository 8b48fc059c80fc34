import gc
import os
import shutil

import pytest

# Tests run side by side, so each keeps to one thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# As the command does, or full collections walk every library, over and over.
gc.set_threshold(1_000_000, 20, 100)

# A small run commits to SQLite 300 times, and on a disk it waits longer for those than it computes.
MEMORY_DISK = "/dev/shm"
ROOM_NEEDED = 4 * 2**30  # a container's may hold only 64 MB
if os.access(MEMORY_DISK, os.W_OK) and shutil.disk_usage(MEMORY_DISK).free > ROOM_NEEDED:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY_DISK)

from hypothesis import settings  # noqa: E402

import fairops  # noqa: E402, F401  (turns the libraries' telemetry off)

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def _empty_database(tmp_path_factory):
    """MLflow takes seconds to create its tables, so tests copy one empty database."""
    import sqlite3
    from contextlib import closing

    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path.parent)
        MlflowClient(f"sqlite:///{path}").search_registered_models()
    with closing(sqlite3.connect(path)) as database, database:
        # Its artifact path points here; MLflow makes it again beside each copy.
        database.execute("DELETE FROM experiments")
    return path.read_bytes()


@pytest.fixture
def store(tmp_path, monkeypatch, _empty_database):
    """An empty working directory with its own MLflow store."""
    (tmp_path / "mlflow.db").write_bytes(_empty_database)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    monkeypatch.setenv("BENTOML_HOME", str(tmp_path / "bentoml"))
    # A developer's own settings must not send a test's runs to a real store.
    for name in ("RUN_ID", "REGISTRY_URI", "EXPERIMENT_ID", "EXPERIMENT_NAME"):
        monkeypatch.delenv(f"MLFLOW_{name}", raising=False)
    monkeypatch.delenv("FAIROPS_STUDIES_URI", raising=False)
    return tmp_path
