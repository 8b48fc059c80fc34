"""Saved views for MLflow's run list, which by itself shows no metric or tag.

MLflow keeps a view as a tag of its experiment, in the form that its "Views" menu writes.
"""

from __future__ import annotations

import json
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from .family import KIND_TAG, OUTCOME_TAG, ROOT_TAG

RUNS, TRIALS = "fairops-runs", "fairops-trials"
WORKFLOW = "workflowType=machine_learning"  # without it in a link, MLflow opens on its GenAI view
_BOUND = "sealed_bound/"


def save_views(client: MlflowClient, run: Run, objective: str) -> None:
    """Fit its experiment's views to a finished `tune` run's objective and limits."""
    limited = [key.removeprefix(_BOUND) for key in run.data.metrics if key.startswith(_BOUND)]
    sealed = [f"{part}{metric}" for metric in limited for part in ("sealed/", _BOUND)]
    runs = {
        "searchFilter": f"tags.`{KIND_TAG}` = 'tune'",
        **_columns([f"sealed/{objective}", *sealed], [OUTCOME_TAG, "method", "looks"]),
    }
    trials = {
        "searchFilter": f"tags.`{KIND_TAG}` = 'trial' and tags.`{ROOT_TAG}` = '{run.info.run_id}'",
        "orderByKey": f"metrics.`{objective}`",
        "orderByAsc": objective == "expected_cost",
        **_columns([objective, *limited], ["chosen", "front", "feasible", "eligible"]),
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or our section would be sorted among the others
        "compareRunSections": [
            {"uuid": TRIALS, "name": "The trade-off", "display": True, "columns": 1}
        ],
        "compareRunCharts": [_scatter(metric, objective) for metric in limited],
    }
    for key, name, state in ((RUNS, "Verdicts", runs), (TRIALS, "Latest trials", trials)):
        view = {"name": name, "createdAt": run.info.start_time, "state": json.dumps(state)}
        tag = f"mlflow.sharedViewState.{key}"
        client.set_experiment_tag(run.info.experiment_id, tag, json.dumps(view))


def _columns(metrics: list[str], tags: list[str]) -> dict[str, Any]:
    keys = {f"tags.`{key}`": key for key in tags} | {f"metrics.`{key}`": key for key in metrics}
    # At MLflow's own width, "sealed/..." and "sealed_bound/..." are cut before the metric.
    widths = {column: max(100, 30 + 7 * len(key)) for column, key in keys.items()}
    return {"selectedColumns": list(keys), "columnOrder": list(keys), "columnWidths": widths}


def _scatter(across: str, up: str) -> dict[str, Any]:
    return {
        "uuid": f"{TRIALS}-{across}",
        "type": "SCATTER",
        "metricSectionId": TRIALS,
        "xaxis": {"key": across, "type": "METRIC"},
        "yaxis": {"key": up, "type": "METRIC"},
    }
