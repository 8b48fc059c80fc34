"""What the default run on Adult costs besides its fits. Run it on an idle machine.

python benchmarks/overhead.py
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import threading
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from harness import measure_tune, new_store

_BOOKKEEPING = ("/mlflow/", "/optuna/", "/fairops/tracking/", "/fairops/search/study")


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "fairops", "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def one_core() -> tuple[float, float]:
    """Seconds in all, and in tracking and Optuna with their imports, from samples of the stack."""
    spent, done = {True: 0.0, False: 0.0}, threading.Event()

    def sample(thread: int) -> None:
        last = time.perf_counter()
        while not done.wait(0.02):
            stack = traceback.walk_stack(sys._current_frames()[thread])
            files = " ".join(Path(frame.f_code.co_filename).as_posix() for frame, _ in stack)
            now = time.perf_counter()
            spent[any(part in files for part in _BOOKKEEPING)] += now - last
            last = now

    threading.Thread(target=sample, args=(threading.get_ident(),), daemon=True).start()
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), suppress(SystemExit):
        from fairops.cli.main import main

        main(["tune", "--jobs", "1"])
    done.set()
    return sum(spent.values()), spent[True]


def main() -> None:
    print(f"--help: {statistics.median(help_seconds() for _ in range(7)):.2f} s")
    with new_store():
        total, bookkeeping = one_core()
    print(f"one core: {total:.0f} s, {bookkeeping / total:.1%} in tracking and Optuna")
    with new_store() as folder:
        two = measure_tune("--jobs", 2)
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"two cores: {two.seconds:.0f} s, {total / two.seconds:.2f} times faster")
    print(f"store: {size / 1e6:.0f} MB")
    print(*(two.result[key] for key in ("verdict", "chosen", "objective", "limits")))


if __name__ == "__main__":
    main()
