"""What MLflow's own buttons do to the registry, on SQLite and through a tracking server."""

import subprocess
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from mlflow.entities import ViewType

from fairops.tracking.points import log_points
from fairops.tracking.run_log import RunLog
from fairops.tracking.store import open_store
from fairops.tracking.versions import find
from tests.deploy.making import certificate_of, linear, registered
from tests.jobs.runs import FAIROPS
from tests.support import run
from tests.tracking.stores import aliases, checked

GAP = "demographic_parity_difference"


@pytest.fixture(params=["sqlite", "server"])
def client(request, store, monkeypatch):
    if request.param == "server":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", request.getfixturevalue("server"))
    return open_store()


@pytest.fixture
def name():
    """The server's tests share one registry."""
    return f"staging-{uuid4().hex[:8]}"


def copied(client, version):
    """As the button "Promote model" does."""
    entry = client.copy_model_version(f"models:/{version}", f"{version.name}-live")
    return find(client, f"{entry.name}/{entry.version}")


def tags_of(client, version):
    return client.get_model_version(version.name, version.version).tags


def run_with_two_points(client, name):
    """Its second point is registered. Gives that version."""
    experiment = client.create_experiment(name)
    log = RunLog(client, client.create_run(experiment).info.run_id, experiment)
    title = SimpleNamespace(title="baseline")
    models = linear(4), linear(3)
    log_points(
        log,
        [SimpleNamespace(candidate=title, model=m, certificate=certificate_of(m)) for m in models],
        drafts=[],
        profiles=[],
    )
    return registered(models[-1], name, log.id)


def everything(client, name):
    experiment = client.get_experiment_by_name(name).experiment_id
    return (
        sorted(model.model_id for model in client.search_logged_models([experiment])),
        sorted(int(entry.version) for entry in client.search_model_versions(f"name = '{name}'")),
        len(client.search_runs([experiment], run_view_type=ViewType.ALL)),
    )


def test_a_waiver_belongs_to_one_name_and_version(client, name):
    original = registered(name=name, verdict="inconclusive")
    first = copied(client, original)
    assert run("promote", first, "--allow-uncertified").status == 0
    assert not find(client, str(original)).is_usable and run("promote", original).status == 4

    assert run("promote", original, "--allow-uncertified").status == 0
    second = copied(client, original)
    assert not second.is_usable and run("promote", second).status == 4

    client.rename_registered_model(first.name, f"{name}-renamed")
    assert find(client, f"{name}-renamed/1").is_usable
    assert not find(client, f"{name}-renamed/2").is_usable


def test_a_copy_has_its_own_history(client, name):
    versions = [registered(linear(seed), name) for seed in range(2)]
    assert run("promote", versions[1]).status == 0
    first, second = (copied(client, version) for version in versions)
    assert run("models", first.name, "--json").json["models"][0]["moves"] == []

    assert run("promote", second).status == 0
    refused = run("rollback", second.name)
    assert refused.status == 4 and "no earlier champion" in refused.stderr
    assert [key for key in tags_of(client, second) if key.startswith("move.")] == ["move.0001"]
    assert run("promote", first).status == run("rollback", first.name).status == 0
    assert aliases(first.name) == {"champion": 2}


@pytest.mark.parametrize("through", [0, 1], ids=["original", "copy"])
def test_a_violation_shows_on_the_original_and_on_every_copy(client, name, through):
    original = checked(registered(linear(5 + through), name), "certified")
    versions = original, copied(client, original)
    client.set_model_version_tag(versions[1].name, "1", "model_sha256", "edited")
    checked(versions[through], "violated")

    for version in versions:
        entry = client.get_model_version(version.name, version.version)
        assert entry.tags["verdict"] == find(client, str(version)).verdict == "violated"
        assert entry.description.startswith("Now violated.")
        assert entry.description.count("Last check") == 1


def test_a_violation_reaches_the_same_model_that_was_tuned_before_the_check(client, name):
    first, twin, other = (registered(linear(n), f"{name}-{at}") for at, n in enumerate((7, 7, 8)))
    tighter, looser = (registered(linear(7), name, limits=[f"{GAP}<={x}"]) for x in (0.001, 0.9))
    checked(checked(first, "certified"), "violated", decisive=False)
    assert not find(client, str(twin)).standing.checks

    checked(first, "violated")
    assert find(client, str(twin)).verdict == tags_of(client, twin)["verdict"] == "violated"
    assert [find(client, str(v)).verdict for v in (other, looser)] == ["certified"] * 2
    assert find(client, str(tighter)).verdict == "violated"


def test_a_deleted_logged_model_takes_a_waiver_or_says_why_not(client, name):
    version = registered(linear(9), name, verdict="inconclusive")
    experiment = client.get_run(version.run_id).info.experiment_id
    (logged,) = client.search_logged_models([experiment], f"source_run_id = '{version.run_id}'")
    client.delete_logged_model(logged.model_id)

    promote = ["promote", str(version), "--allow-uncertified"]
    if client.is_remote:  # in another process, since MLflow's client remembers where a model was
        ran = subprocess.run([*FAIROPS, *promote], capture_output=True, text=True)
        assert ran.returncode == 1 and "deleted in MLflow" in ran.stderr
    else:
        assert run(*promote).status == 0
    assert find(client, str(version)).is_usable != client.is_remote


@pytest.mark.parametrize("what", ["run", "experiment"])
def test_choose_says_how_to_restore_what_was_deleted_and_writes_nothing(client, name, what):
    version = run_with_two_points(client, name)
    identity = (
        version.run_id if what == "run" else client.get_run(version.run_id).info.experiment_id
    )
    before = everything(client, name)
    getattr(client, f"delete_{what}")(identity)

    refused = run("choose", version, 1)
    assert refused.status == 1 and f"mlflow {what}s restore" in refused.stderr
    assert f" {identity}`" in refused.stderr
    getattr(client, f"restore_{what}")(identity)
    assert everything(client, name) == before
    assert run("choose", version, 1, "--json").json["version"] == 2


def test_an_edited_digest_makes_no_second_version(client, name):
    version = run_with_two_points(client, name)
    client.set_model_version_tag(name, "1", "model_sha256", "edited")
    before = everything(client, name)

    assert [p["version"] for p in run("points", name, "--json").json["points"]] == [None, 1]
    assert run("choose", version, 2, "--json").json["version"] == 1
    assert everything(client, name) == before


def test_a_chosen_point_has_its_figures_and_keeps_its_checks_when_chosen_again(client, name):
    version = run_with_two_points(client, name)
    before = client.get_run(version.run_id).data.metrics
    chosen = run("choose", version, 1, "--json").json

    experiment = client.get_experiment_by_name(name).experiment_id
    (logged,) = client.search_logged_models([experiment], f"source_run_id = '{chosen['run_id']}'")
    figures = {metric.key: metric.value for metric in logged.metrics}
    assert figures["certificate/accuracy"] == chosen["objective"]["value"]
    assert figures[f"certificate/{GAP}_bound"] == chosen["limits"][0]["bound"]
    assert client.get_run(version.run_id).data.metrics == before != figures

    checked(find(client, f"{name}/2"), "violated")
    client.delete_model_version(name, "2")
    again = run("choose", version, 1, "--json").json
    assert again["verdict"] == "violated"
    assert "Not certified" in Path("reports", f"{name}-{again['run_id'][:8]}.html").read_text()
    assert again["run_id"] != chosen["run_id"] and len(again["checks"]) == 1


def test_a_model_that_was_registered_by_hand_is_listed_with_its_standing(client, name):
    version = checked(registered(linear(8), name), "violated")
    entry = client.get_model_version(name, version.version)
    (output,) = client.get_run(version.run_id).outputs.model_outputs
    client.create_registered_model(f"{name}-by-hand")
    client.create_model_version(f"{name}-by-hand", entry.source, model_id=output.model_id)

    listed = {model["name"]: model for model in run("models", "--json").json["models"]}
    assert listed[f"{name}-by-hand"]["versions"][0]["verdict"] == "violated"


def test_a_note_above_the_standing_leaves_no_stale_line(client, name):
    version = checked(registered(linear(9), name), "certified")
    before = client.get_model_version(name, version.version).description
    client.update_model_version(name, str(version.version), f"Signed in March.\n\n{before}")
    check = checked(version, "violated").standing.checks[-1]

    first, *rest = client.get_model_version(name, version.version).description.splitlines()
    assert first.startswith("Now violated.") and check.run_id in first
    assert "Signed in March." in rest and not [line for line in rest if line.startswith("Now")]
