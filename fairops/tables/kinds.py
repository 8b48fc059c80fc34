"""Guessing what a column holds."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..fairness.rates import Floats
from ..model import coerce, dates, numerals
from ..model.column import Kind
from ..model.encoder import MIN_ROWS
from .numerals import plain_numbers
from .provenance import provenance

_SAMPLE = 2_000  # cells that stand for a column with more distinct values than this
_FEW_NUMBERS = 20  # so few beside a common word are a scale, such as 1, 2, 3, more
_LETTER_PAIRS = ({"y", "n"}, {"t", "f"})
_CODE = re.compile(r"[a-z]{1,3}\d[\d.]*")  # as V57 is among the diagnoses 250 and 401
_SOME_CODES = 5  # fewer may be slips of the hand
_CLOCK = re.compile(r"[\d:.]+:[\d:.]+")  # a time of day, unless durations stand beside it


def as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype == "str":
        return cells
    return cells.astype("str").str.removesuffix(".0")


def guess_kind(cells: pd.Series) -> Kind:
    """What most of the cells are. The odd ones out then fail to convert, and are named."""
    kind = _guess(cells)
    return "category" if kind != "boolean" and cells.name in provenance(cells).nominal else kind


def _guess(cells: pd.Series) -> Kind:
    if cells.dtype.kind == "b":
        return "boolean"
    if cells.dtype.kind in "iuf" and not 19e6 < cells.min() <= cells.max() < 21e6:
        return "number"
    text = pa.array(as_text(cells).array).drop_null()
    distinct = pc.unique(text)
    plain = plain_numbers(distinct)
    is_other = np.isnan(plain)
    # The usual column of numbers needs no look at each value.
    may_be_dates = (np.abs(plain - 20e6) < 1e6).any()
    if not (is_other.all() or may_be_dates or _tally(distinct.filter(is_other))):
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
    days = {value for value in values if dates.parse(value)}
    # 20241231 is a date only if no other number is beside it.
    if _rows(counts, days) > counts.total() / 2 and (days - numbers or numbers <= days):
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


def _rows(counts: Counter[str], values: set[str]) -> int:
    return sum(counts[value] for value in values)


def _tally(text: pa.Array) -> Counter[str]:
    """How many rows have each value, in lower case and without the missing ones."""
    found = pc.value_counts(text)
    if len(found) > _SAMPLE:
        text = text.filter(pc.not_equal(text, ""))
        found = pc.value_counts(text[:: len(text) // _SAMPLE])
    counts: Counter[str] = Counter()
    for value, rows in zip(*(field.to_pylist() for field in found.flatten()), strict=True):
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
    words, rows = counts.keys() - numbers, _rows(counts, numbers)
    if len(numbers) <= _FEW_NUMBERS:
        return rows > counts.total() / 2 and all(counts[word] < MIN_ROWS for word in words)
    if sum(bool(_CODE.fullmatch(word)) for word in words) >= _SOME_CODES:
        return False
    # Even in most rows, a word such as "Exempt" makes no category of many rare numbers.
    return rows > counts.total() / 2 or (len(words) <= 2 and rows < MIN_ROWS * len(numbers))
