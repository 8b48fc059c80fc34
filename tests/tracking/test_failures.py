"""Stores, folders and workers that are not as the happy path has them."""

import resource
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from fairops.search.pool import ProcessPool, spare_processes
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from fairops.tracking.trials import TrialLog
from tests.deploy.making import registered
from tests.jobs.runs import all_runs, tune_options
from tests.support import run

pytestmark = pytest.mark.usefixtures("store")


@pytest.mark.parametrize("uri", ["databricks-uc", "databricks-uc://team", "uc:http://127.0.0.1:9"])
def test_unity_catalog_is_refused_before_anything_is_asked_of_it(uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri)
    monkeypatch.setattr("fairops.tracking.store.Client", None)
    ran = run("models")
    assert ran.status == 2 and "cannot use Unity Catalog" in ran.stderr


def test_a_run_deleted_midway_says_so_and_resumes_once_restored(monkeypatch):
    conclude, options = TrialLog.conclude, tune_options(methods="covariance")

    def deleting(self, findings):
        for each in all_runs():
            open_store().delete_run(each.info.run_id)
        conclude(self, findings)

    with monkeypatch.context() as patch:
        patch.setattr(TrialLog, "conclude", deleting)
        ran = run(*options)
    assert ran.status == 1 and "was deleted in MLflow" in ran.stderr and "room" not in ran.stderr

    run_id = ran.stderr.partition("restore --run-id ")[2][:32]
    open_store().restore_run(run_id)
    result = run(*options, "--resume").json
    assert (result["run_id"], result["version"], result["looks"]) == (run_id, 1, 1)


@pytest.mark.parametrize("made_by_mlflow", [False, True])
def test_a_folder_whose_name_looks_encoded_keeps_its_artifacts(store, monkeypatch, made_by_mlflow):
    (outer := store / "outer").mkdir()
    (home := outer / "My%20Project").mkdir()
    (store / "mlflow.db").rename(home / "mlflow.db")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir(home)
    if made_by_mlflow:  # as under `mlflow run`, which makes the run before fairops starts
        monkeypatch.setenv("MLFLOW_RUN_ID", open_store().create_run("0").info.run_id)
    assert run(*tune_options(methods="baseline")).json["version"] == 1
    assert list(outer.iterdir()) == [home] and list(home.rglob("gates.json"))

    monkeypatch.chdir(home.rename(outer / "50%25"))
    assert run("models", "--json").json["models"][0]["versions"][0]["verdict"] != "unverified"


def test_a_new_database_is_closed_before_it_is_renamed(store, monkeypatch):
    rename, open_then = Path.replace, []

    def watched(draft, path):
        open_then.append([f.path for f in psutil.Process().open_files() if f.path == str(draft)])
        return rename(draft, path)

    monkeypatch.setattr(Path, "replace", watched)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}/new/mlflow.db")
    assert not open_store(create=True).search_registered_models()
    assert open_then == [[]]


def test_a_moved_store_with_tables_that_fairops_does_not_know_still_decides(
    store, monkeypatch, caplog
):
    registered()
    moved = shutil.copytree(store, store / "moved")
    shutil.rmtree(store / "mlruns")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{moved}/mlflow.db")
    monkeypatch.setattr("fairops.tracking.store._PATHS", [("runs", "a_renamed_column")])
    assert resolve("loans").verdict == "certified" and "move it back" in caplog.text


def test_a_database_that_cannot_grow_gives_the_message_alone(capfd):
    registered()
    registered()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    write = MlflowClient.set_registered_model_alias

    def on_a_full_disk(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2048, limits[1]))
        try:
            write(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MlflowClient, "set_registered_model_alias", on_a_full_disk)
        ran = run("promote", "loans")
    assert ran.status == 1 and ran.stderr.startswith("Error: The store failed: disk")
    assert "has room" in ran.stderr and not capfd.readouterr().err


def test_a_pool_takes_a_spare_process_and_those_left_over_are_ended():
    with spare_processes(2) as spares, closing(ProcessPool(0, 1, spares)) as pool:
        started, children = list(spares), psutil.Process().children()
        pool.submit("first", time.sleep)
        assert pool.next() == ("first", None) and psutil.Process().children() == children
    assert None not in [process.poll() for process in started]


def test_a_worker_under_a_launcher_works_and_is_ended(monkeypatch):
    launcher = Path("python").resolve()
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))

    # The problem is 1 here, and so the job `time.sleep` takes a second.
    with closing(ProcessPool(1, 1)) as pool:
        pool.submit("first", time.sleep)
        assert pool.next() == ("first", None)
        (started,) = (p for p in psutil.Process().children() if str(launcher) in p.cmdline())
        (worker,) = started.children()
        worker.suspend()  # like one in a long fit, it will not notice that its pipe is closed
    assert all(left.status() == "zombie" for left in psutil.wait_procs([worker], timeout=1)[1])
