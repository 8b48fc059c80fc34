"""What the Python functions' arguments may be."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Protocol

from ..errors import InputError


class ArrowTable(Protocol):
    """A DataFrame of pandas or polars, or any other table that Arrow can read."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


File = str | os.PathLike[str]
Data = ArrowTable | File
Several = str | Iterable[str]
Value = str | int | float | bool


def frame_or_path(data: Data | None) -> tuple[Any, str | None]:
    """Whichever of the two `data` is, and None for the other."""
    if isinstance(data, str | os.PathLike):
        return None, os.fspath(data)
    if data is None or (hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")):
        return data, None
    lazy = " Call .collect() on it first." * hasattr(data, "collect")
    raise InputError(
        f"Expected a pandas or polars DataFrame, or a file's path, got {type(data).__name__}.{lazy}"
    )
