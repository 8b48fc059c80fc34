"""The lines of the points table, as conditions on the columns that the query has read.

The bin of each value that the query names is asked of the model's own encoder.
"""

from __future__ import annotations

import math
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...model.card import Binning
from ...model.column import Column
from ...model.encoder import RARE, Feature
from ...model.factors import OTHER
from .cells import Cells, equals, over, under
from .text import spellings_of, words_of
from .writing import ELSE


class Branch(NamedTuple):
    """A condition, and the bin of the rows that meet it.

    Attributes:
        bin: None for a value that the model refuses to read.
        example: A value that meets it, as `Factor.decode` gives one. None for a blank.
    """

    condition: str
    bin: int | None
    example: Any = None


def branches_of(cells: Cells, binning: Binning) -> list[Branch]:
    """The conditions that put a row in these bins. The first that holds counts.

    The first is always that the value is missing.
    """
    feature = cells.model.encoder.features[binning.positions[0]]
    text = cells.read(feature.column)
    column = cells.columns[feature.column]
    if feature.form not in ("number", "category", "digits", "days_after"):
        raise InputError(f"SQL cannot give the {feature.form} of {column.name!r}.")
    blank = Branch(is_blank(cells, feature), _bin(cells, binning, column.coerce([None])))
    if column.kind in ("number", "date"):
        return [blank, *_by_amount(cells, binning, feature)]
    if feature.form == "digits":
        point = f"CASE WHEN {text} LIKE '%.0' OR {text} LIKE '%.00' THEN '.' ELSE '' END"
        is_no_code = Branch(f"{_without_digits(text)} <> {point}", blank.bin, OTHER)
        return [blank, is_no_code, *_ranges(column, cells.dialect.as_double(text), binning.cuts)]
    if column.kind == "category":
        otherwise = Branch(ELSE, binning.by_code[RARE], OTHER)
        return [blank, *_by_text(cells, binning, column, otherwise.bin), otherwise]
    listed = [blank, *_by_text(cells, binning, column)]
    if not (column.order and column.order.decimal):
        return listed
    # SQL can place a plain number among the labels, but cannot parse a range.
    marks = "'', '.'" if column.order.decimal == "point" else "''"
    is_no_number = Branch(f"{_without_digits(text)} NOT IN ({marks})", None)
    starts = [column.order.starts[math.ceil(cut) - 1] for cut in binning.cuts]
    ranges = zip(
        _ranges(column, cells.dialect.as_double(text), starts),
        _ranges(column, text, binning.cuts),
        strict=True,
    )
    by_number = (by_rank._replace(condition=by_start.condition) for by_start, by_rank in ranges)
    return [*listed, is_no_number, *by_number]


def is_blank(cells: Cells, feature: Feature) -> str:
    """The condition that the feature's value is missing."""
    text = cells.read(feature.column)
    column = cells.columns[feature.column]
    if column.kind in ("number", "date"):
        return f"{_amount(cells, feature)} IS NULL"
    words = words_of(cells.model, column)
    blanks: list[str] = []
    known: list[str] = []
    for spelling in spellings_of(cells.dialect, column, words):
        is_missing = _example(column.coerce([spelling])) is None
        (blanks if is_missing else known).append(spelling)
    if not column.order:
        return f"{text} IN ({_listed(cells, blanks)})"
    # A word that has no place in the order counts as missing.
    is_unlisted = f"{text} NOT IN ({_listed(cells, known)})"
    if not column.order.decimal:
        return is_unlisted
    is_word = f"{_without_digits(text)} = {text} AND {is_unlisted}"
    return f"({text} IN ({_listed(cells, blanks)}) OR {is_word})"


def _amount(cells: Cells, feature: Feature) -> str:
    value = cells.read(feature.column)
    return f"({value} - {cells.read(feature.origin)})" if feature.origin else value


def _by_amount(cells: Cells, binning: Binning, feature: Feature) -> list[Branch]:
    column, value = cells.columns[feature.column], _amount(cells, feature)
    branches = []
    if column.ceiling is not None:
        branches.append(Branch(over(column, f"ABS({value})", column.ceiling), None))
    if codes := feature.codes:
        learnt = cells.model.encoder.features[binning.positions[-1]].categories[1:]
        named = sorted({*codes.values, *map(float, filter(None, learnt))})
        conditions = {code: equals(column, value, code) for code in named}
        if codes.low is not None:
            conditions[-math.inf] = under(column, value, codes.low)
        if codes.high is not None:
            conditions[math.inf] = over(column, value, codes.high)
        for code, condition in conditions.items():
            branches.append(Branch(condition, _bin(cells, binning, np.array([code])), code))
    return branches + _ranges(column, value, binning.cuts)


def _by_text(
    cells: Cells, binning: Binning, column: Column, otherwise: int | None = None
) -> list[Branch]:
    """The table's own words, and then their other spellings unless the last branch takes them."""
    words = words_of(cells.model, column)
    others = [each for each in spellings_of(cells.dialect, column, words) if each not in words]
    branches = []
    for spellings in (words, others):
        # A label that has no place in an order may share a bin with others, but not their reason.
        lines: dict[tuple[int, bool], list[str]] = defaultdict(list)
        for spelling in spellings:
            typed = column.coerce([spelling])
            if _example(typed) is not None:
                is_code = bool(column.codes and column.codes.holds(typed)[0])
                lines[_bin(cells, binning, typed), is_code].append(spelling)
        for (number, _), listed in sorted(lines.items()):
            if number != otherwise or spellings is words:
                condition = f"{cells.read(column.name)} IN ({_listed(cells, listed)})"
                branches.append(Branch(condition, number, _example(column.coerce(listed[:1]))))
    return branches


def _ranges(column: Column, value: str, cuts: Sequence[float]) -> list[Branch]:
    branches = [
        Branch(under(column, value, cut), number, math.nextafter(cut, -math.inf))
        for number, cut in enumerate(cuts)
    ]
    above = math.nextafter(max(cuts, default=0.0), math.inf)
    return [*branches, Branch(ELSE, len(cuts), above)]


def _without_digits(text: str) -> str:
    for digit in string.digits:
        text = f"REPLACE({text}, '{digit}', '')"
    return text


def _listed(cells: Cells, texts: Iterable[str]) -> str:
    return ", ".join(map(cells.dialect.literal, texts))


def _example(typed: NDArray[Any]) -> Any:
    """The one value of a coerced column; None if it is missing."""
    [value] = typed.tolist()
    return None if isinstance(value, float) and math.isnan(value) else value


def _bin(cells: Cells, binning: Binning, typed: NDArray[Any]) -> int:
    """The bin of a coerced column's one value. A date's is its days from the feature's origin."""
    features = cells.model.encoder.features
    row = np.zeros((1, len(features)))
    for position in binning.positions:
        feature = features[position]
        origin = {feature.origin: np.zeros(1)} if feature.origin else {}
        row[:, position] = feature.encode({feature.column: typed, **origin})
    return int(binning.of(row)[0])
