"""A folder of artifacts, wherever the store keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from .relocation import present_location
from .store import database


@dataclass(frozen=True)
class Folder:
    client: MlflowClient
    location: str

    @classmethod
    def of_run(cls, client: MlflowClient, run_id: str, path: str = "") -> Folder:
        return cls(client, f"{client.get_run(run_id).info.artifact_uri}/{path}".rstrip("/"))

    @cached_property
    def names(self) -> set[str]:
        """Of the files that it held when first asked."""
        return {entry.path for entry in self._repository.list_artifacts("")}

    def read(self, name: str) -> bytes:
        with TemporaryDirectory() as folder:
            return Path(self._repository.download_artifacts(name, folder)).read_bytes()

    def write(self, files: Mapping[str, bytes]) -> None:
        with TemporaryDirectory() as folder:
            write_files(Path(folder), files)
            self._repository.log_artifacts(folder)

    @cached_property
    def _repository(self) -> Any:
        location = present_location(path, self.location) if (path := database()) else self.location
        return get_artifact_repository(location, self.client.tracking_uri)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for parent in {(folder / name).parent for name in files}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
