"""How a model reads one column. It is fitted once, and then reads each cell alone."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import CellError
from . import coerce, dates, numerals, precision
from .coerce import Values, quote
from .dates import Order
from .numerals import CURRENCIES, PERCENT, SECOND, SECONDS, Mark, Numeral
from .parts import stored_as
from .ranking import Ranking

Kind = Literal["number", "category", "ordered", "boolean", "date"]

_EPOCH = date(1970, 1, 1)


@stored_as("codes", "values low high")
@dataclass(frozen=True)
class Codes:
    """The numbers in a column that are no amounts, such as a bureau's -7 for "never late".

    A code that under ten people share is not stored. It is known by lying outside `low` to `high`.
    """

    values: tuple[float, ...] = ()
    low: float | None = None
    high: float | None = None

    def holds(self, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether each number is a code. A missing one is not."""
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return np.asarray(np.isin(numbers, self.values) | (numbers < low) | (numbers > high))


@stored_as(
    "column",
    "name kind decimal date_order unit ceiling fractions missing codes utc spellings order dotted "
    "by_value aliases",
)
@dataclass(frozen=True)
class Column:
    """A column's kind, and how the table that the model was tuned on wrote it.

    A cell that can mean only one thing is read so in any spelling. These fields settle the rest.
    """

    name: str
    kind: Kind
    decimal: Mark | None = None  # None if that table did not show it
    date_order: Order | None = None
    unit: str | None = None  # as `Numeral` has it; None if not recorded, as in format 1
    ceiling: float | None = None  # among per cents, a bare number above it has lost its sign
    fractions: bool = False  # the bare numbers were so small that 12% can stand for 0.12
    missing: tuple[str, ...] = ()  # the user's own codes for a missing value
    codes: Codes | None = None  # `coerce` leaves them as numbers, and the encoder parts them
    utc: bool = False  # a time with a zone falls on its date in UTC; before format 3, as written
    spellings: tuple[str, ...] = ()  # of common categories, as the user wrote them; only for show
    order: Ranking | None = None  # the labels of an ordered column
    dotted: Order = "dmy"  # how 03.01.2024 is read, which only --date-order changes
    by_value: bool = False  # how a file stored a value has no say; before format 4 it could
    aliases: tuple[tuple[str, str], ...] = ()  # a code's or a label's key, and what it is read as

    def coerce(self, values: Values) -> NDArray[Any]:
        """Keys (None if missing) for a category, else floats (NaN if missing), such as ranks."""
        values = coerce.by_position(values)
        if self.kind == "number":
            return self._numbers(values)
        if self.kind == "date" and isinstance(values, np.ndarray) and values.dtype.kind == "M":
            days = values.astype("datetime64[D]").astype(np.int64).astype(np.float64)
            return self._without_codes(np.where(np.isnat(values), np.nan, days))
        if self.kind == "date":
            return self._without_codes(coerce.array_of(self._day, values, self.name))
        if self.kind == "boolean":
            return coerce.array_of(coerce.boolean, self.plain(values), self.name)
        keys = coerce.keys(self.plain(values), self.name)
        return coerce.array_of(self.order.rank, keys, self.name) if self.order else keys

    def plain(self, values: Values) -> Values:
        """The values as the rules for groups and labels take them: numbers read, codes blanked."""
        values = coerce.by_position(values)
        if self.kind == "number":
            return self._numbers(values)
        if not (self.missing or self.aliases):
            return values
        return coerce.each(self._plain_category, values, self.name)

    def as_written(self, key: str) -> str:
        """A category's key as the user wrote it: "Straße AG" for "strasse ag"."""
        return self._spellings.get(key, key)

    def is_code(self, value: Any) -> bool:
        """Whether the value is spelt as one of the user's codes for a missing value."""
        return coerce.key(value) in self._code_keys

    def number(self, text: str, numeral: Numeral | None) -> float:
        """The value of a cell that `numerals.parse` has seen."""
        if numeral is None:
            if self.is_code(text):
                return math.nan
            return coerce.number(self._aliases.get(coerce.key(text), text))
        values = numeral.values
        if not numeral.is_ambiguous:
            value = next(iter(values.values()))
        elif self.decimal:
            value = values[self.decimal]
        elif coerce.is_plain_number(text):
            value = values["point"]
        else:
            raise ValueError(f"{either(text, numeral)}. Write it as a plain number")
        if not numeral.unit:
            return self._bare(coerce.number(value))
        if self.missing and self.is_code(text):
            return math.nan
        return coerce.number(self._in_column_unit(value, numeral.unit, text))

    @cached_property
    def amount_by_code(self) -> dict[float, float]:
        """The amount that each code stands for, in a column whose value labels are numbers."""
        return {
            float(code): self.number(label, numerals.parse(label))
            for code, label in self.aliases
            if self.kind == "number" and coerce.is_plain_number(code)
        }

    def _plain_category(self, value: Any) -> Any:
        key = coerce.key(value)
        if key and key.isdigit() and key not in self._aliases:  # 01 is the code 1
            key = key.lstrip("0") or "0"
        label = self._aliases.get(key, value)
        return None if self.is_code(value) or self.is_code(label) else label

    def _numbers(self, values: Values) -> NDArray[np.float64]:
        typed = coerce.typed_numbers(values)
        numbers = coerce.array_of(self._number, values, self.name) if typed is None else typed
        numbers = self._without_codes(numbers)
        if self.by_value:
            numbers = self._without_codes(precision.rounded(numbers))
        for code, amount in self.amount_by_code.items():
            numbers[numbers == code] = amount
        is_bounded = typed is not None and self.ceiling is not None
        if is_bounded and (is_over := np.abs(numbers) > self.ceiling).any():
            first = int(is_over.argmax())
            raise CellError(first, self.name, _lacks_sign(numbers[first]))
        return numbers

    def _number(self, value: Any) -> float:
        if isinstance(value, str):
            return self.number(value, numerals.parse(value))
        if isinstance(value, timedelta):
            return self._in_column_unit(value.total_seconds(), SECOND, value)
        if isinstance(value, np.timedelta64):
            return self._in_column_unit(float(value / np.timedelta64(1, "s")), SECOND, value)
        return self._bare(coerce.number(value))

    def _bare(self, value: float) -> float:
        """A number that was written with no unit: NaN if it is a code, and refused if too large."""
        if value in self._code_values:
            return math.nan
        if self.ceiling is not None and abs(value) > self.ceiling:
            raise ValueError(_lacks_sign(value))
        return value

    def _in_column_unit(self, value: float, unit: str, cell: Any) -> float:
        """A number in `unit`, converted to the column's. `cell` is quoted in an error."""
        if unit == self.unit or (unit == PERCENT and self.fractions):
            return value
        if unit in CURRENCIES and not self.unit:
            return value
        if self.unit is None and unit in (PERCENT, SECOND):
            return value
        if self.unit in SECONDS and unit in SECONDS:
            return value * SECONDS[unit] / SECONDS[self.unit]
        if self.unit:
            expected = f"a number in {self.unit!r}"
        else:
            expected = "a number" if self.unit is None else "a number with no unit"
        raise ValueError(f"expected {expected}, got {quote(cell)}")

    def _day(self, value: Any) -> float:
        """Days since 1970."""
        day = self._day_as_written(value)
        if not self.utc or day in self._code_values:
            return day
        return day + dates.seconds_into_day(coerce.key(value) or "") // SECONDS["day"]

    def _day_as_written(self, value: Any) -> float:
        text = coerce.key(value)
        if text in self._code_keys:
            return math.nan
        readings = dates.parse(text or "", self.dotted)
        contrary: Order = "mdy" if self.dotted == "dmy" else "dmy"
        if not readings and dates.parse(text or "", contrary):
            raise ValueError(f"{quote(value)} is a date only with --date-order {contrary}")
        if not readings:
            return coerce.day(value)
        if len(set(readings.values())) == 1:
            return float((next(iter(readings.values())) - _EPOCH).days)
        if self.date_order is None:
            meanings = f"{readings['dmy']} or {readings['mdy']}"
            raise ValueError(f"{quote(value)} may mean {meanings}. Write it as one of them")
        return float((readings[self.date_order] - _EPOCH).days)

    def _without_codes(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        if not self._code_values:
            return numbers
        return np.where(np.isin(numbers, self._code_values), np.nan, numbers)

    @cached_property
    def _spellings(self) -> dict[str | None, str]:
        return {coerce.key(text): text for text in self.spellings}

    @cached_property
    def _aliases(self) -> dict[str | None, str]:
        return dict(self.aliases)

    @cached_property
    def _code_keys(self) -> frozenset[str]:
        return frozenset(filter(None, map(coerce.key, self.missing)))

    @cached_property
    def _code_values(self) -> list[float]:
        """The codes as numbers or days, since 9999, 9999.0 and 9,999 are one code."""
        values = []
        for code in self.missing:
            if self.kind == "date":
                if days := dates.parse(code, self.dotted):
                    day = days.get(self.date_order or "dmy") or min(days.values())
                    values.append(float((day - _EPOCH).days))
            else:
                numeral = numerals.parse(code)
                if numeral and not numeral.unit:
                    numbers = numeral.values
                    values.append(numbers.get(self.decimal or "point", min(numbers.values())))
        return values


def either(text: str, numeral: Numeral) -> str:
    """Say in words which two numbers an ambiguous cell may mean."""
    low, high = sorted(numeral.values.values(), key=math.fabs)
    return f"{quote(text)} may mean {low:g} or {high:g}"


def _lacks_sign(value: float) -> str:
    return (
        f"the model was tuned on per cents, and {value:g} has no sign. "
        f"Write {value:g}% or {100 * value:g}%, whichever it means"
    )
