"""Worker processes on this machine, each with pipes of its own.

The standard pool and loky share one pipe for results, and wait for ever on a worker that is killed
while it writes. The standard one also runs the caller's script again in each worker.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from ..selection.problem import Problem
from ..selection.workers import Job
from . import worker
from .workers import Remote

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Process = subprocess.Popen[bytes]


@contextmanager
def spare_processes(number: int) -> Iterator[list[Process]]:
    """Start worker processes early, so that they import while this one prepares the problem."""
    spares = [_spawn("fairops.selection.trials", "lightgbm") for _ in range(number)]
    try:
        yield spares
    finally:
        for process in spares:
            _end(process)


class ProcessPool(Remote):
    """Workers on this machine. Each thread of a thread pool drives one worker process."""

    lost = (BrokenPipeError, EOFError, pickle.UnpicklingError)

    def __init__(self, problem: Problem, size: int, spares: list[Process] | None = None) -> None:
        super().__init__()
        # One job waits in the queue, so that no worker idles while a result is logged.
        self.slots = size + 1
        self._problem, self._spares = problem, spares or []
        self._threads = ThreadPoolExecutor(size)  # each talks to one process
        self._processes: dict[int, Any] = {}
        self._lock, self._closed = threading.Lock(), False

    def _start(self, job: Job) -> Future[Any]:
        return self._threads.submit(self._run, job)

    def _run(self, job: Job) -> Any:
        """Send a job to this thread's process, starting one if need be, and await the result."""
        thread_id = threading.get_ident()
        messages: list[Any] = [(job.task, job.arguments)]
        with self._lock:
            if self._closed:
                return None
            if thread_id not in self._processes:
                self._processes[thread_id] = self._spares.pop() if self._spares else _spawn()
                messages.insert(0, self._problem)
            process = self._processes[thread_id]
        try:
            for message in messages:
                pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except self.lost:
            with self._lock:
                _end(self._processes.pop(thread_id))
            raise
        if error:
            raise error
        return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                _kill(process)
        self._threads.shutdown(cancel_futures=True)
        while self._processes:
            _end(self._processes.popitem()[1])


def _spawn(*modules: str) -> Process:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", worker.__name__, str(os.getpid()), *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # out of Ctrl-C's reach: the parent handles it for all
    )


def _end(process: Process) -> None:
    with suppress(BrokenPipeError), process:
        _kill(process)
    process.wait()


def _kill(process: Process) -> None:
    """Kill a process and its children, since it may be only a launcher of the real worker."""
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
