"""Progress on standard error."""

from __future__ import annotations

from contextlib import AbstractContextManager

from ..output import progress
from ..output.progress import Show
from .terminal import err


def progress_bar() -> AbstractContextManager[Show]:
    return progress.progress_bar(err)
