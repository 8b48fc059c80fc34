"""A whole column of numbers in text: what it shows of its notation, and its values."""

from __future__ import annotations

import re
from collections import Counter
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import CellError
from ..fairness.rates import Floats
from ..model import coerce
from ..model.column import Column, either
from ..model.numerals import PERCENT, SECOND, SECONDS, Mark, parse

__all__ = ["PLAIN", "TWO_WAYS", "Mark", "Numerals", "plain_numbers", "typed_text"]

PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?"
TWO_WAYS = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"  # one and a bit, or over a thousand
_TWO_WAYS = re.compile(TWO_WAYS)


def typed_text(cell: Any, verbatim: bool = False) -> Any:
    """A typed number as text. A fourth decimal keeps any mark from reading 1.234 as 1234."""
    if not isinstance(cell, float | np.floating | Decimal):
        return cell
    text = str(cell).removesuffix(".0")
    return f"{text}0" if not verbatim and _TWO_WAYS.fullmatch(text) else text


def plain_numbers(text: pa.Array) -> Floats:
    """The cells that are numbers as a program prints them, and NaN for the others."""
    try:
        numbers = np.asarray(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()))
    except pa.ArrowInvalid:
        is_plain = pc.match_substring_regex(text, f"^(?:{PLAIN})$")
        numbers = np.asarray(pc.if_else(is_plain, text, None).cast(pa.float64()))
    return np.where(np.isinf(numbers), np.nan, numbers)


class Numerals:
    """A column of numbers in text, parsed under both decimal marks.

    Arrow reads the plain cells in bulk, and a `Column` reads each distinct one of the others.
    """

    def __init__(self, cells: pd.Series) -> None:
        self._name = str(cells.name)
        text = pa.array(cells.array).fill_null("")
        self._plain = plain_numbers(text)
        has_point = np.asarray(pc.match_substring(text, ".")) & ~np.isnan(self._plain)
        self._two_ways = has_point
        if has_point.any():
            self._two_ways = np.asarray(pc.match_substring_regex(text, f"^{TWO_WAYS}$"))
        self._shows_point = bool((has_point & ~self._two_ways).any())
        is_rest = np.isnan(self._plain)
        # The first that reads two ways joins the others, to stand for all in a message.
        is_rest[np.flatnonzero(self._two_ways)[:1]] = True
        self._places = np.flatnonzero(is_rest)
        rest = text.take(self._places)
        distinct = pc.unique(rest)
        self._codes = np.asarray(pc.index_in(rest, distinct))
        self._texts: list[str] = distinct.to_pylist()
        self._parsed = [parse(other) for other in self._texts]

    @cached_property
    def marks(self) -> set[Mark]:
        """The decimal marks of those cells that can be read in one way only."""
        shown = {
            mark
            for numeral in self._parsed
            if numeral and len(numeral.values) == 1
            for mark in numeral.values
        }
        return shown | {"point"} if self._shows_point else shown

    @cached_property
    def ambiguous(self) -> str | None:
        """The first cell that the two marks read differently."""
        pairs = zip(self._texts, self._parsed, strict=True)
        return next((text for text, numeral in pairs if numeral and numeral.is_ambiguous), None)

    def ambiguity(self, context: str = "") -> CellError:
        """The error for the first cell that the two marks read differently."""
        code = self._texts.index(self.ambiguous or "")
        numeral = self._parsed[code]
        assert numeral is not None
        problem = either(self._texts[code], numeral) + context
        return self._error(code, f"{problem}. Say which with --decimal point or --decimal comma")

    def unit(self) -> str:
        """The commonest unit, which bare numbers are taken to be in too. Per cents may not mix."""
        sizes = np.bincount(self._codes, minlength=len(self._texts)).tolist()
        rows: Counter[str] = Counter({"": np.count_nonzero(np.nan_to_num(self._plain))})
        for numeral, size in zip(self._parsed, sizes, strict=True):
            if numeral and (numeral.unit or any(numeral.values.values())):
                rows[numeral.unit] += size
        bare = rows.pop("")
        if not rows:
            return ""
        if PERCENT in rows and bare:
            code = [numeral and numeral.unit for numeral in self._parsed].index(PERCENT)
            raise self._error(
                code,
                f"{coerce.quote(self._texts[code])} has a per cent sign, and {bare:,} of the "
                "column's numbers have none. Give the sign to all of them or to none",
            )
        unit, size = rows.most_common(1)[0]
        if len(rows) > 1 and rows.keys() <= SECONDS.keys():
            return SECOND
        # A stray "3 years" among bare numbers says nothing of their unit, and is refused.
        return "" if unit.islower() and size <= bare else unit

    def read(self, column: Column) -> Floats:
        values = np.empty(len(self._texts))
        for code, (text, numeral) in enumerate(zip(self._texts, self._parsed, strict=True)):
            try:
                values[code] = column.number(text, numeral)
            except ValueError as error:
                raise self._error(code, str(error)) from None
        numbers = self._plain
        if column.decimal == "comma":
            numbers = np.where(self._two_ways, (1000 * numbers).round(), numbers)
        numbers = column.coerce(numbers)
        numbers[self._places] = values[self._codes]
        return numbers

    def _error(self, code: int, problem: str) -> CellError:
        return CellError(int(self._places[np.argmax(self._codes == code)]), self._name, problem)
