"""Which rows are sealed, and which fold holds out each of the others.

Random draws follow from each row's content, so that sorting a file changes no split.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..fairness.groups import Groups
from ..fairness.power import default_share
from ..fairness.rates import Bools, Floats, Ints
from ..tables.content import Contents, Hashes, combined, mix
from ..tables.reading import UNNAMED
from ..tables.records import fold

_TIE_BREAKERS = 4  # columns that order equal keys one by one; the rest do so together
_MOST_COLUMNS = 64  # that enter a row's key. Another number would move users' splits.


@dataclass(frozen=True, eq=False)
class Split:
    """The positions of the development rows, the fold of each, and the sealed rows."""

    development: Ints
    folds: Ints
    sealed: Ints  # empty if the evidence is cross-fitted


def split_rows(
    outcomes: Ints | Bools,
    groups: Groups,
    *,
    share: float | None,
    folds: int,
    seed: int,
    keys: Hashes | None = None,
    moments: Floats | None = None,
    seal: bool = True,
) -> Split:
    """Split by unit, stratified by group and outcome; with `moments`, seal the latest units.

    The draws follow from the rows' `keys`, by default their positions. The seed moves the folds
    and never the seal, so that running again cannot draw a luckier test.
    """
    keys = np.arange(len(outcomes), dtype=np.uint64) if keys is None else keys
    chosen = np.arange(len(outcomes)) if groups.units is None else one_row_each(groups.units, keys)
    people = chosen if groups.units is None else groups.units
    keys = keys[chosen]
    strata = _strata(outcomes, groups, chosen)

    unsealed = np.arange(len(chosen))
    if seal:
        order = [_spread(strata, keys)]
        if moments is not None:
            # By each person's first row, so that every sealed row is late. No time counts as early.
            order.append(-pd.Series(moments).groupby(people).min().fillna(-np.inf).to_numpy())
        share = share or default_share(len(chosen))
        size = math.ceil(round(len(chosen) * share, 6))
        unsealed = np.lexsort(order)[size:]

    dealt = unsealed[np.lexsort((uniform(keys[unsealed], 4 + seed), strata[unsealed]))]
    fold_of = np.full(len(chosen), -1)
    fold_of[dealt] = np.arange(len(dealt)) % folds
    development = np.flatnonzero(fold_of[people] >= 0)
    sealed = np.flatnonzero(fold_of[people] < 0)
    return Split(development, fold_of[people[development]], sealed)


def _strata(outcomes: Ints | Bools, groups: Groups, rows: Ints) -> Ints:
    """A number for each of these rows' combination of outcome, groups and `--within` stratum."""
    columns = list(groups.codes[rows].T)
    if groups.strata is not None:
        columns.append(groups.strata[rows])
    strata = outcomes[rows].astype(np.int64)
    for codes in columns:
        strata = pd.factorize(strata * (int(codes.max()) + 2) + codes + 1, sort=True)[0]
    return strata


def one_row_each(people: Ints, keys: Hashes | None = None) -> Ints:
    """The row that stands for each person, picked at random."""
    keys = np.arange(len(people), dtype=np.uint64) if keys is None else keys
    shuffled = np.argsort(uniform(keys, 1), kind="stable")
    return shuffled[np.unique(people[shuffled], return_index=True)[1]]


def deal_folds(labels: Bools, groups: Groups, folds: int, seed: int) -> Ints:
    """A fold for each row, stratified by group and label."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = np.empty(len(labels), dtype=np.intp)
    order[np.lexsort((shuffled, labels, *groups.codes.T))] = np.arange(len(labels))
    return order % folds


def _spread(strata: Ints, keys: Hashes) -> Floats:
    """A position in [0, 1) for each row, evenly spaced within every stratum.

    Any cut then takes its share of each stratum, and contains every smaller cut.
    """
    order = np.lexsort((uniform(keys, 2), strata))
    sizes = np.bincount(strata)
    starts = np.cumsum(sizes) - sizes
    rank = np.empty(len(strata))
    rank[order] = np.arange(len(strata)) - np.repeat(starts, sizes)
    offsets = uniform(keys[order[starts]], 3)
    return np.asarray((rank + offsets[strata]) / sizes[strata])


def uniform(keys: Hashes, stream: int) -> Floats:
    """A fixed pseudo-random number in [0, 1) for each key. Streams are independent."""
    return np.asarray((mix(keys, stream) >> np.uint64(11)) / 2**53)


def row_keys(contents: Contents, person: str | None = None) -> Hashes:
    """A key for each row: its values in the most varied columns, and its turn among equals.

    No two rows share a key, so draws are as good as independent whatever the rows hold. Few
    columns enter it, so that editing a cell or removing another column leaves nearly every key
    as it was.
    """
    enough = max(len(contents) // 2, 1)

    def priority(name: str) -> tuple[bool, bool, int, str]:
        # Rows are often numbered afresh, and a coarse count is steady under small edits.
        variety = min(contents[name].distinct, enough).bit_length()
        return name != person, contents[name].is_unique, -variety, fold(name)

    names = sorted(
        (name for name in contents.parser.table if not name.startswith(UNNAMED)), key=priority
    )
    names, keys = names[:_MOST_COLUMNS], np.zeros(len(contents), np.uint64)
    while names:
        name = names.pop(0)
        keys = mix(keys ^ contents[name].hashes)
        if name == person or len(pd.unique(keys)) >= enough:
            break
    tied = np.flatnonzero(pd.Series(keys).duplicated(keep=False))
    others = [contents[name].hashes[tied] for name in names]
    if len(others) > _TIE_BREAKERS:
        others[_TIE_BREAKERS:] = [combined(others[_TIE_BREAKERS:])]
    order = tied[np.lexsort([*reversed(others), keys[tied]])]
    turns = np.zeros(len(keys), np.uint64)
    turns[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return mix(keys + turns)
