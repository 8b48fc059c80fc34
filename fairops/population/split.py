"""Which rows are sealed, and which fold holds out each of the others."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..fairness.groups import Groups
from ..fairness.power import default_share
from ..fairness.rates import Bools, Floats, Ints
from ..tables.content import Hashes
from .lots import lot


@dataclass(frozen=True, eq=False)
class Split:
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

    Lots are drawn from the rows' `keys`, by default their positions. The seed moves the folds and
    never the seal, so that running again cannot draw a luckier test.
    """
    keys = np.arange(len(outcomes), dtype=np.uint64) if keys is None else keys
    chosen = np.arange(len(outcomes)) if groups.units is None else one_row_each(groups.units, keys)
    people = chosen if groups.units is None else groups.units
    keys, strata = keys[chosen], outcomes[chosen].astype(np.int64)
    within = [] if groups.strata is None else [groups.strata[chosen]]
    for codes in (*groups.codes[chosen].T, *within):
        strata = pd.factorize(strata * (int(codes.max()) + 2) + codes + 1, sort=True)[0]

    rest = np.arange(len(chosen))
    if seal:
        order = [_spread(strata, keys)]
        if moments is not None:
            # By each person's first row, so that every sealed row is late. No time counts as early.
            order.append(-pd.Series(moments).groupby(people).min().fillna(-np.inf).to_numpy())
        size = math.ceil(round(len(chosen) * (share or default_share(len(chosen))), 6))
        rest = np.lexsort(order)[size:]

    dealt = rest[np.lexsort((lot(keys[rest], 4 + seed), strata[rest]))]
    fold_of = np.full(len(chosen), -1)
    fold_of[dealt] = np.arange(len(dealt)) % folds
    development = np.flatnonzero(fold_of[people] >= 0)
    return Split(development, fold_of[people[development]], np.flatnonzero(fold_of[people] < 0))


def one_row_each(people: Ints, keys: Hashes | None = None) -> Ints:
    """The row that stands for each person, picked by lot."""
    keys = np.arange(len(people), dtype=np.uint64) if keys is None else keys
    shuffled = np.argsort(lot(keys, 1), kind="stable")
    return shuffled[np.unique(people[shuffled], return_index=True)[1]]


def deal_folds(labels: Bools, groups: Groups, folds: int, seed: int) -> Ints:
    """A fold for each row, stratified by group and label."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = np.empty(len(labels), dtype=np.intp)
    order[np.lexsort((shuffled, labels, *groups.codes.T))] = np.arange(len(labels))
    return order % folds


def _spread(strata: Ints, keys: Hashes) -> Floats:
    """A place in [0, 1) for each, evenly spaced within every stratum.

    Any cut then takes its share of each stratum, and contains every smaller cut.
    """
    order = np.lexsort((lot(keys, 2), strata))
    sizes = np.bincount(strata)
    starts = np.cumsum(sizes) - sizes
    rank = np.empty(len(strata))
    rank[order] = np.arange(len(strata)) - np.repeat(starts, sizes)
    offsets = lot(keys[order[starts]], 3)
    return np.asarray((rank + offsets[strata]) / sizes[strata])
