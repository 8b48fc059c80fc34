"""What the benchmarks share: a new store, a measured command, and a server under load."""

from __future__ import annotations

import asyncio
import json
import os
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import psutil

sys.path.append(str(Path(__file__).resolve().parents[1]))  # for the tests' way to start a server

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
    output: bytes

    @property
    def result(self) -> Any:
        return json.loads(self.output)


def measure(*arguments: object, statuses: Collection[int] = (0,)) -> Measured:
    """Run Python with these arguments, from its start to its end."""
    command = [sys.executable, *map(str, arguments)]
    started, before, peak = time.perf_counter(), _children_cpu(), 0
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        process = psutil.Popen(command, stdout=stdout, stderr=stderr)
        for sample in count():
            with suppress(psutil.NoSuchProcess):
                if sample % 10 == 0:
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if process.poll() is not None:
                break
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode not in statuses:
            sys.stderr.buffer.write(stderr.read())
            raise subprocess.CalledProcessError(process.returncode, command)
        return Measured(seconds, _children_cpu() - before, peak, stdout.read())


def measure_tune(*options: object) -> Measured:
    """Run `fairops tune` as a user does."""
    return measure("-m", "fairops", "tune", *options, "--json")


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Load:
    """What one server has answered."""

    cpu_seconds: float = 0.0  # of all its processes
    latencies: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)

    @property
    def cost(self) -> float:
        """CPU seconds for a request."""
        if set(self.statuses) != {200}:
            sys.exit(f"A server answered {dict(self.statuses)}")
        return self.cpu_seconds / len(self.latencies)


def body(frame: Any, key: str = "rows") -> bytes:
    return json.dumps({key: json.loads(frame.to_json(orient="records"))}).encode()


def head(server: Any, route: str, content: bytes) -> bytes:
    method = "POST" if content else "GET"
    lines = [f"{method} {route} HTTP/1.1", f"Host: {server.url.removeprefix('http://')}"]
    lines += ["Content-Type: application/json", f"Content-Length: {len(content)}", "", ""]
    return "\r\n".join(lines).encode()


def server_cpu(server: Any) -> float:
    """The CPU seconds that a server's processes have used so far."""
    return float(sum(sum(process.cpu_times()[:4]) for process in server.family))


def drive(
    server: Any, route: str, bodies: Iterator[bytes], seconds: float, callers: int, load: Load
) -> Load:
    """Add to `load`: each caller sends its next request as soon as it has the last one's answer."""
    port, deadline = int(server.url.rpartition(":")[2]), time.perf_counter() + seconds

    async def caller() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent := time.perf_counter()) < deadline:
            content = next(bodies)
            writer.write(head(server, route, content) + content)
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
            load.latencies.append(time.perf_counter() - sent)
            load.statuses[int(answer.split()[1])] += 1
        writer.close()

    async def together() -> None:
        await asyncio.gather(*(caller() for _ in range(callers)))

    before = server_cpu(server)
    asyncio.run(together())
    load.cpu_seconds += server_cpu(server) - before
    return load
