"""Converts a column once for each distinct value, and names the place of a bad cell."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import CellError, InputError
from ..fairness.rates import Ints


def by_value(
    cells: pd.Series, convert: Callable[[NDArray[Any]], NDArray[Any]]
) -> tuple[Ints, NDArray[Any]]:
    """Codes and results, such that `results[codes]` is `convert` of the whole column."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    try:
        return codes, convert(values.to_numpy())
    except CellError as error:
        first = int(np.argmax(codes == error.position))
        raise CellError(first, error.column, error.problem) from None


def converted(cells: pd.Series, convert: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
    """The whole column converted, with `convert` called only on its distinct values."""
    codes, results = by_value(cells, convert)
    return results[codes]


def folded(text: pd.Series) -> pd.Series:
    """Text without case or stray spaces: `coerce.key` in bulk, for columns too varied for it."""
    spaced = text.fillna("").str.replace("[\\s\u00a0\u2009\u202f]+", " ", regex=True)
    return spaced.str.strip().str.lower()


def row_numbers(rows: int) -> pd.Index:
    """The index of a table whose rows are known only by their order."""
    return pd.RangeIndex(1, rows + 1, name="Row")


def place(table: pd.DataFrame | pd.Series, position: int) -> str:
    """Where a row is in its file, such as "Line 12"."""
    return f"{table.index.name or 'Row'} {table.index[position]}"


@contextmanager
def located(table: pd.DataFrame | pd.Series, mend: str = "") -> Iterator[None]:
    """Report a `CellError` among these rows as an `InputError` that names the file's own line."""
    try:
        yield
    except CellError as error:
        raise InputError(f"{error.at(place(table, error.position))}.{mend}") from None
