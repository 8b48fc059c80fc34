"""MLflow's UI on our store, served by this one process.

`mlflow ui` starts 16 processes, most of them for jobs that fairops never submits.
"""

from __future__ import annotations

import logging
import os
import signal
import socket
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from mlflow import MlflowClient

from ..errors import InputError
from .family import KIND_TAG, search
from .store import open_store, tracking_uri
from .views import RUNS, TRIALS, WORKFLOW, save_views

Links = dict[str, str]

_HOST = "127.0.0.1"


def remote_links() -> Links | None:
    """Where to look if the store is a tracking server, which has a UI of its own."""
    parts = urlsplit(tracking_uri())
    if parts.scheme not in ("http", "https"):
        return None
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return _links(address, {"Runs": "experiments?"})


def serve(port: int, announce: Callable[[Links], None]) -> None:
    """Serve on loopback until SIGINT or SIGTERM. Port 0 takes any free one."""
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        # Uvicorn raises the signal again once it has shut down.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        client = open_store()
        pages = _pages(client)
        server = _server(client.tracking_uri)
        announce(_links(f"http://{_HOST}:{listener.getsockname()[1]}", pages))
        server.run([listener])


def _server(uri: str) -> Any:
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
    # The page asks for a presigned link before each download, and then does without.
    logging.getLogger("mlflow.server.handlers").addFilter(
        lambda record: "Presigned download" not in record.getMessage()
    )
    # MLflow adds its Host and Origin checks only if Uvicorn was imported first.
    import uvicorn
    from mlflow.server.fastapi_app import app
    from mlflow.server.handlers import initialize_backend_stores
    from starlette.responses import JSONResponse

    async def without_assistant(scope: Any, receive: Any, send: Any) -> None:
        """MLflow's assistant runs commands and calls language models, and has no switch."""
        is_assistant = "/mlflow/assistant" in scope["path"]
        await (JSONResponse({}, 404) if is_assistant else app)(scope, receive, send)

    initialize_backend_stores(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri, "mlruns")
    config = uvicorn.Config(
        without_assistant, log_level="warning", lifespan="off", timeout_graceful_shutdown=2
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
    """Save views for each experiment's latest verdict, and lead to those of the latest of all."""
    runs = search(client, f"tags.`{KIND_TAG}` = 'tune'")
    viewed = set()
    for run in runs:
        if run.info.experiment_id not in viewed:
            for version in client.search_model_versions(f"run_id = '{run.info.run_id}'")[:1]:
                save_views(client, run, version.tags.get("objective", "accuracy"))
                viewed.add(run.info.experiment_id)
    if not runs:
        return {"Runs": "experiments?"}
    page = f"experiments/{runs[0].info.experiment_id}/runs?"
    if runs[0].info.experiment_id not in viewed:
        return {"Runs": page}
    return {
        "Runs": f"{page}viewStateShareKey={RUNS}&",
        "Trials": f"{page}viewStateShareKey={TRIALS}&compareRunsMode=CHART&",
    }


def _links(address: str, pages: Links) -> Links:
    every = pages | {"Registry": "models?"}
    return {title: f"{address}/#/{page}{WORKFLOW}" for title, page in every.items()}
