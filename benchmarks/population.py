"""Does the limit hold on new people? Each tool sees a draw, and is judged on 150,000 others.

python benchmarks/population.py acs_income.parquet [--test parity] [--plot FILE.png]
"""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import CODES, new_store
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from peers import PEERS, OurLearner

import fairops
from fairops.fairness.limits import Limit
from fairops.workflow.outcome import Outcome

POPULATION = 150_000
LABEL, GROUPS = "PINCP", ["SEX", "RAC1P"]
TUNED = ", our learner"


@dataclass(frozen=True)
class Test:
    limit: str
    sensitive: str = "SEX"
    rows: int = 20_000
    draws: int = 5


TESTS = {
    "parity": Test("demographic_parity_difference<=0.05", draws=20),
    "odds": Test("equalized_odds_difference<=0.05"),
    "ratio": Test("demographic_parity_ratio>=0.8"),
    "race": Test("demographic_parity_difference<=0.1", "RAC1P", 80_000),
}


def read(path: Path) -> pd.DataFrame:
    people = pd.read_parquet(path).sample(frac=1, random_state=0, ignore_index=True)
    largest = people["RAC1P"].value_counts().index[:3]
    return people.assign(RAC1P=people["RAC1P"].where(people["RAC1P"].isin(largest), 9))


def ours(test: Test, draw: pd.DataFrame, trials: int, jobs: int | None) -> Outcome:
    return fairops.tune(
        draw,
        name="census",
        target=LABEL,
        favourable=1,
        sensitive=[test.sensitive],
        protected=[column for column in GROUPS if column != test.sensitive],
        categorical=list(CODES),
        limit=[test.limit],
        trials=trials,
        jobs=jobs,
    )


def theirs(outcome: Outcome, draw: pd.DataFrame, new: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    """Each peer's decisions on the new people: with LightGBM's defaults, and with our learner."""
    model, (limit,) = outcome.model, outcome.settings.limits
    tuned = OurLearner(dict(outcome.findings.unconstrained.params), model.encoder.levels)
    plain = LGBMClassifier(n_jobs=1, verbose=-1)
    for suffix, learner, encode in (
        ("", plain, lambda rows: rows.drop(columns=[LABEL, *GROUPS]).to_numpy()),
        (TUNED, tuned, lambda rows: model.inputs(_columns(rows)).matrix),
    ):
        x, new_x = encode(draw), encode(new)
        for name, fit in PEERS.items():
            decide = fit(learner, x, draw[LABEL].to_numpy(), _sex(draw), limit.value)
            yield name + suffix, decide(new_x, _sex(new))


def judge(metric: str, people: pd.DataFrame, sensitive: str) -> float:
    """One definition for every tool, in code that shares nothing with any of them."""
    parts = [part for _, part in people.groupby(LABEL)] if "odds" in metric else [people]
    rates = [part.groupby(sensitive)["decision"].mean() for part in parts]
    if metric.endswith("ratio"):
        return float(min(rate.min() / rate.max() for rate in rates))
    return float(max(rate.max() - rate.min() for rate in rates))


def run(name: str, people: pd.DataFrame, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    test, new = TESTS[name], people.tail(POPULATION)
    limit = Limit.parse(test.limit)
    for number in range(min(options.draws or test.draws, (len(people) - POPULATION) // test.rows)):
        draw = people.iloc[number * test.rows : (number + 1) * test.rows]
        outcome = ours(test, draw, options.trials, options.jobs)
        print(number, name, outcome.findings.chosen.title, file=sys.stderr)
        decided = {f"fairops, {outcome.verdict}": outcome.model.predict(_columns(new))[0]}
        if name == "parity":
            decided |= theirs(outcome, draw, new)
        for tool, decisions in decided.items():
            decisions = np.asarray(decisions, dtype=int)
            value = judge(limit.metric, new.assign(decision=decisions), test.sensitive)
            accuracy = float(np.mean(decisions == new[LABEL]))
            result = {"test": name, "tool": tool, "value": value, "accuracy": accuracy}
            print(number, *result.values(), file=sys.stderr)
            yield result | {"broke": not limit.admits(value)}


def plot(results: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    results = results[results["test"] == "parity"]
    limit = Limit.parse(TESTS["parity"].limit).value
    titles = {"": "Peers with LightGBM's defaults", TUNED: "Peers with our tuned learner"}
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (suffix, title) in zip(panels, titles.items(), strict=True):
        own = sorted(tool for tool in results["tool"].unique() if tool.startswith("fairops"))
        for tool, marker in zip([*(p + suffix for p in PEERS), *own], "x^s+oDv", strict=False):
            points = results[results["tool"] == tool]
            style = {"color": "black"} if tool in own else {"alpha": 0.75}
            label = tool.removesuffix(TUNED)
            axes.scatter(
                points["value"], points["accuracy"], 26, marker=marker, label=label, **style
            )
        axes.axvline(limit, color="black", linestyle="--", linewidth=1)
        axes.axvspan(limit, 1.05 * results["value"].max(), color="0.93", zorder=0)
        axes.set(title=title, xlabel=f"True parity difference (limit {limit})")
        axes.set_xlim(0, 1.05 * results["value"].max())
    panels[0].set_ylabel("True accuracy")
    panels[1].legend(loc="lower right")
    figure.savefig(path, dpi=110)


def _columns(rows: pd.DataFrame) -> dict[str, Any]:
    return {name: rows[name].to_numpy() for name in rows}


def _sex(rows: pd.DataFrame) -> Any:
    return rows["SEX"].to_numpy(dtype=int) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("population", type=Path)
    parser.add_argument("--test", choices=TESTS, action="append", help="default: all")
    parser.add_argument("--draws", type=int, help="default: 20 for parity, else 5")
    parser.add_argument("--trials", type=int, default=2, help="for each of fairops's methods")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own
    people = read(options.population)
    with new_store():
        results = pd.DataFrame(
            [r for name in options.test or TESTS for r in run(name, people, options)]
        )
    table = results.groupby(["test", "tool"], sort=False).agg(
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
