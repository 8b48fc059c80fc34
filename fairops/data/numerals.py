"""Numbers as people write them: 1,234.5 and 1.234,5, with currency, per cent or brackets."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import CellError
from ..fairness.counts import Floats
from ..model import coerce
from .cells import by_value

Mark = Literal["point", "comma"]

_PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?"
TWO_WAYS = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"  # one and a bit, or over a thousand
_CURRENCY = re.compile(r" ?[$€£¥₹] ?|^(usd|eur|gbp|chf) ?| ?(usd|eur|gbp|chf)$")
_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")


def _spelling(decimal: str, thousands: str, more: str = "") -> re.Pattern[str]:
    """Its groups are the sign, the whole part, the fraction, the power of ten and a per cent."""
    return re.compile(
        rf"([+-]?)(?=[{decimal}]?\d)(\d*|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+{more})"
        rf"(?:[{decimal}](\d*))?(?:e([+-]?\d{{1,3}}))?( ?%)?",
        re.ASCII,
    )


_SPELLINGS: dict[Mark, re.Pattern[str]] = {
    "point": _spelling(".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"),  # also India's 12,34,567
    "comma": _spelling(",", "."),
}


def readings(text: str) -> dict[Mark, float]:
    """The number that a cell means under each decimal mark that can read it."""
    bare = _CURRENCY.sub("", " ".join(normalize("NFKC", text).split()).lower()).translate(_SIGNS)
    if bare.startswith("(") and bare.endswith(")"):
        bare = f"-{bare[1:-1]}"
    elif bare.endswith("-"):
        bare = f"-{bare[:-1]}"
    found = {}
    for mark, spelling in _SPELLINGS.items():
        if match := spelling.fullmatch(bare):
            sign, whole, fraction, power, percent = match.groups("")
            digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
            found[mark] = float(f"{sign}0{digits}.{fraction}e{int(power or 0) - 2 * bool(percent)}")
    return found


def marks_shown(cells: Iterable[str]) -> set[Mark]:
    """The decimal marks of those cells that can be read in one way only."""
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}


def _marks_of_file(text: str, separator: str, shown: set[Mark]) -> set[Mark]:
    """Commas between cells suggest a decimal point, and semicolons suggest nothing."""
    if separator == ",":
        return shown | {"point"}
    return {"point"} if not shown and "." in text and separator != ";" else shown


def read_numbers(
    cells: pd.Series, separator: str, given: Mark | None, elsewhere: Callable[[], set[Mark]]
) -> Floats:
    """A text column's numbers. `elsewhere` gives the decimal marks that the whole file shows."""
    is_plain = cells.str.fullmatch(_PLAIN).to_numpy(bool, copy=True)
    has_point = is_plain & cells.str.contains(".", regex=False).to_numpy(bool)
    if has_point.any():
        is_plain &= ~cells.str.fullmatch(TWO_WAYS).to_numpy(bool)
    numbers = pa.array(cells.where(is_plain)).cast(pa.float64()).to_numpy(zero_copy_only=False)
    column, rest = str(cells.name), cells.where(~is_plain)
    codes, texts = by_value(rest, lambda values: values)
    options = [readings(text) if isinstance(text, str) else {} for text in texts]
    shown = {mark for found in options if len(found) == 1 for mark in found}
    if (has_point & is_plain).any():
        shown.add("point")

    def settle(text: str, found: dict[Mark, float]) -> float:
        if not found:
            return coerce.number(text)
        if len(set(found.values())) == 1:
            return coerce.number(next(iter(found.values())))
        marks = {given} if given else shown or _marks_of_file(text, separator, elsewhere())
        if len(marks) == 1:
            return found[next(iter(marks))]
        low, high = sorted(found.values(), key=math.fabs)
        raise ValueError(
            f"{coerce.quote(text)} may mean {low:g} or {high:g}. "
            "Say which with --decimal point or --decimal comma"
        )

    settled = np.empty(len(texts))
    for code, (text, found) in enumerate(zip(texts, options, strict=True)):
        try:
            settled[code] = settle(text, found)
        except ValueError as error:
            raise CellError(int(np.argmax(codes == code)), column, str(error)) from None
    return np.where(is_plain, numbers, settled[codes])
