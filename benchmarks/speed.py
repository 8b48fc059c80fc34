"""The default run on Adult, and runs with few groups and many, in CPU seconds on one core.

python benchmarks/speed.py [--against CHECKOUT] [--only adult|groups]

CHECKOUT holds another version of fairops, such as 0.1.0, which runs in the same environment.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Measured, measure_tune, new_store

GROUP_OPTIONS = (
    *("--data", "people.csv", "--target", "repaid", "--favourable", "True"),
    *("--sensitive", "region", "--limit", "demographic_parity_difference<=0.35"),
)


def report(name: str, *options: object, checkout: Path | None = None) -> Measured:
    ran = measure_tune(*options, "--jobs", 1, checkout=checkout)
    result = ran.result
    print(
        f"{name}: {ran.cpu_seconds:.0f} CPU s, {result['verdict']}, "
        f"{result['objective']['value']:.4f}, {result['chosen']}",
        flush=True,
    )
    return ran


def adult(against: Path | None) -> None:
    with new_store():
        ours = report("the default run")
    with new_store():
        report("a longer search", "--trials", 12)
    if against:
        with new_store():
            theirs = report(f"the default run of {against.name}", checkout=against)
        print(f"ratio: {ours.cpu_seconds / theirs.cpu_seconds:.2f}")


def people(groups: int, rows: int = 6000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    region = rng.integers(groups, size=rows)
    lean, x = np.linspace(-1, 1, groups)[region], rng.normal(size=(rows, 8))
    x[:, :3] += 0.6 * lean[:, None]
    merit = x[:, :6] @ [1, 0.6, 0, 1, -0.8, 0.4] + rng.logistic(size=rows)
    table = pd.DataFrame(x.round(2)).add_prefix("x")
    return table.assign(region=[f"r{each}" for each in region], repaid=merit > 0)


def by_groups() -> None:
    seconds = []
    for groups in (4, 40):
        with new_store():
            people(groups).to_csv("people.csv", index=False)
            seconds.append(report(f"{groups} groups", *GROUP_OPTIONS).cpu_seconds)
    print(f"ratio: {seconds[1] / seconds[0]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", choices=("adult", "groups"))
    options = parser.parse_args()
    if options.only != "groups":
        adult(options.against)
    if options.only != "adult":
        by_groups()


if __name__ == "__main__":
    main()
