"""One worker's handling of requests: where each runs, what is counted, and what is logged."""

from __future__ import annotations

import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from threading import Thread

from anyio import CancelScope, CapacityLimiter, create_task_group, from_thread, to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive

from ...errors import CellError, InputError
from .counters import Counters
from .monitor import report
from .release import Release
from .replies import Error, printable, reply
from .snapshots import Snapshots

# A body this small is decided in less time than a thread takes to hand it over.
_SMALL_BYTES = 8192
_SNAPSHOT_SECONDS = 5
_CALLER_LEFT = 499  # nginx's status for it, which only /metrics sees

_logger = logging.getLogger("bentoml.fairops")


class Handler:
    def __init__(self, release: Release, shared: Path) -> None:
        self._release = release
        self._counters = Counters(release.model.schema.groupings)
        self._snapshots = Snapshots(shared)
        # Each kind of work takes one request at a time, which bounds the memory. None queues
        # behind another kind, so a long explanation delays no decision and no refusal.
        self._predicting, self._checking, self._explaining = (CapacityLimiter(1) for _ in range(3))

    async def predict(self, request: Request) -> Response:
        body = await request.body()
        if len(body) <= _SMALL_BYTES:
            try:
                return self._predict(body)
            except Exception as error:
                return _failure(error)
        return await _while_wanted(
            lambda: to_thread.run_sync(self._predict, body, limiter=self._predicting),
            request.receive,
        )

    async def explain(self, request: Request) -> Response:
        """Not counted, since callers mostly explain refusals that were counted already."""
        body, release = await request.body(), self._release

        async def work() -> Response:
            batch = await to_thread.run_sync(release.read, body, "explain", limiter=self._checking)
            return await to_thread.run_sync(
                lambda: reply(release.explain(batch, from_thread.check_cancelled)),
                limiter=self._explaining,
            )

        return await _while_wanted(work, request.receive)

    def fairness(self) -> Response:
        snapshots = list(self._snapshots)  # first, so that none is newer than the counters
        tallies = self._counters.read()
        self._snapshots.add(tallies)
        live = report(self._release.certificate, tallies, snapshots)
        return reply(live | {"model": self._release.identity})

    def keep_snapshots(self) -> None:
        """Take snapshots of the counters from now on, whether or not anyone asks for /fairness."""

        def keep() -> None:
            while True:
                time.sleep(_SNAPSHOT_SECONDS)
                self._snapshots.add(self._counters.read())

        Thread(target=keep, daemon=True).start()

    def _predict(self, body: bytes) -> Response:
        batch = self._release.read(body, "predict")
        answer = self._release.predict(batch)
        self._counters.add(batch.groups, [each["score"] >= 0.5 for each in answer["predictions"]])
        return reply(answer)


async def _while_wanted(work: Callable[[], Awaitable[Response]], receive: Receive) -> Response:
    """The work's reply. If the caller leaves, it is cancelled in its queue or at a checkpoint."""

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
    # Nothing may escape: BentoML logs an exception's message, which can quote a value.
    if isinstance(error, InputError):
        refusal = Error(error=printable(str(error)))
        if isinstance(error, CellError):
            refusal.update({"row": error.position + 1, "column": error.column})
        return reply(refusal, 400)
    _logger.error(
        "%s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return reply(Error(error="The service failed. Its log says where."), 500)
