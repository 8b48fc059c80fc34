"""`fairops tune`."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

import typer

from .options import with_settings
from .terminal import AsJson, err, out, print_json

if TYPE_CHECKING:
    from ..settings import Settings

commands = typer.Typer()
INTERRUPTED = 130
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@commands.command()
@with_settings
def tune(settings: Settings, as_json: AsJson = False) -> None:
    """Tune every method, certify the best model on sealed rows, and register it."""
    started = time.monotonic()  # loading the libraries counts towards a time budget
    try:
        with _stopping_once(), redirect_stdout(sys.stderr):
            from .. import workflow
            from .progress import Display
            from .summary import print_summary

            with Display(settings.time_budget, started) as display:
                outcome = workflow.tune(settings, watcher=display, started=started)
    except KeyboardInterrupt:
        err.print("Stopped. To continue, run the same command with --resume.")
        raise typer.Exit(INTERRUPTED) from None
    print_summary(outcome, err if as_json else out)
    if as_json:
        print_json(outcome.to_json())
    outcome.require_verdict()


@contextmanager
def _stopping_once() -> Iterator[None]:
    """`mlflow run` follows SIGINT with SIGTERM at once, which must not cut the clean-up short."""

    def stop(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = [signal.signal(number, stop) for number in _SIGNALS]
    try:
        yield
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)
