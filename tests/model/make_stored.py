"""Adds the present format's files to tests/model/stored: `python -m tests.model.make_stored`.

Run it once for each new format. The files of a released format never change.
"""

import json
import os
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import fairops
from fairops.model import file
from fairops.selection.plan import Plan
from fairops.selection.problem import Problem
from fairops.selection.trials import refit
from tests.support import columns, loans

STORED = Path(__file__).parent / "stored"
SMALL = {"lightgbm_trees": 15, "lightgbm_leaves": 6, "svm_features": 32, "adaboost_stumps": 10}
# Between them they hold every kind of part: (method, learner, whether it is randomised).
MODELS = {
    "baseline": ("baseline", "lightgbm", False),
    "baseline-svm": ("baseline", "svm", False),
    "baseline-adaboost": ("baseline", "adaboost", False),
    "covariance": ("covariance", None, False),
    "adversarial": ("adversarial", None, False),
    "decoupled": ("decoupled", "logistic", False),
    "plugin": ("plugin", "lightgbm", False),
    "reductions": ("reductions", "logistic", False),
    "reductions-randomised": ("reductions", "logistic", True),
}


def people():
    rng, frame = np.random.default_rng(1), loans(3000)
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=3000), "D")
    return frame.assign(
        postcode=[f"{code:05d}" for code in rng.integers(1000, 1060, 3000)],
        owner=rng.choice(["yes", "no"], 3000),
        opened=opened.strftime("%Y-%m-%d"),
        applied=(opened + pd.to_timedelta(rng.integers(400, size=3000), "D")).strftime("%Y-%m-%d"),
        age=rng.integers(18, 80, 3000),
    )


def main():
    folder = STORED / f"format-{file.FORMAT_VERSION}"
    folder.mkdir(parents=True)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    frame = people()
    with TemporaryDirectory() as scratch, chdir(scratch):
        outcome = fairops.tune(
            frame,
            target="repaid",
            favourable="good",
            sensitive=["sex", "age band"],
            derive={
                "age band": {"column": "age", "cases": {"young": {"max": 45}}, "otherwise": "old"}
            },
            limit="demographic_parity_difference<=0.2",
            learners="lightgbm,logistic,svm,adaboost",
            trials=4,
            folds=2,
            jobs=1,
        )
    data, settings = outcome.dataset, outcome.settings
    problem = Problem.of(data, settings, Plan.of(settings))
    rows = frame.head(40).drop(columns="repaid").astype(object)
    rows = rows.where(rows.notna(), None)
    answers = {}
    for name, (method, learner, randomised) in MODELS.items():
        candidates = [
            candidate
            for trial in outcome.findings.trials
            for candidate in trial.candidates
            if (trial.method, trial.params.get("learner")) == (method, learner)
            and candidate.randomised == randomised
        ]
        fairest = min(candidates, key=lambda candidate: candidate.gap)
        (model,) = refit(problem, method, {**fairest.params, **SMALL}, [fairest.setting])
        (folder / f"{name}.zip").write_bytes(file.dumps(model))
        decisions, scores = model.predict(columns(rows))
        answers[name] = {"decisions": decisions, "scores": scores.round(9).tolist()}
    for name, document in {
        "rows": rows.to_dict("list"),
        "answers": answers,
        "certificate": outcome.findings.certificate.to_json(),
        "candidate": outcome.findings.chosen.to_json(),
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(document) + "\n")


if __name__ == "__main__":
    main()
