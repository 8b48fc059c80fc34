"""What directions cost, and how good the score and the probability are, on people never seen.

python benchmarks/directions.py FOLDER

FOLDER is that of jobs.py. Each table is tuned with inferred directions and with none.
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import new_store
from jobs import PARITY, Job, acs, adult, judge, options_for, split, taiwan
from sklearn.metrics import roc_auc_score

import fairops

LIMIT = f"{PARITY}<=0.05"
TABLES = {
    "Adult": Job(adult, 30_000, LIMIT),
    "ACS": Job(acs, 20_000, LIMIT),
    "Taiwan": Job(taiwan, 15_000, LIMIT),
}


def calibration_error(chances: np.ndarray, labels: np.ndarray) -> float:
    """The mean distance of the probability from the label's rate, in ten bins of equal size."""
    bins = np.array_split(np.argsort(chances), 10)
    return float(np.mean([abs(chances[rows].mean() - labels[rows].mean()) for rows in bins]))


def run(name: str, folder: Path, **options: object) -> dict[str, object]:
    job = TABLES[name]
    rows, new = split(job, folder, 0)
    outcome = fairops.tune(
        rows, methods="plugin", trials=2, jobs=1, **options_for(job, rows), **options
    )
    decisions, scores, chances = outcome.model.decisions(new)
    labels = new["label"].to_numpy()
    return {
        "table": name,
        "options": " ".join(f"{key}={value}" for key, value in options.items()),
        "verdict": outcome.verdict,
        "directed": len(outcome.model.directions),
        **judge(job, new, decisions),
        "approved": np.mean(decisions),
        "score AUC": roc_auc_score(labels, scores),
        "baseline AUC": roc_auc_score(labels, chances),  # the probability is the baseline's
        "calibration": calibration_error(chances, labels),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")  # the gates'
    with new_store():
        results = [
            run(name, folder, directions=how) for name in TABLES for how in ("auto", "given")
        ]
        results.append(run("ACS", folder, approve=0.3))
    print(pd.DataFrame(results).round(4).to_string(index=False))


if __name__ == "__main__":
    main()
