"""What runs fits for a problem, and the plainest such thing: this process."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from .problem import Problem


@dataclass
class Job:
    """A call of `task(problem, *arguments)` that waits for a worker."""

    key: Any
    task: Callable[..., Any]
    arguments: tuple[Any, ...]
    attempts: int = 0


class Workers(ABC):
    """A queue of jobs on one problem.

    Each worker keeps to one thread, so that results do not depend on how many there are.
    """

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
    """One worker: this process, which runs a job when its result is asked for."""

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
