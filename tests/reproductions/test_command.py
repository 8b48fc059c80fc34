import json
from pathlib import Path

import pooch
import pytest
from PIL import Image

from fairops.cli.project import arguments
from fairops.reproductions import journal
from fairops.reproductions.models import NINE
from fairops.tracking.store import open_store
from tests.jobs.runs import all_runs
from tests.support import loans, run

pytestmark = pytest.mark.usefixtures("store")
QUICK = ("--quick", "--jobs", 1, "--json")


def reproduce(*words):
    return run("reproduce", *words, *QUICK).json


def images(found):
    paths = sorted(Path(found["folder"]).glob("*.png"))
    assert all(Image.open(path).width > 1000 for path in paths)
    return [path.stem for path in paths]


def survey(rows=300):
    """A made-up table with Infor's label and groups."""
    table = loans(rows, groups=("Neska", "Mutila")).rename(columns={"sex": "Sexua"})
    drawn = table.pop("repaid").map({"good": "EzEmakumezkoa", "bad": "Emakumezkoa"})
    table.assign(MarrazkiarenGeneroa=drawn).to_csv("survey.csv", index=False)
    return "survey.csv"


def test_thesis():
    found = reproduce("thesis", "--infor", survey())
    titles = ["Adult", "Bank", "Credit", "Hepatitis", "Infor", "Nursery"]
    assert list(found["results"]) == titles
    assert images(found) == [f"thesis-{title.lower()}" for title in titles]
    assert "--compas FILE" in found["skipped"]["COMPAS"]
    assert all(set(NINE) <= set(models) for models in found["results"].values())
    # These would stop `tune`.
    assert found["gates"]["Hepatitis"]["group_size"] == "stopped"
    assert found["gates"]["Nursery"]["leak"] == "stopped"
    hepatitis = found["results"]["Hepatitis"]["SVM decoupled"]
    assert hepatitis["pooled"]["directed_false_positive_rate_ratio"] is None
    assert sum(sum(map(sum, fold["counts"]["overall"])) for fold in hepatitis["folds"]) == 155
    assert found["results"]["Nursery"]["logistic coupled"]["pooled"]["accuracy"] == 1
    assert json.loads(Path(found["folder"], "results.json").read_text()) == found

    client = open_store()
    (child,) = all_runs("run_name = 'Hepatitis: SVM decoupled'")
    assert child.data.tags["mlflow.parentRunId"] == found["run_id"]
    assert child.data.metrics["accuracy"] == hepatitis["pooled"]["accuracy"]
    assert len(client.get_metric_history(child.info.run_id, "fold/theta")) == 2
    stored = {Path(file.path).suffix for file in client.list_artifacts(found["run_id"])}
    assert stored == {".png", ".json", ".md"}
    assert not client.list_artifacts(child.info.run_id) and not client.search_registered_models()


def test_reductions_as_an_entry_point(monkeypatch):
    client = open_store(create=True)
    launcher = client.create_run(client.create_experiment("launched")).info.run_id
    client.log_param(launcher, "quick", "True")
    monkeypatch.setenv("MLFLOW_RUN_ID", launcher)
    given = ["--experiment", "reductions", "--quick", "True", "--jobs", "1", "--json", "true"]
    found = run(*arguments("reproduce", given)).json
    assert found["run_id"] == launcher and client.get_run(launcher).data.tags["outcome"] == "done"
    assert images(found) == ["reductions-iterations", "reductions-trade-off", "reductions-width"]
    tight, loose = (found["results"]["Adult"][f"logistic, parity, ε = {e}"] for e in (0.01, 0.1))
    assert tight["pooled"]["largest_violation"] < 0.05 < loose["pooled"]["largest_violation"]
    assert all(fold["history"]["largest_violation"][-1] < 0.01001 for fold in tight["folds"])


def test_transfer_resumes_and_keeps_other_settings_apart(monkeypatch):
    real, performed = journal._perform, []

    def interrupted(*given):
        if len(performed) == 4:
            raise KeyboardInterrupt
        performed.append(real(*given))
        return performed[-1]

    with monkeypatch.context() as patch:
        patch.setattr(journal, "_perform", interrupted)
        assert run("reproduce", "transfer", *QUICK).status == 130
    assert [(r.info.status, r.data.tags["outcome"]) for r in all_runs()] == [
        ("KILLED", "interrupted")
    ]
    next(Path("results/finished").iterdir()).write_text("")
    resumed = reproduce("transfer")
    assert resumed["jobs"] == {"fitted": 3, "resumed": 3} and images(resumed) == ["transfer"]

    # Only the MLP's jobs depend on the epochs.
    other = reproduce("transfer", "--epochs", 3)
    assert other["jobs"] == {"fitted": 2, "resumed": 4} and other["folder"] != resumed["folder"]
    assert reproduce("transfer", "--out", "unbroken")["results"] == resumed["results"]

    blind = reproduce("transfer", "--blind")
    assert blind["jobs"] == {"fitted": 6, "resumed": 0} and blind["results"] != resumed["results"]
    assert "The group is no input (--blind)." in blind["shortcuts"]["Bank"]


def test_a_download_that_fails_is_skipped(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(pooch, "retrieve", offline)
    ran = run("reproduce", "thesis", "--only", "compas")
    assert "COMPAS is skipped. Cannot download" in ran.stderr and "--compas FILE" in ran.stderr
    assert ran.status == 2 and "No data set is left" in ran.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["theses"], "Did you mean 'thesis'?"),
        (["thesis", "--only", "adults"], "Did you mean 'adult'?"),
        (["transfer", "--infor", "survey.csv"], "transfer has no data set 'infor'"),
        (["reductions", "--exact-kernel"], "no use for --exact-kernel"),
        (["thesis", "--only", "infor", "--infor", "absent.csv"], "absent.csv"),
        (["thesis", "--only", "compas", "--compas", "survey.csv"], "is_recid"),
        (["thesis", "--only", "infor", "--infor", "survey.csv", "--folds", 16], "too few rows"),
        (["transfer", "--out", "survey.csv"], "Give another --out"),
    ],
)
def test_bad_input_is_explained(words, said):
    survey(40)
    ran = run("reproduce", *words, *QUICK)
    assert (ran.status, ran.stdout) == (2, "") and said in ran.stderr
    assert not all_runs()
