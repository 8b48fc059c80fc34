"""The service's routes, as ASGI middleware in front of BentoML's.

BentoML would read a body of any size or type, parse it on the event loop, and log the values that
it rejects. So it is passed only the probes and the schema that its own client asks for.
"""

from __future__ import annotations

import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files

from anyio import CancelScope, CapacityLimiter, create_task_group, from_thread, to_thread
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ...errors import CellError, InputError
from .access import HOSTS, TOKEN, Access
from .body import MAX_ROWS
from .counters import Counters
from .monitor import report
from .openapi import document
from .release import Release
from .replies import Error, Refusal, printable, reply
from .uploads import Uploads

_PROBES = ("/livez", "/healthz", "/readyz")
_LEFT_TO_BENTOML = (*_PROBES, "/schema.json")
_PAGE_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"
# A body this small is decided in less time than a thread takes to hand it over.
_SMALL_BYTES = 8192
_CALLER_LEFT = 499  # nginx's status for it, which only /metrics sees

_logger = logging.getLogger("bentoml.fairops")


class App:
    """The ASGI application that admits, answers and times each request."""

    def __init__(self, app: ASGIApp, release: Release, access: Access, counters: Counters) -> None:
        self._app, self._release, self._access, self._counters = app, release, access, counters
        page = files(__package__).joinpath("page.html").read_bytes()
        self._reads: dict[str, Callable[[], Response]] = {
            "/": lambda: HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY}),
            "/docs.json": lambda: reply(document(release)),
            "/model": lambda: reply(release.describe()),
            "/fairness": lambda: reply(report(release, *counters.history())),
            "/metrics": lambda: Response(counters.text(), media_type="text/plain; version=0.0.4"),
        }
        # Each route has its own room, so that waiting explanations cannot crowd out decisions.
        self._uploads = {f"/{route}": Uploads() for route in MAX_ROWS}
        self._methods: dict[str, tuple[str, ...]] = dict.fromkeys(self._uploads, ("POST",))
        self._methods |= dict.fromkeys((*_LEFT_TO_BENTOML, *self._reads), ("GET", "HEAD"))
        # Each kind of work takes one request at a time, which bounds the memory. None queues
        # behind another kind, so a long explanation delays no decision and no refusal.
        self._predicting, self._checking, self._explaining = (CapacityLimiter(1) for _ in range(3))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        began, path, headers = time.perf_counter(), scope["path"], dict(scope["headers"])
        response: Response | None = None
        try:
            self._admit(scope["method"], path, headers)
            if path not in _LEFT_TO_BENTOML:
                response = await self._answer(path, headers, receive)
        except Exception as error:
            response = _failure(error)
        if response is None:
            return await self._app(scope, receive, send)
        route = path if path in self._methods else "other"
        self._counters.time(route, response.status_code, time.perf_counter() - began)
        return await response(scope, receive, send)

    def _admit(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
        """Raise a `Refusal` for a wrong host, token, route, method or content type."""
        if path not in _PROBES:
            if not self._access.admits_host(headers.get(b"host", b"")):
                raise Refusal(400, f"This service does not answer to that Host. See {HOSTS}.")
            authorization = headers.get(b"authorization", b"")
            # The page says nothing about the model, and a browser cannot send a token for it.
            if path != "/" and not self._access.admits_caller(authorization):
                cause = "That is not the token." if authorization else "The request has no token."
                message = f"{cause} Send the service's {TOKEN} as 'Authorization: Bearer TOKEN'."
                raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})
        if path not in self._methods:
            raise Refusal(404, "There is no such route. GET /docs.json lists them.")
        allowed = self._methods[path]
        if method not in allowed:
            raise Refusal(405, f"{path} takes {allowed[0]}.", {"Allow": ", ".join(allowed)})
        # No other site's page can make a browser send this type, so none can skew /fairness.
        kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if method == "POST" and kind != b"application/json":
            raise Refusal(415, "Send JSON, with the header 'Content-Type: application/json'.")

    async def _answer(
        self, path: str, headers: Mapping[bytes, bytes], receive: Receive
    ) -> Response:
        if path in self._reads:
            return await to_thread.run_sync(self._reads[path])
        declared = int(headers.get(b"content-length", 0))
        async with self._uploads[path].body(declared, receive) as body:
            if path == "/explain":
                return await _while_wanted(lambda: self._explain(body), receive)
            if len(body) <= _SMALL_BYTES:
                return self._predict(body)
            return await _while_wanted(
                lambda: to_thread.run_sync(self._predict, body, limiter=self._predicting), receive
            )

    def _predict(self, body: bytes) -> Response:
        batch = self._release.read(body, "predict")
        response = reply(self._release.predict(batch))
        self._counters.add(batch.strata, batch.groups, self._release.model.passes(batch.inputs))
        return response

    async def _explain(self, body: bytes) -> Response:
        """Answer /explain. /fairness does not count these rows, which /predict mostly has."""
        release = self._release
        batch = await to_thread.run_sync(release.read, body, "explain", limiter=self._checking)
        return await to_thread.run_sync(
            lambda: reply(release.explain(batch, from_thread.check_cancelled)),
            limiter=self._explaining,
        )


async def _while_wanted(work: Callable[[], Awaitable[Response]], receive: Receive) -> Response:
    """Await the work's reply, and cancel the work if the caller disconnects.

    The work stops while it is queued, or at its next checkpoint.
    """

    async def cancel_on_leaving(scope: CancelScope) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    response = Response(status_code=_CALLER_LEFT)
    async with create_task_group() as tasks:
        tasks.start_soon(cancel_on_leaving, tasks.cancel_scope)
        try:
            response = await work()
        except Exception as error:
            response = _failure(error)
        tasks.cancel_scope.cancel()
    return response


def _failure(error: Exception) -> Response:
    """The reply to any error. None may escape, since the server would log a quoted value."""
    if isinstance(error, Refusal):
        return error.response
    if isinstance(error, InputError):
        refusal = Error(error=printable(str(error)))
        if isinstance(error, CellError):
            refusal.update({"row": error.position + 1, "column": error.column})
        return reply(refusal, 400)
    _logger.error(
        "%s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return reply(Error(error="The service failed. Its log says where."), 500)
