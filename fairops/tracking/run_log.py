"""Writing to one MLflow run: its figures, its files and its models."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import time
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, RunTag

from .artifacts import MANIFEST_FILE, staged
from .family import KIND_TAG


@dataclass(frozen=True)
class RunLog:
    """A writer for one MLflow run. `id` is the run's id, and `experiment` its experiment's."""

    client: MlflowClient
    id: str
    experiment: str

    @classmethod
    def of(cls, client: MlflowClient, run_id: str) -> RunLog:
        return cls(client, run_id, client.get_run(run_id).info.experiment_id)

    @property
    def short_id(self) -> str:
        """What tells one `tune` from another, in the names of runs, views and reports."""
        return self.id[:8]

    def child(
        self, kind: str, name: str, tags: Mapping[str, Any] | None = None, seconds_ago: float = 0
    ) -> RunLog:
        """Start a run under this one."""
        texts = as_texts({**(tags or {}), KIND_TAG: kind, "mlflow.parentRunId": self.id})
        started = int(1000 * (time() - seconds_ago))
        created = self.client.create_run(self.experiment, started, texts, name)
        return RunLog(self.client, created.info.run_id, self.experiment)

    def end(self, status: str = "FINISHED") -> None:
        self.client.set_terminated(self.id, status)

    def log(
        self,
        values: Sequence[Metric] = (),
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        self.client.log_batch(
            self.id,
            values,
            [Param(key, text) for key, text in as_texts(params or {}).items()],
            [RunTag(key, text) for key, text in as_texts(tags or {}).items()],
        )

    def attach(self, files: Mapping[str, bytes]) -> None:
        with staged(files) as folder:
            self.client.log_artifacts(self.id, folder)

    def log_models(
        self, folders: Mapping[str, Mapping[str, bytes]], params: Mapping[str, Any]
    ) -> list[LoggedModel]:
        """Each folder as an MLflow 3 model, which also loads as `runs:/RUN/NAME`.

        MLflow's `log_model` takes ten times as long, and needs an active run.
        """
        models = []
        for name, files in folders.items():
            model = self.client.create_logged_model(
                self.experiment, name=name, source_run_id=self.id, params=as_texts(params)
            )
            origin = f"model_id: {model.model_id}\nrun_id: '{self.id}'\n".encode()
            manifest = {MANIFEST_FILE: files[MANIFEST_FILE] + origin}
            with staged({**files, **manifest}) as folder:
                self.client.log_model_artifacts(model.model_id, folder)
            models.append(self.client.finalize_logged_model(model.model_id, "READY"))
        if models:
            outputs = [LoggedModelOutput(m.model_id, step) for step, m in enumerate(models)]
            self.client.log_outputs(self.id, outputs)
        return models


def as_texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in values.items()
    }
