"""The arrays and frames that the estimators and metrics take, checked once at the entrance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from ..fairness.rates import Bools, Floats
from ..model import coerce


def require_aligned(**arguments: Any) -> None:
    """Refuse arguments whose lengths differ, or whose pandas indexes do. Rows go by position."""
    frames = {name: as_frame(value, name) for name, value in arguments.items() if value is not None}
    if len(set(map(len, frames.values()))) > 1:
        listed = ", ".join(f"{name} has {len(frame)}" for name, frame in frames.items())
        raise InputError(f"The arguments differ in their number of rows: {listed}.")
    indexed = [
        name for name in frames if isinstance(arguments[name], pd.Series | pd.DataFrame | dict)
    ]
    for name in indexed[1:]:
        if not frames[name].index.equals(frames[indexed[0]].index):
            raise InputError(
                f"{name} and {indexed[0]} have different indexes, so their rows may not match. "
                f"Put them in one order with .loc, or pass .to_numpy() to match them by position."
            )


def as_frame(value: Any, name: str) -> pd.DataFrame:
    """Any column or table as a DataFrame. A nameless column is called `name` plus its position."""
    try:
        frame = pd.DataFrame(_for_pandas(value))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a column or a table: {error}") from None
    names = [
        given if given and isinstance(given, str) else f"{name}{position}"
        for position, given in enumerate(frame.columns)
    ]
    if repeated := [column for column, times in Counter(names).items() if times > 1]:
        raise InputError(f"{name} has two columns called {repeated[0]!r}. Rename one.")
    return frame.set_axis(names, axis=1)


def has_names(value: Any) -> bool:
    """Whether it is a DataFrame, of pandas or polars, whose columns are named in text."""
    return hasattr(value, "columns") and all(isinstance(name, str) for name in value.columns)


def as_column(value: Any, name: str) -> NDArray[Any]:
    frame = as_frame(value, name)
    if frame.shape[1] != 1 or frame.empty:
        raise InputError(f"{name} must be one column with some rows; its shape is {frame.shape}.")
    return np.asarray(frame.iloc[:, 0].to_numpy())


def as_weights(sample_weight: Any) -> Floats:
    weights = coerce.numbers(as_column(sample_weight, "sample_weight"), "sample_weight")
    if not (weights >= 0).all():
        raise InputError("sample_weight must hold a number, 0 or more, for every row.")
    return weights


def has_label(labels: NDArray[Any], name: str) -> Bools:
    """Whether each row has a label, and not None, NaN or a blank."""
    return np.array(coerce.each(lambda value: coerce.key(value) is not None, labels, name), bool)


def favoured(columns: Mapping[str, NDArray[Any]], favourable: Any, option: str) -> list[Bools]:
    """Which rows of each column hold the favourable label. Together they may hold one other."""
    keys = {name: coerce.each(_label, values, name) for name, values in columns.items()}
    labels, wanted = sorted(set().union(*keys.values())), _label(favourable)
    listed = ", ".join(map(repr, labels[:8])) + (", ..." if len(labels) > 8 else "")
    if len(labels) > 2:
        raise InputError(
            f"Only binary classification is supported. Expected two labels in "
            f"{' and '.join(columns)}, and found {len(labels)}: {listed}. For a continuous score "
            "or more classes, pass yes-or-no labels such as `scores >= 0.5` or `y.isin([...])`."
        )
    # One label alone means that nobody is favoured, unless it is text and a number was named.
    is_all_other = len(labels) == 1 and _is_number(labels[0]) == _is_number(wanted)
    if wanted not in labels and not is_all_other:
        raise InputError(
            f"The favourable label {favourable!r} is not among {listed}. Name it with {option}=."
        )
    return [np.array(values) == wanted for values in keys.values()]


def _for_pandas(value: Any) -> Any:
    if hasattr(value, "toarray"):
        return value.toarray()
    if hasattr(value, "to_pandas"):
        return value.to_pandas()
    is_other_array = hasattr(value, "__array__") and not isinstance(value, pd.DataFrame | pd.Series)
    return np.asarray(value) if is_other_array else value


def _label(value: Any) -> str:
    key = coerce.key(int(value) if isinstance(value, bool | np.bool_) else value)
    if key is None:
        raise ValueError("the label is missing")
    return key


def _is_number(key: str) -> bool:
    return key.lstrip("-").replace(".", "", 1).isdigit()
