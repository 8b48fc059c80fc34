"""Where BentoML's own behaviour is changed. A bento pins the version that this was built with."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import mkdtemp
from typing import Any

import bentoml
import yaml
from bentoml._internal.server.http.traffic import TimeoutMiddleware
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from starlette.requests import Request

from ...errors import FairopsError
from .access import Access
from .guard import Guard
from .openapi import document, example
from .release import Release

_COUNTERS = "FAIROPS_COUNTERS"


class Rows(bentoml.IODescriptor):
    """What BentoML's clients send. A handler gets the unread body in its place, since BentoML
    would parse it on the event loop and log the values that it rejects."""

    rows: list[dict[str, Any]]

    @classmethod
    async def from_http_request(cls, request: Request, serde: Any) -> Rows:
        return cls.model_construct(rows=await request.body())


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
        app = super().to_asgi(is_main)
        # It keeps a timer for a minute after each request, and cannot stop a busy thread. The
        # guard bounds the wait for a body, and the row limits bound the work.
        app.user_middleware = [m for m in app.user_middleware if m.cls is not TimeoutMiddleware]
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
    os.environ[_COUNTERS] = folder = mkdtemp(prefix="fairops-counters-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
    do_not_track.cache_clear()


def warm_up(release: Release) -> None:
    """Decide once, which loads whatever the model needs."""
    try:
        release.predict({name: [value] for name, value in example(release.model).items()})
    except Exception as error:
        raise FairopsError(
            f"This bento's model cannot decide: {error}. "
            "Check that the packages in its env/python/requirements.txt are installed."
        ) from error
