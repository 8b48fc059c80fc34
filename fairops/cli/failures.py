"""Turns expected failures and interruptions into a message and an exit status.

No message has a traceback or a password.
"""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.text import Text

from ..errors import FairopsError
from ..output.redaction import redact
from .terminal import err

INTERRUPTED = 130
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# The stores' exception classes, by name, since importing them takes seconds.
_STORE_ERRORS = {"MlflowException", "SQLAlchemyError", "StorageInternalError", "DatabaseError"}


@contextmanager
def explained() -> Iterator[None]:
    """Print an expected error and exit with its status. A bug keeps its traceback."""
    try:
        yield
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        err.print(Text.assemble(("Error: ", "bold red"), redact(message)), soft_wrap=True)
        sys.exit(error.status if isinstance(error, FairopsError) else 1)


@contextmanager
def interruptible(to_continue: str) -> Iterator[None]:
    """On Ctrl-C or SIGTERM, let the body clean up, say how to continue, and exit.

    Later signals are ignored: `mlflow run` follows SIGINT with SIGTERM at once, which must not
    cut the clean-up short.
    """

    def stop(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    former_handlers = [signal.signal(number, stop) for number in _SIGNALS]
    try:
        yield
    except KeyboardInterrupt:
        err.print(f"Stopped. To continue, {to_continue}.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        for number, handler in zip(_SIGNALS, former_handlers, strict=True):
            signal.signal(number, handler)


def _message(error: Exception) -> str | None:
    """What to tell the user about an error, or None if it is not an expected one."""
    if isinstance(error, FairopsError):
        return str(error)
    again = "A `tune` that was cut short continues with --resume."
    if isinstance(error, MemoryError):
        return (
            "There is not enough memory for this table. Use fewer rows or columns, or a machine "
            "with more memory."
        )
    if _STORE_ERRORS & {kind.__name__ for kind in type(error).__mro__}:
        cause = _driver_error(error)
        if getattr(error, "error_code", None) in ("PERMISSION_DENIED", "UNAUTHENTICATED"):
            mend = (
                "Check MLFLOW_TRACKING_USERNAME, and that this user has the EDIT permission on the "
                "experiment and the registered model."
            )
        elif getattr(cause, "sqlite_errorname", "").startswith("SQLITE_READONLY"):
            mend = "This command writes to the store, so run it on a copy that you may write to."
        else:
            mend = (
                "Check that it can be reached (MLFLOW_TRACKING_URI, FAIROPS_STUDIES_URI) and has "
                "room."
            )
        return f"The store failed: {cause}\n{mend} {again}"
    if isinstance(error, OSError):
        return f"{error}\nMend that and try again. {again}"
    return None


def _driver_error(error: BaseException) -> BaseException:
    """The database driver's error beneath this one, if any. SQLAlchemy's quotes rows' values."""
    cause: BaseException | None = error
    while cause is not None:
        if original := getattr(cause, "orig", None):
            return original
        cause = cause.__cause__ or cause.__context__
    return error
