"""The BentoML service. `fairops package` puts it in a bento, beside one version of one model."""

import json
import os
from pathlib import Path
from typing import Any

import bentoml

from fairops.deploy.runtime import hosting
from fairops.deploy.runtime.access import WORKERS
from fairops.deploy.runtime.release import Release
from fairops.deploy.runtime.uploads import BODY_SECONDS, MAX_REQUESTS

with hosting.or_exit():
    RELEASE = Release.open(Path(__file__).parent)
_WORKERS = int(os.environ.get(WORKERS, 1))


@bentoml.service(
    workers=_WORKERS,
    traffic={"timeout": BODY_SECONDS + 30, "max_concurrency": MAX_REQUESTS * _WORKERS},
    envs=[{"name": "BENTOML_DO_NOT_TRACK", "value": "true"}],
    # Its access log and its traces repeat parts of a request, and its metrics keep twenty series
    # for each unknown URL. /metrics is our own.
    logging={"access": {"enabled": False}},
    tracing={"excluded_urls": ".*"},
    metrics={"enabled": False},
)
class Fairops:
    """Decisions and their reasons. GET /docs.json has this model's columns."""

    @bentoml.on_deployment
    @staticmethod
    def prepare() -> None:
        hosting.start_supervisor(RELEASE)

    # BentoML's client learns the routes from these. Over HTTP, the middleware answers for them.
    @bentoml.api
    def predict(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        return {**RELEASE.predict(RELEASE.read(json.dumps({"rows": rows}).encode(), "predict"))}

    @bentoml.api
    def explain(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        return {**RELEASE.explain(RELEASE.read(json.dumps({"rows": rows}).encode(), "explain"))}


Fairops.add_asgi_middleware(hosting.start_worker, release=RELEASE)  # type: ignore[attr-defined]
