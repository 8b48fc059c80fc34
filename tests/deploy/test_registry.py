import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import mlflow
import pytest
from mlflow import MlflowClient

from fairops.errors import FairopsError
from fairops.model.file import FILE_NAME, dumps
from fairops.model.schema import Column
from fairops.tracking import registry
from fairops.tracking.registry import resolve
from fairops.tracking.store import open_store
from tests.deploy.making import linear, new_run, registered
from tests.support import columns, loans, run
from tests.tracking.stores import aliases, folder_of

pytestmark = pytest.mark.usefixtures("store")


def test_only_the_first_certified_version_becomes_champion_by_itself():
    registered(verdict="inconclusive")
    registered(may_be_champion=False)
    assert aliases() == {"challenger": 2}
    registered()
    registered()
    assert aliases() == {"champion": 3, "challenger": 4}


def test_the_pyfunc_decides_as_the_model_does_whatever_the_frame_s_types():
    registered()
    frame = loans(200, seed=3)
    decisions, scores = linear().predict(columns(frame))
    loaded = mlflow.pyfunc.load_model("models:/loans@champion")
    retyped = frame.astype({"job": "category", "hours": float, "debts": "Float64"})
    for rows in (frame, retyped[::-1].iloc[:, ::-1], frame.drop(columns="sex").astype(str)):
        answers = loaded.predict(rows).sort_index()
        assert answers["decision"].tolist() == decisions
        assert answers["score"].tolist() == scores.tolist()


def test_a_model_that_loads_back_differently_is_not_registered(monkeypatch):
    monkeypatch.setattr(registry, "dumps", lambda model: dumps(linear(1)))
    with pytest.raises(FairopsError, match="not registered"):
        registered()
    assert run("models", "--json").json == {"models": []}


class Killed(BaseException):
    pass


def test_registering_again_after_a_kill_at_any_write_finishes_the_job(monkeypatch):
    writes = ("create_logged_model", "create_registered_model", "create_model_version")
    writes += ("set_registered_model_alias", "set_model_version_tag", "set_registered_model_tag")

    def dying(write, calls, last):
        def then_die(*arguments, **options):
            result = write(*arguments, **options)
            if next(calls) == last:
                raise Killed
            return result

        return then_die

    for last in count():
        name, run_id, calls = f"loans{last}", new_run(open_store()), count()
        with monkeypatch.context() as patch:
            for write in writes:
                patch.setattr(MlflowClient, write, dying(getattr(MlflowClient, write), calls, last))
            try:
                registered(name=name, run_id=run_id)
                break
            except Killed:
                pass
        version = registered(name=name, run_id=run_id)
        assert (version.version, version.aliases) == (1, ("challenger", "champion"))
        [model] = run("models", name, "--json").json["models"]
        assert len(model["versions"]) == len(model["moves"]) == 1
    assert last >= len(writes)


def test_runs_that_register_at_once_agree_on_the_aliases():
    runs = [new_run(open_store()) for _ in range(4)]
    linear()
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda run_id: registered(run_id=run_id), runs))
    assert sorted(version.version for version in made) == [1, 2, 3, 4]
    assert aliases() == {"champion": 1, "challenger": 4}


def test_promote_shows_both_versions_and_rollback_undoes_one_move_at_a_time():
    for seed in range(3):
        registered(linear(seed), data_hash=str(seed))
    shown = run("promote", "loans/2").stdout
    assert "was champion" in shown and "at worst" in shown and "different data" in shown
    moved = run("promote", "loans", "--json").json
    assert (moved["previous"]["version"], moved["champion"]["version"]) == (2, 3)
    assert run("promote", "loans", "--json").json["moved"] is False
    assert [run("rollback", "loans", "--json").json["champion"]["version"] for _ in "ab"] == [2, 1]
    ran = run("rollback", "loans")
    assert ran.status == 4 and "no earlier champion" in ran.stderr
    [model] = run("models", "loans", "--json").json["models"]
    steps = [(move["action"], move["champion"]) for move in model["moves"]]
    assert steps == [
        *[("register", 1), ("promote", 2), ("promote", 3)],
        *[("rollback", 2), ("rollback", 1)],
    ]
    assert "rollback made version 1 champion, in place of 2" in run("models", "loans").stdout


def test_promoting_an_uncertified_version_takes_the_flag_once():
    registered(verdict="inconclusive")
    for command in (["promote", "loans"], ["package", "loans"]):
        ran = run(*command)
        assert ran.status == 4 and "--allow-uncertified" in ran.stderr
    assert aliases() == {"challenger": 1}
    assert run("promote", "loans", "--allow-uncertified").status == 0
    assert resolve("loans").verdict == "inconclusive"


def test_promote_warns_of_what_would_break_callers():
    registered()
    schema = replace(linear().schema, favourable="yes", unfavourable="no")
    registered(replace(linear(), schema=schema))
    [caution] = run("promote", "loans", "--json").json["cautions"]
    assert "'yes'" in caution


def test_promote_shows_which_columns_and_directions_changed():
    schema, income = linear().schema, ("income", "increasing")
    wider = replace(schema, features=(*schema.features, Column("repaid", "category")))
    registered(replace(linear(), schema=wider, directions=(income, ("debts", "decreasing"))))
    registered(replace(linear(), directions=(income,)))

    shown = run("promote", "loans").stdout
    assert "No longer read: 'repaid'." in shown and "'income'" not in shown
    assert "Was decreasing, now free to act either way: 'debts'." in shown
    back = run("rollback", "loans", "--json").json
    assert back["changes"] == {
        "columns_added": ["repaid"],
        "columns_dropped": [],
        "directions": [{"column": "debts", "was": None, "now": "decreasing"}],
    }
    assert back["cautions"] == ["Callers must now also send 'repaid'."]


def test_a_long_history_fits_a_screen():
    registered()
    for number in range(2, 16):
        open_store().copy_model_version("models:/loans/1", "loans")
        if number < 9:
            run("promote", f"loans/{number}")
    lines = run("models", "loans").stdout.splitlines()
    assert len(lines) <= 24 and "--json" in lines[-1]
    assert any("champion" in line and line.startswith("8 ") for line in lines)
    for name in "abc":
        open_store().copy_model_version("models:/loans/1", name)
    assert len(run("models").stdout.splitlines()) <= 7


def test_listing_and_resolving_import_nothing_that_only_a_run_needs():
    registered()
    script = (
        "import sys\n"
        "from fairops.cli.registry import models\n"
        "from fairops.tracking.registry import resolve\n"
        "models(); resolve('loans').load(); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    unwanted = {"sklearn", "scipy.optimize", "fairops.selection", "fairops.gates", "optuna"}
    assert "fairops.tracking.versions" in done.stdout and not unwanted & set(done.stdout.split())


def test_a_changed_model_file_is_never_used_but_can_be_rolled_back_from(store):
    registered()
    second = registered(linear(1))
    run("promote", "loans")
    (folder_of(second) / FILE_NAME).write_bytes(resolve("loans/1").content)
    assert "has changed" in run("package", "loans").stderr
    assert run("rollback", "loans").status == 0
    assert run("promote", "loans/2").status == 1
    assert aliases()["champion"] == 1


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("loan", "Did you mean 'loans'?"),
        ("loans/9", "The newest is loans/1"),
        ("loans/x", "no version 'x'"),
        ("loans@champoin", "Did you mean 'champion'?"),
        ('o\'hara "x"', "no registered model"),
        ("", "no registered model"),
    ],
)
def test_a_wrong_reference_names_the_cause(reference, message):
    registered()
    ran = run("promote", reference)
    assert ran.status == 2 and message in ran.stderr
