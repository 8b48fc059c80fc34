"""Checks of the service that are too slow for the tests. Each exits with 1 if it fails.

python benchmarks/serving_checks.py load    # a minute on two workers, a tenth of it malformed
python benchmarks/serving_checks.py stalls  # uploads that never finish
python benchmarks/serving_checks.py fuzz    # needs `schemathesis` on the path
python benchmarks/serving_checks.py clean   # needs a package index
"""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import cycle, repeat
from pathlib import Path
from typing import Any

import httpx
import pandas as pd
from harness import Load, body, drive, head, measure_tune, new_store

from fairops.config.pipeline import load_settings
from fairops.deploy.runtime.body import MAX_BYTES
from fairops.methods.table import METHODS
from fairops.population.prepare import prepare
from tests.deploy.making import records
from tests.deploy.serving import serving, started
from tests.support import LOAN_OPTIONS, loans

JSON = {"Content-Type": "application/json"}
MEMORY_GROWTH = 0.02  # from the first reading to the last


def tuned_on_adult() -> pd.DataFrame:
    measure_tune("adult", "--methods", "plugin", "--trials", 1, "--jobs", 1)
    return prepare(load_settings("adult", {})).table.sample(frac=1, random_state=0)


def megabytes_of(server: Any) -> float:
    return float(sum(process.memory_info().rss for process in server.family) / 1e6)


def load() -> bool:
    table = tuned_on_adult()
    good = (body(table[i : i + 1]) for i in range(len(table)))
    row = table[:1]
    bad = cycle(
        [
            *(b"", b'{"rows": [', b"\xff\xfe\x00", b"[" * 5000, b'{"rows": [null]}'),
            *(body(row.assign(age="twelve")), body(row.drop(columns="age"))),
            body(row.assign(age=[[1]])),
        ]
    )
    bodies = cycle([next(bad) if n % 10 == 0 else each for n, each in enumerate(good)])
    result, megabytes, statuses = Load(), [], []
    with serving("adult", "--workers", 2) as server:
        for _ in range(6):
            drive(server, "/predict", bodies, 10, 8, result)
            megabytes.append(megabytes_of(server))
            live = httpx.get(f"{server.url}/fairness").json()
            statuses.append(live["status"])
        print(f"Answers by status: {dict(result.statuses)}; counted by /fairness: {live['rows']}")
        print("MB, every ten seconds:", *(f"{size:.1f}" for size in megabytes))
        print("/fairness, every ten seconds:", *statuses)
        shifted = table[-10_000:].copy()
        shifted.loc[shifted["sex"] == "Female", ["education-num", "hours-per-week"]] = [6, 20]
        for _ in range(len(result.latencies) // len(shifted) + 1):
            httpx.post(f"{server.url}/predict", content=body(shifted), headers=JSON, timeout=60)
        after = httpx.get(f"{server.url}/fairness").json()
        print("After as many rows shifted against women:", after["limits"])
    return (
        set(result.statuses) == {200, 400}
        and live["rows"] == result.statuses[200]
        and megabytes[-1] <= megabytes[0] * (1 + MEMORY_GROWTH)
        and set(statuses) == {"ok"}
        and after["status"] == "breached"
    )


def stalls() -> bool:
    rows, whole, ratios = repeat(body(tuned_on_adult()[:1000])), b" " * MAX_BYTES, []
    with serving("adult") as server, ExitStack() as callers:
        drive(server, "/predict", rows, 1, 1, Load())
        idle, address = megabytes_of(server), ("127.0.0.1", int(server.url.rpartition(":")[2]))
        for stalled in range(1, 121):
            caller = callers.enter_context(socket.create_connection(address, 90))
            with suppress(ConnectionError):
                caller.sendall(head(server, "/predict", whole) + whole[:-1])
            if stalled % 40 == 0:
                time.sleep(1)
                ratios.append(megabytes_of(server) / idle)
                print(f"{stalled} stalled uploads of 8 MiB: {ratios[-1]:.2f} times the idle memory")
        live = drive(server, "/predict", rows, 1, 1, Load())
    print(f"1,000-row requests meanwhile, by status: {dict(live.statuses)}")
    return set(live.statuses) == {200} and ratios[-1] <= ratios[0] * (1 + MEMORY_GROWTH)


def fuzz() -> bool:
    tuned_on_adult()
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance,positive_data_acceptance"
    with serving("adult") as server:
        command = ["schemathesis", "run", f"{server.url}/docs.json", "--checks", checks]
        return not subprocess.run([*command, "--seed", "0", "--max-examples", "200"]).returncode


def clean() -> bool:
    loans(6000).to_csv("loans.csv", index=False)
    new = loans(1000, seed=1)
    new.to_csv("new.csv", index=False)
    for method in METHODS:
        options = ["--methods", method, "--trials", 1, "--folds", 2, "--name", method]
        options += ["--allow-sensitive-at-predict"] * (method == "decoupled")
        tuned = measure_tune("--data", "loans.csv", *LOAN_OPTIONS, *options, "--jobs", 1).result
        if tuned["method"] != method:
            sys.exit(f"Asked for {method}, and got {tuned['method']}.")
        fairops = [sys.executable, "-m", "fairops"]
        model = [f"{method}/1", "--allow-uncertified"]
        run(*fairops, "predict", *model, "new.csv", "--out", f"{method}.csv")
        run(*fairops, "package", *model, "--out", f"{method}.bento")
    Path("mlflow.db").unlink()
    for folder in ("mlruns", "bentoml"):
        shutil.rmtree(folder)

    same, environments = [], {}
    for method in METHODS:
        shutil.unpack_archive(f"{method}.bento", method, "xztar")
        requirements = Path(method, "env/python/requirements.txt")
        pins = requirements.read_text()
        if pins not in environments:
            environments[pins] = folder = Path(f"environment-{len(environments)}").resolve()
            run(sys.executable, "-m", "venv", "--without-pip", folder)
            pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
            run(*pip, "install", "--no-deps", "-r", requirements)
            run(*pip, "check")
        bentoml = [environments[pins] / "bin/python", "-I", "-m", "bentoml"]
        run(*bentoml, "import", Path(f"{method}.bento").resolve())
        environment = os.environ | {"FAIROPS_ALLOW_ANONYMOUS": "true", "PYTHONPATH": ""}
        with started([*bentoml, "serve", f"{method}:latest"], env=environment) as server:
            answer = httpx.post(f"{server.url}/predict", content=body(new), headers=JSON)
        expected = pd.read_csv(f"{method}.csv", float_precision="round_trip")
        same.append(answer.json()["predictions"] == records(expected))
        print(f"{method}: {len(pins.split())} packages; same decisions and scores: {same[-1]}")
    return all(same)


def run(*command: Any) -> None:
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stdout + ended.stderr)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (load, stalls, fuzz, clean)}
    if len(sys.argv) != 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    with new_store() as home:
        os.environ["BENTOML_HOME"] = str(home / "bentoml")
        sys.exit(not checks[sys.argv[1]]())
