"""Ordered categories, which a model reads as their ranks."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from . import coerce, ranges
from .numerals import Mark
from .parts import stored_as
from .ranges import Range

_LISTED = 8  # labels in a bin's words; more are given by the first and the last


@stored_as("ranking", "labels others decimal unit")
@dataclass(frozen=True)
class Ranking:
    """A column's labels, as the user wrote them.

    Attributes:
        labels: Lowest first. Their ranks are 0, 1, 2 and so on.
        others: Those that have no place in the order, such as "Exempt". They are the column's
            special codes -1, -2 and so on.
        decimal: The labels' decimal mark, if they are ranges and numbers. A range or number that
            is not listed then takes the rank of the label in which it begins, or of the one below.
        unit: That of those ranges, such as "year".
    """

    labels: tuple[str, ...]
    others: tuple[str, ...] = ()
    decimal: Mark | None = None
    unit: str = ""

    def rank(self, key: str | None) -> float:
        """The number that stands for a category's key; NaN if it is missing or has no place."""
        if key in self._ranks:
            return self._ranks[key]
        parsed = ranges.parse(key, self.decimal, self.unit) if key and self.decimal else None
        if parsed is None:
            return math.nan
        begins = parsed.low if math.isfinite(parsed.low) else parsed.high
        return float(bisect_right(self.starts, begins))

    def label(self, rank: float) -> str:
        return self.others[-1 - int(rank)] if rank < 0 else self.labels[int(rank)]

    def in_words(self, start: int, end: int) -> str:
        """The labels of the ranks from `start` to just before `end`."""
        first, last = self.labels[start], self.labels[end - 1]
        if not (self.decimal and self._ranges[end - 1].is_number):
            is_short = end - start <= _LISTED
            return "; ".join(self.labels[start:end]) if is_short else f"{first} through {last}"
        # The numbers up to the next label count as this one.
        if end == len(self.labels):
            return f"{first} or more" if start else "any amount"
        following = self.starts[end - 1]
        bound = f"{following:.12g}"
        if float(bound) < following:  # the next label leaves its start out, as ">20" does
            return f"{first} to {bound}" if start else f"up to {bound}"
        bound = self.labels[end] if self._ranges[end].is_number else bound
        return f"{first} to under {bound}" if start else f"under {bound}"

    @cached_property
    def starts(self) -> list[float]:
        """The least number of each rank but the first."""
        return [
            above.low if math.isfinite(above.low) else math.nextafter(below.high, math.inf)
            for below, above in pairwise(self._ranges)
        ]

    @cached_property
    def _ranges(self) -> Sequence[Range]:
        keys = (coerce.key(label) or "" for label in self.labels)
        parsed = (ranges.parse(key, self.decimal or "point", self.unit) for key in keys)
        return list(filter(None, parsed))

    @cached_property
    def _ranks(self) -> dict[str | None, float]:
        ranks = {coerce.key(label): float(rank) for rank, label in enumerate(self.labels)}
        return ranks | {coerce.key(label): -1.0 - place for place, label in enumerate(self.others)}
