"""The service's front door. It wraps BentoML's own middleware, which would otherwise keep twenty
metric series for each unknown URL, and read a body of any size or type."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AsyncExitStack
from importlib.resources import files

from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .access import HOSTS, TOKEN, Access
from .body import MAX_ROWS
from .replies import Refusal
from .uploads import Uploads

_PROBES = {"/livez", "/healthz", "/readyz"}
# These say nothing about the model, and a browser cannot send a token for them.
_PAGE = {"/", "/static_content/swagger-ui.css", "/static_content/swagger-ui-bundle.js"}
_READS = {"/model", "/fairness", "/metrics", "/docs.json", "/schema.json"}
_METHODS = dict.fromkeys(_PROBES | _PAGE | _READS, ("GET", "HEAD")) | {
    f"/{route}": ("POST",) for route in MAX_ROWS
}
_PAGE_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._page = files(__package__).joinpath("page.html").read_bytes()
        # Each route has its own room, so that waiting explanations cannot crowd out decisions.
        self._uploads = {f"/{route}": Uploads() for route in MAX_ROWS}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._answer(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await self._app(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, path, headers = self._app, scope["path"], dict(scope["headers"])
        async with AsyncExitStack() as held:
            try:
                self._admit(scope["method"], path, headers)
                if scope["method"] == "POST":
                    upload = self._uploads[path].body(
                        int(headers.get(b"content-length", 0)), receive
                    )
                    receive = _replaying(await held.enter_async_context(upload), receive)
                elif path == "/":
                    # BentoML's page loads Google Tag Manager.
                    policy = {"Content-Security-Policy": _PAGE_POLICY}
                    app = HTMLResponse(self._page, headers=policy)
            except Refusal as refusal:
                app = refusal.response
            await app(scope, receive, send)

    def _admit(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
        if path not in _PROBES:
            if not self._access.admits_host(headers.get(b"host", b"")):
                raise Refusal(400, f"This service does not answer to that Host. See {HOSTS}.")
            authorization = headers.get(b"authorization", b"")
            if path not in _PAGE and not self._access.admits_caller(authorization):
                cause = "That is not the token." if authorization else "The request has no token."
                message = f"{cause} Send the service's {TOKEN} as 'Authorization: Bearer TOKEN'."
                raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})
        if path not in _METHODS:
            raise Refusal(404, "There is no such route. GET /docs.json lists them.")
        if method not in _METHODS[path]:
            allowed = _METHODS[path]
            raise Refusal(405, f"{path} takes {allowed[0]}.", {"Allow": ", ".join(allowed)})
        # No other site's page can make a browser send this type, so none can skew /fairness.
        kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if method == "POST" and kind != b"application/json":
            raise Refusal(415, "Send JSON, with the header 'Content-Type: application/json'.")


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
