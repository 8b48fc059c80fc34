"""`fairops serve` beside its peers, one worker each. Each part prints its ratios and targets.

python benchmarks/serving.py [adult] [cross-fitted] [explain] [stalls] [--store FOLDER]

With no part named, all run. The models are tuned in FOLDER unless it has them already, so a folder
where `fairops tune adult` has run supplies its champion.
"""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import ExitStack, chdir
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from harness import new_store
from serving_load import Load, adult, body, drive, serving, started, tuned
from serving_overload import explain, stalls

ROUNDS, SECONDS = 5, 1.0  # the servers take turns, so that other load falls on all alike
OURS, PEER = "fairops serve", "mlflow models serve"

EMPTY = """
import bentoml

@bentoml.service(logging={"access": {"enabled": %s}})
class Empty:
    @bentoml.api
    async def predict(self, rows: list[dict]) -> dict:
        return {}
"""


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


def compare(contestants: dict[str, Any], rows: Any, size: int, callers: int) -> dict[str, Load]:
    frames = [rows[i : i + size] for i in range(0, min(500 * size, 10_000), size)]
    loads = {name: Load() for name in contestants}
    keys = {key for *_, key in contestants.values()}
    bodies = {key: cycle([body(key, frame) for frame in frames]) for key in keys}
    for turn in range(ROUNDS + 1):
        for name, (server, route, key) in contestants.items():
            # The first turn warms up.
            drive(server, route, bodies[key], SECONDS, callers, loads[name] if turn else Load())
    print(f"\nRows in a request: {size:,}. Callers: {callers}.")
    print(f"{'':34}{'requests/s':>11}{'rows/s':>9}{'p50 ms':>8}{'p99 ms':>8}{'CPU ms':>8}")
    for name, load in loads.items():
        if set(load.statuses) != {200}:
            sys.exit(f"{name} answered {load.statuses}")
        p50, p99 = 1000 * np.quantile(load.latencies, [0.5, 0.99])
        figures = f"{load.rate:11,.0f}{load.rate * size:9,.0f}{p50:8.1f}{p99:8.1f}"
        print(f"{name:34}{figures}{1000 * load.cost:8.2f}")
    return loads


def against_mlflow(loads: dict[str, Load], target: str) -> None:
    ours, peer = loads[OURS], loads[PEER]
    print(f"Throughput against MLflow's: {ours.rate / peer.rate:.1f} times (target: {target})")
    print(f"Requests for a CPU second against MLflow's: {peer.cost / ours.cost:.1f} times")


def pair(servers: ExitStack, reference: str, features: list[str]) -> tuple[dict[str, Any], Any]:
    """Our server and MLflow's, and the rows to send them."""
    table, path = adult(), Path(f"pipeline-{reference.replace('/', '-')}")
    if not path.exists():
        save_pipeline(table[features], table["income"], path)
    mlflow = [sys.executable, "-m", "mlflow", "models", "serve", "-m", path]
    mlflow += ["--env-manager", "local", "--workers", "1"]
    ours = servers.enter_context(serving(reference, "--allow-uncertified"))
    peer = servers.enter_context(started(mlflow, "/ping"))
    contestants = {
        OURS: (ours, "/predict", "rows"),
        PEER: (peer, "/invocations", "dataframe_records"),
    }
    return contestants, table[[*features, "sex"]]


def champion() -> None:
    with ExitStack() as servers:
        contestants, rows = pair(servers, *tuned("adult", "adult"))
        against_mlflow(compare(contestants, rows, 1000, 1), "2")
        for name, logs in (("empty BentoML", True), ("empty BentoML, no access log", False)):
            Path(f"empty_{logs}.py").write_text(EMPTY % logs)
            command = [sys.executable, "-m", "bentoml", "serve", f"empty_{logs}:Empty"]
            home = os.environ | {"BENTOML_HOME": str(Path(f"home_{logs}").resolve())}
            server = servers.enter_context(started(command, env=home))
            contestants[name] = (server, "/predict", "rows")
        loads = compare(contestants, rows, 1, 4)
    against_mlflow(loads, "5")
    ours, _, empty, quiet = loads.values()
    print(f"CPU against the empty endpoint's: {ours.cost / empty.cost:.2f} times (target: 1.5)")
    print(f"  and with its access log off, as ours is: {ours.cost / quiet.cost:.2f} times")


def cross_fitted() -> None:
    sample = adult().sample(9000, random_state=0)
    sample.to_csv("sample.csv", index=False)
    options = ["adult", "--data", "sample.csv", "--evidence", "cross-fitted", "--trials", 1]
    with ExitStack() as servers:
        contestants, rows = pair(servers, *tuned("cross-fitted", *options, "--methods", "plugin"))
        against_mlflow(compare(contestants, rows, 1, 4), "5")
        against_mlflow(compare(contestants, rows, 1000, 1), "none")


def main() -> None:
    parts = {"adult": champion, "cross-fitted": cross_fitted, "explain": explain, "stalls": stalls}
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
