"""What a column holds, and its numbers and dates in the one spelling that a model takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import pandas as pd

from ..fairness.counts import Bools, Floats
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import Attribute
from ..model.schema import Column, Kind
from . import dates, numerals
from .cells import converted, folded, located

_SAMPLE = 2_000  # cells that stand for a column with more distinct values than this
_FEW_NUMBERS = 20  # so few beside a common word are a scale, such as 1, 2, 3, more
_LETTER_PAIRS = ({"y", "n"}, {"t", "f"})


def as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype == "str":
        return cells
    return cells.astype("str").str.removesuffix(".0")


def _tally(cells: pd.Series) -> pd.Series:
    """How many rows have each value, in lower case and without the missing ones."""
    cells = cells.dropna()
    counts = cells.value_counts(sort=False)
    if len(counts) > _SAMPLE:
        cells = cells[cells != ""] if cells.dtype == "str" else cells
        counts = cells.iloc[:: len(cells) // _SAMPLE].value_counts(sort=False)
    counts = counts.groupby(folded(as_text(counts.index.to_series())).to_numpy()).sum()
    return counts[~counts.index.isin(coerce.MISSING_IF_TYPED)]


def guess_kind(cells: pd.Series) -> Kind:
    """What most of the cells are. The odd ones out then fail to convert, and are named."""
    if cells.dtype.kind == "b":
        return "boolean"
    if cells.dtype.kind in "iuf" and not 19e6 < cells.min() <= cells.max() < 21e6:
        return "number"
    counts = _tally(cells)
    values = set(counts.index)
    if not values:
        return "category"
    if values <= coerce.BOOLEANS.keys() and not values <= {"0", "1"}:
        are_codes = all(len(value) == 1 for value in values) and values not in _LETTER_PAIRS
        has_both = len({coerce.BOOLEANS[value] for value in values}) == 2
        return "boolean" if has_both and not are_codes else "category"
    is_date = counts.index.map(lambda text: bool(dates.readings(text))).to_numpy(bool)
    is_number = counts.index.map(lambda text: bool(numerals.readings(text))).to_numpy(bool)
    # 20241231 is a date only if no other number is beside it.
    if counts[is_date].sum() > counts.sum() / 2 and (
        (is_date & ~is_number).any() or not (is_number & ~is_date).any()
    ):
        return "date"
    if counts[is_number].sum() <= counts.sum() / 2:
        return "category"
    if is_number.sum() <= _FEW_NUMBERS and (counts[~is_number] >= MIN_ROWS).any():
        return "category"
    # A leading zero marks a code, such as the postcode 01234.
    is_whole = counts.index[is_number].str.isdigit().all()
    return "category" if is_whole and as_text(cells).str.fullmatch(r"0\d+").any() else "number"


class ColumnParser:
    """Reads a table's numbers and dates. One column can settle what another leaves open."""

    def __init__(
        self,
        table: pd.DataFrame,
        decimal: numerals.Mark | None = None,
        date_order: dates.Order | None = None,
    ) -> None:
        self.table, self._decimal, self._date_order = table, decimal, date_order
        self._done: dict[tuple[str, Kind], pd.Series] = {}

    def plain(self, column: str, kind: Kind) -> pd.Series:
        """The column as a model takes it. Raises CellError for a cell of another kind."""
        if (column, kind) not in self._done:
            self._done[column, kind] = self._respell(self.table[column], kind)
        return self._done[column, kind]

    def column(self, name: str, kind: Kind) -> Column:
        """The column as a model keeps it."""
        return Column(name, kind)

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

    def moments(self, column: str) -> Floats:
        """A column of dates, times or numbers, as numbers in the same order."""
        cells = self.table[column]
        if guess_kind(cells) != "date":
            return coerce.numbers(self.plain(column, "number").to_numpy(), column)
        days = converted(self.plain(column, "date"), lambda values: coerce.days(values, column))
        return days * 86_400 + dates.seconds_into_day(as_text(cells))

    def _respell(self, cells: pd.Series, kind: Kind) -> pd.Series:
        if kind == "date":
            return dates.read_dates(as_text(cells), self._date_order, lambda: self._orders)
        if kind != "number" or cells.dtype != "str":
            return cells
        separator = self.table.attrs.get("separator", "")
        numbers = numerals.read_numbers(cells, separator, self._decimal, lambda: self._marks)
        return pd.Series(numbers, cells.index, name=cells.name)

    def _samples(self, kind: Kind) -> Iterator[str]:
        for _, cells in self.table.items():
            if cells.dtype == "str" and guess_kind(cells) == kind:
                yield from _tally(cells).index

    @cached_property
    def _marks(self) -> set[numerals.Mark]:
        return numerals.marks_shown(self._samples("number"))

    @cached_property
    def _orders(self) -> set[dates.Order]:
        return dates.orders_shown(self._samples("date"))
