"""The MLflow run of one command: how it starts, is resumed and ends."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from .. import __version__
from ..config.options import Trait, names_with
from ..config.settings import Settings
from ..errors import InputError
from ..output.redaction import redact
from ..population.dataset import Dataset
from .artifacts import Folder, as_json
from .client import ignoring
from .family import (
    KIND_TAG,
    OUTCOME_TAG,
    PROCESS_TAG,
    end,
    end_the_dead,
    ending_on_error,
    is_alive,
    search,
    this_process,
)
from .figures import metrics
from .registry import require_may_register
from .run_log import RunLog
from .store import artifact_root, database, open_store

SETTINGS_FILE = "settings.json"
_FINGERPRINT_TAG = "fairops.fingerprint"
# Raise it in a release that fits other trials, or on other folds, for the same settings.
_SEARCH_TAG, _SEARCH_FORMAT = "fairops.search_format", "4"
_LONGEST_NAME = 250  # of a run


def _experiment_for(client: MlflowClient, name: str) -> str:
    """The id of the experiment that MLflow's variables name, else of the one called `name`."""
    if number := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return number
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or name
    if client.get_experiment_by_name(name) is None:
        # MLflow's own choice is the working directory, which need not be the store's.
        path = database()
        artifact_location = artifact_root(path.parent) + _folder_name(name) if path else None
        with ignoring("RESOURCE_ALREADY_EXISTS"):
            client.create_experiment(name, artifact_location)
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"The MLflow experiment {name!r} was deleted. Restore it with `mlflow experiments "
            f"restore -x {experiment.experiment_id}`, or set MLFLOW_EXPERIMENT_NAME to another."
        )
    return str(experiment.experiment_id)


@contextmanager
def tune_run(settings: Settings, dataset: Dataset) -> Iterator[tuple[RunLog, bool]]:
    """Open the run of a `tune`, and say whether it is resumed.

    It is the run to resume, else the one that `mlflow run` made, else a new one.
    """
    client = open_store(create=True)
    end_the_dead(client)
    require_may_register(client, settings.name)
    earlier = _run_to_resume(client, settings, dataset.hash) if settings.resume else None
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
    """Track a command that `mlflow run` started.

    It yields a dict of tags, which the caller may change. Those that the run lacks at the end are
    set on it.
    """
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
    run_id = os.environ.get("MLFLOW_RUN_ID")
    if not run_id:
        return None
    run = client.get_run(run_id)
    return None if KIND_TAG in run.data.tags else run


@contextmanager
def _running(
    client: MlflowClient, kind: str, experiment: str, earlier: Run | None = None
) -> Iterator[tuple[RunLog, Mapping[str, str]]]:
    """Open a run, give it with the parameters that it has already, and end it afterwards."""
    launcher, owner = _launcher_run(client), {PROCESS_TAG: this_process()}
    entry = (
        earlier or launcher or client.create_run(_experiment_for(client, experiment), tags=owner)
    )
    run = RunLog(client, entry.info.run_id, entry.info.experiment_id)
    # After a resume under `mlflow run` there are two, and the launcher's tells what happened too.
    run_ids = [run.id]
    if launcher and launcher.info.run_id != run.id:
        run_ids.append(launcher.info.run_id)
    with ending_on_error(client, run_ids):
        run.log(tags=owner | {KIND_TAG: kind})
        yield run, entry.data.params
        outcome = client.get_run(run.id).data.tags.get("verdict", "done")
        for run_id in run_ids:
            end(client, run_id, "FINISHED", outcome)


def _log_inputs(
    run: RunLog, settings: Settings, dataset: Dataset, logged: Mapping[str, str]
) -> None:
    stored = _stored_settings(settings)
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
            _SEARCH_TAG: _SEARCH_FORMAT,
            _FINGERPRINT_TAG: fingerprint(settings, dataset.hash),
        },
    )


def _stored_settings(settings: Settings) -> dict[str, Any]:
    stored = {
        key: value
        for key, value in settings.model_dump(mode="json").items()
        if value not in (None, [], {})
    }
    return _redacted(stored)


def fingerprint(settings: Settings, data_hash: str) -> str:
    """A hash of the table and the settings, by which `--resume` finds its run.

    Defaults are left out, so that a setting added later changes no fingerprint.
    """
    given = settings.model_dump(exclude_defaults=True)
    essential = _essential(_stored_settings(settings))
    chosen = {key: value for key, value in essential.items() if key in given}
    return sha256(json.dumps([data_hash, chosen]).encode()).hexdigest()


def _run_to_resume(client: MlflowClient, settings: Settings, data_hash: str) -> Run | None:
    """The newest unfinished run that matches, else the model's newest run; None if it has none."""
    runs = search(client, f"tags.`{_FINGERPRINT_TAG}` != ''")
    runs = [run for run in runs if run.data.tags.get("model") == settings.name]
    wanted = fingerprint(settings, data_hash)
    matching = [run for run in runs if run.data.tags[_FINGERPRINT_TAG] == wanted]
    if not runs:
        return None
    unfinished = [run for run in matching if run.info.status != "FINISHED"]
    run = unfinished[0] if unfinished else runs[0]
    if run.data.tags.get(_SEARCH_TAG) != _SEARCH_FORMAT:
        raise InputError(
            f"Cannot resume run {run.info.run_id}: fairops {run.data.tags.get('fairops.version')} "
            "began it, and this release searches differently, so it cannot reach the same model. "
            "Leave out --resume to start a new run. What that run stored stays as it is."
        )
    if run not in matching:
        raise InputError(
            f"Cannot resume run {run.info.run_id}: {_changes(client, run, settings, data_hash)}. "
            "Put that back, or leave out --resume to start a new run."
        )
    # A notebook's own run stays open if the store failed while it was being ended.
    is_this_process = run.data.tags[PROCESS_TAG] == this_process()
    if run.info.status == "RUNNING" and not is_this_process and is_alive(run):
        raise InputError(f"Run {run.info.run_id} is still going. Let it finish, or stop it first.")
    return run


def _redacted(stored: dict[str, Any]) -> dict[str, Any]:
    """The settings with any password taken out of their texts, at any depth."""
    redacted = dict(stored)
    for key, value in stored.items():
        if isinstance(value, str):
            redacted[key] = redact(value)
        elif isinstance(value, dict):
            redacted[key] = _redacted(value)
    return redacted


def _essential(stored: dict[str, Any]) -> dict[str, Any]:
    """The settings that can change a result. The data counts by its hash, wherever it now lies."""
    incidental = names_with(Trait.INCIDENTAL, Settings)
    return {key: value for key, value in sorted(stored.items()) if key not in incidental}


def _changes(client: MlflowClient, run: Run, settings: Settings, data_hash: str) -> str:
    """How the data and the settings differ from those of `run`, in words."""
    stored = json.loads(Folder.of_run(client, run.info.run_id).read(SETTINGS_FILE))
    before, now = _essential(stored), _essential(_stored_settings(settings))
    changes = [] if run.data.tags["data_hash"] == data_hash else ["the data has changed"]
    changes += [
        f"{key} was {json.dumps(before.get(key))} and is now {json.dumps(now.get(key))}"
        for key in before | now
        if before.get(key) != now.get(key)
    ]
    return ", and ".join(changes)


def _unlogged(params: Mapping[str, Any], logged: Mapping[str, str]) -> dict[str, Any]:
    """The parameters that `mlflow run` has not logged already. MLflow refuses a second value."""
    return {key: value for key, value in params.items() if key not in logged}


def _folder_name(name: str) -> str:
    return "".join(sign if sign.isalnum() else "-" for sign in name)
