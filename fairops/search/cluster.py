"""Fits on a Dask cluster. Its workers need this version of fairops, and no access to the store."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from threadpoolctl import threadpool_limits

from .. import __version__
from ..errors import FairopsError, InputError
from ..selection.problem import Problem
from ..selection.workers import Job
from .workers import Remote

try:
    import distributed
except ImportError:
    raise InputError(
        "--cluster needs Dask. In the fairops folder, run: pip install '.[cluster]'"
    ) from None

_PATIENCE = 30  # seconds


class Cluster(Remote):
    # Dask itself reruns a dead worker's jobs; these remain when it gives up or the data is gone.
    lost = (distributed.KilledWorker, CancelledError)

    def __init__(self, problem: Problem, address: str) -> None:
        super().__init__()
        self._problem = problem
        try:
            self._client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        try:
            self._share()
        except BaseException:
            self._client.close()
            raise

    def _share(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_PATIENCE)
            versions = set(self._client.run(_version).values())
        except (OSError, ImportError) as error:
            raise FairopsError(
                f"The Dask cluster has no worker that can run fairops: {error}. "
                "Start one where fairops is installed, and continue with --resume."
            ) from error
        if versions != {__version__}:
            raise InputError(f"Every Dask worker needs fairops {__version__}; found {versions}.")
        self.slots = sum(self._client.nthreads().values()) + 1
        # `direct` keeps the rows off the scheduler. A worker that joins later fetches them once.
        self._shared = self._client.scatter(self._problem, direct=True, broadcast=True, hash=False)

    def _start(self, job: Job) -> Future[Any]:
        if self._shared.status != "finished":  # every worker that held it has died
            self._share()
        return self._executor.submit(_work, job.task, self._shared, *job.arguments)

    def close(self) -> None:
        self._client.close()


def _version() -> str:
    return __version__


def _work(task: Callable[..., Any], problem: Problem, *arguments: Any) -> Any:
    # Not restored afterwards, since the worker's other threads may be in the middle of a fit.
    threadpool_limits(1)
    return task(problem, *arguments)
