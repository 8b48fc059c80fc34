"""Fits on a Dask cluster. Its workers need this version of fairops, and no access to the store."""

from __future__ import annotations

from collections import Counter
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

_TIMEOUT_SECONDS = 30  # for a scheduler or a first worker to answer; a convention


class Cluster(Remote):
    """Workers on a Dask cluster, each of which receives the problem's rows once."""

    # Dask itself reruns a dead worker's jobs; these remain when it gives up or the data is gone.
    lost = (distributed.KilledWorker, CancelledError)

    def __init__(self, problem: Problem, address: str) -> None:
        super().__init__()
        self._problem = problem
        try:
            self._client = distributed.Client(
                address, timeout=_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        self._replicas: dict[str, distributed.Future] = {}  # of the problem, by worker
        self._placed: dict[Future[Any], str] = {}  # each job's worker
        try:
            self._share()
        except BaseException:
            self._client.close()
            raise

    def _share(self) -> None:
        """Wait for a worker, check every worker's version of fairops, and send the problem."""
        try:
            self._client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
            versions = set(self._client.run(_version).values())
        except (OSError, ImportError) as error:
            raise FairopsError(
                f"The Dask cluster has no worker that can run fairops: {error}. "
                "Start one where fairops is installed, and continue with --resume."
            ) from error
        if versions != {__version__}:
            raise InputError(f"Every Dask worker needs fairops {__version__}; found {versions}.")
        self.slots = sum(self._client.nthreads().values())
        # `direct` keeps the rows off the scheduler. The other workers fetch them from this one.
        self._shared = self._client.scatter(self._problem, direct=True, hash=False)

    def _start(self, job: Job) -> Future[Any]:
        # Dask drops a value's spare replicas while no task waits for it, and would send the rows
        # again. So each worker holds them under a key of its own, which its jobs name.
        worker = self._least_busy()
        placement = {"workers": [worker], "allow_other_workers": True, "pure": False}
        replica = self._replicas.get(worker)
        if replica is None or replica.status not in ("pending", "finished"):
            if self._shared.status != "finished":  # the worker that held it has died
                self._share()
            self._replicas[worker] = replica = self._client.submit(_keep, self._shared, **placement)
        future = self._client.get_executor(**placement).submit(
            _work, job.task, replica, *job.arguments
        )
        self._placed[future] = worker
        return future

    def _least_busy(self) -> str:
        """The address of the worker that would have the fewest jobs per thread with one more."""
        while not (threads := self._client.nthreads()):
            self._share()  # which waits for a worker
        self._replicas = {
            worker_address: replica
            for worker_address, replica in self._replicas.items()
            if worker_address in threads
        }
        self._placed = {
            future: worker_address
            for future, worker_address in self._placed.items()
            if not future.done()
        }
        jobs = Counter(self._placed.values())
        return str(min(threads, key=lambda worker: (jobs[worker] + 1) / threads[worker]))

    def close(self) -> None:
        self._client.close()


def _version() -> str:
    return __version__


def _keep(problem: Problem) -> Problem:
    """Return the problem as it is, so that Dask keeps a copy on the worker under a new key."""
    return problem


def _work(task: Callable[..., Any], problem: Problem, *arguments: Any) -> Any:
    # Not restored afterwards, since the worker's other threads may be in the middle of a fit.
    threadpool_limits(1)
    return task(problem, *arguments)
