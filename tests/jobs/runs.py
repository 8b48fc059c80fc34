"""Small runs of the real workflow, and what they left in the store."""

import sys
from pathlib import Path

from fairops.tracking.family import search
from fairops.tracking.store import open_store
from tests.support import LOAN_OPTIONS, loans

LIMIT = "demographic_parity_difference<=0.12"
QUICK = {
    "target": "repaid",
    "favourable": "good",
    "sensitive": "sex",
    "limit": LIMIT,
    "methods": "plugin,covariance",
    "learners": "logistic",
    "trials": 1,
    "folds": 3,
    "jobs": 1,
    "evidence": "sealed",
}
FAIROPS = [sys.executable, "-m", "fairops"]


def tune_options(path="loans.csv", trials=1, jobs=1, methods="plugin,covariance"):
    """Arguments for a quick run, on a table that is written if it is not there."""
    if not Path(path).exists():
        loans().to_csv(path, index=False)
    search = ["--methods", methods, "--learners", "logistic", "--folds", 3, "--trials", trials]
    words = ["tune", "--data", path, *LOAN_OPTIONS, "--limit", LIMIT, *search, "--jobs", jobs]
    words += ["--evidence", "sealed"]
    return [*map(str, words), "--json"]


def all_runs(query=""):
    return search(open_store(), query)


def trial_runs(run_id):
    runs = all_runs(f"tags.`fairops.run` = '{run_id}' AND tags.`fairops.kind` = 'trial'")
    return sorted(runs, key=lambda run: run.info.run_name)


def essence(result):
    """All that two runs of the same job must share, from `tune --json` and the store."""
    trials = [
        (
            run.info.run_name.partition(" [")[0],
            run.info.status,
            run.data.params,
            run.data.metrics.get("accuracy"),
        )
        for run in trial_runs(result["run_id"])
    ]
    version = open_store().get_model_version(result["model"], result["version"])
    keys = ("verdict", "chosen", "ladder", "objective", "limits")
    return {key: result[key] for key in keys} | {
        "trials": trials,
        "model": version.tags["model_sha256"],
    }
