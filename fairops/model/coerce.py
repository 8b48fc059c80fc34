"""Values in their plain spelling, as keys and floats. A `Column` adds the other spellings."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date, datetime
from decimal import Decimal
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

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
_OTHER_DIGITS = re.compile(r"(-?)(?:(\.\d+)|(0|[1-9]\d*|),00)", re.ASCII)  # .00 and 1,00
_EPOCH = date(1970, 1, 1)
_NUMBER_TYPES = frozenset({int, float, type(None)})
_CONTAINERS, _MOMENTS = (list, tuple, dict, set), (datetime, np.datetime64)
_FEW_ROWS = 8  # so few are quicker to read one by one than to search for repeats
_MANY_ROWS = 500  # from so many, pandas finds the repeats quicker than Python does
_as_before = ContextVar("as_before", default=False)


def fold(name: str) -> str:
    """Text without its case or stray spaces, as columns' names are compared."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def key(value: Any) -> str | None:
    """The form in which categories, groups and labels are compared; None if missing.

    Case, spacing and the width of letters do not count. 40, 40.0 and "40" are one key, as are 0
    and ".00". "01234" keeps its zero.
    """
    if value is None:
        return None
    if type(value) is str and value.isascii() and "." not in value and "," not in value:
        text = " ".join(value.split()).lower()  # all that the steps below do to such text
        return None if text in MISSING else text
    if isinstance(value, _CONTAINERS):
        raise ValueError("expected a single value")
    if isinstance(value, _MOMENTS):
        spaced = re.sub(r"(?<=\d)T", " ", str(value))
        without_zero_fraction = re.sub(r"\.0+$", "", spaced)
        value = re.sub(r" 00:00:00$", "", without_zero_fraction)
    if _as_before.get():
        text = fold(str(value))
    else:
        text = fold(unicodedata.normalize("NFKC", str(value)))
        if match := _OTHER_DIGITS.fullmatch(text):
            text = f"{match[1]}{match[3] or 0}{match[2] or '.0'}"
    if _DECIMAL.fullmatch(text):
        text = text.rstrip("0").rstrip(".") if text.strip("-0.") else "0"
    return None if text in MISSING else text


@contextmanager
def keys_as_before() -> Iterator[None]:
    """Within this, `key` tells ".00" from 0 and wide letters from plain ones, as 0.2.0 did."""
    token = _as_before.set(True)
    try:
        yield
    finally:
        _as_before.reset(token)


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
    """A pandas or polars column as an array, so that no index has a say.

    A long pandas column of text stays in pandas' own array, which needs no object for each cell.
    """
    if not hasattr(values, "to_numpy"):
        return values
    if len(values) >= _MANY_ROWS and getattr(values.dtype, "name", "") in ("str", "category"):
        return getattr(values, "array", values)
    return values.to_numpy()


def each(convert: Callable[[Any], T], values: Values, column: str) -> list[T]:
    """Convert each distinct value once, naming the row and column of one that cannot be."""
    results, codes = _by_value(convert, by_position(values), column)
    return results if codes is None else list(map(results.__getitem__, codes.tolist()))


def array_of(
    convert: Callable[[Any], Any], values: Values, column: str, dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """As `each`, but the results are an array, which is several times quicker to fill."""
    results, codes = _by_value(convert, by_position(values), column)
    array = np.array(results, dtype)
    return array if codes is None else array[codes]


def _by_value(
    convert: Callable[[Any], T], values: Values, column: str
) -> tuple[list[T], NDArray[np.intp] | None]:
    """Convert each of the `distinct` values. Gives the results, and each row's place among them."""
    unique, codes = distinct(values)
    results: list[T] = []
    try:
        for value in unique:
            results.append(convert(value))
    except ValueError as error:
        position = len(results) if codes is None else int(np.argmax(codes == len(results)))
        raise CellError(position, column, str(error)) from None
    return results, codes


def distinct(values: Any) -> tuple[list[Any], NDArray[np.intp] | None]:
    """The distinct values in order of appearance, and each row's place among them.

    Where a search for repeats would not pay, or could join values whose keys differ, it gives all
    the cells and None.
    """
    if hasattr(values, "factorize"):
        codes, unique = values.factorize(use_na_sentinel=False)
        return _listed(unique.to_numpy()), codes
    cells = _listed(values)
    if len(cells) <= _FEW_ROWS:
        return cells, None
    places: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    except TypeError:  # a cell holds a list, and `convert` will say so
        return cells, None
    if not (set(map(type, places)) <= {str} or all(map(_is_text_or_null, places))):
        # Equal values of other types may have other keys, as True and 1 do.
        kinds = set(map(type, cells)) - {str, type(None)}
        if not (kinds <= _NUMBER_TYPES or kinds == {bool}):
            return cells, None
    return list(places), codes


def _is_text_or_null(value: Any) -> bool:
    return isinstance(value, str) or value is None or (type(value) is float and math.isnan(value))


def _listed(values: Values) -> list[Any]:
    """The cells, as Python's own types where those print alike."""
    if isinstance(values, np.ndarray) and (values.dtype.kind in "biuUO" or values.dtype == float):
        return values.tolist()
    return list(values)


def typed_numbers(values: Values) -> NDArray[np.float64] | None:
    """A copy as floats, if the values are all finite numbers or nulls and so need no reading."""
    if isinstance(values, np.ndarray) and values.dtype != object:
        if values.dtype.kind not in "iuf":
            return None
    elif hasattr(values, "factorize") or not set(map(type, values)) <= _NUMBER_TYPES:
        return None
    try:
        numbers = np.array(values, np.float64)
    except OverflowError:
        return None
    return None if np.isinf(numbers).any() else numbers


def keys(values: Values, column: str) -> NDArray[np.object_]:
    return array_of(key, values, column, object)


def numbers(values: Values, column: str) -> NDArray[np.float64]:
    typed = typed_numbers(by_position(values))
    return array_of(number, values, column) if typed is None else typed
