"""One real run, of which each test gets its own copy; and one real `mlflow server`."""

import os
import shutil
import sys

import pytest

import fairops
from tests.deploy.serving import started
from tests.jobs.runs import QUICK
from tests.support import loans


@pytest.fixture(scope="package")
def _original(tmp_path_factory, _empty_database):
    folder = tmp_path_factory.mktemp("original")
    (folder / "mlflow.db").write_bytes(_empty_database)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        patch.delenv("MLFLOW_RUN_ID", raising=False)
        options = QUICK | {"name": "loans", "methods": "covariance,decoupled,reductions"}
        return folder, fairops.tune(loans(), **options)


@pytest.fixture
def tuned(_original, store):
    folder, outcome = _original
    shutil.copytree(folder, store, dirs_exist_ok=True)
    return outcome


@pytest.fixture(scope="package")
def server(tmp_path_factory, _empty_database):
    folder = tmp_path_factory.mktemp("server")
    (folder / "mlflow.db").write_bytes(_empty_database)
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with started(command, probe="/health", env=environment, cwd=folder) as running:
        yield running.url
