"""Where BentoML's own behaviour is changed. A bento pins the version that this was built with."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import mkdtemp
from threading import Thread
from typing import Any

import bentoml
import numpy as np
import psutil
import yaml
from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.server.http.traffic import TimeoutMiddleware
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware
from starlette.requests import Request
from uvicorn.config import HTTP_PROTOCOLS

from ...errors import FairopsError
from ...model.rules import Inputs
from .access import PARENT, Access
from .connections import BoundedProtocol
from .guard import Guard
from .openapi import document
from .release import Release

# From BentoML's supervisor to its workers.
_COUNTERS, _SUPERVISOR = "FAIROPS_COUNTERS", "FAIROPS_SUPERVISOR"


class Unparsed(bentoml.IODescriptor):
    """Rows, each an object of the model's columns."""

    rows: list[dict[str, Any]]

    @classmethod
    async def from_http_request(cls, request: Request, serde: Any) -> Unparsed:
        # A handler gets the request itself, since BentoML would parse the body on the event loop,
        # and log the values that it rejects.
        return cls.model_construct(rows=request)


class _Spec(dict[str, Any]):
    def asdict(self) -> dict[str, Any]:
        return self


yaml.add_representer(_Spec, lambda dumper, spec: dumper.represent_dict(spec))


class Guarded(bentoml.Service):
    """A service behind the guard, described by the columns of its class's `release`."""

    @property
    def openapi_spec(self) -> _Spec:
        # Through JSON, so that YAML writes no anchor for a part that is used twice.
        return _Spec(json.loads(json.dumps(document(self.inner.release))))

    def to_asgi(self, is_main: bool = True) -> Guard:
        if _COUNTERS in os.environ:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = os.environ[_COUNTERS]
            _end_with(int(os.environ[_SUPERVISOR]))
        # BentoML passes Uvicorn no protocol, so Uvicorn takes this one.
        HTTP_PROTOCOLS["auto"] = BoundedProtocol  # type: ignore[assignment]
        app = super().to_asgi(is_main)
        # It keeps a timer for a minute after each request, and cannot stop a busy thread. The
        # guard bounds the wait for a body, and the row limits bound the work.
        unwanted: list[type] = [TimeoutMiddleware]
        if not BentoMLContainer.tracing.exporter_type.get():  # its spans would go nowhere
            unwanted.append(OpenTelemetryMiddleware)
        app.user_middleware = [m for m in app.user_middleware if m.cls not in unwanted]
        return Guard(app, Access.of(os.environ))


@contextmanager
def or_exit() -> Iterator[None]:
    """End the process with the failure's message and status."""
    try:
        yield
    except FairopsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.status)


def prepare(release: Release) -> None:
    """Run before any worker starts, since BentoML restarts a failing worker for ever."""
    with or_exit():
        Access.of(os.environ)
        warm_up(release)
    # By default all servers share one folder of counters, and each empties it when it starts.
    scratch = BentoMLContainer.tmp_bento_store_dir.get()
    os.environ[_COUNTERS] = folder = os.path.realpath(mkdtemp(prefix="counters-", dir=scratch))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    # BentoML has read its telemetry switch by now.
    os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
    do_not_track.cache_clear()
    os.environ[_SUPERVISOR] = str(os.getpid())
    if PARENT in os.environ:
        _end_with(int(os.environ[PARENT]))


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop this process, which would keep the port."""

    def watch() -> None:
        while any(ancestor.pid == parent for ancestor in psutil.Process().parents()):
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=watch, daemon=True).start()


def warm_up(release: Release) -> None:
    """Decide a few times, which loads whatever the model needs and builds its trees' tables."""
    model = release.model
    groups = np.zeros((1, len(model.schema.groupings)), np.int16)
    try:
        for _ in range(10):
            model.answer(Inputs(np.zeros((1, len(model.encoder.features))), groups))
    except Exception as error:
        raise FairopsError(
            f"This bento's model cannot decide: {error}. "
            "Check that the packages in its env/python/requirements.txt are installed."
        ) from error
