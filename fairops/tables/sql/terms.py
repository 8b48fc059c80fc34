"""The lines of the points table, as conditions on the columns that the query has read.

The bin of each value that the query names is asked of the model's own encoder.
"""

from __future__ import annotations

import math
import string
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import CellError, InputError
from ...model.card import Binning
from ...model.column import Column
from ...model.comparison import OTHER
from ...model.encoder import RARE, Feature
from .cells import Cells, equals, over, under
from .text import other_spellings, words_of
from .writing import ELSE


class Branch(NamedTuple):
    """A condition, and the bin of the rows that meet it.

    Attributes:
        bin: None for a value that the model refuses to read.
        example: A value that meets it, as `Factor.decode` gives one. None if only a blank does.
    """

    condition: str
    bin: int | None
    example: Any = None


def branches_of(cells: Cells, binning: Binning) -> list[Branch]:
    """The conditions that put a row in these bins. The first that holds counts."""
    feature = cells.model.encoder.features[binning.positions[0]]
    value = cells.read(feature.column)
    column = cells.columns[feature.column]
    if feature.form not in ("number", "category", "digits", "days_after"):
        raise InputError(f"SQL cannot give the {feature.form} of {column.name!r}.")
    if feature.form == "digits":
        return _by_digits(cells, binning, column, value)
    if column.kind in ("category", "boolean"):
        return _by_text(cells, binning, column, value)
    return _by_amount(cells, binning, feature, _amount(cells, feature))


def is_blank(cells: Cells, feature: Feature) -> str:
    """The condition that the feature's value is missing."""
    text = cells.read(feature.column)
    column = cells.columns[feature.column]
    if column.kind in ("number", "date"):
        return f"{_amount(cells, feature)} IS NULL"
    spellings = other_spellings(cells.dialect, column, [])
    blanks = [each for each in spellings if _example(column.coerce([each])) is None]
    return f"{text} IN ({', '.join(map(cells.dialect.literal, blanks))})"


def _amount(cells: Cells, feature: Feature) -> str:
    value = cells.read(feature.column)
    return f"({value} - {cells.read(feature.origin)})" if feature.origin else value


def _by_amount(cells: Cells, binning: Binning, feature: Feature, value: str) -> list[Branch]:
    column = cells.columns[feature.column]
    origin = {feature.origin: np.zeros(1)} if feature.origin else {}

    def branch(condition: str, amount: float) -> Branch:
        typed = np.array([amount])
        number = _bin(cells, binning, {column.name: typed, **origin})
        return Branch(condition, number, _example(typed))

    branches = [branch(f"{value} IS NULL", math.nan)]
    if column.ceiling is not None:
        branches.append(Branch(over(column, f"ABS({value})", column.ceiling), None))
    if codes := feature.codes:
        learnt = cells.model.encoder.features[binning.positions[-1]].categories[1:]
        for code in sorted({*codes.values, *map(float, filter(None, learnt))}):
            branches.append(branch(equals(column, value, code), code))
        if codes.low is not None:
            branches.append(branch(under(column, value, codes.low), -math.inf))
        if codes.high is not None:
            branches.append(branch(over(column, value, codes.high), math.inf))
    return branches + _ranges(column, value, binning)


def _by_text(cells: Cells, binning: Binning, column: Column, text: str) -> list[Branch]:
    """The table's own words come first, and then their other spellings."""
    otherwise = None if column.kind == "boolean" else binning.by_code[RARE]
    words = [*words_of(cells.model, column), ""]
    others = set(other_spellings(cells.dialect, column, words)) - set(words)
    branches = []
    for spellings in (words, sorted(others)):
        literals, examples = defaultdict(list), {}
        for spelling in spellings:
            with suppress(CellError):
                typed = column.coerce([spelling])
                number = _bin(cells, binning, {column.name: typed})
                literals[number].append(cells.dialect.literal(spelling))
                if (example := _example(typed)) is not None:
                    examples[number] = example
        for number in sorted(literals):
            if number != otherwise or spellings is words:
                condition = f"{text} IN ({', '.join(literals[number])})"
                branches.append(Branch(condition, number, examples.get(number)))
    return [*branches, Branch(ELSE, otherwise, OTHER)]


def _by_digits(cells: Cells, binning: Binning, column: Column, text: str) -> list[Branch]:
    """Numbered codes, such as occupations, in ranges. 17.0 is the code 17."""
    feature = cells.model.encoder.features[binning.positions[0]]
    rest = text
    for digit in string.digits:
        rest = f"REPLACE({rest}, '{digit}', '')"
    point = f"CASE WHEN {text} LIKE '%.0' OR {text} LIKE '%.00' THEN '.' ELSE '' END"
    other = _bin(cells, binning, {column.name: column.coerce([None])})
    return [
        Branch(is_blank(cells, feature), other),
        Branch(f"{rest} <> {point}", other, OTHER),
        *_ranges(column, cells.dialect.as_double(text), binning),
    ]


def _ranges(column: Column, value: str, binning: Binning) -> list[Branch]:
    branches = [
        Branch(under(column, value, cut), number, math.nextafter(cut, -math.inf))
        for number, cut in enumerate(binning.cuts)
    ]
    above = math.nextafter(max(binning.cuts, default=0.0), math.inf)
    return [*branches, Branch(ELSE, len(binning.cuts), above)]


def _example(typed: NDArray[Any]) -> Any:
    """The one value of a coerced column; None if it is missing."""
    [value] = typed.tolist()
    return None if isinstance(value, float) and math.isnan(value) else value


def _bin(cells: Cells, binning: Binning, typed: dict[str, Any]) -> int:
    """The bin of one row."""
    features = cells.model.encoder.features
    row = np.zeros((1, len(features)))
    for position in binning.positions:
        row[:, position] = features[position].encode(typed)
    return int(binning.of(row)[0])
