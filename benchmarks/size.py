"""The time and memory of a whole run on 50,000 and 500,000 rows.

python benchmarks/size.py acs_income.parquet [--rows N] [--trials 1] [OPTION ...]

Any other option, such as `--methods plugin`, goes to `fairops tune`.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd
from harness import CODES, measure_tune, new_store

OPTIONS = (
    *("--data", "people.parquet", "--target", "PINCP", "--favourable", 1),
    *("--sensitive", "SEX", "--protected", "RAC1P"),
    *(word for code in CODES for word in ("--categorical", code)),
    *(word for name in ("AGEP", "MAR", "POBP") for word in ("--allow-feature", name)),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("population", type=Path)
    parser.add_argument("--rows", type=int, action="append")
    parser.add_argument("--trials", type=int, default=1, help="for each method")
    options, tune_options = parser.parse_known_args()
    people = pd.read_parquet(options.population).sample(frac=1, random_state=0)
    for rows in options.rows or (50_000, 500_000):
        with new_store():
            people.head(rows).to_parquet("people.parquet", index=False)
            ran = measure_tune(*OPTIONS, "--trials", options.trials, *tune_options)
        print(
            f"{rows:,} rows: {ran.seconds:.0f} s, {ran.cpu_seconds:.0f} CPU s, "
            f"{ran.peak_bytes / 1e9:.2f} GB, {ran.result['verdict']}, "
            f"accuracy {ran.result['objective']['value']:.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
