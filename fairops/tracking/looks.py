"""Counts the runs that have opened one table's sealed rows.

Running again until a model passes would void the certificate, so each look is on record before it
is taken, whatever the settings, and still counts after its run is deleted.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Run

from ..config.settings import Settings
from ..fairness.limits import Limit
from ..selection.findings import Findings
from .family import search

_LOOKED_TAG = "fairops.looked"
_FAILED_TAG = "fairops.failed"


@dataclass(frozen=True)
class Look:
    number: int
    second_chance: bool  # an earlier look failed one of these limits


def has_looked(client: MlflowClient, run_id: str) -> bool:
    return _LOOKED_TAG in client.get_run(run_id).data.tags


def take_look(client: MlflowClient, run_id: str, settings: Settings, data_hash: str) -> Look:
    """A resumed run keeps its place: it tests the same ladder again."""
    if not has_looked(client, run_id):
        client.set_tag(run_id, _LOOKED_TAG, time.time_ns())
    query = f"tags.data_hash = '{data_hash}' AND tags.`{_LOOKED_TAG}` != ''"
    runs = search(client, query, deleted_too=True)
    runs.sort(key=lambda run: int(run.data.tags[_LOOKED_TAG]))
    earlier = runs[: [run.info.run_id for run in runs].index(run_id)]
    return Look(len(earlier) + 1, any(_failed(run, settings) for run in earlier))


def record_look(client: MlflowClient, run_id: str, settings: Settings, findings: Findings) -> None:
    if findings.certificate.verdict != "certified":
        evidence = (*(findings.ladder[0].evidence or ()), *findings.certificate.evidence)
        limits = sorted({str(e.limit) for e in evidence if not e.shown})
        failed = {"limits": limits, "sensitive": settings.sensitive}
        client.set_tag(run_id, _FAILED_TAG, json.dumps(failed))


def _failed(run: Run, settings: Settings) -> bool:
    if _FAILED_TAG not in run.data.tags:
        return False
    failed = json.loads(run.data.tags[_FAILED_TAG])
    # To show a tighter limit is to show the one that failed.
    return bool(set(failed["sensitive"]) & set(settings.sensitive)) and any(
        now.metric == before.metric and now.allowed <= before.allowed
        for before in map(Limit.parse, failed["limits"])
        for now in settings.limits
    )
