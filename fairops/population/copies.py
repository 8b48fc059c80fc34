"""Copies of a row, told from different people who happen to be alike.

People who are alike in every feature still differ in label or group, about as often as people who
are nearly alike. Copies never differ. The two are told apart on the rarer rows, where chance
repeats are fewest, and what is found there says how many people the commoner rows stand for.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import pdtr

from ..fairness.counts import Bools, Floats, Ints
from ..tables.content import Content, Hashes, combined, mix, numbered
from .lots import lot

UNLIKELY = 1e-6  # a chance this small rules out coincidence, even among thousands of columns
_UNLIKELY_ONCE = 1e-4  # the same for one test of a table
_COPIED = 0.5  # equal rows that differ at most this often, beside near ones, are mostly copies
_FEW_PATTERNS = 100  # more repeating patterns would have passed the test, were they copies
_FEW_VOTES = 5  # rows of one pattern that count as evidence
_FREAK = 1e-4  # the chance, were the columns independent, of any such pair in the table
_RARITIES = 8  # bands of rows by how rare their values are
_CROWDED = (
    0.1  # where more rows than this share meet another by chance, equal rows are not all copies
)
_SORTED_BY = 16  # columns that put near rows side by side
_RUN = 20  # so many varied rows never come twice in the same order by chance
_MULTIPLES = 30  # so many different rows are not all multiples of one number by chance


def find_copies(columns: Sequence[Content], outcomes: Ints, keys: Hashes) -> Ints | None:
    """For each row, the row that it copies or else itself; None if there are no copies.

    `outcomes` numbers each row's label and groups together, and `columns` are the other columns.
    """
    columns = sorted((c for c in columns if c.distinct), key=lambda column: -column.distinct)
    alike = _patterns(columns)
    if alike is None:
        return None
    equal = numbered(alike.astype(np.int64) * (int(outcomes.max()) + 1) + outcomes)
    sizes = np.bincount(equal)
    if sizes.max() == 1:
        return None
    if (is_again := _in_repeated_run(equal)).any():
        kept = np.flatnonzero(~is_again)
        among = find_copies([column.take(kept) for column in columns], outcomes[kept], keys[kept])
        standing = np.empty(len(sizes), np.intp)
        standing[equal[kept]] = theirs = kept if among is None else kept[among]
        originals = standing[equal]
        originals[kept] = theirs
        return originals
    order = np.lexsort((lot(keys, 0), equal))
    starts = np.cumsum(sizes) - sizes
    first = order[starts]
    if times := _common_factor(sizes):
        people = np.maximum(sizes // times, 1)
    else:
        people = _people(columns, alike, outcomes, first, sizes, keys)
    if (people == sizes).all():
        return None
    own = equal[order]
    originals = np.empty(len(order), np.intp)
    originals[order] = order[starts[own] + (np.arange(len(order)) - starts[own]) % people[own]]
    return originals


def _patterns(columns: Sequence[Content]) -> Ints | None:
    """The same number for rows that are alike in all these columns; None if no two are."""
    if not columns:
        return None
    keys = np.zeros(len(columns[0].codes), np.uint64)
    for done, column in enumerate(columns, 1):
        keys = mix(keys ^ column.codes.astype(np.uint64))
        if done in (4, 16, len(columns)):
            patterns = numbered(keys)
            if patterns.max() + 1 == len(keys):
                return None
    return patterns


def _common_factor(sizes: Ints) -> int:
    """How many times the whole table was repeated, which shows even where every row is common."""
    if len(sizes) < _MULTIPLES:
        return 0
    factors = range(min(int(np.median(sizes)), 1000), 1, -1)
    return next((times for times in factors if (sizes % times == 0).mean() >= 0.95), 0)


def _in_repeated_run(equal: Ints) -> Bools:
    """Whether each row is in a run of varied rows that came before, as in a file added twice."""
    runs = len(equal) - _RUN + 1
    if runs < 2:
        return np.zeros(len(equal), bool)
    is_repeat = pd.Series(combined(equal[at : at + runs] for at in range(_RUN))).duplicated()
    starts = np.flatnonzero(is_repeat)
    # A sorted file repeats runs too, but only those of a few different rows.
    ordered = np.sort(equal[starts[:, None] + np.arange(_RUN)], axis=1)
    starts = starts[(np.diff(ordered, axis=1) > 0).sum(axis=1) >= _RUN * 3 // 4]
    found = np.zeros(len(equal), bool)
    found[starts[:, None] + np.arange(_RUN)] = True
    return found


def _people(
    columns: Sequence[Content], alike: Ints, outcomes: Ints, first: Ints, sizes: Ints, keys: Hashes
) -> Ints:
    """How many people each set of equal rows stands for. `first` is a row of each."""
    pattern = alike[first]
    rows = np.bincount(pattern, sizes)
    shuffled = np.argsort(lot(keys, 0))
    sample = shuffled[np.unique(alike[shuffled], return_index=True)[1]]
    # In a random order of each pattern's rows: how many would differ from the one before.
    differing = rows - np.bincount(pattern, sizes.astype(float) ** 2) / rows
    near = _differ_from_nearest(columns, outcomes, sample)
    if not differing.any() and pdtr(0, near @ np.minimum(rows - 1, _FEW_VOTES)) < UNLIKELY:
        return np.ones(
            len(sizes), np.intp
        )  # equal rows never differ, as among a few people's copies
    chance = np.zeros(len(sample))  # the log of each pattern's, were the columns independent
    for codes in (column.codes[sample] for column in columns):
        chance += np.log(np.bincount(codes)[codes] / len(sample))
    rank = np.argsort(np.lexsort((lot(keys[sample], 0), chance)))
    rare = rank < len(rank) / 2
    repeating = rare & (rows > 1)
    # Each pattern has one vote, or a few common ones in which outcomes hardly vary would decide.
    expected, found = near[repeating].sum(), (differing[repeating] / (rows[repeating] - 1)).sum()
    if found > _COPIED * expected or pdtr(found, expected) > _UNLIKELY_ONCE:
        # A few equal rows are still copies if their values could all but never meet by chance.
        is_freak = (chance + 2 * np.log(len(alike)) < np.log(_FREAK)) & (rows > 1)
        is_few = is_freak.sum() < _FEW_PATTERNS and not differing[is_freak].any()
        return np.where(is_freak[pattern] & is_few, 1, sizes)

    # A pattern has a row for each of its people and each copy, and only people differ.
    spare = rows[rare] - 1
    copied = max(1 - differing[rare].sum() / (near[rare] @ spare), 0)
    times = 1 + copied * spare.mean()
    bands = rank * _RARITIES // len(rank)
    is_mixed = np.bincount(pattern) > 1
    is_crowded = np.bincount(bands, is_mixed) > _CROWDED * np.bincount(bands, near)
    shares = np.floor(sizes / times + lot(keys[first], 3)).astype(np.intp)
    return np.where(is_crowded[bands[pattern]], np.clip(shares, 1, sizes), 1)


def _differ_from_nearest(columns: Sequence[Content], outcomes: Ints, rows: Ints) -> Floats:
    """For each of these rows, the share of a few rows much like it whose outcome differs."""
    order = np.lexsort([column.ranks[rows] for column in columns[-_SORTED_BY:]])
    ordered, differs = outcomes[rows[order]], np.empty(len(rows))
    differs[order] = np.mean([ordered != np.roll(ordered, by) for by in (-2, -1, 1, 2)], axis=0)
    return differs
