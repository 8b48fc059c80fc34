"""Cutting each column finely, at round numbers and without the labels.

A scorecard's bins are these slices joined (binning.py). Each slice holds ten people or more.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import numpy as np

from ..fairness.rates import Floats, Ints
from ..model.card import BY_AMOUNT, Binning
from ..model.encoder import Matrix
from ..model.summaries import MIN_PEOPLE, People, count_people
from .features import Features

MOST_SLICES = 40  # of one amount, roughly; a convention
# A table of points cannot well defend a weekday, and a text's place in the alphabet has no words.
_UNREAD = ("order", "month", "weekday", "code")


def slices_of(features: Features, among: Collection[int]) -> dict[int, tuple[float, ...]]:
    """For each amount among these positions, the cuts that slice it finely. No label enters."""
    columns = fine_columns(features, among)
    return {column.amount: column.cuts for column in columns if column.amount is not None}


def fine_columns(features: Features, among: Collection[int] | None) -> Iterator[Binning]:
    """The fine bins of each column that a card may read, or of those `among` some positions."""
    matrix, people = features.matrix, features.people
    described = features.encoder.features if features.encoder else ()
    codes = {
        feature.column: place for place, feature in enumerate(described) if feature.form == "code"
    }
    for position, levels in enumerate(features.levels):
        if described and described[position].form in _UNREAD:
            continue
        if among is not None and position not in among:
            continue
        if levels:
            sizes = people_by_bin(matrix[:, position].astype(np.intp), levels, people)
            enough = sizes >= MIN_PEOPLE
            by_code = (enough.cumsum() - 1).clip(0)
            by_code[~enough] = by_code[sizes.argmax()]
            yield Binning(category=position, by_code=tuple(by_code.tolist()))
        else:
            code = codes.get(described[position].column) if described else None
            yield _fine_amount(matrix, position, code, features.levels, people)


def _fine_amount(
    matrix: Matrix, position: int, code: int | None, levels: Sequence[int], people: People
) -> Binning:
    """Slice one amount finely, so that each slice holds ten people or more.

    A special code that ten people share has a bin of its own, and so have the blanks. Fewer blanks
    join the median's slice. `code` is the position of the amount's special codes, if it has any.
    """
    values = matrix[:, position]
    is_missing = np.isnan(values)
    present = values[~is_missing]
    if count_people(~is_missing, people) < MIN_PEOPLE:
        return Binning(position)
    cuts = np.array(_round_cuts(present))
    present_people = None if people is None else people[~is_missing]
    sizes = people_by_bin(np.searchsorted(cuts, present, "right"), len(cuts) + 1, present_people)
    # A small slice joins the one below it, or above it at the very bottom.
    enough = np.flatnonzero(sizes >= MIN_PEOPLE)
    kept = cuts[enough[1:] - 1]
    by_code, next_bin = [], len(kept) + 1
    for level in range(0 if code is None else levels[code]):
        rows = matrix[:, code] == level
        is_special = is_missing[rows].all() and count_people(rows, people) >= MIN_PEOPLE
        by_code.append(next_bin if is_special else BY_AMOUNT)
        if is_special:
            next_bin, is_missing = next_bin + 1, is_missing & ~rows
    if count_people(is_missing, people) < MIN_PEOPLE:
        next_bin = int(np.searchsorted(kept, np.median(present), "right"))
    return Binning(position, tuple(kept.tolist()), next_bin, code, tuple(by_code))


def people_by_bin(bins: Ints, count: int, people: People) -> Ints:
    """How many different people each bin holds."""
    if people is not None:
        bins = np.unique(people.astype(np.int64) * count + bins) % count
    return np.bincount(bins, minlength=count)


def _round_cuts(values: Floats) -> list[float]:
    """The roundest number in each of about forty slices."""
    ordered = np.sort(values)
    distinct, firsts, counts = np.unique(ordered, return_index=True, return_counts=True)
    # A value that many share, such as no capital gain, fills one slice and is cut off closely.
    heavy = counts > len(values) / 10
    mass = np.where(heavy, 0, counts).cumsum()
    slices = int(np.clip(mass[-1] // (2 * MIN_PEOPLE), 1, MOST_SLICES))
    shares = np.append((np.arange(slices) + 0.5) / slices, [0.002, 0.998]) * mass[-1]
    beside = np.append(firsts[heavy] - MIN_PEOPLE, (firsts + counts)[heavy] + MIN_PEOPLE - 1)
    marks = [
        distinct[heavy],
        distinct[np.searchsorted(mass, shares)],
        ordered.take(beside, mode="clip"),
    ]
    if len(distinct) <= MOST_SLICES:
        marks = [distinct]
    return [_roundest(*ends) for ends in pairwise(np.unique(np.concatenate(marks)).tolist())]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(largest, max(largest - 15, -300), -1):
        for unit in (5, 1):
            nearest = round((low + high) / 2 / (unit * 10.0**power))
            for multiple in (nearest, nearest + 1):
                if low < (cut := float(f"{multiple * unit}e{power}")) <= high:
                    return cut
    return high
