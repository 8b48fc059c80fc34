"""What the benchmarks of the whole workflow share: a new store, and a measured command."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import psutil

CODES = ("POBP", "OCCP", "RELP", "COW", "MAR")  # the census file's categories


@contextmanager
def new_store() -> Iterator[Path]:
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "FAIROPS_STUDIES_URI"):
        os.environ.pop(name, None)
    with TemporaryDirectory() as folder, chdir(folder):
        yield Path(folder)


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of the command and its workers together
    result: dict[str, Any]


def measure_tune(*options: object, checkout: Path | None = None) -> Measured:
    """Run `fairops tune` as a user does, from the start of Python to its end.

    With a `checkout` of another version, that code runs in place of this.
    """
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    command = [sys.executable, "-m", "fairops", "tune", *map(str, options), "--json"]
    started, before, peak = time.perf_counter(), _children_cpu(), 0
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        process = psutil.Popen(command, stdout=stdout, stderr=stderr, env=environment)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            sys.stderr.buffer.write(stderr.read())
            raise subprocess.CalledProcessError(process.returncode, command)
        return Measured(seconds, _children_cpu() - before, peak, json.load(stdout))


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
