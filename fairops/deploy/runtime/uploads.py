"""Receiving request bodies, within bounds on time and on memory."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from starlette.types import Receive

from .body import MAX_BYTES
from .replies import Refusal

BODY_SECONDS = 60
HELD_BYTES = 4 * MAX_BYTES
MAX_REQUESTS = 1000  # that one worker has under way
_ALWAYS_ADMITTED = 2**16  # bytes; MAX_REQUESTS bounds the sum of these


@dataclass(eq=False)
class _Upload:
    """One request's body, as far as it has arrived."""

    deadline: asyncio.Timeout
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    is_dropped: bool = False


class Uploads:
    """The bodies that one route holds, from their first byte until their answer.

    When they pass `HELD_BYTES`, the upload that has been silent longest is dropped. So stalled
    callers lose their room to live ones.
    """

    def __init__(self) -> None:
        self._held = 0
        self._arriving: dict[_Upload, None] = {}  # the longest silent first

    @asynccontextmanager
    async def body(self, declared: int, receive: Receive) -> AsyncIterator[bytes]:
        _check_size(declared)
        upload = _Upload(asyncio.timeout(BODY_SECONDS))
        try:
            yield await self._receive(upload, receive)
        finally:
            self._held -= upload.size

    async def _receive(self, upload: _Upload, receive: Receive) -> bytes:
        try:
            async with upload.deadline:
                while True:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise Refusal(400, "The body ended early.")
                    if not upload.is_dropped:
                        self._add(upload, message.get("body", b""))
                    if upload.is_dropped:
                        raise TimeoutError
                    if not message.get("more_body"):
                        return b"".join(upload.chunks)
        except TimeoutError:
            if upload.is_dropped:
                full = "The service holds as many request bodies as it can. Try again."
                raise Refusal(503, full, {"Retry-After": "1"}) from None
            late = f"The body took more than {BODY_SECONDS} seconds to arrive."
            raise Refusal(408, late, {"Connection": "close"}) from None
        finally:
            self._arriving.pop(upload, None)
            upload.chunks.clear()

    def _add(self, upload: _Upload, chunk: bytes) -> None:
        """Hold one more chunk, and drop the longest silent uploads while too much is held."""
        _check_size(upload.size + len(chunk))
        upload.chunks.append(chunk)
        upload.size += len(chunk)
        self._held += len(chunk)
        self._arriving.pop(upload, None)
        self._arriving[upload] = None
        while self._held > HELD_BYTES and upload.size > _ALWAYS_ADMITTED:
            self._drop(next(iter(self._arriving)))  # at the last, this one

    def _drop(self, upload: _Upload) -> None:
        del self._arriving[upload]
        self._held -= upload.size
        upload.size, upload.is_dropped = 0, True
        upload.chunks.clear()
        if not upload.deadline.expired():
            upload.deadline.reschedule(0)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(413, f"The body may have at most {MAX_BYTES:,} bytes. Send fewer rows.")
