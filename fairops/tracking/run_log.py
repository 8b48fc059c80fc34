"""Writing to one MLflow run: its figures, its files and its models."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, RunTag

from .artifacts import write_files
from .saving import MANIFEST_FILE


@dataclass(frozen=True)
class RunLog:
    client: MlflowClient
    id: str
    experiment: str

    @property
    def short_id(self) -> str:
        """What tells one `tune` from another, in the names of runs, views and reports."""
        return self.id[:8]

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
        with TemporaryDirectory() as folder:
            write_files(Path(folder), files)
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
            with TemporaryDirectory() as folder:
                write_files(Path(folder), {**files, **manifest})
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
