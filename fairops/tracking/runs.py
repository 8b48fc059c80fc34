"""The MLflow run of one command: how it starts and ends."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from .. import __version__
from ..config.settings import Settings
from ..errors import InputError
from ..population.dataset import Dataset
from .client import ignoring
from .family import (
    KIND_TAG,
    OUTCOME_TAG,
    PROCESS_TAG,
    end,
    end_the_dead,
    ending_on_error,
    this_process,
)
from .figures import metrics
from .registry import require_may_register
from .resuming import (
    FINGERPRINT_TAG,
    SEARCH_FORMAT,
    SEARCH_TAG,
    SETTINGS_FILE,
    fingerprint,
    run_to_resume,
    stored_settings,
)
from .run_log import RunLog
from .standing import as_json
from .store import artifact_root, database, open_store

_LONGEST_NAME = 250  # of a run


def _experiment_for(client: MlflowClient, name: str) -> str:
    """The id of the experiment that MLflow's variables name, else of the one called `name`."""
    if number := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return number
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or name
    if client.get_experiment_by_name(name) is None:
        # MLflow's own choice is the working directory, which need not be the store's.
        beside = artifact_root(path.parent) + _folder(name) if (path := database()) else None
        with ignoring("RESOURCE_ALREADY_EXISTS"):
            client.create_experiment(name, beside)
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"The MLflow experiment {name!r} was deleted. Restore it with `mlflow experiments "
            f"restore -x {experiment.experiment_id}`, or set MLFLOW_EXPERIMENT_NAME to another."
        )
    return str(experiment.experiment_id)


@contextmanager
def tune_run(settings: Settings, dataset: Dataset) -> Iterator[tuple[RunLog, bool]]:
    """The run to resume, else the one that `mlflow run` made, else a new one. True if resumed."""
    client = open_store(create=True)
    end_the_dead(client)
    require_may_register(client, settings.name)
    earlier = run_to_resume(client, settings, dataset.hash) if settings.resume else None
    with _running(client, "tune", settings.name, earlier) as (run, logged):
        groups, limits = ", ".join(settings.sensitive), ", ".join(settings.limit)
        name = f"{settings.name} [{run.short_id}] by {groups}, {limits}"
        client.update_run(run.id, "RUNNING", name[:_LONGEST_NAME])
        if earlier is None:
            _log_inputs(run, settings, dataset, logged)
        yield run, earlier is not None


@contextmanager
def command_run(
    kind: str, experiment: str, name: str, params: Mapping[str, Any]
) -> Iterator[RunLog]:
    """The run that `mlflow run` made, else a new one. Its tag `verdict` becomes its outcome."""
    client = open_store(create=True)
    end_the_dead(client)
    with _running(client, kind, experiment) as (run, logged):
        client.update_run(run.id, "RUNNING", name[:_LONGEST_NAME])
        run.log(params=_unlogged(params, logged), tags={"fairops.version": __version__})
        yield run


@contextmanager
def launched() -> Iterator[dict[str, str]]:
    """For a command under `mlflow run`. Gives tags to set at the end, unless the run has them."""
    client, run_id = open_store(create=True), os.environ["MLFLOW_RUN_ID"]
    client.set_tag(run_id, PROCESS_TAG, this_process())
    closing = {OUTCOME_TAG: "failed"}
    try:
        yield closing
    finally:
        if (run := client.get_run(run_id)).info.lifecycle_stage == "active":
            for key in closing.keys() - run.data.tags.keys():
                client.set_tag(run_id, key, closing[key])


def _launcher_run(client: MlflowClient) -> Run | None:
    """The run that `mlflow run` made for this process, unless an earlier command has used it."""
    run = client.get_run(run_id) if (run_id := os.environ.get("MLFLOW_RUN_ID")) else None
    return run if run and KIND_TAG not in run.data.tags else None


@contextmanager
def _running(
    client: MlflowClient, kind: str, experiment: str, earlier: Run | None = None
) -> Iterator[tuple[RunLog, Mapping[str, str]]]:
    """Gives the run, with the parameters that it has already, and ends it."""
    launcher, owner = _launcher_run(client), {PROCESS_TAG: this_process()}
    found = (
        earlier or launcher or client.create_run(_experiment_for(client, experiment), tags=owner)
    )
    run = RunLog(client, found.info.run_id, found.info.experiment_id)
    # After a resume under `mlflow run` there are two, and the launcher's tells what happened too.
    own = dict.fromkeys([run.id, *([launcher.info.run_id] if launcher else [])])
    with ending_on_error(client, own):
        run.log(tags=owner | {KIND_TAG: kind})
        yield run, found.data.params
        outcome = client.get_run(run.id).data.tags.get("verdict", "done")
        for run_id in own:
            end(client, run_id, "FINISHED", outcome)


def _log_inputs(
    run: RunLog, settings: Settings, dataset: Dataset, logged: Mapping[str, str]
) -> None:
    stored = stored_settings(settings)
    run.attach({SETTINGS_FILE: as_json(stored)})
    run.log(
        metrics({"rows/total": dataset.total_rows, "rows/sealed": len(dataset.sealed)}),
        _unlogged(stored, logged),
        {
            "model": settings.name,
            "tune": run.short_id,
            "limits": ", ".join(settings.limit),
            "evidence": dataset.evidence,
            "data_hash": dataset.hash,
            "fairops.version": __version__,
            SEARCH_TAG: SEARCH_FORMAT,
            FINGERPRINT_TAG: fingerprint(settings, dataset.hash),
        },
    )


def _unlogged(params: Mapping[str, Any], logged: Mapping[str, str]) -> dict[str, Any]:
    """`mlflow run` has logged its own parameters, and MLflow refuses a second value."""
    return {key: value for key, value in params.items() if key not in logged}


def _folder(name: str) -> str:
    return "".join(sign if sign.isalnum() else "-" for sign in name)
