"""A folder that fairops 0.1.0 left (make_stored.py), opened by today's code."""

import shutil
from pathlib import Path

import mlflow
import optuna
import pandas as pd
import pytest

from fairops.config.pipeline import load_settings
from fairops.population.prepare import prepare
from fairops.search.storage import open_studies
from fairops.search.study import Study
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from tests.jobs.runs import QUICK, all_runs
from tests.support import run
from tests.tracking.make_stored import FAILED, PASSED, TUNE
from tests.tracking.stores import aliases, collect_garbage, unpack, view


@pytest.fixture(autouse=True)
def released(store):
    unpack("0.1.0", store)


def model_folder(number):
    return Path("mlruns/loans", resolve(f"loans/{number}").run_id, "artifacts/model")


def test_its_champion_decides_as_it_did():
    assert run("predict", "loans", "loans.csv", "--out", "now.csv").status == 0
    then, now = (pd.read_csv(name)[["decision", "score"]] for name in ("decided.csv", "now.csv"))
    pd.testing.assert_frame_equal(now, then, rtol=1e-12)
    loaded = mlflow.pyfunc.load_model("models:/loans@champion").predict(pd.read_csv("loans.csv"))
    assert loaded["decision"].tolist() == then["decision"].tolist()


def test_its_verdicts_waiver_and_moves_are_kept():
    (model,) = run("models", "--json").json["models"]
    standing = [(version["verdict"], version["usable"]) for version in model["versions"]]
    assert standing == [("certified", True), ("inconclusive", True)]
    assert [move["action"] for move in model["moves"]] == ["register", "promote", "rollback"]
    assert run("promote", "loans/2").status == run("rollback", "loans").status == 0
    assert aliases() == {"champion": 1, "challenger": 2}
    assert "0.1.0" in run("points", "loans/1").stderr


def test_its_versions_stand_on_their_own_certificates():
    client = open_store()
    client.set_model_version_tag("loans", "2", "verdict", "certified")
    assert resolve("loans/2").verdict == "inconclusive"
    second = model_folder(2)
    client.delete_model_version_tag("loans", "2", "move.0002")  # as if `rollback` had waived it
    assert run("promote", "loans/2").status == 4
    shutil.copy(model_folder(1) / "certificate.json", second)
    assert "has changed" in run("promote", "loans/2").stderr


def test_its_studies_open():
    settings = load_settings(None, QUICK | {"data": "loans.csv"})
    goal = Problem.of(prepare(settings), settings, Plan.of(settings)).goal
    with open_studies(Path.cwd()) as storage:
        names = optuna.get_all_study_names(storage)
        studies = [Study(storage, *name.split("/"), goal) for name in names]
    assert len(studies) == 6
    assert all(study.finished[0].candidates[0].counts.rows == 1000 for study in studies)


def test_its_unfinished_run_is_not_resumed():
    ran = run(*TUNE, "--limit", PASSED, "--seed", "1", "--resume")
    assert ran.status == 2 and "fairops 0.1.0 began it" in ran.stderr


def test_its_looks_count_even_once_their_runs_are_collected():
    client, failed = open_store(), resolve("loans/2").run_id
    client.delete_run(failed)
    collect_garbage()
    client.delete_registered_model_alias("loans", "champion")

    again = run(*TUNE, "--limit", FAILED, "--limit", PASSED, "--evidence", "sealed", "--json").json
    assert (again["version"], again["looks"], again["aliases"]) == (3, 3, ["challenger"])
    columns = view(all_runs()[0].info.experiment_id, "fairops-runs")["selectedColumns"]
    assert "metrics.`sealed_bound/demographic_parity_difference`" in columns
    assert "metrics.`certificate/equal_opportunity_difference_bound`" in columns


def test_a_copy_that_cannot_be_written_still_decides(store):
    with (store / "mlflow.db").open("r+b") as database:
        database.seek(18)  # SQLite's write version. Unlike a file's mode, it binds root too.
        database.write(b"\x03")
    before = (store / "mlflow.db").read_bytes()

    assert run("predict", "loans", "loans.csv", "--out", "now.csv").status == 0
    refused = run("promote", "loans/2")
    assert refused.status == 1 and "a copy that you may write to" in refused.stderr
    assert "SQL" not in refused.stderr and (store / "mlflow.db").read_bytes() == before
