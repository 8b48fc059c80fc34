"""`fairops tune`."""

from __future__ import annotations

import sys
import time
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import typer

from .interrupts import interruptible
from .options import with_settings
from .terminal import AsJson, err, out, print_json

if TYPE_CHECKING:
    from ..config.settings import Settings

commands = typer.Typer()


@commands.command()
@with_settings
def tune(settings: Settings, as_json: AsJson = False) -> None:
    """Tune every method, certify the best model on held-out rows, and register it."""
    started = time.monotonic()  # loading the libraries counts towards a time budget
    with interruptible("run the same command with --resume"), redirect_stdout(sys.stderr):
        from ..jobs import tuning
        from .bar import progress_bar
        from .progress import Display
        from .summary import print_summary

        with progress_bar() as show:
            display = Display(err, show, settings.time_budget, started)
            outcome = tuning.tune(settings, watcher=display, started=started)
    print_summary(outcome, err if as_json else out)
    if as_json:
        print_json(outcome.to_json())
    outcome.require_verdict()
