"""What a table's columns hold and how they are written, and reading them as a model will."""

from __future__ import annotations

import math
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import CellError
from ..fairness.rates import Bools, Floats
from ..model import coerce, dates, numerals, precision
from ..model.column import Column, Kind
from ..model.encoder import MIN_ROWS
from ..model.groups import Attribute
from ..model.numerals import PERCENT, Mark
from .cells import converted, located
from .codebook import with_codebook
from .dates import Dates, Order, seconds_into_day
from .numerals import Numerals, plain_numbers
from .provenance import provenance

_SAMPLE = 2_000  # cells that stand for a longer column
_FEW_NUMBERS = 20  # so few beside a common word are a scale, such as 1, 2, 3, more
_LETTER_PAIRS = ({"y", "n"}, {"t", "f"})
_CODE = re.compile(r"[a-z]{1,3}\d[\d.]*")  # as V57 is among the diagnoses 250 and 401
_SOME_CODES = 5  # fewer may be slips of the hand
_CLOCK = re.compile(r"[\d:.]+:[\d:.]+")  # a time of day, unless durations stand beside it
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
        texts = {c: text for c in columns if (text := _text(_unlabelled(table[c.name], c), c.kind))}
        contrary = {
            column.kind
            for column, text in texts.items()
            if _mark_of(column) and text.marks and _mark_of(column) not in text.marks
        }
        with located(table):
            for column in list(texts):
                text = texts.pop(column)  # so that its room serves the next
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
        """Only a model rounds numbers and takes aliases. A weight or a table's hash must not."""
        column = replace(self._fitted(name, kind)[0], by_value=True)
        book = provenance(self.table).codebooks.get(name)
        return with_codebook(column, book, self.table[name]) if book else column

    def _fitted(self, name: str, kind: Kind) -> tuple[Column, pd.Series]:
        if (name, kind) not in self._fits:
            self._fits[name, kind] = self._fit(self.table[name], kind)
        return self._fits[name, kind]

    def _fit(self, cells: pd.Series, kind: Kind) -> tuple[Column, pd.Series]:
        name = str(cells.name)
        column = Column(name, kind, missing=provenance(cells).missing.get(name, ()))
        cells = _unlabelled(cells, column)
        if text := self._texts.pop((name, kind), None) or _text(cells, kind):
            column = self._with_mark(column, self._mark(text, kind))
            column = replace(column, unit=text.unit()) if isinstance(text, Numerals) else column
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
        return _with_scale(column, cells) if kind == "number" else column, cells

    def _given(self, kind: Kind) -> Mark | Order | None:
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
            step = len(self.table) // _SAMPLE + 1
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


def as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype == "str":
        return cells
    return cells.astype("str").str.removesuffix(".0")


def coded(cells: pd.Series) -> pa.DictionaryArray:
    """The distinct cells as text, in order of appearance, and each row's place among them."""
    text = pa.chunked_array(pa.array(as_text(cells).array), pa.large_string()).fill_null("")
    return text.dictionary_encode().combine_chunks()


def guess_kind(cells: pd.Series, encode: Callable[[pd.Series], pa.DictionaryArray] = coded) -> Kind:
    """What most of the cells are. The odd ones out then fail to convert, and are named."""
    if cells.dtype.kind == "b":
        return "boolean"
    is_typed = cells.dtype.kind in "iuf" and not 19e6 < cells.min() <= cells.max() < 21e6
    kind = "number" if is_typed else _guess(encode(cells))
    return "category" if kind != "boolean" and cells.name in provenance(cells).nominal else kind


def _guess(text: pa.DictionaryArray) -> Kind:
    distinct = text.dictionary
    plain = plain_numbers(distinct)
    is_other = np.isnan(plain)
    # The usual column of numbers needs no look at each value.
    may_be_dates = (np.abs(plain - 20e6) < 1e6).any()
    if not (
        is_other.all() or may_be_dates or _tally(distinct.filter(is_other).dictionary_encode())
    ):
        return "category" if _are_padded(distinct, plain) else "number"
    counts = _tally(text)
    if not counts:
        return "category"
    values = counts.keys()
    if values <= coerce.BOOLEANS.keys():
        are_codes = all(len(value) == 1 for value in values) and values not in _LETTER_PAIRS
        has_both = len({coerce.BOOLEANS[value] for value in values}) == 2
        return "boolean" if has_both and not are_codes else "category"
    numbers = _numbers(counts)
    if _are_dates(counts, numbers):
        return "date"
    if not _are_amounts(counts, numbers):
        return "category"
    are_codes = all(map(str.isdigit, numbers)) and _are_padded(distinct, plain)
    return "category" if are_codes else "number"


def _are_padded(text: pa.Array, plain: Floats) -> bool:
    """Whether the numbers are all digits, some with a leading zero, as the postcode 01234 is."""
    is_number = ~np.isnan(plain)
    if (plain[is_number] % 1).any():
        return False
    text = text.filter(is_number)
    is_padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
    return bool(pc.any(is_padded).as_py() and pc.all(pc.ascii_is_decimal(text)).as_py())


def _are_dates(counts: Counter[str], numbers: set[str]) -> bool:
    """Whether most rows are. 20241231 is a date only if no other number is beside it."""
    days, room = set(), counts.total() / 2
    for value, rows in counts.most_common():
        if dates.parse(value) or dates.parse(value, dotted="mdy"):
            days.add(value)
        elif (room := room - rows) <= 0:
            return False
    return bool(days - numbers or numbers <= days)


def _tally(text: pa.DictionaryArray) -> Counter[str]:
    """How many rows have each value, in lower case and without the missing ones."""
    values, places = text.dictionary, np.asarray(text.indices)
    if len(values) > _SAMPLE:
        places = places[places != pc.index(values, "").as_py()]
        places = places[:: len(places) // _SAMPLE]
    sizes = np.bincount(places, minlength=len(values))
    counts: Counter[str] = Counter()
    for value, rows in zip(
        values.filter(sizes > 0).to_pylist(), sizes[sizes > 0].tolist(), strict=True
    ):
        if (folded := " ".join(value.split()).lower()) not in coerce.MISSING_IF_TYPED:
            counts[folded] += rows
    return counts


def _numbers(counts: Counter[str]) -> set[str]:
    """The values that are numbers. One with a word, as 36 months, is so only if all others are."""
    units = {value: n.unit for value in counts if (n := numerals.parse(value))}
    words = {unit for unit in units.values() if unit.islower()}
    worded = {value for value, unit in units.items() if unit in words}
    is_one_unit = len(words) == 1 or words <= numerals.SECONDS.keys()
    if len(units) == len(counts) and is_one_unit and not all(map(_CLOCK.fullmatch, worded)):
        return set(units)
    return units.keys() - worded


def _are_amounts(counts: Counter[str], numbers: set[str]) -> bool:
    words, rows = counts.keys() - numbers, sum(counts[value] for value in numbers)
    if len(numbers) <= _FEW_NUMBERS:
        return rows > counts.total() / 2 and all(counts[word] < MIN_ROWS for word in words)
    if sum(bool(_CODE.fullmatch(word)) for word in words) >= _SOME_CODES:
        return False
    # Even in most rows, a word such as "Exempt" makes no category of many rare numbers.
    return rows > counts.total() / 2 or (len(words) <= 2 and rows < MIN_ROWS * len(numbers))
