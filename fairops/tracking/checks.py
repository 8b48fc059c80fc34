"""A version's checks. They lie among its own run's artifacts, so they outlive their runs."""

from __future__ import annotations

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ..certify.sequential import CheckRecord
from ..errors import FairopsError

CHECKS_FOLDER = "checks"


def read_checks(client: MlflowClient, run_id: str) -> tuple[CheckRecord, ...]:
    """The checks of the version that this run registered, oldest first."""
    try:
        files = read_folder(client, run_id, CHECKS_FOLDER).values()
        records = [CheckRecord.from_json(json.loads(content)) for content in files]
    except (MlflowException, OSError, LookupError, TypeError, ValueError) as error:
        # One of them may have found a violation.
        raise FairopsError(
            f"Cannot read {CHECKS_FOLDER}/ among the artifacts of run {run_id}: {error}"
        ) from error
    return tuple(sorted(records, key=lambda record: record.at))


def read_folder(client: MlflowClient, run_id: str, folder: str) -> dict[str, bytes]:
    """The files in one folder of a run's artifacts, by stem; none if there is no such folder."""
    if not client.list_artifacts(run_id, folder):
        return {}
    with TemporaryDirectory() as local:
        paths = Path(client.download_artifacts(run_id, folder, local)).iterdir()
        return {path.stem: path.read_bytes() for path in paths if not path.name.startswith(".")}
