"""What the UI is given to draw, and choosing from it."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import fairops
from fairops.jobs.choosing import _register
from fairops.output.palette import method_colour
from fairops.tracking.points import points_of
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from tests.jobs.runs import QUICK, all_runs
from tests.support import loans, run
from tests.tracking.stores import aliases, shown_in, view

GAP = "demographic_parity_difference"


def experiment():
    return open_store().get_experiment_by_name("loans").experiment_id


def counted(model, rows):
    """Accuracy and the parity gap, by hand."""
    decisions = pd.Series(model.predict(rows)["decision"].to_numpy(), rows.index)
    by_group = (decisions == "good").groupby(rows["sex"]).mean()
    return pytest.approx([(decisions == rows["repaid"]).mean(), np.ptp(by_group)])


def test_the_chosen_run_has_the_chosen_candidate_s_metrics_and_fold_models(tuned):
    (chosen,) = all_runs("tags.chosen = 'true'")
    client, dataset, found = open_store(), tuned.dataset, chosen.data.metrics
    candidate = tuned.findings.chosen
    assert [found["accuracy"], found[GAP]] == pytest.approx(
        [1 - candidate.loss, candidate.gap], abs=5e-5
    )

    decided = []
    for output in chosen.outputs.model_outputs:
        model = mlflow.pyfunc.load_model(f"models:/{output.model_id}")
        rows = loans().iloc[dataset.development.positions[dataset.folds == output.step]]
        steps = [
            client.get_metric_history(chosen.info.run_id, f"fold/{k}") for k in ("accuracy", GAP)
        ]
        assert [{m.step: m.value for m in own}[output.step] for own in steps] == counted(
            model, rows
        )
        decided.append(rows.assign(good=model.predict(rows)["decision"] == "good"))
    assert len(decided) == 3
    assert np.ptp(pd.concat(decided).groupby("sex")["good"].mean()) == pytest.approx(
        found[GAP], abs=5e-5
    )


def test_the_chart_has_the_whole_front_and_nothing_in_it_beats_a_point_of_the_front(tuned):
    dots = shown_in(experiment(), "fairops-front")
    front = [dot for dot in dots if "front" in dot.data.tags]
    assert len(front) == len(tuned.findings.front) > 3
    assert sum("chosen" in dot.data.tags for dot in dots) == 1

    rivals = [(dot.data.metrics["accuracy"], dot.data.metrics[GAP]) for dot in dots]
    eligible = [c for trial in tuned.findings.trials for c in trial.candidates if not c.barred]
    rivals += [(round(1 - candidate.loss, 4), round(candidate.gap, 4)) for candidate in eligible]
    for dot in front:
        lead = (np.array(rivals) - (dot.data.metrics["accuracy"], dot.data.metrics[GAP])) * (1, -1)
        assert not ((lead > -1e-12).all(axis=1) & (lead > 1e-12).any(axis=1)).any()

    points = {int(dot.data.tags["point"]): dot for dot in dots if "certified" in dot.data.tags}
    for number, point in enumerate(tuned.findings.certified, 1):
        assert f"point {number}: {point.candidate.title}" in points.pop(number).info.run_name
    assert not points and all(round(value, 4) == value for dot in rivals for value in dot)

    colours = [(dot.data.tags, dot.data.tags["mlflow.runColor"]) for dot in dots]
    for tags, colour in colours:
        assert (colour == method_colour(tags["method"])) == (tags["role"] == "front")
        assert tags["role"] != "chosen" or [own for _, own in colours].count(colour) == 1


def test_the_run_keeps_the_front_as_files_and_leads_with_the_certificate(tuned):
    client, certificate = open_store(), tuned.findings.certificate
    table = client.load_table(experiment(), "front.json", [tuned.run_id])
    assert table["on_front"].sum() == len(tuned.findings.front) and table["chosen"].sum() == 1
    assert "front.png" in {file.path for file in client.list_artifacts(tuned.run_id)}

    found = client.get_run(tuned.run_id).data.metrics
    first = {key: found[key] for key in sorted(found)[:4]}
    assert first["certificate/accuracy"] == certificate.objective_value
    assert first[f"certificate/{GAP}_bound"] == certificate.evidence[0].bound
    assert all("/" in key for key in found)  # each says where it was measured


def test_a_later_tune_takes_over_the_latest_views_and_drops_no_column(tuned):
    options = {"name": "loans", "limit": "equal_opportunity_ratio>=0.7", "methods": "covariance"}
    later = fairops.tune(loans(), **QUICK | options | {"evidence": "auto"})

    views = {"fairops-trials": later, "fairops-front": later}
    for key, outcome in (views | {f"fairops-front-{tuned.run_id[:8]}": tuned}).items():
        shown = shown_in(experiment(), key)
        assert {each.data.tags["fairops.run"] for each in shown} == {outcome.run_id}
    names = [each.info.run_name for each in all_runs()]
    assert len(set(names)) == len(names)
    columns = set(view(experiment(), "fairops-runs")["selectedColumns"])
    measures = {f"metrics.`certificate/{key}`" for key in (GAP, "equal_opportunity_ratio")}
    assert {"tags.`limits`", *measures} <= columns


def test_the_registered_model_is_a_logged_model_that_mlflow_can_evaluate(tuned):
    (output,) = open_store().get_run(tuned.run_id).outputs.model_outputs
    logged = open_store().get_logged_model(output.model_id)
    assert logged.artifact_location == open_store().get_model_version("loans", 1).source

    sealed = loans().iloc[tuned.dataset.sealed.positions]
    decided = mlflow.pyfunc.load_model("models:/loans@champion").predict(sealed)["decision"]
    with mlflow.start_run(experiment_id=experiment()):
        evaluated = mlflow.models.evaluate(
            data=sealed.assign(decision=decided.to_numpy()),
            predictions="decision",
            targets="repaid",
            model_type="classifier",
        )
    accuracy = tuned.findings.certificate.objective_value
    assert evaluated.metrics["accuracy_score"] == pytest.approx(accuracy)


def test_two_who_choose_one_point_at_once_register_it_once(tuned):
    sibling = resolve("loans/1")
    point = points_of(sibling)[0]  # both have seen it unregistered
    assert [_register(sibling, point) for _ in range(2)] == [2, 2]
    assert [each["version"] for each in run("models", "--json").json["models"][0]["versions"]] == [
        1,
        2,
    ]
    assert len(shown_in(experiment(), "fairops-runs")) == 2


def test_another_certified_point_is_registered_with_its_own_certificate_and_no_new_look(tuned):
    points = run("points", "loans", "--json").json["points"]
    assert len(points) == len(tuned.findings.certified) > 1
    assert [point["version"] for point in points] == [*[None] * (len(points) - 1), 1]

    for _ in range(2):
        chosen = run("choose", "loans/1", 1, "--json").json
        assert (chosen["version"], chosen["verdict"], chosen["looks"]) == (2, "certified", 1)
    assert aliases() == {"champion": 1, "challenger": 2}
    assert chosen["limits"] == points[0]["limits"] != points[-1]["limits"]
    sealed = loans().iloc[tuned.dataset.sealed.positions]
    certificate = resolve("loans/2").certificate()
    stated = [certificate.objective_value, certificate.evidence[0].estimate]
    assert stated == counted(mlflow.pyfunc.load_model("models:/loans/2"), sealed)
    assert run("promote", "loans").status == 0

    client, first, second = open_store(), resolve("loans/1"), resolve("loans/2")
    logged = client.get_run(second.run_id)
    assert second.run_id != first.run_id == second.tuning_run_id
    assert [logged.data.metrics[f"certificate/{key}"] for key in ("accuracy", GAP)] == stated
    assert {each.info.run_id for each in shown_in(experiment(), "fairops-runs")} == {
        first.run_id,
        second.run_id,
    }
    page = Path(client.download_artifacts(second.run_id, "report.html", ".")).read_text()
    assert "<h1>loans/2</h1>" in page and second.run_id in page and "TO-COME" not in page
    assert f"{stated[0]:.1%}" in page
    assert fairops.check("loans/2", loans(9000, 7)).standing == "certified"

    beyond = run("choose", "loans", len(points) + 1)
    assert beyond.status == 2 and "fairops points" in beyond.stderr
