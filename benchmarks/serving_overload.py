"""The parts of benchmarks/serving.py about costly requests, and callers who stall or leave."""

from __future__ import annotations

import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from serving_load import Load, Running, adult, body, cpu_seconds, drive, head, serving, tuned

from fairops.deploy.runtime.body import MAX_BYTES

COLUMNS = 500


def wide_table(rows: int) -> Any:
    """A hundred of the columns bear on the label, and ten lean with the group."""
    rng = np.random.default_rng(0)
    numbers, group = rng.normal(size=(rows, COLUMNS)), rng.integers(2, size=rows)
    numbers[:, :100:10] += 0.2 * group[:, None]
    merit = numbers[:, :100] @ (2 / np.arange(1, 101) ** 0.7) + rng.logistic(size=rows)
    table = pd.DataFrame(numbers.round(2)).add_prefix("x")
    return table.assign(sex=np.where(group, "Male", "Female"), ok=np.where(merit > 0, "yes", "no"))


def explain() -> None:
    table = wide_table(2000)
    table.to_csv("wide.csv", index=False)
    options = ["--data", "wide.csv", "--target", "ok", "--favourable", "yes", "--sensitive", "sex"]
    options += ["--limit", "demographic_parity_difference<=0.2", "--methods", "plugin"]
    reference, _ = tuned("wide", *options, "--trials", 1, "--folds", 3)
    rows = {size: body("rows", table.drop(columns="ok")[:size]) for size in (2, 100, 200, 201)}
    loads = {"/predict": Load(), "/explain": Load()}
    alone, beside, refused = Load(), Load(), Load()
    with serving(reference, "--allow-uncertified") as server, ThreadPoolExecutor(1) as pool:
        for turn in range(4):
            for route, load in loads.items():
                drive(server, route, repeat(rows[100]), 1, 1, load if turn else Load())
        drive(server, "/predict", repeat(rows[2]), 2, 1, alone)
        busy = pool.submit(drive, server, "/explain", repeat(rows[200]), 4, 2, Load())
        drive(server, "/predict", repeat(rows[2]), 3, 1, beside)
        drive(server, "/explain", repeat(rows[201]), 0.5, 1, refused)
        busy.result()

        with ExitStack() as callers:
            for _ in range(5):
                _connect(server, callers).sendall(head(server, "/explain", rows[200]) + rows[200])
            time.sleep(0.3)
        before = cpu_seconds(server)
        time.sleep(2)
        wasted = cpu_seconds(server) - before

    predicting, explaining = loads.values()
    answered = predicting.statuses + explaining.statuses + alone.statuses + beside.statuses
    if set(answered) != {200} or set(refused.statuses) != {400}:
        sys.exit(f"The service answered {answered}, and {refused.statuses} past the limit.")
    print(f"CPU ms for 100 rows of {COLUMNS} columns: ", end="")
    print(f"/predict {1000 * predicting.cost:.0f}, /explain {1000 * explaining.cost:.0f}")
    print(f"/explain against /predict: {explaining.cost / predicting.cost:.1f} times (target: 20)")
    quiet, crowded, late = (1000 * np.median(e.latencies) for e in (alone, beside, refused))
    print(f"A two-row /predict: {quiet:.0f} ms alone, and {crowded:.0f} ms beside explanations")
    print(f"  which is {crowded / quiet:.1f} times; at worst {1000 * max(beside.latencies):.0f} ms")
    print(f"Too many rows are refused in {late:.0f} ms, beside explanations")
    share = wasted / (10 * explaining.cost)
    print(f"After five callers left: {1000 * wasted:.0f} CPU ms, {share:.0%} of what they asked")


def stalls() -> None:
    reference, features = tuned("adult", "adult")
    rows, live = body("rows", adult()[features][:1000]), Load()
    whole = b" " * MAX_BYTES
    with serving(reference, "--allow-uncertified") as server, ExitStack() as callers:
        drive(server, "/predict", repeat(rows), 1, 1, Load())
        idle = _megabytes(server)
        print(f"Idle: {idle:.0f} MB")
        for stalled in (40, 80, 120):
            for _ in range(40):
                with suppress(ConnectionError):
                    _connect(server, callers).sendall(head(server, "/predict", whole) + whole[:-1])
            time.sleep(1)
            size = _megabytes(server)
            print(f"{stalled} stalled uploads of 8 MiB: {size:.0f} MB, {size / idle:.2f} times")
        drive(server, "/predict", repeat(rows), 1, 1, live)
        print(f"1,000-row requests meanwhile, by status: {dict(live.statuses)}")
        half, began = _connect(server, callers), time.perf_counter()
        half.sendall(b"POST /predict HTTP/1.1\r\nHost: 127.")
        half.recv(1)
        print(f"A half-sent header is cut off after {time.perf_counter() - began:.0f} s")


def _connect(server: Running, callers: ExitStack) -> socket.socket:
    port = int(server.url.rpartition(":")[2])
    return callers.enter_context(socket.create_connection(("127.0.0.1", port), 90))


def _megabytes(server: Running) -> float:
    """Of BentoML's supervisor and its worker."""
    return sum(process.memory_info().rss for process in server.family[1:]) / 1e6
