"""MLflow's UI: saved views for its run list, links to them, and a server for it.

The list by itself shows no metric or tag. A view is a tag of its experiment, in the undocumented
form that the "Views" menu writes. A UI that does not know that form shows its plain list.
"""

from __future__ import annotations

import json
import os
import shlex
import signal
import socket
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import mlflow
from mlflow import MlflowClient

from ..errors import FairopsError, InputError
from .client import ignoring
from .family import KIND_TAG, OUTCOME_TAG, WITH_VERSIONS, search
from .figures import HEADLINE
from .links import WORKFLOW
from .run_log import RunLog
from .store import open_store, tracking_uri

if TYPE_CHECKING:
    from ..evidence.certificate import Certificate

Links = dict[str, str]

VERDICTS, FRONT, TRIALS = "fairops-runs", "fairops-front", "fairops-trials"
VIEW_TAG = "mlflow.sharedViewState."
ROLE_TAG = "role"  # certified, chosen, front, ladder or trial: the order of the list
WORST_GAP = "worst_gap"
_HOW_TO_READ = "Red is chosen, violet is certified"  # the UI cuts a longer heading
_HOST = "127.0.0.1"
_NO_RUN = {"Runs": f"#/experiments?{WORKFLOW}"}
# MLflow's assistant runs commands and calls language models, and has no switch. And the page asks
# for a presigned link before each download, which MLflow refuses with an error in the log.
_NOT_SERVED = {"/mlflow/assistant": 404, "/mlflow/artifacts/presigned-download-url": 501}


def view_link(experiment: str, key: str) -> str:
    mode = "" if key == VERDICTS else "compareRunsMode=CHART&"
    return f"#/experiments/{experiment}/runs?viewStateShareKey={key}&{mode}{WORKFLOW}"


def front_link(run: RunLog) -> str:
    return view_link(run.experiment, f"{FRONT}-{run.short_id}")


def save_views(run: RunLog, certificate: Certificate) -> None:
    """Give a `tune` that has its verdict a view of its own, and make it the latest."""
    client, experiment, tune = run.client, run.experiment, f"tags.tune = '{run.short_id}'"
    front = _chart(
        f"{tune} and tags.eligible = 'true'", certificate, ["front", "certified", "point"]
    )
    trials = _chart(f"{tune} and tags.`{KIND_TAG}` = 'trial'", certificate, ["eligible"])
    _save(client, experiment, f"{FRONT}-{run.short_id}", f"Front of {run.short_id}", front)
    _save(client, experiment, FRONT, "Latest front", front)
    _save(client, experiment, TRIALS, "Latest trials", trials)
    save_verdicts(client, experiment)


def save_verdicts(client: MlflowClient, experiment: str) -> None:
    """A row for each version, and a column for whatever any of them limited or aimed at."""
    keys: dict[str, None] = {}
    for run in client.search_runs([experiment], WITH_VERSIONS):
        headlines = [key for key in run.data.metrics if key.startswith(HEADLINE)]
        if not headlines:  # a run of 0.1.0, or one with no verdict
            bounds = [key for key in run.data.metrics if key.startswith("sealed_bound/")]
            wanted = ["sealed/accuracy", *(key.replace("_bound/", "/") for key in bounds), *bounds]
            headlines = [key for key in wanted if key in run.data.metrics]
        keys |= dict.fromkeys(
            sorted(key for key in headlines if not key.endswith("_unconstrained"))
        )
    columns = _columns(
        list(keys), ["version", OUTCOME_TAG, "limits"], ["method", "last_check", "renews"]
    )
    _save(client, experiment, VERDICTS, "Verdicts", {"searchFilter": WITH_VERSIONS, **columns})


def remote_links() -> Links | None:
    """Where to look if the store is a tracking server, which has a UI of its own."""
    parts = urlsplit(tracking_uri())
    if parts.scheme not in ("http", "https"):
        return None
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return _links(address, _pages(open_store()))


def serve(port: int, announce: Callable[[Links], None]) -> None:
    """Serve on loopback until SIGINT or SIGTERM. Port 0 takes any free one.

    It is one process. `mlflow ui` starts 16, most of them for jobs that fairops never submits.
    """
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        # Uvicorn raises the signal again once it has shut down.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        client = open_store()
        pages = _pages(client)
        try:
            server = _server(client.tracking_uri)
        except (ImportError, TypeError) as error:  # its app is no public interface
            raise FairopsError(
                f"fairops cannot serve the UI of MLflow {mlflow.__version__} ({error}). Run "
                f"`mlflow ui --backend-store-uri {shlex.quote(client.tracking_uri)}` instead."
            ) from error
        announce(_links(f"http://{_HOST}:{listener.getsockname()[1]}", pages))
        server.run([listener])


def _server(uri: str) -> Any:
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
    # MLflow adds its Host and Origin checks only if Uvicorn was imported first.
    import uvicorn
    from mlflow.server.fastapi_app import app
    from mlflow.server.handlers import initialize_backend_stores
    from starlette.responses import JSONResponse

    async def served(scope: Any, receive: Any, send: Any) -> None:
        status = next((code for route, code in _NOT_SERVED.items() if route in scope["path"]), None)
        await (JSONResponse({}, status) if status else app)(scope, receive, send)

    initialize_backend_stores(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri, "mlruns")
    config = uvicorn.Config(
        served, log_level="warning", lifespan="off", timeout_graceful_shutdown=2
    )
    return uvicorn.Server(config)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or any free one with --port 0."
        ) from None


def _pages(client: MlflowClient) -> Links:
    """The UI's pages by title: the views that `tune` saved, in the latest tune's experiment."""
    latest = next(iter(search(client, f"tags.`{KIND_TAG}` = 'tune'")), None)
    if latest is None:
        return _NO_RUN
    experiment = latest.info.experiment_id
    saved = client.get_experiment(experiment).tags
    views = {"Runs": VERDICTS, "Front": FRONT, "Trials": TRIALS}
    pages = {
        title: view_link(experiment, key) for title, key in views.items() if VIEW_TAG + key in saved
    }
    return {"Runs": f"#/experiments/{experiment}/runs?{WORKFLOW}"} | pages


def _links(address: str, pages: Links) -> Links:
    all_pages = pages | {"Registry": f"#/models?{WORKFLOW}"}
    return {title: f"{address}/{page}" for title, page in all_pages.items()}


def _save(client: MlflowClient, experiment: str, key: str, name: str, state: Any) -> None:
    view = {"name": name, "createdAt": int(1000 * time.time()), "state": json.dumps(state)}
    # A run that ended at the same moment has just written it; or the store takes no such tag.
    with ignoring("BAD_REQUEST", "INVALID_PARAMETER_VALUE", "PERMISSION_DENIED"):
        client.set_experiment_tag(experiment, VIEW_TAG + key, json.dumps(view))


def _chart(query: str, certificate: Certificate, tags: list[str]) -> dict[str, Any]:
    """The state of a saved view that plots the objective against each limited metric."""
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
    keys = {f"{kind}.`{key}`": key for kind, names in kinds for key in names}
    # At MLflow's own width, a metric's name is cut before what tells it from the next.
    widths = {
        column: 270 if key == "limits" else max(110, 30 + 7 * len(key))
        for column, key in keys.items()
    }
    return {"selectedColumns": list(keys), "columnOrder": list(keys), "columnWidths": widths}


def _scatter(across: str, up: str) -> dict[str, Any]:
    return {
        "uuid": f"{FRONT}-{across}",
        "type": "SCATTER",
        "metricSectionId": FRONT,
        "xaxis": {"key": across, "type": "METRIC"},
        "yaxis": {"key": up, "type": "METRIC"},
    }
