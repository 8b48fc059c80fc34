"""The scorecard learner beside optbinning's `Scorecard` and InterpretML's EBM, with no limit.

    pip install optbinning interpret-core
    python benchmarks/scorecard.py --table adult.csv income --table bank.csv y [--ebm]

Each learner has its defaults, trains on at most 20,000 rows, and is judged on the others. The
times are CPU seconds on one thread, from a frame to a model.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from harness import CODES
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from fairops.learners.base import Task
from fairops.learners.features import Features
from fairops.learners.points import in_points
from fairops.learners.table import fit_learner
from fairops.model.column import Column
from fairops.model.encoder import Encoder
from fairops.model.rules import Inputs, Threshold

MOST_ROWS = 20_000
Scores = Callable[[pd.DataFrame], Any]


def ours(rows: pd.DataFrame, labels: Any) -> Scores:
    columns = [Column(name, "category" if rows[name].dtype == "O" else "number") for name in rows]

    def typed(frame: pd.DataFrame) -> dict[str, Any]:
        return {column.name: column.coerce(frame[column.name]) for column in columns}

    encoder = Encoder.fit(columns, training := typed(rows))
    features = replace(Features(encoder.encode(training), encoder.levels), encoder=encoder)
    card = fit_learner(Task(features, labels), {"learner": "scorecard"})
    table, _ = in_points(Threshold(card), (), Inputs(features.matrix))
    return lambda frame: table.total(Inputs(encoder.encode(typed(frame))))


def optbinning(rows: pd.DataFrame, labels: Any) -> Scores:
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    categories = [name for name in rows if rows[name].dtype == "O"]
    binning = BinningProcess(list(rows), categorical_variables=categories)
    card = Scorecard(binning, LogisticRegression(max_iter=1000))
    card.fit(rows, labels.astype(int), metric_missing="empirical")
    return lambda frame: card.predict_proba(frame)[:, 1]


def ebm(rows: pd.DataFrame, labels: Any) -> Scores:
    """Without interactions, so that it too is additive, and with one bag of its usual 14."""
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(interactions=0, outer_bags=1, n_jobs=1).fit(rows, labels)
    return model.decision_function  # type: ignore[no-any-return]


def read(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    text = [name for name in table if name in CODES or table[name].dtype.kind not in "if"]
    table = table.astype(dict.fromkeys(text, str)).astype(dict.fromkeys(text, object))
    return table.sample(min(len(table), 3 * MOST_ROWS), random_state=0)


def compare(path: Path, target: str, learners: list[Callable[..., Scores]]) -> str:
    table = read(path)
    labels = (table.pop(target).pipe(lambda cells: cells == cells.mode()[0])).to_numpy()
    size, cells = min(MOST_ROWS, 2 * len(table) // 3), []
    for learner in learners:
        learner(table[:300], labels[:300])  # so that no import is timed
        started = time.process_time()
        with threadpool_limits(1):
            scores = learner(table[:size], labels[:size])
        seconds = time.process_time() - started
        cells.append(f"{roc_auc_score(labels[size:], scores(table[size:])):.4f}, {seconds:.2f} s")
    return f"| {path.stem} | {size:,} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--table", nargs=2, action="append", required=True, metavar=("FILE", "Y"))
    parser.add_argument("--ebm", action="store_true")
    given = parser.parse_args()
    learners = [ours, optbinning, *[ebm] * given.ebm]
    print(f"| Table | Rows | {' | '.join(f'{each.__name__}: AUC, time' for each in learners)} |")
    print("|---" * (2 + len(learners)) + "|")
    for path, target in given.table:
        print(compare(Path(path), target, learners), flush=True)


if __name__ == "__main__":
    main()
