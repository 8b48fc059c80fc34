"""Which categories are ordered: those that the `order` key lists, and ranges such as 520-580."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import get_args

import numpy as np
import pandas as pd

from ..errors import InputError
from ..fairness.rates import Ints
from ..model import coerce, ranges, summaries
from ..model.column import Codes, Column
from ..model.encoder import MAX_CATEGORIES, spelt
from ..model.numerals import Mark
from ..model.ranges import Range
from ..model.ranking import Ranking
from ..model.summaries import MIN_PEOPLE
from ..tables.kinds import as_text
from .group_values import count_people

_SAMPLE = 200  # values that are looked at before a whole column is
_MOST_RANGES = 100  # more are telephone numbers or the like
_HAS_DIGIT = re.compile(r"\d")


def find_order(cells: pd.Series, people: Ints | None) -> Ranking | None:
    """The order of a column of ranges, among which there may be plain numbers and a few words.

    `people` numbers the person of each cell, if any repeats.
    """
    if not _may_hold_ranges(cells):
        return None
    labels = _Labels(cells, people)
    readings = {}
    for mark in get_args(Mark):
        parsed = _ranges_of(labels.rows, mark)
        if _are_apart(parsed.values()):
            readings[mark] = parsed
    if not readings:
        return None
    mark = max(readings, key=lambda mark: len(readings[mark]))
    spans = readings[mark]

    # One odd cell such as 12-15 among codes is likelier a slip than a band.
    shared = set(labels.shared)
    bands = (span for key, span in spans.items() if key in shared or _is_open(span))
    if 2 * len(spans) < len(labels.rows) or all(span.is_number for span in bands):
        return None

    steps = {labels.written[key]: spans[key] for key in labels.shared if key in spans}
    steps |= _steps_among_rare_numbers(labels, spans, mark, steps.values())
    if len(steps) < 2:
        return None
    ascending = sorted(steps, key=lambda label: (steps[label].high, steps[label].low, label))
    return Ranking(tuple(ascending), labels.beside(spans), mark, steps[ascending[0]].unit)


def declared_order(
    name: str, declared: Sequence[str], cells: pd.Series, people: Ints | None, notes: list[str]
) -> Ranking:
    """The order that the user gives. The column's other common labels stand outside it."""
    keys = [coerce.key(label) or "" for label in declared]
    if "" in keys or len(set(keys)) < len(keys):
        raise InputError(f"The order of {name!r} must name each label once, and no missing value.")
    labels = _Labels(cells, people)
    order = Ranking(tuple(declared))
    if mark := next((mark for mark in get_args(Mark) if _are_ascending(keys, mark)), None):
        order = replace(order, decimal=mark, unit=_unit_of(keys, mark))
    placed = [key for key in labels.rows if not math.isnan(order.rank(key))]
    if not placed:
        raise InputError(f"No row of {name!r} has any of the labels that its order lists.")
    if absent := [label for label, key in zip(declared, keys, strict=True) if key not in placed]:
        notes.append(f"The order of {name!r} lists {_quoted(absent)}, which no row has.")
    if others := labels.beside(placed):
        notes.append(f"The order of {name!r} lacks {_quoted(others)}, so no direction holds there.")
    return replace(order, others=others)


def as_ordered(column: Column, order: Ranking | None) -> Column:
    """The column with this order, if there is one. The labels outside it are special codes."""
    if order is None:
        return column
    codes = Codes(tuple(np.arange(-len(order.others), 0.0).tolist())) if order.others else None
    return replace(column, kind="ordered", order=order, codes=codes)


class _Labels:
    """A column's categories, by the key that they are compared by.

    `rows` counts each one's rows, and `written` has its commonest spelling. `shared` lists those
    that ten people have, and `rare` the others.
    """

    def __init__(self, cells: pd.Series, people: Ints | None) -> None:
        text = as_text(cells)
        spellings = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        key_of = {spelling: coerce.key(spelling) for spelling in spellings.index}
        self.rows: Counter[str] = Counter()
        self.written: dict[str, str] = {}
        for spelling, rows in spellings.items():
            if key := key_of[spelling]:
                self.rows[key] += rows
                self.written.setdefault(key, " ".join(str(spelling).split()))
        codes, keys = pd.factorize(text.map(key_of), use_na_sentinel=False)
        holders = dict(zip(keys, count_people(codes, people, len(keys)), strict=True))
        common = (key for key, _ in self.rows.most_common() if holders[key] >= MIN_PEOPLE)
        self.shared = list(common)[:MAX_CATEGORIES]
        self.rare = [key for key in self.rows if holders[key] < MIN_PEOPLE]

    def beside(self, placed: Collection[str]) -> tuple[str, ...]:
        """The labels that ten people share, apart from those with these keys."""
        return tuple(self.written[key] for key in sorted(self.shared) if key not in placed)


def _may_hold_ranges(cells: pd.Series) -> bool:
    """Whether a sample of the values has ranges. It saves parsing every name or code."""
    values = as_text(cells).value_counts().index
    others = [value for value in values if not coerce.is_plain_number(value)]
    with_digits = [value for value in others if _HAS_DIGIT.search(value)][:_SAMPLE]
    keys = filter(None, map(coerce.key, with_digits))
    spans = (ranges.parse(key, "point") or ranges.parse(key, "comma") for key in keys)
    return 0 < sum(not span.is_number for span in spans if span) <= _MOST_RANGES


def _ranges_of(keys: Collection[str], mark: Mark) -> dict[str, Range]:
    """The keys that are ranges or numbers, in one unit.

    A number inside a range, such as 8888 beside ">74", is a code and is left out. 0 is an amount.
    """
    unit = _unit_of(keys, mark)
    parsed = {key: span for key in keys if (span := ranges.parse(key, mark, unit))}
    wide = [span for span in parsed.values() if not span.is_number]

    def is_code(number: float) -> bool:
        return number != 0 and any(span.low < number < span.high for span in wide)

    return {key: span for key, span in parsed.items() if not (span.is_number and is_code(span.low))}


def _unit_of(keys: Collection[str], mark: Mark) -> str:
    """The commonest unit of the keys that are ranges."""
    parsed = filter(None, (ranges.parse(key, mark) for key in sorted(keys)))
    units = Counter(span.unit for span in parsed if span.unit and not span.is_number)
    return max(units, key=units.__getitem__, default="")


def _is_open(span: Range) -> bool:
    return math.isinf(span.low) or math.isinf(span.high)


def _are_apart(spans: Collection[Range]) -> bool:
    """Whether no two overlap, as codes such as 1-3 and 2-4 would. ">7" may stand before ">8"."""
    ascending = sorted(set(spans), key=lambda span: (span.high, span.low))
    return all(
        below.high <= above.low
        or below.high == math.inf
        or (above.low == -math.inf and (below.low == -math.inf or below.is_number))
        for below, above in pairwise(ascending)
    )


def _are_ascending(keys: Sequence[str], mark: Mark) -> bool:
    spans = list(_ranges_of(keys, mark).values())
    is_sorted = spans == sorted(spans, key=lambda span: (span.high, span.low))
    return len(spans) == len(keys) and is_sorted and _are_apart(spans)


def _steps_among_rare_numbers(
    labels: _Labels, spans: Mapping[str, Range], mark: Mark, taken: Collection[Range]
) -> dict[str, Range]:
    """Round steps among numbers that too few people share to be stored, as measurements are."""
    rare = [spans[key] for key in labels.rare if key in spans and spans[key].is_number]
    steps = {}
    for number in summaries.quantiles(np.sort([span.low for span in rare])):
        digits = spelt(number).replace(".", "," if mark == "comma" else ".")
        step = Range(number, number, rare[0].unit)
        if not any(span.low <= number <= span.high for span in taken):
            steps[f"{digits} {step.unit}".strip()] = step
    return steps


def _quoted(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - 5} more" if len(labels) > 5 else ""
    return ", ".join(map(repr, labels[:5])) + more
