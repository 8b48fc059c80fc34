"""The query's first step: each column of the user's table, read as the model reads it."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np

from ...errors import CellError
from ...model import coerce, numerals
from ...model.column import Column
from ...model.model import Model
from .dialects import Dialect
from .text import folding, words_of
from .writing import ELSE, Names, case, number

TABLE = "t"  # SQLite takes a quoted name that is no column for a text, unless it has a table
_HUGE = "1e300"  # no database has NaN below it
_NUMERAL = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)? *$"
_MYSQL_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+)?$"
_DEEPEST_IN_SQLITE = 22  # calls inside calls; its parser holds few more


class Cells:
    """The columns that a query reads, gathered as its other parts ask for them.

    Attributes:
        columns: The model's own, by name.
        values: For each name in the query, the expression in the first step. A text that needs
            more calls than SQLite can nest has one for each of several steps.
        faults: Conditions under which a cell cannot be read, so that its row gets no decision.
    """

    def __init__(self, model: Model, dialect: Dialect, names: Names) -> None:
        self.model, self.dialect, self._names = model, dialect, names
        self.columns: dict[str, Column] = {}
        self.values: dict[str, list[str]] = {}
        self.faults: list[str] = []
        self._named: dict[str, str] = {}

    def stored(self, name: str) -> str:
        """A column of the user's table."""
        return f"{TABLE}.{self.dialect.quoted(name)}"

    def read(self, name: str) -> str:
        """The query's name for a column once read: a number, days since 1970, or folded text."""
        if name not in self.columns:
            column = next(each for each in self.model.schema.features if each.name == name)
            self.columns[name] = column
            self._named[name] = self._names.new(name)
            is_amount = column.kind in ("number", "date")
            steps = [self._amount(column)] if is_amount else self._text(column)
            self.values[self._named[name]] = steps
        return self._named[name]

    def _text(self, column: Column) -> list[str]:
        value = f"COALESCE({self.dialect.as_text(self.stored(column.name))}, '')"
        steps = []
        calls = folding(self.dialect, column, words_of(self.model, column))
        for depth, (function, *arguments) in enumerate(calls):
            if depth and depth % _DEEPEST_IN_SQLITE == 0 and self.dialect.name == "sqlite":
                steps.append(value)
                value = self._named[column.name]
            value = f"{function}({', '.join([value, *arguments])})"
        return [*steps, value]

    def _amount(self, column: Column) -> str:
        cell = self.stored(column.name)
        read = _days if column.kind == "date" else _number
        value, is_sound = read(self.dialect, column, cell)
        is_present = [f"NOT ({equals(column, value, code)})" for code in _missing_codes(column)]
        labelled = [
            (equals(column, value, code), number(amount))
            for code, amount in column.amount_by_code.items()
        ]
        if is_sound:
            # Such a database keeps a file's blanks as text, and casts any text to some number.
            words = dict.fromkeys(["", "na", *map(coerce.fold, column.missing)])
            listed = ", ".join(map(self.dialect.literal, words))
            is_filled = f"LOWER(TRIM({self.dialect.as_text(cell)})) NOT IN ({listed})"
            self.faults.append(f"{is_filled} AND NOT ({is_sound})")
            is_present.insert(0, is_sound)
        elif column.kind == "number":
            is_present.insert(0, f"{value} < {_HUGE}")
        return case([*labelled, (" AND ".join(is_present) or ELSE, value)])


def _number(dialect: Dialect, column: Column, cell: str) -> tuple[str, str | None]:
    """The cell's number, and the test that it holds one. None if the database fails by itself."""
    value = dialect.as_double(cell)
    takes_text = column.decimal != "comma"  # or a database would read 41.000 as 41
    if dialect.name == "sqlite":
        # This comparison turns text into a number only if all of it is one.
        return value, f"{value} = {cell}" if takes_text else f"TYPEOF({cell}) <> 'text'"
    if dialect.name == "mysql":
        is_numeral = f"{dialect.as_text(cell)} REGEXP '{_NUMERAL}'"
        return value, is_numeral if takes_text else f"CHARSET({cell}) = 'binary'"
    if dialect.name in ("duckdb", "postgres"):
        return value if takes_text else dialect.as_double(f"{cell} + 0"), None
    return value, f"{value} IS NOT NULL AND {value} < {_HUGE}"


def _days(dialect: Dialect, column: Column, cell: str) -> tuple[str, str | None]:
    """The cell's days since 1970, whatever the session's time zone, and a test as above."""
    if dialect.name == "sqlite":
        date = f"DATE({cell})" if column.utc else f"DATE(SUBSTR({cell}, 1, 10))"
        is_date = f"{cell} LIKE '____-__-__%' AND {date} IS NOT NULL"
        return f"(JULIANDAY({date}) - JULIANDAY('1970-01-01'))", is_date
    if dialect.name in ("duckdb", "postgres") and column.utc:
        return f"FLOOR(EXTRACT(EPOCH FROM {cell}) / 86400)", None
    days = dialect.translated("DATEDIFF(CAST(x AS DATE), CAST('1970-01-01' AS DATE), DAY)", cell)
    if dialect.name in ("duckdb", "postgres"):
        return f"({days})", None
    is_date = f"{days} IS NOT NULL"
    if dialect.name == "mysql":
        # A TIMESTAMP is shown in the session's zone, and no query can tell it from a DATETIME.
        text = dialect.as_text(cell)
        is_in_utc = f"({text} NOT LIKE '%:%' OR CONVERT_TZ({cell}, @@time_zone, '+00:00') = {cell})"
        is_date += f" AND {text} REGEXP '{_MYSQL_DATE}'"
        is_date += f" AND {is_in_utc}" if column.utc else ""
    return f"({days})", is_date


def _missing_codes(column: Column) -> list[float]:
    """The numbers or days that the user named as missing."""
    codes = []
    for code in column.missing:
        with suppress(CellError):
            [value] = replace(_bare(column), by_value=False).coerce([code])
            if math.isfinite(value) and np.isnan(column.coerce([code])[0]):
                codes.append(float(value))
    return codes


def expected_type(column: Column) -> str:
    """How the user's table must store the column."""
    if column.order and column.order.decimal:
        return "text or a number. A range that the query does not list gets no decision"
    if column.kind in ("category", "ordered"):
        return "text, or an integer"
    if column.kind == "boolean":
        return "a boolean, or 1 and 0"
    if column.kind == "date":
        return "a date, or a time, which falls on its date in UTC" if column.utc else "a date"
    if column.unit == numerals.PERCENT:
        return "a number, as a fraction: 0.12 for 12%"
    return f"a number, in {column.unit}" if column.unit else "a number"


def under(column: Column, value: str, limit: float) -> str:
    """The condition that the model reads the value as less than the limit."""
    allowance = _allowance(column, limit)
    return f"{value} < {number(limit)}" + (f" - {allowance}" if allowance else "")


def over(column: Column, value: str, limit: float) -> str:
    """The condition that the model reads the value as more than the limit."""
    allowance = _allowance(column, -limit)
    return f"{value} > {number(limit)}" + (f" + {allowance}" if allowance else "")


def equals(column: Column, value: str, code: float) -> str:
    """The condition that the value is a code. Single precision holds only a whole one exactly."""
    if code.is_integer() or _bare(column).coerce([code])[0] != code:
        return f"{value} = {number(code)}"
    return f"NOT ({under(column, value, code)} OR {over(column, value, code)})"


def _allowance(column: Column, limit: float) -> str | None:
    """How far under the limit a stored number can be, and still be read as reaching it.

    Bisection puts this to the model's own reader, so that its rule is not written twice.
    """
    reader = _bare(column)

    def reaches(value: float) -> bool:
        return bool(reader.coerce(np.array([value]))[0] >= limit)

    if column.kind != "number" or not reaches(math.nextafter(limit, -math.inf)):
        return None
    short, least = limit - max(abs(limit) * 1e-6, 1e-40), limit
    while short < (middle := (short + least) / 2) < least:
        short, least = (short, middle) if reaches(middle) else (middle, least)
    allowance = float(Decimal(repr(float(limit))) - Decimal(least))
    return np.format_float_scientific(allowance, exp_digits=1)


def _bare(column: Column) -> Column:
    return replace(column, missing=(), ceiling=None, aliases=())
