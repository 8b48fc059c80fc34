"""MLflow's UI on our store, served by this one process.

`mlflow ui` starts 16 processes, most of them for jobs that fairops never submits.
"""

from __future__ import annotations

import os
import shlex
import signal
import socket
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import mlflow
from mlflow import MlflowClient

from ..errors import FairopsError, InputError
from .family import KIND_TAG, search
from .store import open_store, tracking_uri
from .views import FRONT, TRIALS, VERDICTS, VIEW_TAG, WORKFLOW, view_link

Links = dict[str, str]

_HOST = "127.0.0.1"
_NO_RUN = {"Runs": f"#/experiments?{WORKFLOW}"}
# MLflow's assistant runs commands and calls language models, and has no switch. And the page asks
# for a presigned link before each download, which MLflow refuses with an error in the log.
_NOT_SERVED = {"/mlflow/assistant": 404, "/mlflow/artifacts/presigned-download-url": 501}


def remote_links() -> Links | None:
    """Where to look if the store is a tracking server, which has a UI of its own."""
    parts = urlsplit(tracking_uri())
    if parts.scheme not in ("http", "https"):
        return None
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return _links(address, _pages(open_store()))


def serve(port: int, announce: Callable[[Links], None]) -> None:
    """Serve on loopback until SIGINT or SIGTERM. Port 0 takes any free one."""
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
        status = next((s for route, s in _NOT_SERVED.items() if route in scope["path"]), None)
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
    """The views that each `tune` saves, in the experiment of the latest."""
    latest = next(iter(search(client, f"tags.`{KIND_TAG}` = 'tune'")), None)
    if latest is None:
        return _NO_RUN
    experiment = latest.info.experiment_id
    saved = client.get_experiment(experiment).tags
    views = {"Runs": VERDICTS, "Front": FRONT, "Trials": TRIALS}
    pages = {t: view_link(experiment, key) for t, key in views.items() if VIEW_TAG + key in saved}
    return {"Runs": f"#/experiments/{experiment}/runs?{WORKFLOW}"} | pages


def _links(address: str, pages: Links) -> Links:
    every = pages | {"Registry": f"#/models?{WORKFLOW}"}
    return {title: f"{address}/{page}" for title, page in every.items()}
