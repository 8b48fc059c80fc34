"""One worker's handling of requests: where each runs, what is counted, and what is logged."""

from __future__ import annotations

import logging
import time
import traceback
from pathlib import Path
from threading import Thread

from anyio import CapacityLimiter, to_thread
from starlette.responses import Response

from ...errors import CellError, InputError
from .counters import Counters
from .guard import reply
from .monitor import report
from .release import Release
from .snapshots import Snapshots

# A body this small is decided in less time than a thread takes to hand it over.
_SMALL_BYTES = 8192
_SNAPSHOT_SECONDS = 5

_logger = logging.getLogger("bentoml.fairops")


class Handler:
    def __init__(self, release: Release, shared: Path) -> None:
        self._release = release
        self._counters = Counters(release.model.schema.groupings)
        self._snapshots = Snapshots(shared)
        # One large request at a time bounds the memory, and leaves the loop to the probes.
        self._turn = CapacityLimiter(1)

    async def answer(self, route: str, body: bytes) -> Response:
        if route == "predict" and len(body) <= _SMALL_BYTES:
            return self._answer(route, body)
        return await to_thread.run_sync(self._answer, route, body, limiter=self._turn)

    def fairness(self) -> Response:
        snapshots = list(self._snapshots)  # first, so that none is newer than the counters
        tallies = self._counters.read()
        self._snapshots.add(tallies)
        live = report(self._release.certificate, tallies, snapshots)
        return reply(live | {"model": self._release.identity})

    def keep_snapshots(self) -> None:
        """Take snapshots of the counters from now on, whether or not anyone asks for /fairness."""

        def snapshot() -> None:
            while True:
                time.sleep(_SNAPSHOT_SECONDS)
                self._snapshots.add(self._counters.read())

        Thread(target=snapshot, daemon=True).start()

    def _answer(self, route: str, body: bytes) -> Response:
        # Nothing may escape: BentoML logs an exception's message, which can quote a value.
        try:
            table = self._release.table(body, route)
            if route == "explain":
                # Not counted, since callers mostly explain refusals that were counted already.
                return reply(self._release.explain(table))
            answer = self._release.predict(table)
            self._counters.add(table, [each["score"] >= 0.5 for each in answer["predictions"]])
            return reply(answer)
        except CellError as error:
            place = {"row": error.position + 1, "column": error.column}
            return reply({"error": str(error), **place}, 400)
        except InputError as error:
            return reply({"error": str(error)}, 400)
        except Exception as error:
            frames = "".join(traceback.format_tb(error.__traceback__))
            _logger.error("%s in /%s:\n%s", type(error).__name__, route, frames)
            return reply({"error": "The service failed. Its log says where."}, 500)
