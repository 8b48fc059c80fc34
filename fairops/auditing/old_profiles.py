"""The distributions of versions that releases 0.1.0 to 0.3.0 stored. Their shares are rough."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from ..fairness.rates import Tally
from ..model.card import Binning
from ..model.encoder import MIN_ROWS, RARE, Encoder, Feature
from .stability import Distribution, Spread

Stored = dict[str, Any]

_MOST_CATEGORIES = 20  # of a column, that those releases kept a share for
_RANGES = 5  # rough shares bear few bins


def from_ranges(stored: Stored, encoder: Encoder) -> tuple[Distribution, ...]:
    """Read a profile of format 1 or 2, which knew each of its shares to within ten people.

    An amount's shares were those at or under each cut, and then the share that was missing.
    """
    distributions = []
    numbered = enumerate(stored["shares"])
    for _, items in groupby(numbered, lambda item: (item[1]["source"], item[1]["position"])):
        numbers, shares = map(list, zip(*items, strict=True))
        if shares[-1]["test"] == "missing":
            kept = [*_evenly(len(shares) - 1), len(shares) - 1]
            numbers, shares = (
                [numbers[position] for position in kept],
                [shares[position] for position in kept],
            )
        distribution = _described(shares, encoder)
        spreads = [_spread(part, numbers, shares, distribution) for part in stored["parts"]]
        distributions.append(replace(distribution, spreads=tuple(filter(None, spreads))))
    return tuple(distributions)


def from_typical_values(encoder: Encoder, rows: int) -> tuple[Distribution, ...]:
    """Rebuild distributions from the typical values in an encoder. None is by group."""
    return tuple(
        distribution
        for position, feature in enumerate(encoder.features)
        for distribution in _typical(position, feature, rows)
    )


def _typical(position: int, feature: Feature, rows: int) -> Iterator[Distribution]:
    values, shares = np.reshape(sorted(feature.typical), (-1, 2)).T
    if feature.form == "category" and len(feature.categories) < _MOST_CATEGORIES:
        by_code = np.bincount(values.astype(np.intp), shares, feature.levels)
        spread = Spread(None, None, rows, _without_few(by_code, rows))
        words = ("with a rare or new value", *map(_with, feature.categories))
        binning = Binning(category=position, by_code=tuple(range(feature.levels)))
        yield Distribution(feature.column, "column", words, binning, (spread,))
    elif feature.form in ("number", "days_after") and len(values):
        distinct = sorted({float(f"{value:.9g}") for value in values})
        middles = [float(f"{(low + high) / 2:.4g}") for low, high in pairwise(distinct)]
        marks = sorted({middles[position] for position in _evenly(len(middles))})
        by_bin = np.bincount(np.searchsorted(marks, values), shares, len(marks) + 1)
        # Each typical value stands for a slice of the people, and a cut may lie inside a slice.
        spread = Spread(None, None, rows, _without_few(by_bin, rows), float(shares.max()))
        binning = Binning(position, _just_above(marks), missing=-1)
        yield Distribution(feature.column, "column", _range_words(marks), binning, (spread,))


def _described(shares: list[Stored], encoder: Encoder) -> Distribution:
    name, position = shares[0]["column"], shares[0]["position"]
    words = tuple(share["words"] for share in shares)
    if shares[0]["source"] == "label":
        return Distribution(name, "outcome", ("with the unfavourable label", *words), Binning())
    if shares[0]["source"] == "group":
        return Distribution(name, "group", words, Binning(category=position))
    if shares[-1]["test"] == "missing":
        marks = [share["mark"] for share in shares[:-1]]
        binning = Binning(position, _just_above(marks), missing=len(marks) + 1)
        return Distribution(name, "column", (*_range_words(marks), words[-1]), binning)
    by_code = np.full(encoder.features[position].levels, len(shares))
    by_code[[int(share["mark"]) for share in shares]] = range(len(shares))
    binning = Binning(category=position, by_code=tuple(by_code.tolist()))
    return Distribution(name, "column", (*words, "with a less common value"), binning)


def _spread(
    part: Stored, numbers: list[int], shares: list[Stored], distribution: Distribution
) -> Spread | None:
    rows = np.array(part["rows"])[numbers]
    if not rows.all():
        return None
    middles = (np.array(part["low"])[numbers] + np.array(part["high"])[numbers]) / 2
    slack = len(distribution.words) * MIN_ROWS / rows.min() / 2
    if distribution.subject == "outcome":
        by_bin = np.array([1 - middles[0], middles[0]])
    elif distribution.subject == "group":
        by_bin = middles
    elif shares[-1]["test"] == "missing":
        missing = middles[-1]
        by_bin = np.append(np.diff([0, *middles[:-1], 1]) * (1 - missing), missing)
    else:
        by_bin = np.append(middles, 1 - middles.sum())
        if len(shares) > _MOST_CATEGORIES:
            slack += next(share.get("slack", 0) for share in shares if share["mark"] == RARE)
    worth = float(rows.max())
    return Spread(part["grouping"], part["group"], worth, _without_few(by_bin, worth), float(slack))


def _evenly(cuts: int) -> range:
    """The places of a few of so many cuts."""
    step = max(math.ceil((cuts + 1) / _RANGES), 1)
    return range(step - 1, cuts, step)


def _just_above(marks: Sequence[float]) -> tuple[float, ...]:
    """Turn marks, which were the tops of ranges, into cuts, which are the bottoms of the next."""
    return tuple(math.nextafter(mark, math.inf) for mark in marks)


def _range_words(marks: Sequence[float]) -> tuple[str, ...]:
    ends = [f"{mark:,.10g}" for mark in marks]
    if not ends:
        return ("with an amount",)
    between = [f"over {low} and up to {high}" for low, high in pairwise(ends)]
    return f"at or under {ends[0]}", *between, f"over {ends[-1]}"


def _with(category: str | None) -> str:
    return "with no value" if category is None else f"with {category!r}"


def _without_few(shares: Tally, rows: float) -> tuple[float, ...]:
    return tuple(np.where(shares * rows < MIN_ROWS, np.nan, shares).tolist())
