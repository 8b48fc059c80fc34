"""The MLflow run of one `reproduce`, with a child for each model on each data set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from .. import __version__
from .family import (
    KIND_TAG,
    PROCESS_TAG,
    ROOT_TAG,
    end,
    end_the_dead,
    ending_on_error,
    this_process,
)
from .figures import history_metrics, metrics
from .runs import Run, experiment_for, launcher_run
from .store import open_store

_LONGEST_NOTE = 5000  # that every MLflow store takes


@contextmanager
def reproduction_run(name: str, settings: Mapping[str, Any]) -> Iterator[Run]:
    """The run that `mlflow run` made, else a new one."""
    client = open_store(create=True)
    end_the_dead(client)
    found = launcher_run(client) or client.create_run(experiment_for(client, "reproduction"))
    run = Run(client, found.info.run_id, found.info.experiment_id)
    with ending_on_error(client, [run.id]):
        run.log(
            # `mlflow run` has logged its own parameters, and MLflow refuses a second value.
            params={key: value for key, value in settings.items() if key not in found.data.params},
            tags={
                KIND_TAG: "reproduce",
                PROCESS_TAG: this_process(),
                "fairops.version": __version__,
            },
        )
        client.update_run(run.id, "RUNNING", name)
        yield run
    end(client, run.id, "FINISHED", "done")


def log_model(
    parent: Run,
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
    run = Run(parent.client, made.info.run_id, parent.experiment)
    run.log(values, {"data": data, "model": model})
    parent.client.set_terminated(run.id)


def log_reproduction(run: Run, files: Mapping[str, bytes], summary: str) -> None:
    run.attach(files)
    run.log(tags={"mlflow.note.content": summary[:_LONGEST_NOTE]})
