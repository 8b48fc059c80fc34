"""Which rows are sealed, and which fold holds out each of the others."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..fairness.counts import Bools, Floats, Groups, Ints
from ..fairness.power import default_share


@dataclass(frozen=True, eq=False)
class Split:
    development: Ints
    folds: Ints
    sealed: Ints  # one row of each sealed person
    vouching: Ints | None = None  # if no row is sealed: one row of each person


def split_rows(
    labels: Bools,
    groups: Groups,
    *,
    share: float | None,
    folds: int,
    seed: int,
    people: Ints | None = None,
    moments: Floats | None = None,
    seal: bool = True,
) -> Split:
    """Split by person, stratified by group and label; with `moments`, seal the latest people.

    `people` numbers each row's person from 0. The seed moves the folds and never the seal, so
    that running again cannot draw a luckier test.
    """
    people = np.arange(len(labels)) if people is None else people
    chosen = one_row_each(people)
    strata = labels[chosen].astype(np.int64)
    for codes in groups.codes[chosen].T:
        strata = pd.factorize(strata * (int(codes.max()) + 2) + codes + 1)[0]

    if moments is None:
        queue = np.argsort(_spread(strata), kind="stable")
    else:
        # By each person's first row, so that every sealed row is late. No time counts as early.
        first = pd.Series(moments).groupby(people).min().fillna(-np.inf).to_numpy()
        queue = np.argsort(first, kind="stable")[::-1]
    size = math.ceil(round(len(chosen) * (share or default_share(len(chosen))), 6)) * seal
    sealed, rest = queue[:size], np.sort(queue[size:])

    dealt = rest[np.lexsort((_lot(rest, 4 + seed), strata[rest]))]
    fold_of = np.full(len(chosen), -1)
    fold_of[dealt] = np.arange(len(dealt)) % folds
    development = np.flatnonzero(fold_of[people] >= 0)
    vouching = None if seal else np.sort(chosen)
    return Split(development, fold_of[people[development]], np.sort(chosen[sealed]), vouching)


def one_row_each(people: Ints) -> Ints:
    """The row that stands for each person, picked without regard to anything in it."""
    shuffled = np.argsort(_lot(np.arange(len(people)), 1), kind="stable")
    return shuffled[np.unique(people[shuffled], return_index=True)[1]]


def deal_folds(labels: Bools, groups: Groups, folds: int, seed: int) -> Ints:
    """A fold for each row, stratified by group and label."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = np.empty(len(labels), dtype=np.intp)
    order[np.lexsort((shuffled, labels, *groups.codes.T))] = np.arange(len(labels))
    return order % folds


def _spread(strata: Ints) -> Floats:
    """A place in [0, 1) for each, evenly spaced within every stratum.

    Any cut then takes its share of each stratum, and contains every smaller cut.
    """
    order = np.lexsort((_lot(np.arange(len(strata)), 2), strata))
    first, sizes = np.unique(strata, return_index=True, return_counts=True)[1:]
    rank = np.empty(len(strata))
    rank[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray((rank + _lot(first, 3)[strata]) / sizes[strata])


def _lot(positions: Ints, stream: int) -> Floats:
    """A fixed number in [0, 1) for each position.

    This is SplitMix64. NumPy's generators may change between versions, and the seal must not.
    """
    x = (positions.astype(np.uint64) + np.uint64(stream << 32)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((x ^ (x >> np.uint64(31))) >> np.uint64(11)) / 2**53)
