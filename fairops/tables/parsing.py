"""Finds how a table's numbers and dates are written, and reads them as a model will."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import CellError
from ..fairness.rates import Bools, Floats
from ..model import coerce, precision
from ..model.column import Column, Kind
from ..model.groups import Attribute
from ..model.numerals import PERCENT, Mark
from .cells import converted, located
from .codebook import with_codebook
from .dates import Dates, Order, seconds_into_day
from .kinds import SAMPLE, as_text, coded, guess_kind
from .numerals import Numerals
from .provenance import provenance

_LARGEST_FRACTION = 2  # bare numbers within it may be shares that a later file writes as per cents


class ColumnParser:
    """Reads a table's numbers and dates. One column can settle what another leaves open."""

    def __init__(
        self, table: pd.DataFrame, decimal: Mark | None = None, date_order: Order | None = None
    ) -> None:
        self.table, self._decimal, self._date_order = table, decimal, date_order
        self._kinds: dict[str, Kind] = {}
        self._coded: dict[str, pa.DictionaryArray] = {}
        self._shown: dict[Kind, set[Any]] = {}
        self._texts: dict[tuple[str, Kind], Numerals | Dates | None] = {}
        self._fits: dict[tuple[str, Kind], tuple[Column, pd.Series]] = {}

    def kind(self, name: str) -> Kind:
        """`guess_kind` of the whole column, guessed once."""
        if name not in self._kinds:
            self._kinds[name] = guess_kind(self.table[name], self.coded)
        return self._kinds[name]

    def coded(self, cells: pd.Series) -> pa.DictionaryArray:
        """As `coded`. The latest column is kept, since its content is read just after its kind."""
        if cells.name not in self._coded:
            self._coded = {cells.name: coded(cells)}
        return self._coded[cells.name]

    def column(self, name: str, kind: Kind) -> Column:
        """The column as a model keeps it. A cell of another kind is refused by its line."""
        mend = " If the column is a category, name it with --categorical; or --drop it."
        with located(self.table, mend):
            return self._for_model(name, kind)

    def plain(self, column: str, kind: Kind) -> pd.Series:
        """The column as a model takes it. Raises CellError for a cell of another kind."""
        return self._fitted(column, kind)[1]

    def source(self, rule: Attribute) -> Column:
        """How the column that a group or a label comes from is read."""
        with located(self.table, " A range needs a column of numbers."):
            return self._for_model(rule.column, "number" if rule.reads_numbers else "category")

    def among(self, kept: Bools) -> ColumnParser:
        return ColumnParser(self.table[kept], self._decimal, self._date_order)

    def table_for(self, rules: Iterable[Attribute]) -> pd.DataFrame:
        """A copy of the table, with numbers in the columns that these rules take ranges of."""
        table = self.table.copy(deep=False)
        with located(table, " A range needs a column of numbers."):
            for rule in rules:
                if rule.reads_numbers:
                    table[rule.column] = self.plain(rule.column, "number")
        return table

    def table_as(self, columns: Sequence[Column]) -> pd.DataFrame:
        """A copy of the table, with these columns of a model read as the model keeps them.

        A decimal mark or date order that was given to this parser overrules the model's.
        """
        table = self.table.copy(deep=False)
        texts = {}
        for column in columns:
            if text := _text(_unlabelled(table[column.name], column), column.kind):
                texts[column] = text
        # The kinds for which this file shows another notation than the model's.
        contrary = {
            column.kind
            for column, text in texts.items()
            if _mark_of(column) and text.marks and _mark_of(column) not in text.marks
        }
        with located(table):
            for column in list(texts):
                text = texts.pop(column)  # frees its memory for the next
                given, fitted = self._given(column.kind), _mark_of(column)
                is_doubtful = column.kind in contrary and fitted not in text.marks
                if fitted and not given and is_doubtful and text.ambiguous:
                    raise text.ambiguity(
                        f": the model was tuned with {fitted!r}, and this file shows otherwise"
                    )
                mark = given or fitted or self._mark(text, column.kind)
                table[column.name] = text.read(self._with_mark(column, mark))
        return table

    def moments(self, column: str) -> Floats:
        """A column of dates, times or numbers, as numbers in the same order."""
        if self.kind(column) != "date":
            return coerce.numbers(self.plain(column, "number").to_numpy(), column)
        days = converted(self.plain(column, "date"), Column(column, "date").coerce)
        return days * 86_400 + seconds_into_day(as_text(self.table[column]))

    def _for_model(self, name: str, kind: Kind) -> Column:
        """The column as a model keeps it, rounded and with aliases, unlike a weight or a hash."""
        column = replace(self._fitted(name, kind)[0], by_value=True)
        book = provenance(self.table).codebooks.get(name)
        return with_codebook(column, book, self.table[name]) if book else column

    def _fitted(self, name: str, kind: Kind) -> tuple[Column, pd.Series]:
        if (name, kind) not in self._fits:
            self._fits[name, kind] = self._fit(self.table[name], kind)
        return self._fits[name, kind]

    def _fit(self, cells: pd.Series, kind: Kind) -> tuple[Column, pd.Series]:
        """Find the column's notation and unit, and read its cells by them."""
        name = str(cells.name)
        column = Column(name, kind, missing=provenance(cells).missing.get(name, ()))
        cells = _unlabelled(cells, column)
        text = self._texts.pop((name, kind), None) or _text(cells, kind)
        if text:
            column = self._with_mark(column, self._mark(text, kind))
            if isinstance(text, Numerals):
                column = replace(column, unit=text.unit())
            try:
                cells = pd.Series(text.read(column), cells.index, name=name)
            except CellError as error:
                code = shlex.quote(f"{name}={str(cells.iloc[error.position])[:40]}")
                problem = f"{error.problem}. If that stands for no value, add --missing {code}"
                raise CellError(error.position, name, problem) from None
        elif kind == "number":
            # Typed numbers among text with decimal commas may later be saved with either mark.
            column = replace(column, decimal=None if self._decimal == "comma" else "point", unit="")
            if cells.dtype == np.float32:
                cells = pd.Series(precision.rounded(cells.to_numpy(float)), cells.index, name=name)
        if kind == "number":
            column = _with_scale(column, cells)
        return column, cells

    def _given(self, kind: Kind) -> Mark | Order | None:
        """The decimal mark or date order that the user gave, if any."""
        return self._decimal if kind == "number" else self._date_order

    def _with_mark(self, column: Column, mark: Any) -> Column:
        if column.kind != "date":
            return replace(column, decimal=mark)
        return replace(column, date_order=mark, dotted=self._date_order or column.dotted)

    def _mark(self, text: Numerals | Dates, kind: Kind) -> Any:
        """The column's decimal mark or date order; None if the table neither shows nor needs it."""
        given = self._given(kind)
        if given and (text.ambiguous or len(text.marks) != 1):
            return given
        marks: set[Any] = text.marks or self._elsewhere(kind)
        separator = self.table.attrs.get("separator", "")
        # Commas between cells suggest a decimal point, and semicolons suggest nothing.
        if kind == "number" and not text.marks:
            has_point = "." in (text.ambiguous or "")
            if separator == "," or (not marks and has_point and separator != ";"):
                marks = marks | {"point"}
        if len(marks) != 1 and text.ambiguous:
            raise text.ambiguity()
        return next(iter(marks)) if len(marks) == 1 else None

    def _elsewhere(self, kind: Kind) -> set[Any]:
        """The decimal marks or date orders that the whole table shows."""
        if kind not in self._shown:
            shown: set[Any] = set()
            if kind == "number" and provenance(self.table).shows_comma:
                shown.add("comma")
            step = len(self.table) // SAMPLE + 1
            for name, cells in self.table.items():
                if cells.dtype == "str" and self.kind(name) == kind:
                    text = _text(cells.iloc[::step], kind)
                    shown |= text.marks if text else set()
                    if step == 1 and name not in provenance(cells).codebooks:
                        self._texts[name, kind] = text
            self._shown[kind] = shown
        return self._shown[kind]


def _text(cells: pd.Series, kind: Kind) -> Numerals | Dates | None:
    """The column's text, if it has numbers or dates to be read."""
    if kind == "date":
        return Dates(as_text(cells))
    return Numerals(cells) if kind == "number" and cells.dtype == "str" else None


def _unlabelled(cells: pd.Series, column: Column) -> pd.Series:
    """Among amounts, a value label such as "90 or older" gives way to its number."""
    book = provenance(cells).codebooks.get(column.name)
    if not book or column.kind != "number" or cells.dtype != "str":
        return cells
    amounts = {label: code for label, code in book.amounts.items() if not column.is_code(label)}
    return cells.replace(amounts)


def _mark_of(column: Column) -> Mark | Order | None:
    return column.decimal or column.date_order


def _with_scale(column: Column, numbers: pd.Series) -> Column:
    """The column, with what tells 17.15 from 17.15% in a later table."""
    largest = float(np.fmax.reduce(np.abs(numbers.to_numpy(float)), initial=0))
    if column.unit != PERCENT:
        return replace(column, fractions=not column.unit and largest <= _LARGEST_FRACTION)
    # A power of two, so that it is no one's value, with room for somewhat larger fractions.
    return replace(column, ceiling=2.0 ** math.ceil(math.log2(1.25 * largest or 1)))
