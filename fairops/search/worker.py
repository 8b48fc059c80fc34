"""One process of the pool, as `worker.py PARENT [MODULE ...]`. It lives as long as its parent."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module

import psutil


def _serve() -> None:
    """Read the problem from standard input, and then answer each task that follows it."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a library prints lands among the answers
    for module in sys.argv[2:]:
        import_module(module)
    problem = pickle.load(sys.stdin.buffer)
    while True:
        task, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = pickle.dumps((task(problem, *arguments), None))
        except Exception as error:
            answer = pickle.dumps((None, error))
        answers.write(answer)
        answers.flush()


def _end_with(parent: int) -> None:
    """Exit once the process `parent` has ended.

    It is named by its id, since a launcher may stand between the two, as in a Windows venv.
    """
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
        _serve()
