"""Which run `--resume` continues: only one with the very same data and settings."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from ..config.settings import Settings
from ..errors import InputError
from ..output.redaction import redact
from .artifacts import Folder
from .family import PROCESS_TAG, is_alive, search, this_process

SETTINGS_FILE = "settings.json"
FINGERPRINT_TAG = "fairops.fingerprint"
# Raise it in a release that fits other trials, or on other folds, for the same settings.
SEARCH_TAG, SEARCH_FORMAT = "fairops.search_format", "3"
# These change no result. The data counts by its hash, wherever the file now lies.
_INCIDENTAL = {"data", "expectations", "jobs", "cluster", "resume", "require_certified"}


def stored_settings(settings: Settings) -> dict[str, Any]:
    stored = {k: v for k, v in settings.model_dump(mode="json").items() if v not in (None, [], {})}
    return _redacted(stored)


def fingerprint(settings: Settings, data_hash: str) -> str:
    """Defaults are left out, so that a setting added later changes no fingerprint."""
    given = settings.model_dump(exclude_defaults=True)
    own = {key: v for key, v in _essential(stored_settings(settings)).items() if key in given}
    return sha256(json.dumps([data_hash, own]).encode()).hexdigest()


def run_to_resume(client: MlflowClient, settings: Settings, data_hash: str) -> Run | None:
    """The newest unfinished run that matches, else the model's newest run; None if it has none."""
    runs = search(client, f"tags.`{FINGERPRINT_TAG}` != ''")
    runs = [run for run in runs if run.data.tags.get("model") == settings.name]
    wanted = fingerprint(settings, data_hash)
    matching = [run for run in runs if run.data.tags[FINGERPRINT_TAG] == wanted]
    run = next(iter([r for r in matching if r.info.status != "FINISHED"] or runs), None)
    if run is None:
        return None
    if run.data.tags.get(SEARCH_TAG) != SEARCH_FORMAT:
        raise InputError(
            f"Cannot resume run {run.info.run_id}: fairops {run.data.tags.get('fairops.version')} "
            "began it, and this release searches differently, so it cannot reach the same model. "
            "Leave out --resume to start a new run. What that run stored stays as it is."
        )
    if run not in matching:
        raise InputError(
            f"Cannot resume run {run.info.run_id}: {_changes(client, run, settings, data_hash)}. "
            "Put that back, or leave out --resume to start a new run."
        )
    # A notebook's own run stays open if the store failed while it was being ended.
    is_own = run.data.tags[PROCESS_TAG] == this_process()
    if run.info.status == "RUNNING" and not is_own and is_alive(run):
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
    stored = json.loads(Folder.of_run(client, run.info.run_id).read(SETTINGS_FILE))
    before, now = _essential(stored), _essential(stored_settings(settings))
    changes = ["the data has changed"] * (run.data.tags["data_hash"] != data_hash)
    changes += [
        f"{key} was {json.dumps(before.get(key))} and is now {json.dumps(now.get(key))}"
        for key in before | now
        if before.get(key) != now.get(key)
    ]
    return ", and ".join(changes)
