"""A folder that fairops 0.3.0 left (make_stored.py), opened by today's code."""

from pathlib import Path

import mlflow
import optuna
import pandas as pd
import pytest

import fairops
from fairops.search.storage import open_studies
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from tests.support import loans, run
from tests.tracking.make_stored import PASSED, TUNE
from tests.tracking.stores import unpack


@pytest.fixture(autouse=True)
def released(store):
    unpack("0.3.0", store)


def test_its_versions_decide_as_they_did():
    decided = {"loans/1": "decided.csv", "loans/3": "decided-3.csv"}
    decided |= {f"cards/{number}": f"cards-{number}.csv" for number in (1, 2, 3)}
    for model, file in decided.items():
        table, then = f"{model.partition('/')[0]}.csv", pd.read_csv(file)
        assert run("predict", model, table, "--out", "now.csv").status == 0
        answers = then.columns.intersection(["decision", "score", "probability", "tier", "points"])
        pd.testing.assert_frame_equal(pd.read_csv("now.csv")[answers], then[answers], rtol=1e-12)
    loaded = mlflow.pyfunc.load_model("models:/cards/3").predict(pd.read_csv("cards.csv"))
    assert loaded["decision"].tolist() == then["decision"].tolist()


def test_its_verdicts_checks_studies_and_looks_are_kept():
    cards, _ = run("models", "--json").json["models"]
    assert [(v["verdict"], len(v["checks"])) for v in cards["versions"]] == [
        ("certified", 0),
        ("certified", 1),
        ("violated", 1),
    ]
    stored, served = (
        resolve("cards/1").stored_certificate,
        resolve("cards/1").certificate_to_serve(),
    )
    assert all(served[key] == stored[key] for key in ("groups", "rounded"))
    assert stored["objective"].items() <= served["objective"].items()
    assert stored["limits"][0].items() <= served["limits"][0].items()
    assert served["rounded"] and set(served["overall"].values()) == {None}
    with open_studies(Path.cwd()) as storage:
        assert sum(each.n_trials for each in optuna.get_all_study_summaries(storage)) >= 11
    assert run(*TUNE, "--limit", PASSED, "--json").json["looks"] == 4


def test_a_check_of_a_chosen_point_leaves_the_run_that_it_shares_as_it_was():
    unequal = loans(6000, seed=8)
    unequal.loc[unequal["sex"] == "Female", "income"] -= 20_000
    assert fairops.check("cards/2", unequal).standing == "violated"
    assert resolve("cards/2").run_id == resolve("cards/1").run_id
    assert open_store().get_run(resolve("cards/1").run_id).data.tags["verdict"] == "certified"
    assert run("check", "cards/1", "cards.csv").status == 2


def test_its_scorecard_is_exported_and_renewed():
    assert run("export", "cards/1", "--out", "points.csv").status == 0
    assert "income" in Path("points.csv").read_text()
    search = {"methods": "plugin", "trials": 1, "jobs": 1}
    renewed = fairops.tune(loans(4000, seed=9), renew="cards/1", new_people=True, **search)
    assert (renewed.version, renewed.verdict) == (4, "certified")
    assert renewed.to_json()["renewal"]["changed"] < 0.1
