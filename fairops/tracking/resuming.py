"""Which run `--resume` continues: only one with the very same data and settings."""

from __future__ import annotations

import json
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from ..config.settings import Settings
from ..errors import InputError
from ..output.redaction import redact
from .family import is_alive, search

SETTINGS_FILE = "settings.json"
FINGERPRINT_TAG = "fairops.fingerprint"
# These change no result. The data counts by its hash, wherever the file now lies.
_INCIDENTAL = {"data", "expectations", "jobs", "cluster", "resume", "require_certified"}


def stored_settings(settings: Settings) -> dict[str, Any]:
    """Empty ones are left out, so that a setting added later changes no old run's fingerprint."""
    stored = {k: v for k, v in settings.model_dump(mode="json").items() if v not in (None, [], {})}
    return _redacted(stored)


def fingerprint(settings: Settings, data_hash: str) -> str:
    return sha256(
        json.dumps([data_hash, _essential(stored_settings(settings))]).encode()
    ).hexdigest()


def run_to_resume(client: MlflowClient, settings: Settings, data_hash: str) -> Run | None:
    """The newest unfinished run that matches, else the model's newest run; None if it has none."""
    runs = search(client, f"tags.`{FINGERPRINT_TAG}` != ''")
    runs = [run for run in runs if run.data.tags["model"] == settings.name]
    wanted = fingerprint(settings, data_hash)
    matching = [run for run in runs if run.data.tags[FINGERPRINT_TAG] == wanted]
    run = next(iter([r for r in matching if r.info.status != "FINISHED"] or runs), None)
    if run is None:
        return None
    if run not in matching:
        raise InputError(
            f"Cannot resume run {run.info.run_id}: {_changes(client, run, settings, data_hash)}. "
            "Put that back, or leave out --resume to start a new run."
        )
    if run.info.status == "RUNNING" and is_alive(run):
        raise InputError(f"Run {run.info.run_id} is still going. Let it finish, or stop it first.")
    return run


def _redacted(stored: dict[str, Any]) -> dict[str, Any]:
    return {
        key: redact(v) if isinstance(v, str) else _redacted(v) if isinstance(v, dict) else v
        for key, v in stored.items()
    }


def _essential(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in sorted(stored.items()) if key not in _INCIDENTAL}


def _changes(client: MlflowClient, run: Run, settings: Settings, data_hash: str) -> str:
    with TemporaryDirectory() as folder:
        path = Path(client.download_artifacts(run.info.run_id, SETTINGS_FILE, folder))
        before = _essential(json.loads(path.read_bytes()))
    now = _essential(stored_settings(settings))
    changes = ["the data has changed"] * (run.data.tags["data_hash"] != data_hash)
    changes += [
        f"{key} was {json.dumps(before.get(key))} and is now {json.dumps(now.get(key))}"
        for key in before | now
        if before.get(key) != now.get(key)
    ]
    return ", and ".join(changes)
