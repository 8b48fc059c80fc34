"""Folders of MLflow artifacts, and the digests that bind a model file to its certificate."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import yaml
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts, list_artifacts

from ..errors import FairopsError
from ..model.file import FILE_NAME
from ..output.atomic import write_each
from .client import ignoring
from .store import present_location

MANIFEST_FILE, CERTIFICATE_FILE, DIGESTS_FILE = "MLmodel", "certificate.json", "digests.json"
REPORT_FILE = "report.html"


class MismatchError(ValueError):
    """A file is not the one that was stored with the model. Its argument is the file's name."""


@dataclass(frozen=True)
class Folder:
    """The artifact folder of a logged model or, if `run_id` is set, a folder of that run."""

    client: MlflowClient
    location: str
    run_id: str | None = field(default=None, compare=False)
    path: str = field(default="", compare=False)  # among the run's artifacts

    @classmethod
    def of_run(cls, client: MlflowClient, run_id: str, path: str = "") -> Folder:
        location = f"{client.get_run(run_id).info.artifact_uri}/{path}".rstrip("/")
        return cls(client, location, run_id, path)

    @cached_property
    def names(self) -> set[str]:
        """The names of the files in the folder. They are listed once, on first use."""
        if self._on_disk:
            if not self._on_disk.exists():
                return set()
            return {path.name for path in self._on_disk.iterdir()}
        entries = list_artifacts(self.location, tracking_uri=self.client.tracking_uri)
        return {entry.path.rpartition("/")[2] for entry in entries}

    def read(self, name: str) -> bytes:
        if self._on_disk:
            return (self._on_disk / name).read_bytes()
        address, store = f"{self.location.rstrip('/')}/{name}", self.client.tracking_uri
        with TemporaryDirectory() as folder:
            path = download_artifacts(address, dst_path=folder, tracking_uri=store)
            return Path(path).read_bytes()

    def write(self, files: Mapping[str, bytes]) -> None:
        if self._on_disk:
            return write_each(self._on_disk, files)
        with staged(files) as draft, ignoring("RESOURCE_DOES_NOT_EXIST"):
            if self.run_id:
                return self.client.log_artifacts(self.run_id, draft, self.path or None)
            if model_id := yaml.safe_load(self.read(MANIFEST_FILE)).get("model_id"):
                return self.client.log_model_artifacts(model_id, draft)
        raise FairopsError(
            f"Cannot keep {', '.join(files)} with this version, since the logged model behind it "
            "has been deleted in MLflow. Tune again, and use the new version."
        )

    @cached_property
    def _on_disk(self) -> Path | None:
        """The folder's local path, or None if a server keeps it.

        A local folder is read and written directly. MLflow's calls cut a path at a `#`, need a
        logged model that may have been deleted, and write to where the folder was before a move.
        """
        address = present_location(self.location)
        if address.startswith("file:"):
            return Path(url2pathname(urlsplit(address).path))
        has_scheme = re.match(r"[\w+.-]{2,}:", address)  # a single letter is a Windows drive
        return None if has_scheme else Path(url2pathname(address))


@contextmanager
def staged(files: Mapping[str, bytes]) -> Iterator[str]:
    """A temporary folder that holds these files."""
    with TemporaryDirectory() as folder:
        write_files(Path(folder), files)
        yield folder


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for parent in {(folder / name).parent for name in files}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def as_json(document: Any) -> bytes:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False).encode()


def bound_files(content: bytes, certificate: Mapping[str, Any]) -> dict[str, bytes]:
    """The model file `content` and its certificate, with the digests that bind the two."""
    files = {FILE_NAME: content, CERTIFICATE_FILE: as_json(certificate)}
    digests = {name: digest(files[name]) for name in files}
    return files | {DIGESTS_FILE: as_json(digests)}


def read_bound(folder: Folder) -> tuple[bytes, dict[str, Any]]:
    """The model file and its certificate, if they are the pair that was stored."""
    digests = json.loads(folder.read(DIGESTS_FILE))
    files = {name: folder.read(name) for name in (FILE_NAME, CERTIFICATE_FILE)}
    for name, content in files.items():
        if digest(content) != digests[name]:
            raise MismatchError(name)
    return files[FILE_NAME], json.loads(files[CERTIFICATE_FILE])
