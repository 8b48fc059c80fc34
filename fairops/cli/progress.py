"""What `tune` shows on standard error while it works."""

from __future__ import annotations

import time

from ..data.dataset import Dataset
from ..gates.results import GateReport
from ..workflow.tuning import Watcher
from .bar import Show
from .terminal import err
from .validate import print_checks


class Display(Watcher):
    def __init__(self, show: Show, budget: float | None, started: float) -> None:
        self._show, self._budget, self._started = show, budget, started

    def checked(self, dataset: Dataset, gates: GateReport) -> None:
        print_checks(dataset, gates, err)

    def note(self, text: str) -> None:
        err.print(text, soft_wrap=True)

    def advanced(self, done: int, planned: int) -> None:
        share, text = done / planned, f"Tuning: {done} of {planned} trials"
        if self._budget:
            share = max(share, (time.monotonic() - self._started) / self._budget)
            text = f"Tuning: {done} trials"
        self._show(share, text)
