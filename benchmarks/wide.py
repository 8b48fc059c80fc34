"""CPU time of `fairops validate` on a wide table, as a ratio to another checkout's.

python benchmarks/wide.py OTHER_CHECKOUT
"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import new_store

HERE = Path(__file__).resolve().parents[1]


def wide_table(rows: int, columns: int) -> pd.DataFrame:
    """Seven columns in ten are measurements, two are counts and one is a category."""
    rng = np.random.default_rng(0)

    def column(number: int) -> np.ndarray:
        if number % 10 == 9:
            return rng.choice(["low", "middle", "high"], rows)
        if number % 10 >= 7:
            return rng.poisson(4, rows)
        return rng.normal(size=rows).round(4)

    return pd.DataFrame(
        {f"x{number}": column(number) for number in range(columns - 2)}
        | {"sex": rng.choice(["Female", "Male"], rows), "ok": rng.choice(["yes", "no"], rows)}
    )


def cpu_seconds(checkout: Path, table: Path) -> float:
    """From the start of Python to its end, imports included."""
    options = ["--data", str(table), "--target", "ok", "--favourable", "yes", "--sensitive", "sex"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "fairops", "validate", *options],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=lambda text: Path(text).resolve())
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--columns", type=int, default=1900)
    options = parser.parse_args()
    with new_store() as folder:
        wide_table(options.rows, options.columns).to_csv(folder / "wide.csv", index=False)
        ours, other = (cpu_seconds(each, folder / "wide.csv") for each in (HERE, options.other))
    print(f"CPU seconds: {ours:.1f} here, {other:.1f} in the other. Ratio: {ours / other:.2f}")


if __name__ == "__main__":
    main()
