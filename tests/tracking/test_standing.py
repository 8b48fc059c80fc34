"""Whatever is done in MLflow itself, a version stands on its own files."""

import json
import shutil

import pytest

from fairops.errors import NoModelError
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from fairops.tracking.versions import find
from tests.deploy.making import linear, new_run, registered
from tests.support import run
from tests.tracking.stores import aliases, checked, folder_of

pytestmark = pytest.mark.usefixtures("store")


def listed():
    (model,) = run("models", "--json").json["models"]
    return {version["version"]: version for version in model["versions"]}


def make_champion_in_mlflow(number):
    open_store().set_registered_model_alias("loans", "champion", str(number))


def foreign_version():
    client = open_store()
    run_id = new_run(client)
    return client.create_model_version("loans", f"runs:/{run_id}/other", run_id).version


def test_no_tag_gives_or_takes_a_certificate():
    registered()
    registered(verdict="inconclusive")
    client = open_store()
    for key, value in {"verdict": "certified", "allow_uncertified": "true", "move.1": "x"}.items():
        client.set_model_version_tag("loans", "2", key, value)
    for key in client.get_model_version("loans", "1").tags:
        client.delete_model_version_tag("loans", "1", key)

    assert [(v["verdict"], v["usable"]) for v in listed().values()] == [
        ("certified", True),
        ("inconclusive", False),
    ]
    assert resolve("loans").verdict == "certified"
    for command in ("package", "promote"):
        ran = run(command, "loans/2")
        assert ran.status == 4 and "inconclusive" in ran.stderr


@pytest.mark.parametrize("change", ["another's", "another's, with its digests", "edited", "alone"])
def test_a_certificate_that_is_not_the_model_s_own_counts_for_nothing(change):
    good, bad = folder_of(registered()), folder_of(registered(linear(1), verdict="inconclusive"))
    if change == "edited":
        stored = json.loads((bad / "certificate.json").read_text())
        (bad / "certificate.json").write_text(json.dumps(stored | {"verdict": "certified"}))
    else:
        shutil.copy(good / "certificate.json", bad)
    if change == "another's, with its digests":
        shutil.copy(good / "digests.json", bad)
    if change == "alone":
        (bad / "digests.json").unlink()

    assert run("promote", "loans/2", "--allow-uncertified").status == 1
    assert [version["verdict"] for version in listed().values()] == ["certified", "unverified"]
    assert "Version 2, challenger: unverified" in run("models").stdout


def test_rollback_gives_no_waiver_that_nobody_gave():
    registered(verdict="inconclusive")
    registered(may_be_champion=False)
    make_champion_in_mlflow(1)
    assert run("promote", "loans/2").status == 0

    refused = run("rollback", "loans")
    assert refused.status == 4 and "--allow-uncertified" in refused.stderr
    assert aliases()["champion"] == 2 and not listed()[1]["usable"]
    assert run("rollback", "loans", "--allow-uncertified").status == 0
    assert aliases()["champion"] == 1 and listed()[1]["usable"]


def test_rollback_says_what_it_cannot_know():
    for _ in range(4):
        registered()
    make_champion_in_mlflow(2)
    make_champion_in_mlflow(3)
    assert run("promote", "loans/4").status == 0

    sure, unsure = (run("rollback", "loans", "--json").json for _ in range(2))
    assert (sure["champion"]["version"], sure["cautions"]) == (3, [])
    assert unsure["champion"]["version"] == 1
    assert "Version 3 was made champion in MLflow" in unsure["cautions"][0]


def test_a_deleted_champion_is_named_with_the_way_on():
    for _ in range(3):
        registered()
    run("promote", "loans/2")
    run("promote", "loans/3")
    for number in "23":
        open_store().delete_model_version("loans", number)

    with pytest.raises(NoModelError, match=r"version 3, was deleted.*fairops rollback loans"):
        resolve("loans")
    moved = run("rollback", "loans", "--json").json
    assert moved["champion"]["version"] == 1
    assert ["deleted" in caution for caution in moved["cautions"]] == [True, True]


def test_a_champion_that_something_else_registered_is_named_with_the_way_on():
    registered()
    make_champion_in_mlflow(foreign_version())

    with pytest.raises(NoModelError, match=r"2, was not registered by fairops.*promote loans/1"):
        resolve("loans", allow_uncertified=True)
    assert "Its champion is version 2" in run("models").stdout
    assert "not registered by fairops" in run("promote", "loans/1").stdout
    refused = run("rollback", "loans")
    assert refused.status == 4 and "did not register" in refused.stderr


def test_only_a_check_that_certifies_makes_an_inconclusive_version_usable():
    version = checked(registered(verdict="inconclusive"), "inconclusive")
    version = checked(version, "certified", decisive=False)
    assert (version.verdict, version.is_usable) == ("inconclusive", False)

    checked(checked(version, "certified"), "inconclusive")
    assert resolve("loans/1").verdict == "certified"
    shown = run("promote", "loans").stdout
    assert "when tuned" in shown and "4,000 rows" in shown
    assert [check["number"] for check in listed()[1]["checks"]] == [1, 2, 3, 4]
    entry = open_store().get_model_version("loans", "1")
    assert entry.tags["verdict"] == "certified" and entry.description.count("Last check") == 1


def test_a_violated_check_stops_a_promotion_but_no_service(caplog):
    first = registered()
    registered(linear(1))
    checked(first, "violated")

    assert resolve("loans").verdict == "violated" and "not certified" in caplog.text
    assert "check 1: violated" in run("models").stdout
    assert "violated on" in run("promote", "loans/2").stdout
    refused = run("rollback", "loans")
    assert refused.status == 4 and "by the check of" in refused.stderr


def test_a_waiver_does_not_cover_a_later_violation():
    registered(verdict="inconclusive")
    run("promote", "loans", "--allow-uncertified")
    assert not find(open_store(), "loans").needs_waiver
    assert checked(find(open_store(), "loans"), "violated").needs_waiver


@pytest.mark.parametrize(
    ("tuned", "checks", "is_usable"),
    [
        ("certified", ["violated", "certified"], True),
        ("inconclusive", ["violated", "certified"], False),
        ("violated", ["certified"], False),
    ],
)
def test_no_later_check_undoes_a_violation(tuned, checks, is_usable):
    version = registered(verdict=tuned)
    for verdict in checks:
        version = checked(version, verdict, decisive=True)

    assert (version.verdict, version.is_usable) == ("violated", is_usable)
    assert version.tags["verdict"] == "violated" and "certified" not in version.tags["last_check"]
    assert "does not change the verdict" in run("models").stdout
    assert run("promote", "loans/1").status == 4


def test_to_tune_the_same_model_again_undoes_no_violation(caplog):
    checked(registered(), "violated")
    again = registered(name="again")
    assert (again.verdict, again.tags["verdict"]) == ("violated", "violated")
    assert again.aliases == ("challenger",) and "again/1 is not certified" in caplog.text
    assert registered(linear(1)).verdict == "certified"
    assert registered(limits=["demographic_parity_difference<=0.9"]).verdict == "certified"


def test_a_user_with_no_name_can_make_a_champion(monkeypatch):
    def nameless():
        raise KeyError("getpwuid(): uid not found")

    monkeypatch.setattr("getpass.getuser", nameless)
    monkeypatch.delenv("MLFLOW_TRACKING_USERNAME", raising=False)
    assert "champion" in registered().aliases
