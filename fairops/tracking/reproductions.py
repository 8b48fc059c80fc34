"""The MLflow run of one `reproduce`, with a child for each model on each data set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from .family import KIND_TAG, ROOT_TAG
from .figures import history_metrics, metrics
from .run_log import RunLog
from .runs import command_run

_LONGEST_NOTE = 5000  # that every MLflow store takes


def reproduction_run(name: str, settings: Mapping[str, Any]) -> AbstractContextManager[RunLog]:
    return command_run("reproduce", "reproduction", name, settings)


def log_model(
    parent: RunLog,
    data: str,
    model: str,
    pooled: Mapping[str, float],
    folds: Sequence[Mapping[str, float]],
    histories: Sequence[Mapping[str, Sequence[float]]],
) -> None:
    """Under the keys that a trial has: a fold is a step, and so is an iteration."""
    tags = {KIND_TAG: "model", ROOT_TAG: parent.id, "mlflow.parentRunId": parent.id}
    made = parent.client.create_run(parent.experiment, tags=tags, run_name=f"{data}: {model}")
    values = metrics(pooled) + history_metrics(histories)
    for number, own in enumerate(folds):
        values += metrics(own, "fold/", number)
    run = RunLog(parent.client, made.info.run_id, parent.experiment)
    run.log(values, {"data": data, "model": model})
    parent.client.set_terminated(run.id)


def log_reproduction(run: RunLog, files: Mapping[str, bytes], summary: str) -> None:
    run.attach(files)
    run.log(tags={"mlflow.note.content": summary[:_LONGEST_NOTE]})
