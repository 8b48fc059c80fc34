"""What a model's folder says of it: its certificate, later checks, and any waiver.

These are files, each bound to the model's digest, because anyone can edit a tag in MLflow's UI.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from ..model.file import FILE_NAME
from .artifacts import Folder

CERTIFICATE_FILE = "certificate.json"
DIGESTS_FILE = "digests.json"
_CHECK_PREFIX = "check-"


class MismatchError(ValueError):
    """A file is not the one that was stored with the model. Its argument is the file's name."""


@dataclass(frozen=True)
class Check:
    """One `fairops check` of a model on new rows."""

    run_id: str
    at: str
    verdict: str
    document: Mapping[str, Any]
    is_decisive: bool  # it set the version's verdict, for a time or for good

    @property
    def file_name(self) -> str:
        return f"{_CHECK_PREFIX}{self.run_id}.json"

    def in_words(self) -> str:
        if self.verdict == "certified" and not self.is_decisive:
            return f"passed on {self.at[:10]}, which does not change the verdict"
        return f"{self.verdict} on {self.at[:10]}"


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def as_json(document: Any) -> bytes:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False).encode()


def bound_files(content: bytes, certificate: Mapping[str, Any]) -> dict[str, bytes]:
    """The model file `content` and its certificate, with the digests that bind the two."""
    files = {FILE_NAME: content, CERTIFICATE_FILE: as_json(certificate)}
    return files | {DIGESTS_FILE: as_json({name: digest(each) for name, each in files.items()})}


def read_bound(folder: Folder) -> tuple[bytes, dict[str, Any]]:
    """The model file and its certificate, if they are the pair that was stored."""
    digests = json.loads(folder.read(DIGESTS_FILE))
    files = {name: folder.read(name) for name in (FILE_NAME, CERTIFICATE_FILE)}
    for name, content in files.items():
        if digest(content) != digests[name]:
            raise MismatchError(name)
    return files[FILE_NAME], json.loads(files[CERTIFICATE_FILE])


def read_format_1(folder: Folder, run: Folder, tagged: str | None) -> tuple[bytes, dict[str, Any]]:
    """0.1.0 kept the model's digest as a tag, and a second copy of the certificate in the run."""
    content, certificate = folder.read(FILE_NAME), json.loads(folder.read(CERTIFICATE_FILE))
    if certificate["format"] != 1 or certificate != json.loads(run.read(CERTIFICATE_FILE)):
        raise MismatchError(CERTIFICATE_FILE)
    if tagged and tagged != digest(content):
        raise MismatchError(FILE_NAME)
    return content, certificate


def read_checks(folder: Folder, content: bytes, verdict_when_tuned: str) -> tuple[Check, ...]:
    """Oldest first. A violation stands for good: no check after it is decisive."""
    names = (name for name in folder.names if name.startswith(_CHECK_PREFIX))
    records = sorted((read_record(folder, name, content) for name in names), key=lambda r: r["at"])
    possible = {"violated"} if verdict_when_tuned == "violated" else {"violated", "certified"}
    checks = []
    for record in records:
        document, verdict = record["check"], record["check"]["verdict"]
        is_decisive = verdict in possible and bool(document.get("decisive", True))
        checks.append(Check(record["run_id"], record["at"], verdict, document, is_decisive))
        if is_decisive and verdict == "violated":
            possible = set()
    return tuple(checks)


def write_check(folder: Folder, content: bytes, run_id: str, document: Mapping[str, Any]) -> None:
    write_record(folder, f"{_CHECK_PREFIX}{run_id}.json", content, run_id=run_id, check=document)


def read_record(folder: Folder, name: str, content: bytes) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(folder.read(name))
    if record["model_sha256"] != digest(content):
        raise MismatchError(name)
    return record


def write_record(folder: Folder, name: str, content: bytes, **fields: Any) -> None:
    at = datetime.now(UTC).isoformat(timespec="microseconds")
    folder.write({name: as_json({"model_sha256": digest(content), "at": at, **fields})})
