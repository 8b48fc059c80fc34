"""How people spread over some bins, and the population stability index between two spreads."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fairness.groups import Groups
from ..fairness.rates import NO_OUTCOME, Bools, Floats, Ints
from ..model.card import Binning
from ..model.encoder import MIN_ROWS, Encoder, Matrix
from ..model.schema import Typed

FEWEST_ROWS = 3 * MIN_ROWS  # whose spread is measured


class Observed(NamedTuple):
    """People as a model sees them."""

    matrix: Matrix  # the encoded features, in which a missing amount is still missing
    scores: Floats
    outcomes: Ints
    groups: Groups


class Spread(NamedTuple):
    """Each bin's share of everyone, or of one group.

    Attributes:
        rows: As many independent rows as the people are worth.
        shares: NaN for a bin of under ten people.
        slack: The share of people that may seem to have moved on like rows, whatever their number.
    """

    grouping: int | None
    group: int | None
    rows: float
    shares: tuple[float, ...]
    slack: float = 0

    def beside(self, now: Floats) -> Floats:
        """The shares, with a bin of under ten people as near to its share `now` as that allows."""
        return np.where(np.isnan(self.shares), np.minimum(now, MIN_ROWS / self.rows), self.shares)


@dataclass(frozen=True)
class Distribution:
    """The bins of a column, of the score, of the outcome or of a grouping, and who fell in them.

    Attributes:
        words: For each bin, what completes "the share ...".
        binning: Finds the bins in the matrix of features; or in a matrix of the score, the outcome
            or the groups' codes.
        spreads: Everyone's first, and then each group's that is large enough.
    """

    name: str
    subject: Literal["column", "score", "outcome", "group"]
    words: tuple[str, ...]
    binning: Binning
    spreads: tuple[Spread, ...] = ()

    def bins_of(self, people: Observed) -> Ints:
        """Each row's bin; negative for a row that is not counted, as one with no outcome is not."""
        if self.subject == "column":
            return self.binning.of(people.matrix)
        if self.subject == "score":
            return self.binning.of(people.scores.astype(float)[:, None])
        if self.subject == "outcome":
            return np.where(people.outcomes == NO_OUTCOME, -1, people.outcomes)
        codes = people.groups.codes[:, self.binning.positions[0]]
        return np.where(codes < len(self.words), codes, -1)


class Tally(NamedTuple):
    """Some people's exact shares of each bin, which are never stored."""

    rows: float
    shares: Floats
    people: Ints

    @classmethod
    def of(cls, bins: Ints, size: int, groups: Groups, among: Bools) -> Tally | None:
        """Tally the bins of the rows `among`. None if those people are too few."""
        rows = np.flatnonzero(among & (bins >= 0))
        if len(rows) < FEWEST_ROWS:
            return None
        bins = bins[rows].astype(np.intp)
        weights = np.ones(len(rows)) if groups.weights is None else groups.weights[rows]
        by_unit: NDArray[Any] = weights
        distinct = bins
        if groups.units is not None:
            units = groups.units[rows].astype(np.int64)
            by_unit, distinct = np.bincount(units, weights), np.unique(units * size + bins) % size
        # Kish's count: what the units are worth if each one's rows all agree.
        worth = float(by_unit.sum() ** 2 / (by_unit**2).sum())
        if worth < FEWEST_ROWS:
            return None
        shares = np.bincount(bins, weights, size) / weights.sum()
        return cls(worth, shares, np.bincount(distinct, minlength=size))

    @property
    def shown(self) -> Floats:
        """The shares, with NaN for a bin of under ten people."""
        return np.where(self.people < MIN_ROWS, math.nan, self.shares)


def stability_terms(then: Floats, now: Floats, rows: float) -> Floats:
    """Each bin's part of the population stability index: (now - then) * log(now / then).

    A bin that has emptied counts as holding half of one of the `rows`, or the index would be
    infinite.
    """
    now = np.where(now > 0, now, np.minimum(then, 0.5 / rows))
    is_filled = now > 0
    ratios = np.divide(now, then, out=np.ones(len(now)), where=is_filled)
    return np.asarray((now - then) * np.log(ratios))


def with_blanks(encoder: Encoder, numbers: Typed, matrix: Matrix) -> Matrix:
    """The encoded rows, with each amount that the encoder filled in missing again."""
    matrix = np.array(matrix, order="F")
    for position, feature in enumerate(encoder.features):
        if feature.fill is not None and feature.form in ("number", "days_after"):
            matrix[:, position] = replace(feature, fill=None).encode(numbers)
    return matrix
