import errno
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from fairops.tracking import trials
from fairops.tracking.store import open_store
from tests.deploy.serving import free_port
from tests.jobs.runs import FAIROPS, all_runs, essence, trial_runs, tune_options
from tests.support import loans, run

pytestmark = pytest.mark.usefixtures("store")

# The real command, which is killed outright when it makes a given call for the nth time.
KILLED_AT = """
import os, pkgutil, signal, sys
from fairops.cli.main import main

owner, name, calls = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3])
real = getattr(owner, name)

def counted(*args, **kwargs):
    global calls
    if not (calls := calls - 1):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*args, **kwargs)

setattr(owner, name, counted)
main(sys.argv[4:])
"""
_unbroken = []


def options(jobs=1):
    return tune_options(trials=8, jobs=jobs, methods="plugin")


def finished_trials():
    """The one run's id, and those of its trials that are whole."""
    (root,) = all_runs("tags.`fairops.kind` = 'tune'")
    own = trial_runs(root.info.run_id)
    return root.info.run_id, {r.info.run_id for r in own if r.info.status == "FINISHED"}


def assert_resumes_to_the_unbroken_result():
    run_id, kept = finished_trials()
    result = run(*options(), "--resume").json
    assert result["run_id"] == run_id
    assert (result["version"], result["looks"]) == (1, 1)
    assert result["aliases"] == ["challenger", "champion"]
    assert kept and kept <= {r.info.run_id for r in trial_runs(result["run_id"])}
    assert {r.info.status for r in all_runs()} == {"FINISHED"}
    if not _unbroken:
        _unbroken.append(essence(run(*options()).json))
    assert essence(result) == _unbroken[0]


def start(jobs):
    """The real command in another process, once it has finished some trials."""
    process = psutil.Popen([*FAIROPS, *options(jobs)], stderr=subprocess.PIPE, text=True)
    assert any(line.startswith("Tuning: 2") for line in process.stderr)
    return process


def test_a_run_that_is_killed_at_each_stage_resumes_to_the_same_result():
    kept, resume = set(), []
    for moment in [
        ("fairops.search.study:Study", "tell", "6"),
        ("fairops.selection.conclusion", "climb", "1"),
        ("mlflow:MlflowClient", "set_registered_model_alias", "1"),
    ]:
        killed = subprocess.run([sys.executable, "-c", KILLED_AT, *moment, *options(), *resume])
        assert killed.returncode == -signal.SIGKILL, moment
        assert not any(model.aliases for model in open_store().search_registered_models())
        before, kept, resume = kept, finished_trials()[1], ["--resume"]
        assert kept and before <= kept
    assert_resumes_to_the_unbroken_result()


@pytest.mark.parametrize("signals", [(signal.SIGINT, signal.SIGTERM), (signal.SIGKILL,)])
def test_a_signal_leaves_no_worker_behind(signals):
    process = start(jobs=2)
    workers = process.children(recursive=True)
    for number in signals:
        process.send_signal(number)
    said = process.stderr.read()
    if process.wait() != -signal.SIGKILL:
        assert process.returncode == 130
        assert "--resume" in said and "Traceback" not in said
        assert not all_runs("status = 'RUNNING'")
    left = psutil.wait_procs(workers, timeout=5)[1]
    assert workers and not [worker for worker in left if worker.status() != "zombie"]
    assert_resumes_to_the_unbroken_result()


def test_a_dead_worker_is_replaced_and_a_live_run_is_not_resumed():
    process = start(jobs=2)
    process.suspend()
    while Path("mlflow.db-journal").exists():  # it must not be held in the middle of a write
        process.resume()
        time.sleep(0.01)
        process.suspend()
    try:
        refused = run(*options(), "--resume")
        max(process.children(), key=lambda child: child.memory_info().rss).kill()
    finally:
        process.resume()
    process.stderr.read()
    assert process.wait() == 0
    assert refused.status == 2 and "still going" in refused.stderr
    assert_resumes_to_the_unbroken_result()


def test_a_full_disk_is_a_clear_error_and_changes_are_refused(monkeypatch):
    real, room = trials.fold_folders, iter(range(3))

    def filling(content):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(content)

    with monkeypatch.context() as patch:
        patch.setattr(trials, "fold_folders", filling)
        ran = run(*options())
    assert ran.status == 1 and "No space left" in ran.stderr

    refused = run(*options(), "--resume", "--seed", 1)
    assert refused.status == 2 and "seed was 0 and is now 1" in refused.stderr
    loans(seed=1).to_csv("other.csv", index=False)
    refused = run(*options(), "--resume", "--data", "other.csv", "--name", "loans")
    assert refused.status == 2 and "the data has changed" in refused.stderr
    assert_resumes_to_the_unbroken_result()


def test_an_unreachable_server_is_a_clear_error_without_its_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    ran = run(*options())
    assert ran.status == 1 and "MLFLOW_TRACKING_URI" in ran.stderr
    assert "hunter2" not in ran.stderr


def test_two_runs_at_once_both_finish_on_a_new_store():
    Path("mlflow.db").unlink()
    both = [subprocess.Popen([*FAIROPS, *tune_options()]) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    aliases = open_store().get_registered_model("loans").aliases
    assert {alias: int(version) for alias, version in aliases.items()} == (
        {"champion": 1, "challenger": 2}
    )
    assert sorted(r.data.tags["looks"] for r in all_runs("tags.looks != ''")) == ["1", "2"]
