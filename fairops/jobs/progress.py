"""A run's notes and trials, shown as it advances."""

from __future__ import annotations

import time
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from ..output.progress import Show
from .tuning import Watcher


@dataclass
class Progress(Watcher):
    """A watcher that prints notes and moves a progress bar."""

    console: Console
    show: Show
    budget: float | None  # in seconds from `started`, on `time.monotonic`
    started: float

    def note(self, text: str) -> None:
        self.console.print(Text(text), soft_wrap=True)

    def advanced(self, done: int, planned: int) -> None:
        share, text = done / planned, f"Tuning: {done} of {planned} trials"
        if self.budget:
            share = max(share, (time.monotonic() - self.started) / self.budget)
            text = f"Tuning: {done} trials"
        self.show(share, text)
