"""Time and memory on 50,000 rows against 500,000, and how well a time budget is kept.

python benchmarks/size.py acs_income.parquet [--trials 1]
"""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd
from harness import CODES, Measured, measure_tune, new_store

OPTIONS = (
    *("--data", "people.parquet", "--target", "PINCP", "--favourable", 1),
    *("--sensitive", "SEX", "--protected", "RAC1P"),
    *(word for code in CODES for word in ("--categorical", code)),
)


def run(people: pd.DataFrame, *options: object) -> Measured:
    with new_store():
        people.to_parquet("people.parquet", index=False)
        ran = measure_tune(*OPTIONS, *options)
    print(
        f"{len(people):,} rows, {' '.join(map(str, options))}: {ran.seconds:.0f} s, "
        f"{ran.cpu_seconds:.0f} CPU s, {ran.peak_bytes / 1e9:.2f} GB, {ran.result['verdict']}"
    )
    return ran


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("population", type=Path)
    parser.add_argument("--trials", type=int, default=1, help="for each method")
    options = parser.parse_args()
    people = pd.read_parquet(options.population).sample(frac=1, random_state=0)
    small, large = (
        run(people.head(rows), "--trials", options.trials) for rows in (50_000, 500_000)
    )
    print(f"ten times the rows took {large.seconds / small.seconds:.1f} times as long")
    for rows, budget in ((50_000, 30), (500_000, 90)):
        run(people.head(rows), "--time-budget", budget)


if __name__ == "__main__":
    main()
