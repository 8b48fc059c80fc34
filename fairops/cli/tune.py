"""`fairops tune`."""

from __future__ import annotations

import sys
import time
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import typer

from .failures import interruptible
from .options import with_settings
from .terminal import AsJson, err, out, print_json

if TYPE_CHECKING:
    from ..config.settings import Settings
    from ..gates.results import GateReport
    from ..population.dataset import Dataset

commands = typer.Typer()


@commands.command()
@with_settings
def tune(settings: Settings, as_json: AsJson = False) -> None:
    """Tune every method, certify the best model on held-out rows, and register it."""
    started = time.monotonic()  # loading the libraries counts towards a time budget
    with interruptible("run the same command with --resume"), redirect_stdout(sys.stderr):
        from ..jobs import tuning
        from ..jobs.progress import Progress
        from ..output.progress import progress_bar
        from .summary import print_summary, print_warnings
        from .validate import print_checks

        class Display(Progress):
            def checked(self, dataset: Dataset, gates: GateReport) -> None:
                if settings.verbose:
                    print_checks(dataset, gates, err, verbose=True)
                else:
                    print_warnings(dataset, gates, err)

        with progress_bar(err) as show:
            display = Display(err, show, settings.time_budget, started)
            outcome = tuning.tune(settings, watcher=display, started=started)
    print_summary(outcome, err if as_json else out)
    if as_json:
        print_json(outcome.to_json())
    outcome.require_verdict()
