"""The MLflow run of one `tune`: how it starts and ends, and what it holds."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from .. import __version__
from ..config.settings import Settings
from ..data.dataset import Dataset
from ..errors import InputError
from ..gates.results import GateReport
from ..selection.findings import Findings
from .family import (
    KIND_TAG,
    OUTCOME_TAG,
    PROCESS_TAG,
    end,
    end_the_dead,
    ending_on_error,
    this_process,
)
from .figures import figures, metrics
from .relocation import ARTIFACTS
from .resuming import FINGERPRINT_TAG, SETTINGS_FILE, fingerprint, run_to_resume, stored_settings
from .store import database, open_store


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str
    experiment: str

    def log(
        self,
        values: Sequence[Metric] = (),
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        self.client.log_batch(
            self.id,
            values,
            [Param(key, _text(value)) for key, value in (params or {}).items()],
            [RunTag(key, _text(value)) for key, value in (tags or {}).items()],
        )

    def attach(self, files: Mapping[str, bytes]) -> None:
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                (Path(folder) / name).write_bytes(content)
            self.client.log_artifacts(self.id, folder)


def experiment_for(client: MlflowClient, name: str) -> str:
    """The id of the experiment that MLflow's variables name, else of the one called `name`."""
    if number := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return number
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or name
    if client.get_experiment_by_name(name) is None:
        # MLflow's own choice is the working directory, which need not be the store's.
        beside = (
            (path.parent / ARTIFACTS / _folder(name)).as_posix() if (path := database()) else None
        )
        try:
            client.create_experiment(name, beside)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        raise InputError(
            f"The MLflow experiment {name!r} was deleted. Restore it with `mlflow experiments "
            f"restore -x {experiment.experiment_id}`, or set MLFLOW_EXPERIMENT_NAME to another."
        )
    return str(experiment.experiment_id)


@contextmanager
def tune_run(settings: Settings, dataset: Dataset) -> Iterator[tuple[Run, bool]]:
    """The run to resume, else the one that `mlflow run` made, else a new one. True if resumed."""
    client = open_store(create=True)
    end_the_dead(client)
    launcher = launcher_run(client)
    earlier = run_to_resume(client, settings, dataset.hash) if settings.resume else None
    owner = {PROCESS_TAG: this_process()}
    found = earlier or launcher
    found = found or client.create_run(experiment_for(client, settings.name), tags=owner)
    run = Run(client, found.info.run_id, found.info.experiment_id)
    # After a resume under `mlflow run` there are two, and the launcher's tells what happened too.
    own = dict.fromkeys([run.id, *([launcher.info.run_id] if launcher else [])])
    with ending_on_error(client, own):
        run.log(tags=owner | {KIND_TAG: "tune"})
        groups, limits = ", ".join(settings.sensitive), ", ".join(settings.limit)
        client.update_run(run.id, "RUNNING", f"{settings.name} by {groups}, {limits}"[:250])
        if earlier is None:
            _log_inputs(run, settings, dataset, found.data.params)
        yield run, earlier is not None
    for run_id in own:
        end(client, run_id, "FINISHED", client.get_run(run.id).data.tags["verdict"])


def log_gates(run: Run, gates: GateReport) -> None:
    run.attach({"gates.json": _json(gates.to_json())})
    warned = any(gate.status == "warning" for gate in gates.gates)
    run.log(tags={"gates": "stopped" if gates.stops else "warning" if warned else "passed"})


def log_findings(run: Run, findings: Findings, dataset: Dataset) -> None:
    certificate, chosen = findings.certificate, findings.chosen
    groups, objective = dataset.sealed.groups, certificate.objective
    run.log(
        metrics(figures(chosen.counts, groups, objective))
        + metrics(figures(certificate.counts, groups, objective), "sealed/")
        + metrics(figures(certificate.unconstrained, groups, objective), "sealed_unconstrained/")
        + metrics({e.limit.metric: e.bound for e in certificate.evidence}, "sealed_bound/"),
        tags={
            "verdict": certificate.verdict,
            "method": chosen.method,
            "candidate": chosen.title,
            "looks": certificate.looks,
            "mlflow.note.content": certificate.in_words(),
        },
    )
    run.attach({"certificate.json": _json(certificate.to_json())})


@contextmanager
def launched() -> Iterator[dict[str, str]]:
    """For a command under `mlflow run`. Gives tags to set at the end, unless the run has them."""
    client, run_id = open_store(create=True), os.environ["MLFLOW_RUN_ID"]
    client.set_tag(run_id, PROCESS_TAG, this_process())
    closing = {OUTCOME_TAG: "failed"}
    try:
        yield closing
    finally:
        for key in closing.keys() - client.get_run(run_id).data.tags.keys():
            client.set_tag(run_id, key, closing[key])


def launcher_run(client: MlflowClient) -> Any:
    """The run that `mlflow run` made for this process, unless an earlier `tune` has used it."""
    run = client.get_run(run_id) if (run_id := os.environ.get("MLFLOW_RUN_ID")) else None
    return run if run and KIND_TAG not in run.data.tags else None


def _log_inputs(run: Run, settings: Settings, dataset: Dataset, logged: Mapping[str, str]) -> None:
    stored = stored_settings(settings)
    run.attach({SETTINGS_FILE: _json(stored), "split.csv.gz": _split(dataset)})
    run.log(
        metrics({"rows/total": dataset.total_rows, "rows/sealed": len(dataset.sealed)}),
        # `mlflow run` has logged its own parameters, and MLflow refuses a second value.
        {key: value for key, value in stored.items() if key not in logged},
        {
            "model": settings.name,
            "data_hash": dataset.hash,
            "fairops.version": __version__,
            FINGERPRINT_TAG: fingerprint(settings, dataset.hash),
        },
    )


def _split(dataset: Dataset) -> bytes:
    """Row numbers only, so that anyone who holds the table can check a fold or the certificate."""
    rows = np.concatenate([dataset.development.positions, dataset.sealed.positions]).tolist()
    parts = [f"fold-{k}" for k in dataset.folds.tolist()] + ["sealed"] * len(dataset.sealed)
    lines = (f"{row},{part}\n" for row, part in sorted(zip(rows, parts, strict=True)))
    return gzip.compress(("row,part\n" + "".join(lines)).encode(), compresslevel=1, mtime=0)


def _folder(name: str) -> str:
    return "".join(sign if sign.isalnum() else "-" for sign in name)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _json(document: Any) -> bytes:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False).encode()
