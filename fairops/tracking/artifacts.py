"""A folder of artifacts, wherever the store keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts, list_artifacts

from .store import present_location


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
        entries = list_artifacts(self._address, tracking_uri=self.client.tracking_uri)
        return {entry.path.rpartition("/")[2] for entry in entries}

    def read(self, name: str) -> bytes:
        address, store = f"{self._address}/{name}", self.client.tracking_uri
        with TemporaryDirectory() as folder:
            path = download_artifacts(address, dst_path=folder, tracking_uri=store)
            return Path(path).read_bytes()

    def write(self, files: Mapping[str, bytes]) -> None:
        # The public calls write by the id of a run or logged model, and a version outlasts both.
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        with TemporaryDirectory() as folder:
            write_files(Path(folder), files)
            get_artifact_repository(self._address, self.client.tracking_uri).log_artifacts(folder)

    @cached_property
    def _address(self) -> str:
        return present_location(self.location).rstrip("/")


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for parent in {(folder / name).parent for name in files}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
