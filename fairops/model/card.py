"""Scorecards: each column falls in one of a few bins, and the bins' values add up."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .encoder import Matrix
from .parts import stored_as

POINTS_PER_LOG_ODDS = 20 / math.log(2)  # 20 points double the odds
BY_AMOUNT = -1

Places = NDArray[np.intp]
_BLOCK = 4096  # rows at a time, which stay in the processor's cache


@stored_as("binning", "amount cuts missing category by_code")
@dataclass(frozen=True)
class Binning:
    """The bins of one column: the ranges of an amount, in order, then any others.

    Attributes:
        amount: The position in the matrix of a quantity. Each of `cuts` begins a range.
        missing: The bin of a missing amount.
        category: The position of a category, or of an amount's special codes.
        by_code: The bin of each of its codes, or `BY_AMOUNT`.
    """

    amount: int | None = None
    cuts: tuple[float, ...] = ()
    missing: int = 0
    category: int | None = None
    by_code: tuple[int, ...] = ()

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple(position for position in (self.amount, self.category) if position is not None)

    @property
    def ranges(self) -> int:
        return 0 if self.amount is None else len(self.cuts) + 1

    @cached_property
    def size(self) -> int:
        return max(len(self.cuts), self.missing, *self.by_code) + 1

    @cached_property
    def _arrays(self) -> tuple[Matrix, Places]:
        return np.array(self.cuts)[:, None], np.array(self.by_code, np.intp)

    def of(self, matrix: Matrix) -> Places:
        """Each row's bin."""
        cuts, by_code = self._arrays
        if self.amount is None:
            return by_code.take(matrix[:, self.category].astype(np.intp))
        values = np.ascontiguousarray(matrix[:, self.amount])
        bins = (values >= cuts).sum(axis=0, dtype=np.uint8).astype(np.intp)
        bins[np.isnan(values)] = self.missing
        if self.category is None:
            return np.asarray(bins)
        coded = by_code.take(matrix[:, self.category].astype(np.intp))
        return np.where(coded == BY_AMOUNT, bins, coded)


@stored_as("bins", "columns")
@dataclass(frozen=True)
class Bins:
    """The bins of all of a card's columns, numbered in one series."""

    columns: tuple[Binning, ...]

    @cached_property
    def spans(self) -> list[slice]:
        """Each column's part of the series."""
        ends = np.cumsum([0, *(column.size for column in self.columns)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def size(self) -> int:
        return sum(column.size for column in self.columns)

    def of(self, matrix: Matrix) -> Places:
        """By column and row, the number of the row's bin."""
        places = np.empty((len(self.columns), len(matrix)), np.intp)
        for start in range(0, len(matrix), _BLOCK):
            rows = slice(start, start + _BLOCK)
            for column_places, column, span in zip(places, self.columns, self.spans, strict=True):
                column_places[rows] = column.of(matrix[rows]) + span.start
        return places


@stored_as("card", "bins values base")
@dataclass(frozen=True, eq=False)
class Card:
    """A scorer that adds a value for each of a row's bins to `base`."""

    bins: Bins
    values: Matrix
    base: float = 0.0

    def raw(self, matrix: Matrix) -> Matrix:
        total = np.full(len(matrix), self.base)
        for start in range(0, len(matrix), _BLOCK):
            rows = slice(start, start + _BLOCK)
            for column, span in zip(self.bins.columns, self.bins.spans, strict=True):
                total[rows] += self.values[span].take(column.of(matrix[rows]))
        return total[:, None]
