"""Expected failures as a message and an exit status, with no traceback and no password."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.text import Text

from ..errors import FairopsError
from ..output.redaction import redact
from .terminal import err

# By name, since importing them takes seconds.
_STORE_ERRORS = {"MlflowException", "SQLAlchemyError", "StorageInternalError", "DatabaseError"}


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        err.print(Text.assemble(("Error: ", "bold red"), redact(message)), soft_wrap=True)
        sys.exit(error.status if isinstance(error, FairopsError) else 1)


def _message(error: Exception) -> str | None:
    if isinstance(error, FairopsError):
        return str(error)
    again = "A `tune` that was cut short continues with --resume."
    if _STORE_ERRORS & {kind.__name__ for kind in type(error).__mro__}:
        cause = error.__cause__ if type(error).__name__ == "StorageInternalError" else error
        reason = str(cause).partition("\n")[0]  # the rest is SQL
        return (
            f"The store failed: {reason}\nCheck that it can be reached (MLFLOW_TRACKING_URI, "
            f"FAIROPS_STUDIES_URI) and has room. {again}"
        )
    if isinstance(error, OSError):
        return f"{error}\nMend that and try again. {again}"
    return None
