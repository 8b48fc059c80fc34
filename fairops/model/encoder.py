"""Typed columns to one compact matrix: numbers as they are, categories as codes."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import numerals, summaries
from .coerce import array_of
from .column import Codes
from .parts import stored_as
from .ranking import Ranking
from .schema import Column, Typed
from .summaries import MIN_PEOPLE, People, count_people

MIN_ROWS = MIN_PEOPLE  # the same floor, where each row is another person
MAX_CATEGORIES = 4096  # that one feature stores; any others count as rare
MANY_CATEGORIES = 50  # with more, a category also enters by its order; a convention
RARE = 0  # the code of rare and unseen categories
AMOUNT = "an amount"  # the first category of the form "code"

Matrix = NDArray[np.float64]
_TYPICAL_VALUES = 20  # the commonest categories whose shares are stored
_DIGITS = re.compile(r"[0-9]+(\.00?)?")
_LARGEST = 1e30  # leaves room to square in float64, and fits in float32


@stored_as("feature", "column form categories origin typical fill codes usual order")
@dataclass(frozen=True)
class Feature:
    """One column of the matrix, made from the user's `column`.

    A number with special codes makes two. Its "number" is missing where a code stands. Its "code"
    is a category: `AMOUNT`, and then each code, or blank, that ten people share.

    So does a long list of categories. Its second is their "digits" as a number if they are
    numbered, and else their "order" in the alphabet.

    Ordered categories make a "number" of their ranks. A feature that is "unread" has no column and
    is always 0: it only holds a place in the matrix.
    """

    column: str
    form: Literal[
        "number", "code", "category", "digits", "order", "month", "weekday", "days_after", "unread"
    ]
    categories: tuple[str | None, ...] = ()  # commonest first; the first has code 1
    origin: str | None = None  # the date column that `days_after` counts from
    # Pairs of an encoded value and its share: the common codes, or else quantiles.
    typical: tuple[tuple[float, float], ...] = ()
    fill: float | None = None  # stands for a missing quantity in training, if few were missing
    codes: Codes | None = None  # the column's
    usual: tuple[float, float] | None = None  # a number outside is read as it is, and reported
    order: Ranking | None = None  # the column's, which gives the label of each rank and code

    @property
    def levels(self) -> int:
        """How many codes there are; 0 for a quantity."""
        return len(self.categories) + 1 if self.form in ("category", "code") else 0

    @property
    def median(self) -> float | None:
        """The median of a quantity's training values; None for a category."""
        if self.levels or not self.typical:
            return None
        middle = len(self.typical) // 2
        low, high = self.typical[-1 - middle][0], self.typical[middle][0]
        # Half-way between two whole numbers, such as no and yes, may be no value of the column's.
        if low.is_integer() and high.is_integer():
            return float((low + high) // 2)
        return (low + high) / 2

    def code_name(self, key: str) -> str:
        """One of the special codes in `categories`, as the user writes it."""
        return self.order.label(float(key)) if self.order else key

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {category: code for code, category in enumerate(self.categories, RARE + 1)}

    @cached_property
    def _ordered(self) -> list[str]:
        return sorted(_sortable(key) for key in self.categories if key is not None)

    @cached_property
    def _by_number(self) -> dict[float, list[tuple[str, str]]]:
        """The categories that spell a number, each with its unit, by that number."""
        by_number: dict[float, list[tuple[str, str]]] = {}
        for key in filter(None, self.categories):
            if spelt := _spelt_number(key):
                by_number.setdefault(spelt[0], []).append((key, spelt[1]))
        return by_number

    def _known(self, key: str | None) -> str | None:
        """The category that a key stands for: 1234 for 01234, or 36 for 36 months.

        Spreadsheets and CSV readers drop zeros, and forms drop units.
        """
        if key is None or key in self._codes or not self._by_number:
            return key
        number, unit = _spelt_number(key) or (np.nan, "")
        matches = [
            category
            for category, category_unit in self._by_number.get(number, ())
            if unit in ("", category_unit)
        ]
        return matches[0] if len(matches) == 1 else key

    def _code(self, key: str | None) -> int:
        return self._codes.get(self._known(key), RARE)

    def _place(self, key: str | None) -> float:
        """A category's place in the alphabet, among those that the encoder knows."""
        key = self._known(key)
        return np.nan if key is None else float(bisect_left(self._ordered, _sortable(key)))

    def encode(self, typed: Typed) -> NDArray[Any]:
        if self.form == "category":
            return array_of(self._code, typed[self.column], self.column, np.intp)
        if self.form == "code":
            keys, rows = _code_keys(typed[self.column], self.codes)
            return np.array([self._codes.get(key, RARE) for key in keys], np.intp)[rows]
        values = self._quantity(typed)
        return values if self.fill is None else np.where(np.isnan(values), self.fill, values)

    def _quantity(self, typed: Typed) -> Matrix:
        values = typed[self.column]
        if self.codes:
            return np.where(self.codes.holds(values), np.nan, values)
        if self.form == "digits":
            return array_of(_digits, values, self.column)
        if self.form == "order":
            return array_of(self._place, values, self.column)
        if self.form == "weekday":
            return (values + 3) % 7  # 1970 began on a Thursday
        if self.form == "month":
            months = np.nan_to_num(values).astype("datetime64[D]").astype("datetime64[M]")
            return np.where(np.isnan(values), np.nan, months.astype(np.int64) % 12)
        return values if self.origin is None else np.asarray(values - typed[self.origin])


@stored_as("encoder", "features")
@dataclass(frozen=True)
class Encoder:
    """The features that make up the matrix, one for each of its columns."""

    features: tuple[Feature, ...]

    @classmethod
    def fit(cls, columns: Sequence[Column], typed: Typed, people: People = None) -> Encoder:
        dates = [column.name for column in columns if column.kind == "date"]
        features: list[Feature] = []
        for column in columns:
            name = column.name
            if column.kind == "category":
                common = _common(typed[name], people)
                features.append(Feature(name, "category", common))
                if len(common) > MANY_CATEGORIES:
                    # Long lists of codes, such as postcodes and occupations, put like beside like.
                    is_numbered = not np.isnan([_digits(key) for key in common if key]).any()
                    features.append(
                        Feature(name, "digits") if is_numbered else Feature(name, "order", common)
                    )
            elif column.kind == "date":
                # Tomorrow's dates lie outside any range seen, so no absolute time is a feature.
                features += [Feature(name, "month"), Feature(name, "weekday")]
                if name != dates[0]:
                    features.append(Feature(name, "days_after", origin=dates[0]))
            else:
                features.append(Feature(name, "number", codes=column.codes, order=column.order))
                if column.codes:
                    keys, rows = _code_keys(typed[name], column.codes)
                    common = _common(np.array(keys, object)[rows], people)
                    common = (AMOUNT, *(key for key in common if key != AMOUNT))
                    features.append(replace(features[-1], form="code", categories=common))
        sample = summaries.one_each(people)
        return cls(tuple(_fitted(feature, typed, people, sample) for feature in features))

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple(feature.levels for feature in self.features)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The user's columns that it reads."""
        return tuple(
            dict.fromkeys(feature.column for feature in self.features if feature.form != "unread")
        )

    def reading(self, columns: Collection[str]) -> Encoder:
        """The encoder of a matrix of the same width that needs only these columns."""
        features = []
        for feature in self.features:
            is_read = feature.column in columns and (feature.origin or feature.column) in columns
            features.append(feature if is_read else Feature("", "unread"))
        return Encoder(tuple(features))

    def encode(self, typed: Typed, places: Mapping[str, NDArray[np.intp]] | None = None) -> Matrix:
        """The matrix of these typed columns.

        For a column that is in `places`, `typed` holds only its distinct values, and `places` gives
        each row's position among them.
        """
        places, first = places or {}, self.columns[0]
        shape = len(places.get(first, typed[first])), len(self.features)
        matrix = np.empty(shape, order="F" if places else "C")  # scorers read a column at a time
        for position, feature in enumerate(self.features):
            if feature.form == "unread":
                matrix[:, position] = 0
            else:
                matrix[:, position] = feature.encode(typed)[places.get(feature.column, ...)]
        return matrix.clip(-_LARGEST, _LARGEST, out=matrix)


def spelt(number: float) -> str:
    """A special code as a category's key, such as "-7"."""
    return np.format_float_positional(number + 0.0, trim="-")


def _code_keys(values: Matrix, codes: Codes | None) -> tuple[list[str | None], NDArray[np.intp]]:
    """The keys of the form "code", and each row's position among them."""
    is_code = (codes or Codes()).holds(values)
    distinct_codes, places = np.unique(values[is_code], return_inverse=True)
    rows = np.isnan(values).astype(np.intp)
    rows[is_code] = 2 + places
    return [AMOUNT, None, *map(spelt, distinct_codes)], rows


def _spelt_number(key: str) -> tuple[float, str] | None:
    """The number in a category's key, without regard to its unit, and that unit."""
    numeral = numerals.parse(key.removesuffix(numerals.PERCENT))
    if numeral is None or numeral.is_ambiguous:
        return None
    number = next(iter(numeral.values.values()))
    unit = numerals.PERCENT if key.endswith(numerals.PERCENT) else numeral.unit
    return (number, unit) if abs(number) < 2**53 else None  # longer codes would run together


def _fitted(
    feature: Feature, typed: Typed, people: People, sample: NDArray[np.intp] | slice
) -> Feature:
    """The feature with its typical values, and a quantity's usual range and fill for blanks."""
    values = feature.encode(typed)
    if feature.levels:
        sizes = np.bincount(values)
        top = np.argsort(-sizes, kind="stable")[:_TYPICAL_VALUES]
        shares = ((float(code), float(sizes[code] / sizes[top].sum())) for code in top)
        return replace(feature, typical=tuple(shares))
    amounts = summaries.ordered(values[sample].clip(-_LARGEST, _LARGEST))
    medians = summaries.quantiles(amounts)
    if feature.form == "number" and medians:
        feature = replace(feature, usual=summaries.usual(amounts, _LARGEST))
    feature = replace(feature, typical=tuple((median, 1 / len(medians)) for median in medians))
    if count_people(np.isnan(values), people) >= MIN_PEOPLE:
        return feature
    return replace(feature, fill=feature.median)


def _digits(key: str | None) -> float:
    return float(key) if key and _DIGITS.fullmatch(key) else np.nan


def _sortable(key: str) -> str:
    return key.zfill(20) if key.isdigit() else key


def _common(keys: NDArray[Any], people: People) -> tuple[str | None, ...]:
    """The categories that ten people or more share, commonest first."""
    rows = sharing = Counter(keys.tolist())
    if people is not None:
        sharing = Counter(key for key, _ in set(zip(keys.tolist(), people.tolist(), strict=True)))
    frequent = [key for key, size in sharing.items() if size >= MIN_PEOPLE]
    return tuple(sorted(frequent, key=lambda key: (-rows[key], key or ""))[:MAX_CATEGORIES])
