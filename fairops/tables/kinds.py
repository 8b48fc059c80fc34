"""Guesses what a column holds: numbers, dates, booleans or categories."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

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

SAMPLE = 2_000  # cells that stand for a longer column
# The limits below are conventions. --categorical overrules a guess.
_FEW_NUMBERS = 20  # so few beside a common word are a scale, such as 1, 2, 3, more
_LETTER_PAIRS = ({"y", "n"}, {"t", "f"})
_CODE = re.compile(r"[a-z]{1,3}\d[\d.]*")  # as V57 is among the diagnoses 250 and 401
_SOME_CODES = 5  # fewer may be slips of the hand
_CLOCK = re.compile(r"[\d:.]+:[\d:.]+")  # a time of day, unless durations stand beside it


def as_text(cells: pd.Series) -> pd.Series:
    """The cells as text, in which a whole number has no ".0"."""
    if cells.dtype == "str":
        return cells
    return cells.astype("str").str.removesuffix(".0")


def coded(cells: pd.Series) -> pa.DictionaryArray:
    """The distinct cells as text, in order of appearance, and each row's place among them."""
    text = pa.chunked_array(pa.array(as_text(cells).array), pa.large_string()).fill_null("")
    return text.dictionary_encode().combine_chunks()


def guess_kind(cells: pd.Series, encode: Callable[[pd.Series], pa.DictionaryArray] = coded) -> Kind:
    """The kind of most of the cells. The odd ones out later fail to convert, and are named."""
    if cells.dtype.kind == "b":
        return "boolean"
    # A whole number such as 20241231 may be a date.
    is_number = cells.dtype.kind in "iuf" and not 19e6 < cells.min() <= cells.max() < 21e6
    kind = "number" if is_number else _guess(encode(cells))
    if kind != "boolean" and cells.name in provenance(cells).nominal:
        return "category"
    return kind


def _guess(text: pa.DictionaryArray) -> Kind:
    distinct = text.dictionary
    plain = plain_numbers(distinct)
    is_other = np.isnan(plain)
    # The usual column of numbers needs no look at each value.
    may_be_dates = (np.abs(plain - 20e6) < 1e6).any()
    if not is_other.all() and not may_be_dates:
        words = _tally(distinct.filter(is_other).dictionary_encode())
        if not words:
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
    """Whether most rows are dates. 20241231 is one only if no other number is beside it."""
    days = set()
    other_rows, half = 0, counts.total() / 2
    for value, rows in counts.most_common():
        if dates.parse(value) or dates.parse(value, dotted="mdy"):
            days.add(value)
            continue
        other_rows += rows
        if other_rows >= half:
            return False
    return bool(days - numbers or numbers <= days)


def _tally(text: pa.DictionaryArray) -> Counter[str]:
    """How many rows have each value, in lower case and without the missing ones."""
    values, places = text.dictionary, np.asarray(text.indices)
    if len(values) > SAMPLE:
        places = places[places != pc.index(values, "").as_py()]
        places = places[:: len(places) // SAMPLE]
    sizes = np.bincount(places, minlength=len(values))
    counts: Counter[str] = Counter()
    present = values.filter(sizes > 0).to_pylist()
    for value, rows in zip(present, sizes[sizes > 0].tolist(), strict=True):
        folded = " ".join(value.split()).lower()
        if folded not in coerce.MISSING_IF_TYPED:
            counts[folded] += rows
    return counts


def _numbers(counts: Counter[str]) -> set[str]:
    """The values that are numbers. One with a word, as "36 months", counts only if all do."""
    parsed = {value: numerals.parse(value) for value in counts}
    units = {value: numeral.unit for value, numeral in parsed.items() if numeral}
    words = {unit for unit in units.values() if unit.islower()}
    worded = {value for value, unit in units.items() if unit in words}
    is_one_unit = len(words) == 1 or words <= numerals.SECONDS.keys()
    if len(units) == len(counts) and is_one_unit and not all(map(_CLOCK.fullmatch, worded)):
        return set(units)
    return units.keys() - worded


def _are_amounts(counts: Counter[str], numbers: set[str]) -> bool:
    """Whether the column is a quantity with a few stray words, and not a set of codes."""
    words, rows = counts.keys() - numbers, sum(counts[value] for value in numbers)
    if len(numbers) <= _FEW_NUMBERS:
        return rows > counts.total() / 2 and all(counts[word] < MIN_ROWS for word in words)
    if sum(bool(_CODE.fullmatch(word)) for word in words) >= _SOME_CODES:
        return False
    # Even in most rows, a word such as "Exempt" makes no category of many rare numbers.
    return rows > counts.total() / 2 or (len(words) <= 2 and rows < MIN_ROWS * len(numbers))
