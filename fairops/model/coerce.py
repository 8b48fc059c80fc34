"""The one place where a value from a file, a data frame or a request becomes a model's input."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import CellError

Values = Sequence[Any] | NDArray[Any]
T = TypeVar("T")

MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "\\n", "(blank)"}
    | {"#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!"}
)
# These leave a group or a third label unsaid. As a feature's category they can carry meaning.
UNSAID = MISSING | {"missing", "unknown", "-", "--", "\u2013", "\u2014", "."}
# "none" can name a real group or label, so it is missing only where no word is expected.
MISSING_IF_TYPED = UNSAID | {"none", "nil"}
BOOLEANS = dict.fromkeys(("true", "yes", "t", "y", "1"), 1.0) | dict.fromkeys(
    ("false", "no", "f", "n", "0"), 0.0
)

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)\.\d+", re.ASCII)
_EPOCH = date(1970, 1, 1)


def key(value: Any) -> str | None:
    """The form in which categories, groups and labels are compared; None if missing.

    Case and spacing do not count, and 40, 40.0 and "40" are one key. "01234" keeps its zero.
    """
    if value is None:
        return None
    if isinstance(value, list | tuple | dict | set):
        raise ValueError("expected a single value")
    text = " ".join(unicodedata.normalize("NFC", str(value)).split()).casefold()
    if _DECIMAL.fullmatch(text):
        text = text.rstrip("0").rstrip(".")
    return None if text in MISSING else text


def number(value: Any) -> float:
    if isinstance(value, float | np.floating):
        result = float(value)
    else:
        text = key(value)
        if text is None or text in MISSING_IF_TYPED:
            return math.nan
        if not (isinstance(value, Decimal) or _NUMBER.fullmatch(text)):
            raise ValueError(f"expected a number, got {quote(value)}")
        result = float(text)
    if math.isinf(result):
        raise ValueError("expected a finite number")
    return result


def boolean(value: Any) -> float:
    text = key(value)
    if text is None or text in MISSING_IF_TYPED:
        return math.nan
    if text not in BOOLEANS:
        raise ValueError(f"expected true or false, got {quote(value)}")
    return BOOLEANS[text]


def day(value: Any) -> float:
    """Days since 1970 of the calendar date as written, whatever its time or zone."""
    text = key(value)
    if text is None or text in MISSING_IF_TYPED:
        return math.nan
    try:
        return float((datetime.fromisoformat(text.upper()).date() - _EPOCH).days)
    except ValueError:
        raise ValueError(f"expected a date such as 2024-12-31, got {quote(value)}") from None


def quote(value: Any) -> str:
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def each(convert: Callable[[Any], T], values: Values, column: str) -> list[T]:
    """Convert a column, naming the row and column of a value that cannot be converted."""
    is_plain = isinstance(values, np.ndarray) and values.dtype.kind in "biuUO"
    seen: dict[str, T] = {}
    results: list[T] = []
    try:
        for value in values.tolist() if is_plain else values:  # type: ignore[union-attr]
            if type(value) is not str:
                results.append(convert(value))
            elif value in seen:
                results.append(seen[value])
            else:
                results.append(seen.setdefault(value, convert(value)))
    except ValueError as error:
        raise CellError(len(results), column, str(error)) from None
    return results


def keys(values: Values, column: str) -> NDArray[np.object_]:
    return np.array(each(key, values, column), dtype=object)


def numbers(values: Values, column: str) -> NDArray[np.float64]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and not np.isinf(values).any():
        return values.astype(np.float64)
    return np.array(each(number, values, column), dtype=np.float64)


def booleans(values: Values, column: str) -> NDArray[np.float64]:
    return np.array(each(boolean, values, column), dtype=np.float64)


def days(values: Values, column: str) -> NDArray[np.float64]:
    return np.array(each(day, values, column), dtype=np.float64)
