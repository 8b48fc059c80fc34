"""Looking into a store as its user could."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path
from urllib.parse import unquote

import mlflow
import pytest
from packaging.version import Version

from fairops.tracking.store import open_store
from fairops.tracking.versions import registered_model
from tests.deploy.making import new_run


def unpack(release, folder):
    """The working folder that an earlier release left."""
    if Version(mlflow.__version__) < Version("3.19"):
        pytest.skip("Earlier releases needed MLflow 3.19, whose database no older MLflow opens")
    with tarfile.open(Path(__file__).parent / "stored" / f"{release}.tar.xz") as archive:
        archive.extractall(folder)


def checked(version, verdict, **more):
    document = {"verdict": verdict, "explanation": "", "limits": [], "rows": 4000, **more}
    return version.record_check(new_run(open_store()), document)


def aliases(name="loans"):
    every = registered_model(open_store(), name).every_version
    return {alias: version.version for version in every for alias in version.aliases}


def folder_of(version):
    return Path(unquote(open_store().get_model_version(version.name, version.version).source))


def view(experiment, key):
    tags = open_store().get_experiment(experiment).tags
    return json.loads(json.loads(tags[f"mlflow.sharedViewState.{key}"])["state"])


def shown_in(experiment, key):
    """The runs that a saved view lists."""
    return open_store().search_runs([experiment], view(experiment, key)["searchFilter"])


def collect_garbage():
    command = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri"]
    subprocess.run([*command, open_store().tracking_uri], check=True)
