"""The MLflow run of one `reproduce`, with a child for each model on each data set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from .. import __version__
from .family import KIND_TAG, PROCESS_TAG, ROOT_TAG, end, end_the_dead, this_process
from .figures import metrics
from .runs import Run, _launcher, experiment_for
from .store import open_store

_LONGEST_NOTE = 5000  # that every MLflow store takes


@contextmanager
def reproduction_run(name: str, settings: Mapping[str, Any]) -> Iterator[Run]:
    """The run that `mlflow run` made, else a new one."""
    client = open_store(create=True)
    end_the_dead(client)
    found = _launcher(client) or client.create_run(experiment_for(client, "reproduction"))
    run = Run(client, found.info.run_id, found.info.experiment_id)
    try:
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
    except BaseException as error:
        stopped = isinstance(error, KeyboardInterrupt)
        with suppress(Exception):  # the store may be what failed, and the first error says more
            end(client, run.id, *(("KILLED", "interrupted") if stopped else ("FAILED", "failed")))
        raise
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
    values = metrics(pooled)
    for number, (own, history) in enumerate(zip(folds, histories, strict=True)):
        values += metrics(own, "fold/", number)
        for name, series in history.items():
            for step, value in enumerate(series):
                values += metrics({f"history/{name}/fold-{number}": value}, step=step)
    run = Run(parent.client, made.info.run_id, parent.experiment)
    run.log(values, {"data": data, "model": model})
    parent.client.set_terminated(run.id)


def log_reproduction(run: Run, files: Mapping[str, bytes], summary: str) -> None:
    run.attach(files)
    run.log(tags={"mlflow.note.content": summary[:_LONGEST_NOTE]})
