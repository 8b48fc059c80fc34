"""Progress: a bar on a terminal; in a log, a line for each tenth of the work."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

Show = Callable[[float, str], None]  # the share that is done, and a text


@contextmanager
def progress_bar(console: Console) -> Iterator[Show]:
    """Give a function that shows progress, and take the bar away afterwards."""
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, tenths = bar.add_task("", total=1), -1

    def show(share: float, text: str) -> None:
        nonlocal tenths
        bar.start()
        bar.update(task, completed=share, description=text)
        if not console.is_terminal and int(10 * share) > tenths:
            tenths = int(10 * share)
            console.print(text)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
