"""What `tune` shows on standard error while it works."""

from __future__ import annotations

import time
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..data.dataset import Dataset
from ..gates.results import GateReport
from ..workflow import Watcher
from .terminal import err
from .validate import print_checks


class Display(Watcher):
    """A bar on a terminal; in a log, a line for each tenth of the work."""

    def __init__(self, budget: float | None, started: float) -> None:
        self._budget, self._started = budget, started
        columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
        self._bar = Progress(*columns, console=err, transient=True, disable=not err.is_terminal)
        self._task = self._bar.add_task("", total=1)
        self._tenths = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def checked(self, dataset: Dataset, gates: GateReport) -> None:
        print_checks(dataset, gates, err)

    def note(self, text: str) -> None:
        err.print(text, soft_wrap=True)

    def advanced(self, done: int, planned: int) -> None:
        share, text = done / planned, f"Tuning: {done} of {planned} trials"
        if self._budget:
            share = max(share, (time.monotonic() - self._started) / self._budget)
            text = f"Tuning: {done} trials"
        self._bar.start()
        self._bar.update(self._task, completed=share, description=text)
        if not err.is_terminal and int(10 * share) > self._tenths:
            self._tenths = int(10 * share)
            err.print(text)
