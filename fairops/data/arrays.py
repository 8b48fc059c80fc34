"""The arrays and frames that the estimators and metrics take, checked once at the entrance."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from ..fairness.counts import Bools
from ..model import coerce

Table = Mapping[str, NDArray[Any]]


def require_aligned(**arguments: Any) -> None:
    """Rows are matched by position, so pandas arguments must agree on what each position is."""
    given = {name: value for name, value in arguments.items() if value is not None}
    lengths = {name: len(as_frame(value, name)) for name, value in given.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {rows}" for name, rows in lengths.items())
        raise InputError(f"The arguments differ in their number of rows: {listed}.")
    indexed = [name for name in given if isinstance(given[name], pd.Series | pd.DataFrame | dict)]
    indexes = {name: as_frame(given[name], name).index for name in indexed}
    for name in indexed[1:]:
        if not indexes[name].equals(indexes[indexed[0]]):
            raise InputError(
                f"{name} and {indexed[0]} have different indexes, so their rows may not match. "
                f"Put them in one order with .loc, or pass .to_numpy() to match them by position."
            )


def as_frame(value: Any, name: str) -> pd.DataFrame:
    """Columns with no name of their own are called `name`, then their position."""
    try:
        frame = pd.DataFrame(value.toarray() if hasattr(value, "toarray") else value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a column or a table: {error}") from None
    names = [c if isinstance(c, str) else f"{name}{i}" for i, c in enumerate(frame.columns)]
    if repeated := [c for c in names if names.count(c) > 1]:
        raise InputError(f"{name} has two columns called {repeated[0]!r}. Rename one.")
    return frame.set_axis(names, axis=1)


def as_table(frame: pd.DataFrame) -> Table:
    return {name: frame[name].to_numpy() for name in frame}


def as_column(value: Any, name: str) -> NDArray[Any]:
    frame = as_frame(value, name)
    if frame.shape[1] != 1 or frame.empty:
        raise InputError(f"{name} must be one column with some rows; its shape is {frame.shape}.")
    return np.asarray(frame.iloc[:, 0].to_numpy())


def favoured(columns: Table, favourable: Any, option: str) -> list[Bools]:
    """Which rows of each column hold the favourable label. Together they may hold one other."""
    keys = {name: coerce.each(_label, values, name) for name, values in columns.items()}
    found, wanted = sorted(set().union(*keys.values())), _label(favourable)
    listed = ", ".join(map(repr, found[:8])) + (", ..." if len(found) > 8 else "")
    if len(found) > 2:
        raise InputError(
            f"Expected two labels in {' and '.join(columns)}, and found {len(found)}: {listed}. "
            "Pass yes-or-no labels, such as `scores >= 0.5` or `y.isin([...])`."
        )
    if wanted not in found and not {wanted, *found} <= {"0", "1"}:
        raise InputError(
            f"The favourable label {favourable!r} is not among {listed}. Name it with {option}=."
        )
    return [np.array(values) == wanted for values in keys.values()]


def _label(value: Any) -> str:
    key = coerce.key(int(value) if isinstance(value, bool | np.bool_) else value)
    if key is None:
        raise ValueError("the label is missing")
    return key
