"""The bins in which a column is described: a card's own, or else its tenths or common values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..model import summaries
from ..model.card import BY_AMOUNT, Binning
from ..model.encoder import AMOUNT, RARE, Encoder, Feature, Matrix
from ..model.model import Model
from ..model.points_table import bin_words

# These limits are conventions.
_RANGES = 10
_COMMON = 0.02  # of the rows; a category that has them gets a bin of its own
_SHORT_LIST = 12  # categories; in so short a list, a rare one gets its own bin too
_NAMED = 3  # of a bin's categories
# One month's file never has the year's mix of these, and no reader thinks of people by them.
_CALENDAR = ("month", "weekday")


class ColumnBins(NamedTuple):
    """One column's bins, each with a few words that describe it."""

    column: str
    binning: Binning
    words: tuple[str, ...]


def unfilled(model: Model) -> Model:
    """The model with an encoder that leaves a missing amount missing."""
    features = tuple(replace(feature, fill=None) for feature in model.encoder.features)
    return replace(model, encoder=Encoder(features))


def column_bins(model: Model, matrix: Matrix) -> list[ColumnBins]:
    """The card's bins of each column that has any, and ten or so for every other column.

    `matrix` is of the `unfilled` encoder. A missing amount that the card fills in gets a bin of
    its own, since a column that goes missing has changed, whatever it earns.
    """
    features, reader = model.encoder.features, unfilled(model)
    card_bins = []
    for binning in model.card.bins.columns if model.card else ():
        if binning.amount is not None and features[binning.amount].fill is not None:
            binning = replace(binning, missing=binning.size)
        if features[binning.positions[0]].form not in _CALENDAR:
            card_bins.append(_described(reader, binning))
    binned = {bins.column for bins in card_bins}
    return card_bins + [
        bins for bins in even_bins(reader, matrix, _RANGES) if bins.column not in binned
    ]


def even_bins(model: Model, matrix: Matrix, ranges: int) -> Iterator[ColumnBins]:
    """For each column of an `unfilled` model, its common categories, or about so many `ranges`."""
    features, done = model.encoder.features, set()
    for position, feature in enumerate(features):
        if feature.column in done or feature.form in (*_CALENDAR, "unread"):
            continue
        done.add(feature.column)
        if feature.levels:
            yield _described(model, _common_categories(position, feature, matrix[:, position]))
            continue
        cuts = _cuts(feature, matrix[:, position], ranges)
        binning = Binning(position, cuts, missing=len(cuts) + 1)
        if feature.codes:
            binning = _with_codes(binning, position + 1, features[position + 1])
        yield _described(model, binning)


def _described(model: Model, binning: Binning) -> ColumnBins:
    column = model.encoder.features[binning.positions[0]].column
    return ColumnBins(column, binning, tuple(map(shortened, bin_words(model, binning))))


def shortened(words: str) -> str:
    """A bin's words, with only the first few of a long list of categories."""
    names = words.split("; ")
    if len(names) <= _NAMED + 1:
        return words
    return "; ".join([*names[:_NAMED], f"and {len(names) - _NAMED:,} more"])


def _common_categories(position: int, feature: Feature, codes: Matrix) -> Binning:
    """Bin 0 is for rare and new values, and the last for the other known ones, if any."""
    shares = np.bincount(codes.astype(np.intp), minlength=feature.levels) / len(codes)
    is_alone = (shares >= _COMMON) | (feature.levels <= _SHORT_LIST)
    is_alone[RARE] = True
    by_code = np.where(is_alone, np.cumsum(is_alone) - 1, is_alone.sum())
    return Binning(category=position, by_code=tuple(by_code.tolist()))


def _cuts(feature: Feature, values: Matrix, ranges: int) -> tuple[float, ...]:
    """Cut-offs that give no one's value away. A value that many share gets its own range."""
    values = summaries.ordered(values)
    typical = [value for value, _ in feature.typical]
    if not (typical and len(values)):
        return ()
    cuts = {typical[len(typical) * part // ranges] for part in range(1, ranges)}
    is_whole = bool((values == np.floor(values)).all())
    for value, slices in Counter(typical).items():
        if slices * ranges > len(typical):
            above = [value + 1] if is_whole else summaries.quantiles(values[values > value])[:1]
            cuts |= {value, *above}
    # Of two cuts with nobody between them, the second would only make an empty bin.
    rows_below = {int(np.searchsorted(values, cut)): cut for cut in sorted(cuts, reverse=True)}
    return tuple(cut for rows, cut in sorted(rows_below.items()) if 0 < rows < len(values))


def _with_codes(binning: Binning, position: int, codes: Feature) -> Binning:
    """The binning, with a bin added for each of the amount's special codes."""
    by_code = [binning.missing]
    for key in codes.categories:
        shared = {AMOUNT: BY_AMOUNT, None: binning.missing}
        by_code.append(shared.get(key, max(by_code) + 1))
    return replace(binning, category=position, by_code=tuple(by_code))
