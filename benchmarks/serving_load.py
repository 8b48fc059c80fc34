"""What the serving benchmarks share: Adult's rows, and a client light enough to share the cores."""

from __future__ import annotations

import asyncio
import io
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from harness import measure_tune

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from fairops.config.pipeline import load_settings
from fairops.errors import FairopsError
from fairops.population.prepare import prepare
from tests.deploy.serving import Running, serving, started

__all__ = ["Load", "Running", "adult", "drive", "serving", "started"]


def adult() -> Any:
    return prepare(load_settings("adult", {})).table


def tuned(name: str, *options: object) -> tuple[str, list[str]]:
    """The newest version of that name in this folder's store, tuned if need be, and its columns."""
    from fairops.tracking.registry import resolve

    try:
        version = resolve(f"{name}@challenger", allow_uncertified=True)
    except FairopsError:
        measure_tune(*options, "--name", name)
        version = resolve(f"{name}@challenger", allow_uncertified=True)
    model, evidence = version.load(), version.certificate().evidence_kind
    with ZipFile(io.BytesIO(version.content)) as file:
        trees = sum(file.read(member).count(b"\nTree=") for member in file.namelist())
    print(f"{version}: {model.method}, {evidence}, {trees:,} trees")
    return str(version), list(model.columns)


@dataclass
class Load:
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # of all the server's processes
    latencies: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    @property
    def cost(self) -> float:
        """CPU seconds for a request."""
        return self.cpu_seconds / len(self.latencies)


def body(key: str, frame: Any) -> bytes:
    return json.dumps({key: json.loads(frame.to_json(orient="records"))}).encode()


def head(server: Running, route: str, content: bytes) -> bytes:
    lines = [f"POST {route} HTTP/1.1", f"Host: {server.url.removeprefix('http://')}"]
    lines += ["Content-Type: application/json", f"Content-Length: {len(content)}", "", ""]
    return "\r\n".join(lines).encode()


def drive(
    server: Running, route: str, bodies: Iterator[bytes], seconds: float, callers: int, load: Load
) -> None:
    """Add to `load`: each caller sends its next request as soon as it has the last one's answer."""
    port = int(server.url.rpartition(":")[2])

    async def caller(deadline: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent := time.perf_counter()) < deadline:
            content = next(bodies)
            writer.write(head(server, route, content) + content)
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
            load.latencies.append(time.perf_counter() - sent)
            load.statuses[int(answer.split()[1])] += 1
        writer.close()

    async def callers_together() -> None:
        await asyncio.gather(*(caller(began + seconds) for _ in range(callers)))

    cpu, began = cpu_seconds(server), time.perf_counter()
    asyncio.run(callers_together())
    load.seconds += time.perf_counter() - began
    load.cpu_seconds += cpu_seconds(server) - cpu


def cpu_seconds(server: Running) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in server.family)
