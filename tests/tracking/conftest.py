"""One real run, of which each test gets its own copy."""

import shutil

import pytest

import fairops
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
