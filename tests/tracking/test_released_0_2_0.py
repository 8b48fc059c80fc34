"""A folder that fairops 0.2.0 left (make_stored.py), opened by today's code."""

from pathlib import Path

import mlflow
import optuna
import pandas as pd
import pytest

from fairops.config.pipeline import load_settings
from fairops.model.file import FILE_NAME
from fairops.population.prepare import prepare
from fairops.search.storage import open_studies
from fairops.search.study import Study
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem
from fairops.tracking.artifacts import bound_files
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from tests.jobs.runs import QUICK
from tests.support import loans, run
from tests.tracking.make_stored import CUT_SHORT, PASSED, TUNE
from tests.tracking.stores import aliases, folder_of, unpack


@pytest.fixture(autouse=True)
def released(store):
    unpack("0.2.0", store)


@pytest.mark.parametrize(("number", "decided"), [(1, "decided.csv"), (3, "decided-3.csv")])
def test_its_sealed_and_cross_fitted_versions_decide_as_they_did(number, decided):
    assert run("predict", f"loans/{number}", "loans.csv", "--out", "now.csv").status == 0
    then = pd.read_csv(decided)
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then, rtol=1e-12)
    loaded = mlflow.pyfunc.load_model(f"models:/loans/{number}").predict(pd.read_csv("loans.csv"))
    assert loaded["decision"].tolist() == then["decision"].tolist()

    version = resolve(f"loans/{number}")
    stored, certificate = version.stored_certificate, version.own_certificate
    assert certificate.objective_value == pytest.approx(stored["objective"]["value"])
    assert certificate.evidence[0].bound == stored["limits"][0]["bound"]
    assert version.certificate().verdict == "certified"


def test_its_verdicts_check_waiver_and_moves_are_kept():
    (model,) = run("models", "--json").json["models"]
    assert [
        (v["evidence"], v["verdict"], v["usable"], len(v["checks"])) for v in model["versions"]
    ] == [
        ("sealed", "certified", True, 1),
        ("sealed", "inconclusive", True, 0),
        ("cross-fitted", "certified", True, 0),
    ]
    assert [move["action"] for move in model["moves"]] == ["register", "promote", "rollback"]
    assert run("promote", "loans/2").status == run("promote", "loans/3").status == 0
    assert run("rollback", "loans").status == 0
    assert aliases() == {"champion": 2, "challenger": 3}

    open_store().copy_model_version("models:/loans/2", "live")
    assert run("promote", "live/1").status == 4


def test_its_versions_can_be_checked_but_not_on_their_own_rows():
    loans(12_000, seed=2).to_csv("later.csv", index=False)
    first = run("check", "loans/1", "later.csv", "--against", "loans/3", "--json").json
    assert (first["number"], first["verdict"]) == (2, "certified")
    assert run("check", "loans/3", "loans.csv").status == 2

    unequal = loans(6000, seed=3)
    unequal.loc[unequal["sex"] == "Female", "income"] -= 20_000
    unequal.to_csv("unequal.csv", index=False)
    assert run("check", "loans/3", "unequal.csv").status == 5
    assert resolve("loans/3").verdict == "violated"


def test_its_points_can_be_chosen():
    points = run("points", "loans/1", "--json").json["points"]
    assert len(points) > 1 and points[-1]["version"] == 1
    chosen = run("choose", "loans/1", 1, "--json").json
    assert (chosen["version"], chosen["limits"]) == (4, points[0]["limits"])
    rows = pd.read_csv("loans.csv")
    loaded = mlflow.pyfunc.load_model("models:/loans/4").predict(rows)
    assert loaded["decision"].tolist() == resolve("loans/4").load().predict(rows)[0]
    page = Path("reports", f"loans-{chosen['run_id'][:8]}.html").read_text()
    assert "<h1>loans/4</h1>" in page and chosen["run_id"] != resolve("loans/1").run_id
    assert run("choose", "loans/3", 1, "--json").json["version"] == 3


def test_its_studies_open_but_its_unfinished_run_is_not_resumed():
    settings = load_settings(None, QUICK | {"data": "loans.csv"})
    goal = Problem.of(prepare(settings), settings, Plan.of(settings)).goal
    with open_studies(Path.cwd()) as storage:
        studies = [Study(storage, *n.split("/"), goal) for n in optuna.get_all_study_names(storage)]
    rows = [t.candidates[0].counts.rows for study in studies for t in study.finished.values()]
    assert len(rows) >= 7 and set(rows) == {1000, 2000}

    ran = run(*CUT_SHORT, "--resume")
    assert ran.status == 2 and "fairops 0.2.0 began it" in ran.stderr


def test_its_looks_count():
    assert run(*TUNE, "--limit", PASSED, "--json").json["looks"] == 4


def test_its_certificate_is_served_without_its_small_cells():
    folder, stored = folder_of(resolve("loans/3")), resolve("loans/3").stored_certificate
    stored["counts"]["model"]["overall"][1][1] += 1  # one person, whose group is unknown
    for name, content in bound_files((folder / FILE_NAME).read_bytes(), stored).items():
        (folder / name).write_bytes(content)

    served = resolve("loans/3").certificate_to_serve()
    assert "counts" not in served and served["overall"]["selection_rate"] is None
    assert served["limits"][0]["estimate"] == stored["limits"][0]["estimate"]
    assert served["verdict"] == "certified"
