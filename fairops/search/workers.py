"""Where fits run: in this process, in a local pool, or on a Dask cluster (cluster.py)."""

from __future__ import annotations

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, ClassVar

import loky
from threadpoolctl import threadpool_limits

from ..errors import FairopsError
from .problem import Problem

_ATTEMPTS = 3
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class Job:
    """`task(problem, *arguments)`."""

    key: Any
    task: Callable[..., Any]
    arguments: tuple[Any, ...]
    attempts: int = 1


class Workers(ABC):
    """Each worker keeps to one thread, so that results do not depend on how many there are."""

    slots: int  # how many jobs are worth having out at once

    @abstractmethod
    def submit(self, key: Hashable, task: Callable[..., Any], *arguments: Any) -> None: ...

    @abstractmethod
    def next(self, timeout: float | None = None) -> tuple[Any, Any] | None:
        """A finished job's key and result; None if no job is out, or none finished in time."""

    @abstractmethod
    def close(self) -> None:
        """Drop the jobs that are out, and leave no process behind."""


class Inline(Workers):
    slots = 1

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._jobs: list[Job] = []

    def submit(self, key: Hashable, task: Callable[..., Any], *arguments: Any) -> None:
        self._jobs.append(Job(key, task, arguments))

    def next(self, timeout: float | None = None) -> tuple[Any, Any] | None:
        if not self._jobs:
            return None
        job = self._jobs.pop(0)
        with threadpool_limits(1):
            return job.key, job.task(self._problem, *job.arguments)

    def close(self) -> None:
        self._jobs.clear()


class Remote(Workers):
    """Workers in other processes, which can die. A lost job is started again."""

    lost: ClassVar[tuple[type[BaseException], ...]]

    def __init__(self) -> None:
        self._jobs: dict[Future[Any], Job] = {}

    @abstractmethod
    def _start(self, job: Job) -> Future[Any]: ...

    @abstractmethod
    def _recover(self) -> None:
        """Make ready for new jobs after a loss. Jobs still out may be dropped."""

    def submit(self, key: Hashable, task: Callable[..., Any], *arguments: Any) -> None:
        self._launch(Job(key, task, arguments))

    def _launch(self, job: Job) -> None:
        try:
            future = self._start(job)
        except self.lost as error:
            future = Future()
            future.set_exception(error)
        self._jobs[future] = job

    def next(self, timeout: float | None = None) -> tuple[Any, Any] | None:
        while self._jobs and (done := wait(self._jobs, timeout, FIRST_COMPLETED).done):
            # Results first, so that a loss costs no finished job.
            future = min(done, key=lambda f: f.cancelled() or f.exception() is not None)
            try:
                result = future.result()
            except self.lost as error:
                self._retry(error)
            else:
                return self._jobs.pop(future).key, result
        return None

    def _retry(self, error: BaseException) -> None:
        jobs, self._jobs = list(self._jobs.values()), {}
        if any(job.attempts >= _ATTEMPTS for job in jobs):
            raise FairopsError(
                f"A worker died {_ATTEMPTS} times during one fit, most often for lack of memory. "
                "Lower --jobs, and continue with --resume."
            ) from error
        self._recover()
        for job in jobs:
            job.attempts += 1
            self._launch(job)


class Pool(Remote):
    lost = (loky.BrokenProcessPool,)

    def __init__(self, problem: Problem, size: int) -> None:
        super().__init__()
        # One job waits in the queue, so that no worker idles while a result is logged.
        self.slots = size + 1
        self._problem, self._size = problem, size
        self._executor = self._open()

    def _open(self) -> loky.ProcessPoolExecutor:
        # Unlike the standard pool, loky does not run the caller's script again in each worker.
        return loky.ProcessPoolExecutor(
            self._size,
            initializer=_settle,
            initargs=(self._problem, os.getpid()),
            env=dict.fromkeys(_THREAD_VARIABLES, "1"),
        )

    def _start(self, job: Job) -> Future[Any]:
        return self._executor.submit(_work, job.task, *job.arguments)

    def _recover(self) -> None:
        self.close()
        self._executor = self._open()

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


def open_workers(problem: Problem, jobs: int | None, cluster: str | None, timed: bool) -> Workers:
    if cluster:
        from .cluster import Cluster

        return Cluster(problem, cluster)
    size = jobs or loky.cpu_count()
    # Only a fit in another process can be cut short when time runs out.
    return Inline(problem) if size == 1 and not timed else Pool(problem, size)


_problem: Problem


def _settle(problem: Problem, parent: int) -> None:
    global _problem
    _problem = problem
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C for all
    os.dup2(2, 1)  # standard output is the parent's, for results
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _work(task: Callable[..., Any], *arguments: Any) -> Any:
    return task(_problem, *arguments)
