"""Stopping a long command cleanly."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from .terminal import err

INTERRUPTED = 130
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def interruptible(to_continue: str) -> Iterator[None]:
    """`mlflow run` follows SIGINT with SIGTERM at once, which must not cut the clean-up short."""

    def stop(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = [signal.signal(number, stop) for number in _SIGNALS]
    try:
        yield
    except KeyboardInterrupt:
        err.print(f"Stopped. To continue, {to_continue}.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)
