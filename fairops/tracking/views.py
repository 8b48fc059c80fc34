"""Saved views for MLflow's run list, which by itself shows no metric or tag, and links to them.

MLflow keeps a view as a tag of its experiment, in the form that its "Views" menu writes. That form
is not documented. A UI that does not know it shows its plain list of runs.
"""

from __future__ import annotations

import json
import time
from typing import Any

from mlflow import MlflowClient

from ..evidence.certificate import Certificate
from .client import ignoring
from .family import KIND_TAG, OUTCOME_TAG
from .figures import HEADLINE
from .run_log import RunLog

VERDICTS, FRONT, TRIALS = "fairops-runs", "fairops-front", "fairops-trials"
VIEW_TAG = "mlflow.sharedViewState."
WORKFLOW = "workflowType=machine_learning"  # without it in a link, MLflow opens on its GenAI view
ROLE_TAG = "role"  # chosen, front, ladder or trial. The first in that order is drawn on top.
WORST_GAP = "worst_gap"
_WITH_VERDICTS = f"tags.`{KIND_TAG}` = 'tune'"
_HOW_TO_READ = "Red is chosen, pale is off the front"  # the UI cuts a longer heading


def run_link(run: RunLog, page: str = "") -> str:
    """Relative to MLflow's page, since the address that it is served at is not known here."""
    return f"#/experiments/{run.experiment}/runs/{run.id}{page}?{WORKFLOW}"


def view_link(experiment: str, key: str) -> str:
    mode = "" if key == VERDICTS else "compareRunsMode=CHART&"
    return f"#/experiments/{experiment}/runs?viewStateShareKey={key}&{mode}{WORKFLOW}"


def front_link(run: RunLog) -> str:
    return view_link(run.experiment, f"{FRONT}-{run.short_id}")


def save_views(run: RunLog, certificate: Certificate) -> None:
    """Give a `tune` that has its verdict a view of its own, and make it the latest."""
    client, experiment, tune = run.client, run.experiment, f"tags.tune = '{run.short_id}'"
    front = _chart(f"{tune} and tags.eligible = 'true'", certificate, ["front", "certified"])
    trials = _chart(f"{tune} and tags.`{KIND_TAG}` = 'trial'", certificate, ["eligible"])
    _save(client, experiment, f"{FRONT}-{run.short_id}", f"Front of {run.short_id}", front)
    _save(client, experiment, FRONT, "Latest front", front)
    _save(client, experiment, TRIALS, "Latest trials", trials)
    save_verdicts(client, experiment)


def save_verdicts(client: MlflowClient, experiment: str) -> None:
    """A row for each `tune`, and a column for whatever any of them limited or aimed at."""
    keys: dict[str, None] = {}
    for run in client.search_runs([experiment], _WITH_VERDICTS):
        own = [key for key in run.data.metrics if key.startswith(HEADLINE)]
        if not own:  # a run of 0.1.0, or one with no verdict
            bounds = [key for key in run.data.metrics if key.startswith("sealed_bound/")]
            wanted = ["sealed/accuracy", *(key.replace("_bound/", "/") for key in bounds), *bounds]
            own = [key for key in wanted if key in run.data.metrics]
        keys |= dict.fromkeys(sorted(key for key in own if not key.endswith("_unconstrained")))
    columns = _columns(list(keys), [OUTCOME_TAG, "limits"], ["method", "evidence", "looks"])
    _save(client, experiment, VERDICTS, "Verdicts", {"searchFilter": _WITH_VERDICTS, **columns})


def _save(client: MlflowClient, experiment: str, key: str, name: str, state: Any) -> None:
    view = {"name": name, "createdAt": int(1000 * time.time()), "state": json.dumps(state)}
    # A run that ended at the same moment has just written it; or the store takes no such tag.
    with ignoring("BAD_REQUEST", "INVALID_PARAMETER_VALUE", "PERMISSION_DENIED"):
        client.set_experiment_tag(experiment, VIEW_TAG + key, json.dumps(view))


def _chart(query: str, certificate: Certificate, tags: list[str]) -> dict[str, Any]:
    objective = certificate.objective.name
    limited = list(dict.fromkeys(limit.metric for limit in certificate.limits))
    # With several limits, the front is that of the one nearest to being broken.
    axes = limited if len(limited) == 1 else [WORST_GAP, *limited]
    return {
        "searchFilter": query,
        # In order of time, the UI would fold the runs away under their parents and draw those.
        "orderByKey": f"tags.`{ROLE_TAG}`",
        "orderByAsc": True,
        **_columns([objective, *limited], ["method"], ["feasible", *tags]),
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or our section would be sorted among the others
        "compareRunSections": [
            {"uuid": FRONT, "name": _HOW_TO_READ, "display": True, "columns": 1}
        ],
        "compareRunCharts": [_scatter(metric, objective) for metric in axes],
    }


def _columns(metrics: list[str], tags_before: list[str], tags_after: list[str]) -> dict[str, Any]:
    kinds = (("tags", tags_before), ("metrics", metrics), ("tags", tags_after))
    keys = {f"{kind}.`{key}`": key for kind, own in kinds for key in own}
    # At MLflow's own width, a metric's name is cut before what tells it from the next.
    widths = {c: 270 if key == "limits" else max(110, 30 + 7 * len(key)) for c, key in keys.items()}
    return {"selectedColumns": list(keys), "columnOrder": list(keys), "columnWidths": widths}


def _scatter(across: str, up: str) -> dict[str, Any]:
    return {
        "uuid": f"{FRONT}-{across}",
        "type": "SCATTER",
        "metricSectionId": FRONT,
        "xaxis": {"key": across, "type": "METRIC"},
        "yaxis": {"key": up, "type": "METRIC"},
    }
