"""Finding fairops's runs, and ending those whose process has died."""

from __future__ import annotations

import json
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import psutil
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException

from ..errors import FairopsError
from .client import if_permitted

# One of tune, method, trial, front and candidate; tuned-point; check; or reproduce and model.
KIND_TAG = "fairops.kind"
ROOT_TAG = "fairops.run"  # on every run under a `tune`: that run
PROCESS_TAG = "fairops.process"
OUTCOME_TAG = "outcome"
NOTE_TAG = "mlflow.note.content"
WITH_VERSIONS = f"tags.`{KIND_TAG}` LIKE 'tune%'"  # the runs that versions come from
_ALL = 50_000  # the most that MLflow returns at once


def search(client: MlflowClient, query: str, *, deleted_too: bool = False) -> list[Run]:
    """Runs of any experiment, newest first."""
    view = ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY
    experiments = [experiment.experiment_id for experiment in client.search_experiments(view, _ALL)]
    return list(client.search_runs(experiments, query, view, _ALL))


def descendants(client: MlflowClient, run_id: str, condition: str = "") -> list[Run]:
    """The runs at any depth under a `tune`. `condition` is added to the query, as "AND ..."."""
    return search(client, f"tags.`{ROOT_TAG}` = '{run_id}' {condition}")


def this_process() -> str:
    """This process's host, id and start time, as the value of `PROCESS_TAG`."""
    process = psutil.Process()
    return json.dumps([socket.gethostname(), process.pid, process.create_time()])


def is_alive(run: Run) -> bool | None:
    """Whether the run's process still exists; None if that cannot be seen from here."""
    host, pid, started = json.loads(run.data.tags[PROCESS_TAG])
    if host != socket.gethostname():
        return None
    try:
        process = psutil.Process(pid)
        # Ids are reused, and the clock behind `create_time` can be adjusted a little.
        return bool(abs(process.create_time() - started) < 2 and process.status() != "zombie")
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return None


def end(client: MlflowClient, run_id: str, status: str, outcome: str) -> None:
    """End a run, after those under it that are still open."""
    for child in descendants(client, run_id, "AND status = 'RUNNING'"):
        client.set_terminated(child.info.run_id, status)
    client.set_tag(run_id, OUTCOME_TAG, outcome)
    client.set_terminated(run_id, status)


@contextmanager
def ending_on_error(client: MlflowClient, run_ids: Collection[str]) -> Iterator[None]:
    """End these runs as failed or killed if the block raises, and then raise again."""
    try:
        yield
    except BaseException as error:
        status, outcome = _status_and_outcome(error)
        with suppress(Exception):  # the store may be what failed, and the first error says more
            for run_id in run_ids:
                end(client, run_id, status, outcome)
        if isinstance(error, MlflowException):
            for run_id in run_ids:
                if deletion := if_deleted(client, run_id):
                    what_was_deleted, restore_command = deletion
                    raise FairopsError(
                        f"{what_was_deleted} while it was going. Restore it with "
                        f"{restore_command}, and continue a `tune` with --resume."
                    ) from error
        raise


def _status_and_outcome(error: BaseException) -> tuple[str, str]:
    if isinstance(error, KeyboardInterrupt):
        return "KILLED", "interrupted"
    if isinstance(error, FairopsError):
        return "FAILED", error.outcome
    return "FAILED", "failed"


def if_deleted(client: MlflowClient, run_id: str) -> tuple[str, str] | None:
    """What was deleted, if the run can no longer be written to, and the command that undoes it."""
    with suppress(MlflowException):
        info = client.get_run(run_id).info
        if client.get_experiment(info.experiment_id).lifecycle_stage == "deleted":
            restore = f"`mlflow experiments restore -x {info.experiment_id}`"
            return f"The experiment of run {run_id} was deleted in MLflow", restore
        if info.lifecycle_stage == "deleted":
            return f"Run {run_id} was deleted in MLflow", f"`mlflow runs restore --run-id {run_id}`"
    return None


def end_the_dead(client: MlflowClient) -> None:
    """End the runs whose process has died, since a killed process cannot end its own run."""
    for run in search(client, f"tags.`{PROCESS_TAG}` != '' AND status = 'RUNNING'"):
        if is_alive(run) is False:
            with if_permitted():  # it may be another user's
                end(client, run.info.run_id, "KILLED", "interrupted")
