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
    """The database's own, if there is one beneath. SQLAlchemy's adds the SQL and its values."""
    cause: BaseException | None = error
    while cause is not None:
        if original := getattr(cause, "orig", None):
            return original
        cause = cause.__cause__ or cause.__context__
    return error
