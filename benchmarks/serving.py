"""`fairops serve` beside `mlflow models serve` and an empty BentoML endpoint, one worker each.

python benchmarks/serving.py
"""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from harness import measure_tune, new_store
from serving_load import Load, adult, body, drive, serving, started

ROUNDS, SECONDS = 5, 1.5  # the servers take turns, so that other load falls on all alike

EMPTY = """
import bentoml

@bentoml.service(logging={"access": {"enabled": %s}})
class Empty:
    @bentoml.api
    async def predict(self, rows: list[dict]) -> dict:
        return {}
"""


def save_pipeline(frame: Any, labels: Any, path: Path) -> None:
    """The usual scikit-learn pipeline, with the trees of our model's label scorer.

    Ours also runs a second set of trees, which estimates the group.
    """
    import lightgbm
    import mlflow
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    from fairops.tracking.registry import resolve

    ours = lightgbm.Booster(model_str=resolve("adult").load().rule.scorer.text).dump_model()
    leaves = max(tree["num_leaves"] for tree in ours["tree_info"])
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    words = list(frame.select_dtypes(exclude="number"))
    pipeline = make_pipeline(
        make_column_transformer((encoder, words), remainder="passthrough"),
        lightgbm.LGBMClassifier(n_estimators=len(ours["tree_info"]), num_leaves=leaves, verbose=-1),
    ).fit(frame, labels)
    mlflow.sklearn.save_model(
        pipeline,
        path,
        signature=mlflow.models.infer_signature(frame[:5], pipeline.predict(frame[:5])),
        pip_requirements=[],
        serialization_format="cloudpickle",
    )


def compare(contestants: dict[str, Any], frames: list[Any], callers: int) -> dict[str, Load]:
    loads = {name: Load() for name in contestants}
    bodies = {key: cycle([body(key, f) for f in frames]) for *_, key in contestants.values()}
    for turn in range(ROUNDS + 1):
        for name, (server, route, key) in contestants.items():
            # The first turn warms up.
            drive(server, route, bodies[key], SECONDS, callers, loads[name] if turn else Load())
    print(f"\n{len(frames[0]):,} rows a request, {callers} at a time")
    print(f"{'':34}{'requests/s':>11}{'rows/s':>9}{'p50 ms':>8}{'p99 ms':>8}{'CPU ms':>8}")
    for name, load in loads.items():
        if set(load.statuses) != {200}:
            sys.exit(f"{name} answered {load.statuses}")
        p50, p99 = 1000 * np.quantile(load.latencies, [0.5, 0.99])
        figures = f"{rate(load):11,.0f}{rate(load) * len(frames[0]):9,.0f}{p50:8.1f}{p99:8.1f}"
        print(f"{name:34}{figures}{1000 * cost(load):8.2f}")
    return loads


def rate(load: Load) -> float:
    return len(load.latencies) / load.seconds


def cost(load: Load) -> float:
    return load.cpu_seconds / len(load.latencies)


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    # `mlflow models serve` finds uvicorn on the path.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with new_store() as folder, ExitStack() as servers:
        os.environ["BENTOML_HOME"] = str(folder / "bentoml")
        features = measure_tune("adult", "--methods", "plugin", "--trials", 1).result["features"]
        table = adult()
        save_pipeline(table[features], table["income"], folder / "pipeline")
        mlflow = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "pipeline"]
        mlflow += ["--env-manager", "local", "--workers", "1"]
        contestants = {
            "fairops serve": (servers.enter_context(serving("adult")), "/predict", "rows"),
            "mlflow models serve": (
                servers.enter_context(started(mlflow, "/ping")),
                "/invocations",
                "dataframe_records",
            ),
        }
        for name, logs in (("empty BentoML", True), ("empty BentoML, no access log", False)):
            (folder / f"empty_{logs}.py").write_text(EMPTY % logs)
            command = [sys.executable, "-m", "bentoml", "serve", f"empty_{logs}:Empty"]
            home = os.environ | {"BENTOML_HOME": str(folder / f"home_{logs}")}
            contestants[name] = (
                servers.enter_context(started(command, env=home)),
                "/predict",
                "rows",
            )

        rows = table[[*features, "sex"]]
        ours, peer, empty, quiet = compare(
            contestants, [rows[i : i + 1] for i in range(500)], 4
        ).values()
        print(
            f"Throughput against MLflow's: {rate(ours) / rate(peer):.1f} times (target: 5 or more)"
        )
        print(f"Requests for a CPU second against MLflow's: {cost(peer) / cost(ours):.1f} times")
        print(
            f"CPU against the empty endpoint's: {cost(ours) / cost(empty):.2f} times (target: 1.5)"
        )
        print(f"  and with its access log off, as ours is: {cost(ours) / cost(quiet):.2f} times")
        pair = dict(list(contestants.items())[:2])
        compare(pair, [rows[i : i + 1000] for i in range(0, 10_000, 1000)], 1)


if __name__ == "__main__":
    main()
