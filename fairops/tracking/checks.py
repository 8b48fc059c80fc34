"""What a check reads from the run that tuned a version, and what it leaves in the store."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from mlflow.exceptions import MlflowException

from ..config.settings import Settings
from ..errors import FairopsError
from ..fairness.limits import Limit
from .artifacts import REPORT_FILE, Folder, as_json
from .family import NOTE_TAG
from .figures import metrics
from .links import report_link, version_link
from .run_log import RunLog
from .runs import SETTINGS_FILE
from .standing import CheckRecord
from .version import Version
from .versions import registered_model


def run_file(version: Version, name: str) -> bytes | None:
    """An artifact of the run that tuned the version; None if the run has no such file."""
    try:
        folder = Folder.of_run(version.client, version.run_id)
        return folder.read(name) if name in folder.names else None
    except (MlflowException, OSError) as error:
        raise _missing_file_error(version, name) from error


def settings_of(version: Version) -> Settings:
    if (content := run_file(version, SETTINGS_FILE)) is None:
        raise _missing_file_error(version, SETTINGS_FILE)
    # A download's address was stored without its password, and a check fetches nothing.
    return Settings.model_validate(json.loads(content) | {"download": None})


def checks_of_others(version: Version) -> Iterator[CheckRecord]:
    """The checks of the other versions of the same registered model."""
    for other in registered_model(version.client, version.name).versions:
        if other.version != version.version:
            with suppress(FairopsError):  # one whose files are lost can no longer be used
                yield from other.standing.checks


def log_check(run: RunLog, document: Mapping[str, Any], page: str) -> None:
    """Log a check's figures, verdict and page to its run."""
    figures = {document["objective"]["name"]: document["objective"]["value"]}
    for entry in document["limits"]:
        metric = Limit.parse(entry["limit"]).metric
        figures |= {metric: entry["estimate"], f"{metric}_bound": entry["bound"]}
    known = {key: value for key, value in figures.items() if value is not None}
    sizes = {f"rows/{key}": rows for key, rows in document["rows"].items()}
    checked = version_link(f"{document['model']}/{document['version']}")
    links = f"Open this check's [page]({report_link(run)}), or {checked}."
    run.attach({"check.json": as_json(document), REPORT_FILE: page.encode()})
    run.log(
        metrics(known, "certificate/") + metrics(sizes | {"drifted": len(document["drift"])}),
        tags={
            "verdict": document["verdict"],
            "model": document["model"],
            "version": document["version"],
            "limits": ", ".join(entry["limit"] for entry in document["limits"]),
            NOTE_TAG: f"{document['explanation']}\n\n{links}",
        },
    )


def _missing_file_error(version: Version, name: str) -> FairopsError:
    return FairopsError(
        f"A check reads {name} from run {version.run_id}, which tuned {version}, and cannot fetch "
        "it. Restore that run's artifacts, or tune again."
    )
