"""`fairops serve` beside `mlflow models serve`, one worker each, and under awkward callers.

python benchmarks/serving.py [trees] [card] [explain] [stalls] [--store FOLDER]

With no part named, all run. The models are tuned in FOLDER, unless it has them already.
"""

from __future__ import annotations

import argparse
import asyncio
import io
import json
import os
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from harness import measure_tune, new_store

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from fairops.config.pipeline import load_settings
from fairops.deploy.runtime.body import MAX_BYTES
from fairops.errors import FairopsError
from fairops.population.prepare import prepare
from fairops.tracking.registry import resolve
from tests.deploy.serving import Running, serving, started

ROUNDS, SECONDS = 4, 1.0  # the servers take turns, so that other load falls on both alike
TARGETS = {1: 10, 1000: 2.5}  # times MLflow's throughput, by the rows in a request


def adult() -> Any:
    return prepare(load_settings("adult", {})).table


def tuned(learner: str) -> tuple[str, list[str]]:
    """A cross-fitted model of 9,000 of Adult's rows, tuned if need be, and its columns."""
    try:
        version = resolve(f"{learner}@challenger", allow_uncertified=True)
    except FairopsError:
        adult().sample(9000, random_state=0).to_csv("sample.csv", index=False)
        options = ["--data", "sample.csv", "--evidence", "cross-fitted", "--name", learner]
        measure_tune("adult", *options, "--learners", learner, "--methods", "plugin", "--trials", 1)
        version = resolve(f"{learner}@challenger", allow_uncertified=True)
    with ZipFile(io.BytesIO(version.content)) as file:
        trees = sum(file.read(member).count(b"\nTree=") for member in file.namelist())
    print(f"{version} has {trees:,} trees")
    return str(version), list(version.load().columns)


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


def save_pipeline(frame: Any, labels: Any, path: Path) -> None:
    """The usual scikit-learn pipeline, with one set of trees of our learner's default size."""
    import lightgbm
    import mlflow
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    words = list(frame.select_dtypes(exclude="number"))
    pipeline = make_pipeline(
        make_column_transformer((encoder, words), remainder="passthrough"),
        lightgbm.LGBMClassifier(n_estimators=150, num_leaves=20, verbose=-1),
    ).fit(frame, labels)
    mlflow.sklearn.save_model(
        pipeline,
        path,
        signature=mlflow.models.infer_signature(frame[:5], pipeline.predict(frame[:5])),
        pip_requirements=[],
        serialization_format="cloudpickle",
    )


def against_mlflow(learner: str) -> None:
    (reference, features), table, path = tuned(learner), adult(), Path(f"pipeline-{learner}")
    if not path.exists():
        save_pipeline(table[features], table["income"], path)
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", path]
    command += ["--env-manager", "local", "--workers", "1"]
    with serving(reference, "--allow-uncertified") as ours, started(command, "/ping") as peer:
        # Ours is also sent the group, and counts it. MLflow would log a warning about it.
        contestants = [
            (ours, "/predict", "rows", table[[*features, "sex"]]),
            (peer, "/invocations", "dataframe_records", table[features]),
        ]
        for size, target in TARGETS.items():
            starts, loads = range(0, min(500 * size, 10_000), size), (Load(), Load())
            bodies = [[body(k, rows[i : i + size]) for i in starts] for *_, k, rows in contestants]
            for turn in range(ROUNDS + 1):  # the first warms up
                for (server, route, *_), own, load in zip(contestants, bodies, loads, strict=True):
                    callers = 4 if size == 1 else 1
                    drive(server, route, cycle(own), SECONDS, callers, load if turn else Load())
            mine, theirs = map(answered, loads)
            print(
                f"{size:,} a request: {mine.rate / theirs.rate:.1f} times MLflow's throughput "
                f"(target: {target}), and {theirs.cost / mine.cost:.1f} times for a CPU second "
                f"({1000 * mine.cost:.2f} ms against {1000 * theirs.cost:.2f})"
            )


def answered(load: Load) -> Load:
    if set(load.statuses) != {200}:
        sys.exit(f"A server answered {dict(load.statuses)}")
    return load


def explain() -> None:
    reference, features = tuned("lightgbm")
    table = adult()[features]
    few, many = (repeat(body("rows", table[:size])) for size in (2, 1000))
    predicting, explaining, alone, beside = (Load() for _ in range(4))
    with serving(reference, "--allow-uncertified") as server, ThreadPoolExecutor(1) as pool:
        drive(server, "/predict", many, 2, 1, predicting)
        drive(server, "/explain", many, 2, 1, explaining)
        drive(server, "/predict", few, 2, 1, alone)
        busy = pool.submit(drive, server, "/explain", many, 3, 2, Load())
        drive(server, "/predict", few, 2, 1, beside)
        busy.result()
    ratio = answered(explaining).cost / answered(predicting).cost
    print(f"On 1,000 rows, /explain takes {ratio:.1f} times the CPU of /predict")
    ratio = np.median(answered(beside).latencies) / np.median(answered(alone).latencies)
    print(f"Beside explanations, a two-row /predict takes {ratio:.1f} times as long")


def stalls() -> None:
    reference, features = tuned("lightgbm")
    rows, live, whole = repeat(body("rows", adult()[features][:1000])), Load(), b" " * MAX_BYTES
    with serving(reference, "--allow-uncertified") as server, ExitStack() as callers:
        drive(server, "/predict", rows, 1, 1, Load())
        idle, address = megabytes(server), ("127.0.0.1", int(server.url.rpartition(":")[2]))
        for stalled in range(1, 121):
            caller = callers.enter_context(socket.create_connection(address, 90))
            with suppress(ConnectionError):
                caller.sendall(head(server, "/predict", whole) + whole[:-1])
            if stalled % 40 == 0:
                time.sleep(1)
                ratio = megabytes(server) / idle
                print(f"{stalled} stalled uploads of 8 MiB: {ratio:.2f} times the idle memory")
        drive(server, "/predict", rows, 1, 1, live)
    print(f"1,000-row requests meanwhile, by status: {dict(live.statuses)}")


def megabytes(server: Running) -> float:
    """Of BentoML's supervisor and its workers."""
    return sum(process.memory_info().rss for process in server.family[1:]) / 1e6


def main() -> None:
    parts: dict[str, Any] = {
        "trees": partial(against_mlflow, "lightgbm"),
        "card": partial(against_mlflow, "scorecard"),
        "explain": explain,
        "stalls": stalls,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--store", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    if not set(options.parts) <= set(parts):
        parser.error(f"choose from: {', '.join(parts)}")
    os.environ["OMP_NUM_THREADS"] = "1"
    # `mlflow models serve` finds uvicorn on the path.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with new_store() as scratch:
        folder = options.store or scratch
        folder.mkdir(exist_ok=True)
        os.environ["BENTOML_HOME"] = str(scratch / "bentoml")
        with chdir(folder):
            for part in options.parts:
                print(f"\n== {part}")
                parts[part]()


if __name__ == "__main__":
    main()
