"""MLflow's UI on our store, served by this one process.

`mlflow ui` starts 16 processes, most of them for jobs that fairops never submits.
"""

from __future__ import annotations

import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from mlflow import MlflowClient

from ..errors import InputError
from .store import open_store, tracking_uri

Links = dict[str, str]

_HOST = "127.0.0.1"
_VIEW = "workflowType=machine_learning"  # without it, MLflow opens on its GenAI view


def remote_links() -> Links | None:
    """Where to look if the store is a tracking server, which has a UI of its own."""
    parts = urlsplit(tracking_uri())
    if parts.scheme not in ("http", "https"):
        return None
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return _links(address, None)


def serve(port: int, announce: Callable[[Links], None]) -> None:
    """Serve on loopback until SIGINT or SIGTERM. Port 0 takes any free one."""
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        # Uvicorn raises the signal again once it has shut down.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        client = open_store()
        experiment = _latest_experiment(client)
        os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        # MLflow adds its Host and Origin checks only if Uvicorn was imported first.
        import uvicorn
        from mlflow.server.fastapi_app import app
        from mlflow.server.handlers import initialize_backend_stores

        uri = client.tracking_uri
        initialize_backend_stores(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri, "mlruns")
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", timeout_graceful_shutdown=2
        )
        announce(_links(f"http://{_HOST}:{listener.getsockname()[1]}", experiment))
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or any free one with --port 0."
        ) from None


def _latest_experiment(client: MlflowClient) -> str | None:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, max_results=1) if experiments else []
    return runs[0].info.experiment_id if runs else None


def _links(address: str, experiment: str | None) -> Links:
    runs = f"experiments/{experiment}/runs" if experiment else "experiments"
    return {"Runs": f"{address}/#/{runs}?{_VIEW}", "Registry": f"{address}/#/models?{_VIEW}"}
