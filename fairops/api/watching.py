"""Progress and warnings for a Python caller."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from rich.console import Console

from ..gates.results import GateReport
from ..jobs.progress import Progress
from ..output.progress import progress_bar
from ..population.dataset import Dataset


class GateWarning(UserWarning):
    """A gate found something in the table that its owner should know."""


def warn_of(gates: GateReport, statuses: Collection[str], depth: int) -> None:
    """Issue a `GateWarning` for each such gate, on the user's line, `depth` calls up."""
    _let_warnings_show()
    for gate in gates.gates:
        if gate.status in statuses:
            kind = "stops the run" if gate.status == "stopped" else "warns"
            text = f"The gate {gate.name} {kind}. {gate.full_message}"
            warnings.warn(text, GateWarning, stacklevel=depth + 1)


def _let_warnings_show() -> None:
    """Undo Great Expectations' redirection of all warnings to a log, if no one reads that log."""
    handlers = (*logging.getLogger("py.warnings").handlers, *logging.getLogger().handlers)
    if all(isinstance(handler, logging.NullHandler) for handler in handlers):
        logging.captureWarnings(False)


class _Warner(Progress):
    """Progress that also turns the gates' warnings into Python warnings."""

    def checked(self, dataset: Dataset, gates: GateReport) -> None:
        for sentence in (*dataset.notes, *gates.outlook):
            self.note(sentence)
        # A stop follows as the error. The calls are this one, the job, `tune` and its signature.
        warn_of(gates, ("warning",), depth=5)


@contextmanager
def watching(shown: bool, budget: float | None, started: float) -> Iterator[Progress]:
    """Show a run's progress on standard error, if `shown`. Gates warn in either case."""
    # A notebook claims colour, but cannot redraw a bar: it gets a line for each tenth.
    console = Console(
        stderr=True,
        force_jupyter=False,
        force_terminal=sys.stderr.isatty(),
        quiet=not shown,
    )
    with progress_bar(console) as show:
        yield _Warner(console, show, budget, started)
