"""Does the limit hold on new people, and at what cost? Each tool sees 20,000 people of the census.

python benchmarks/population.py FOLDER [--draws 40] [--plot FILE.png]

FOLDER is that of jobs.py. The peers get the learner that fairops tuned on the same draw.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from harness import new_store
from jobs import PARITY, Job, acs, judge, options_for, split
from matplotlib.figure import Figure
from peers import PEERS, OurLearner

import fairops
from fairops.fairness.limits import Limit

LIMIT = 0.05
JOB = Job(acs, 20_000, f"{PARITY}<={LIMIT}")


def run(draw: int, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    rows, new = split(JOB, options.folder, draw)
    search = {"methods": options.methods, "trials": options.trials or None, "jobs": 1}
    outcome = fairops.tune(rows, name=f"census-{draw}", **options_for(JOB, rows), **search)
    model = outcome.model
    decided = {f"fairops, {outcome.verdict}": model.predict(new)[0]}
    learner = OurLearner(dict(outcome.findings.unconstrained.params), model.encoder.levels)
    x, new_x = (model.inputs(part).matrix for part in (rows, new))
    sex, new_sex = (part["sex"].to_numpy(dtype=int) - 1 for part in (rows, new))
    for name, fit in PEERS.items():
        if name != "Fairlearn" or draw < options.fairlearn:
            decide = fit(learner, x, rows["label"].to_numpy(int), sex, Limit.parse(JOB.limit))
            decided[name] = decide(new_x, new_sex)
    for tool, decisions in decided.items():
        result = {"tool": tool, **judge(JOB, new, decisions)}
        print(draw, *result.values(), sep="\t", flush=True)
        yield result


def plot(results: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes, widest = figure.subplots(), 1.05 * results["value"].max()
    for (tool, points), marker in zip(results.groupby("tool", sort=False), "ox^s+D", strict=False):
        style = {"color": "black"} if tool.startswith("fairops") else {"alpha": 0.75}
        axes.scatter(points["value"], points["accuracy"], 26, marker=marker, label=tool, **style)
    axes.axvline(LIMIT, color="black", linestyle="--", linewidth=1)
    axes.axvspan(LIMIT, widest, color="0.93", zorder=0)
    axes.set(xlabel=f"True parity difference (limit {LIMIT})", ylabel="True accuracy")
    axes.set_xlim(0, widest)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--methods", default="plugin")
    parser.add_argument("--trials", type=int, default=1, help="0 for the default search")
    parser.add_argument("--fairlearn", type=int, default=5, help="its draws, since it is slow")
    parser.add_argument("--plot", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own, and the gates'
    with new_store():
        results = pd.DataFrame([r for draw in range(options.draws) for r in run(draw, options)])
    table = results.groupby("tool", sort=False).agg(
        draws=("broke", "size"),
        broke=("broke", "sum"),
        lowest=("value", "min"),
        highest=("value", "max"),
        accuracy=("accuracy", "mean"),
    )
    print(table.round(4).to_string())
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
