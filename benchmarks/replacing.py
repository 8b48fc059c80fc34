"""Replacing a model: a fairer one than a plain logistic incumbent, and a renewal next quarter.

python benchmarks/replacing.py FOLDER [incumbent] [renewal] [--draws 1]

FOLDER is that of jobs.py. Every figure is a plain count on people whom no model saw.
"""

from __future__ import annotations

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import CODES, new_store
from jobs import PARITY, acs, adult, dutch, taiwan
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import fairops
from fairops.fairness.limits import Limit
from fairops.model import file
from fairops.population.protected import protected_by_name

ROWS, JUDGED, TOLERANCE = 8_000, 40_000, 0.01
LABELS = {"target": "label", "favourable": True, "sensitive": "sex", "jobs": 1, "progress": False}


def shuffled(people: pd.DataFrame, draw: int) -> pd.DataFrame:
    people = people.drop(columns="race", errors="ignore")
    return people.sample(frac=1, random_state=draw, ignore_index=True)


def tune(rows: pd.DataFrame, **options: Any) -> tuple[Any, float]:
    if "renew" in options:
        options["new_people"] = True  # no two quarters share a person
    else:
        options |= LABELS | {"categorical": [name for name in CODES if name in rows]}
        options["allow_feature"] = [name for name in protected_by_name(rows) if name != "sex"]
    started = time.process_time()
    return fairops.tune(
        rows, **{"jobs": 1, "progress": False} | options
    ), time.process_time() - started


def figures(people: pd.DataFrame, decisions: Any) -> tuple[float, float]:
    """The accuracy and the gap."""
    decided = pd.Series(np.asarray(decisions, bool), people.index)
    return (decided == people["label"]).mean(), np.ptp(decided.groupby(people["sex"]).mean())


def incumbent(folder: Path, draw: int) -> None:
    from peers import PEERS

    for table in (acs, adult, dutch, taiwan):
        people = shuffled(table(folder), draw)[: 2 * ROWS + JUDGED]
        features = people.drop(columns=["label", "sex"])
        design = pd.get_dummies(features.astype({c: str for c in CODES if c in features}))
        design = ((design - design.mean()) / design.std()).astype(float).fillna(0)
        old = LogisticRegression(max_iter=300).fit(design[:ROWS], people["label"][:ROWS])
        people = people.assign(old=old.predict(design))
        rows, new = people[ROWS : 2 * ROWS], people[2 * ROWS :]
        accuracy, gap = figures(new, new["old"])
        limit = f"{PARITY}<={gap + 0.05:.2f}"
        found, _ = tune(
            rows, name=table.__name__, limit=limit, incumbent="old", tolerance=TOLERANCE
        )
        own = figures(new, found.model.predict(new)[0])
        print(f"{table.__name__}: incumbent {accuracy:.4f}, gap {gap:.4f}")
        print(f"  {found.incumbent.conclusion}")
        print(f"  fairops {own[0]:.4f}, gap {own[1]:.4f}, {1 - own[1] / gap:.0%} removed")

        # Each peer gets its narrowest gap at our accuracy, picked on the judged rows themselves.
        x = features.apply(lambda c: c if c.dtype.kind in "biuf" else c.factorize(sort=True)[0])
        x, y, group = x.to_numpy(float), people["label"].to_numpy(int), people["sex"].factorize()[0]
        fit, judged = slice(ROWS, 2 * ROWS), slice(2 * ROWS, None)
        for name in ("OxonFair", "Fairlearn"):
            tried = []
            for allowed in (0.5 * own[1], own[1], (own[1] + gap) / 2, gap):
                learner = LGBMClassifier(n_estimators=60, n_jobs=1, verbose=-1)
                decide = PEERS[name](learner, x[fit], y[fit], group[fit], Limit(PARITY, allowed))
                tried.append(figures(new, decide(x[judged], group[judged])))
                if tried[-1][0] >= own[0]:
                    break
            best = max(tried)
            removed = (
                f"{1 - best[1] / gap:.0%} removed" if best[0] >= own[0] else "never as accurate"
            )
            print(f"  {name} {best[0]:.4f}, gap {best[1]:.4f}, {removed}", flush=True)


def renewal(folder: Path, draw: int) -> None:
    for table, rows, shift in ((taiwan, 4_500, "PAY_0"), (acs, ROWS, "SCHL")):
        people, name = shuffled(table(folder), draw), table.__name__
        quarters = [people[at * rows : (at + 1) * rows] for at in range(5)]
        new, options = people[5 * rows :][:JUDGED], {"limit": f"{PARITY}<=0.05"}
        first, _ = tune(quarters[0], name=name, **options)
        old = np.array(first.model.predict(new)[0])

        def compared(title: str, outcome: Any, seconds: float, new: pd.DataFrame = new) -> None:
            decisions = outcome.model.predict(new)[0]
            print(
                f"  {title}: {outcome.verdict}, {np.mean(old != decisions):.2%} changed, "  # noqa: B023
                f"accuracy {figures(new, decisions)[0]:.4f}, {seconds:.0f} CPU s, "
                f"{len(file.dumps(outcome.model)) / 1e3:.0f} kB",
                flush=True,
            )

        print(f"{name}, first {first.findings.chosen.title}:")
        compared("fresh", *tune(quarters[1], name=f"{name}-fresh", **options))
        for number in range(1, 5):
            compared(f"renewal {number}", *tune(quarters[number], renew=f"{name}/{number}"))
        # The shift: the column that tells most is now noise for half of the people.
        rng = np.random.default_rng(draw)
        noise = people[shift].where(rng.random(len(people)) < 0.5, rng.permutation(people[shift]))
        moved = people.assign(**{shift: noise})
        later, new = moved[rows : 2 * rows], moved.loc[new.index]
        compared("shifted, fresh", *tune(later, name=f"{name}-shifted", **options), new)
        compared("shifted, renewed", *tune(later, renew=f"{name}/1"), new)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["incumbent", "renewal"])
    parser.add_argument("--draws", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own, and the gates'
    folder = options.folder.resolve()
    for draw in range(options.draws):
        for part in options.parts:
            with new_store():
                {"incumbent": incumbent, "renewal": renewal}[part](folder, draw)


if __name__ == "__main__":
    main()
