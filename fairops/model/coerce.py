"""Values in their plain spelling, as keys and floats. A `Column` adds the other spellings."""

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
_NUMBER_TYPES = frozenset({int, float, type(None)})
_MERGEABLE_TYPES = _NUMBER_TYPES | {str}  # not bool: True equals 1, and has another key


def fold(name: str) -> str:
    """Text without its case or stray spaces, as columns' names are compared."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def key(value: Any) -> str | None:
    """The form in which categories, groups and labels are compared; None if missing.

    Case and spacing do not count, and 40, 40.0 and "40" are one key. "01234" keeps its zero.
    """
    if value is None:
        return None
    if isinstance(value, list | tuple | dict | set):
        raise ValueError("expected a single value")
    if isinstance(value, datetime | np.datetime64):
        value = re.sub(
            r" 00:00:00$", "", re.sub(r"\.0+$", "", re.sub(r"(?<=\d)T", " ", str(value)))
        )
    text = fold(str(value))
    if _DECIMAL.fullmatch(text):
        text = text.rstrip("0").rstrip(".") if text.strip("-0.") else "0"
    return None if text in MISSING else text


def is_plain_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip().lower()))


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


def by_position(values: Any) -> Values:
    """A pandas or polars column as an array, so that no index has a say."""
    return values.to_numpy() if hasattr(values, "to_numpy") else values


def each(convert: Callable[[Any], T], values: Values, column: str) -> list[T]:
    """Convert each distinct value once, naming the row and column of one that cannot be."""
    values = by_position(values)
    is_plain = isinstance(values, np.ndarray) and (
        values.dtype.kind in "biuUO" or values.dtype == float
    )
    cells = values.tolist() if is_plain else list(values)  # type: ignore[union-attr]
    kinds = set(map(type, cells))
    can_merge = kinds <= _MERGEABLE_TYPES or kinds <= {bool, str, type(None)}
    distinct = list(dict.fromkeys(cells)) if can_merge else cells
    results: list[T] = []
    try:
        for value in distinct:
            results.append(convert(value))
    except ValueError as error:
        position = cells.index(distinct[len(results)]) if can_merge else len(results)
        raise CellError(position, column, str(error)) from None
    if len(distinct) == len(cells):
        return results
    return list(map(dict(zip(distinct, results, strict=True)).__getitem__, cells))


def typed_numbers(values: Values) -> NDArray[np.float64] | None:
    """A copy as floats, if the values are all finite numbers or nulls and so need no reading."""
    if isinstance(values, np.ndarray) and values.dtype != object:
        if values.dtype.kind not in "iuf":
            return None
    elif not set(map(type, values)) <= _NUMBER_TYPES:
        return None
    try:
        numbers = np.array(values, np.float64)
    except OverflowError:
        return None
    return None if np.isinf(numbers).any() else numbers


def keys(values: Values, column: str) -> NDArray[np.object_]:
    return np.array(each(key, values, column), dtype=object)


def numbers(values: Values, column: str) -> NDArray[np.float64]:
    typed = typed_numbers(by_position(values))
    return np.array(each(number, values, column), np.float64) if typed is None else typed


def booleans(values: Values, column: str) -> NDArray[np.float64]:
    return np.array(each(boolean, values, column), dtype=np.float64)


def days(values: Values, column: str) -> NDArray[np.float64]:
    return np.array(each(day, values, column), dtype=np.float64)
