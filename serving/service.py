"""The BentoML service. `fairops package` puts it in a bento, beside one version of one model."""

import gc
import os
from pathlib import Path
from typing import Any

import bentoml
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fairops.deploy.runtime import hosting
from fairops.deploy.runtime.access import WORKERS
from fairops.deploy.runtime.handler import Handler
from fairops.deploy.runtime.release import Release
from fairops.deploy.runtime.replies import reply

with hosting.or_exit():
    RELEASE = Release.open(Path(__file__).parent)


def model(request: Request) -> Response:
    return reply(RELEASE.describe())


def fairness(request: Request) -> Response:
    return bentoml.get_current_service().handler.fairness()


@bentoml.service(
    service_class=hosting.Guarded,
    workers=int(os.environ.get(WORKERS, 1)),
    envs=[{"name": "BENTOML_DO_NOT_TRACK", "value": "true"}],
    # The access log repeats headers of the request. /metrics counts requests instead.
    logging={"access": {"enabled": False}},
)
@bentoml.asgi_app(Starlette(routes=[Route("/model", model), Route("/fairness", fairness)]))
class Fairops:
    release = RELEASE

    @bentoml.on_deployment
    @staticmethod
    def prepare() -> None:
        hosting.prepare(RELEASE)

    def __init__(self) -> None:
        hosting.warm_up(RELEASE)
        self.handler = Handler(RELEASE, Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]))
        self.handler.keep_snapshots()
        gc.freeze()  # or each full collection would go through all that the libraries loaded

    @bentoml.api(input_spec=hosting.Unparsed)
    async def predict(self, rows: Request) -> dict[str, Any]:
        return await self.handler.predict(rows)  # type: ignore[return-value]

    @bentoml.api(input_spec=hosting.Unparsed)
    async def explain(self, rows: Request) -> dict[str, Any]:
        return await self.handler.explain(rows)  # type: ignore[return-value]
