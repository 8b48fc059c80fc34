"""What a local pool (pool.py) and Dask (cluster.py) share: workers that can die."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, ClassVar

from ..errors import FairopsError
from ..selection.workers import Job, Workers

_ATTEMPTS = 3  # at one job before the run gives up; a convention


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
            future = done.pop()
            job = self._jobs.pop(future)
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
