"""The service's front door. It wraps BentoML's own middleware, which would otherwise keep twenty
metric series for each unknown URL, and read a body of any size or type."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .access import HOSTS, TOKEN, Access
from .body import MAX_BYTES, MAX_ROWS

BODY_SECONDS = 60

_PROBES = {"/livez", "/healthz", "/readyz"}
# These say nothing about the model, and a browser cannot send a token for them.
_PAGE = {"/", "/static_content/swagger-ui.css", "/static_content/swagger-ui-bundle.js"}
_READS = {"/model", "/fairness", "/metrics", "/docs.json", "/schema.json"}
_METHODS = dict.fromkeys(_PROBES | _PAGE | _READS, ("GET", "HEAD")) | {
    f"/{route}": ("POST",) for route in MAX_ROWS
}
_PAGE_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"


def reply(document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # ASCII escapes, since a request can hold half a surrogate pair, which UTF-8 cannot.
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    return Response(text, status, headers, media_type="application/json")


class _Refused(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        self.response = reply({"error": message}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._page = files(__package__).joinpath("page.html").read_bytes()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            try:
                self._admit(scope["method"], scope["path"], headers)
                if scope["method"] == "POST":
                    receive = _replaying(await _body(headers, receive), receive)
                elif scope["path"] == "/":
                    # BentoML's page loads Google Tag Manager.
                    policy = {"Content-Security-Policy": _PAGE_POLICY}
                    app = HTMLResponse(self._page, headers=policy)
            except _Refused as refused:
                app = refused.response
        await app(scope, receive, send)

    def _admit(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> None:
        if path not in _PROBES:
            if not self._access.admits_host(headers.get(b"host", b"")):
                raise _Refused(400, f"This service does not answer to that Host. See {HOSTS}.")
            authorization = headers.get(b"authorization", b"")
            if path not in _PAGE and not self._access.admits_caller(authorization):
                message = f"Send the service's {TOKEN} as 'Authorization: Bearer TOKEN'."
                raise _Refused(401, message, {"WWW-Authenticate": "Bearer"})
        if path not in _METHODS:
            raise _Refused(404, "There is no such route. GET /docs.json lists them.")
        if method not in _METHODS[path]:
            allowed = _METHODS[path]
            raise _Refused(405, f"{path} takes {allowed[0]}.", {"Allow": ", ".join(allowed)})


async def _body(headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
    # No other site's page can make a browser send this type, so none can skew /fairness.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise _Refused(415, "Send JSON, with the header 'Content-Type: application/json'.")
    declared, body, has_more = int(headers.get(b"content-length", 0)), bytearray(), True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while has_more and max(declared, len(body)) <= MAX_BYTES:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise _Refused(400, "The body ended early.")
                body += message.get("body", b"")
                has_more = message.get("more_body", False)
    except TimeoutError:
        late = f"The body took more than {BODY_SECONDS} seconds to arrive."
        raise _Refused(408, late, {"Connection": "close"}) from None
    if max(declared, len(body)) > MAX_BYTES:
        raise _Refused(413, f"The body may have at most {MAX_BYTES:,} bytes. Send fewer rows.")
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
