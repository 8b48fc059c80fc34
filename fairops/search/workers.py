"""Where fits run: in this process, in a local pool (pool.py), or on Dask (cluster.py)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, ClassVar

from threadpoolctl import threadpool_limits

from ..errors import FairopsError
from .problem import Problem

_ATTEMPTS = 3


@dataclass
class Job:
    """`task(problem, *arguments)`."""

    key: Any
    task: Callable[..., Any]
    arguments: tuple[Any, ...]
    attempts: int = 0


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

    def submit(self, key: Hashable, task: Callable[..., Any], *arguments: Any) -> None:
        self._launch(Job(key, task, arguments))

    def _launch(self, job: Job) -> None:
        job.attempts += 1
        self._jobs[self._start(job)] = job

    def next(self, timeout: float | None = None) -> tuple[Any, Any] | None:
        while self._jobs and (done := wait(self._jobs, timeout, FIRST_COMPLETED).done):
            job = self._jobs.pop(future := done.pop())
            try:
                return job.key, future.result()
            except self.lost as error:
                if job.attempts >= _ATTEMPTS:
                    raise FairopsError(
                        f"A worker died {_ATTEMPTS} times during one fit, most often for lack of "
                        "memory. Lower --jobs, and continue with --resume."
                    ) from error
                self._launch(job)
        return None
