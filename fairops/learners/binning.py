"""Which columns a scorecard reads, and where their bins begin.

Each column is first cut finely, without the labels. Forward selection then takes, one at a time,
the cut that most improves a logistic regression on all those taken so far.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..fairness.rates import Bools, Floats, Ints
from ..model.card import BY_AMOUNT, Binning, Bins
from ..model.encoder import Encoder
from ..model.model import Model
from ..model.scorers import sigmoid
from ..model.summaries import MIN_PEOPLE
from .features import Features
from .newton import Basis, LogLoss, minimise
from .slicing import MOST_SLICES, fine_columns, people_by_bin

MOST_COLUMNS = 15  # on one card, so that it can be read; a convention
MOST_BINS = 8  # of one column, beside those for missing values and special codes
PENALTY = 4.0  # the ridge on each step of a staircase, and on each group of categories

_MOST_ROWS = 100_000  # a sample of so many chooses the bins, which bounds the time
_ROUNDS = 2  # each linearises the loss about the last one's fit
_WORTH = 2.0  # the least chi-squared of a cut: Akaike's price for a parameter
# The best division of m categories that tell nothing has a chi-squared of about 2m / pi.
_BY_CHANCE = 2 / math.pi


def choose_bins(
    features: Features,
    labels: Bools,
    weights: Floats | None,
    keep: Collection[int] = (),
    among: Collection[int] | None = None,
) -> Bins:
    """The bins that best tell the labels apart. Each holds ten people or more.

    Args:
        weights: Of the rows, with a mean near 1.
        keep: Positions in the matrix that the card must read, if they can be divided at all.
        among: The only positions that it may read, if not all.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    if len(labels) > _MOST_ROWS:
        sample = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
        features, labels, weights = features.take(sample), labels[sample], weights[sample]
    fine = Bins(tuple(column for column in fine_columns(features, among) if column.size > 1))
    if not fine.columns:
        return fine
    places = fine.of(features.matrix)
    starts = np.arange(len(labels) + 1) * len(places)
    ones = np.ones(places.size), places.T.ravel(), starts
    by_bin = sparse.csc_array(ones, shape=(fine.size, len(labels))).tocsr()
    bins, effects = Bins(()), dict[tuple[int, ...], Floats]()
    scores = np.full(len(labels), math.log((weights @ labels + 1) / (weights @ ~labels + 1)))
    for done in range(1, _ROUNDS + 1):
        chances = sigmoid(scores)
        curvature = weights * chances * (1 - chances)
        slope = weights * (labels - chances)
        cuts = []
        for column, span, row_bins in zip(fine.columns, fine.spans, places, strict=True):
            if column.amount is None:
                partial = slope + curvature * effects.get(column.positions, 0.0)
                slopes = np.bincount(row_bins - span.start, partial, column.size)
                curvatures = np.bincount(row_bins - span.start, curvature, column.size)
                cuts.append(_divisions(np.asarray(slopes, float), np.asarray(curvatures, float)))
            else:
                cuts.append(steps(column, int(np.median(row_bins - span.start))))
        held = np.array([column.positions in effects for column in fine.columns])
        quadratic = _Quadratic(places, by_bin, curvature, slope + curvature * scores)
        taken = _forward(fine, cuts, quadratic, features.directions, keep, held)
        columns = zip(fine.columns, cuts, taken, strict=True)
        bins = Bins(
            tuple(_coarse(column, offered, chosen) for column, offered, chosen in columns if chosen)
        )
        if done < _ROUNDS:
            basis = basis_of(bins, features)
            fitted = minimise(LogLoss(basis, labels, weights, PENALTY))
            scores, values = basis.scores(fitted), values_of(bins, fitted)
            parts = zip(bins.columns, values[bins.of(features.matrix)], strict=True)
            effects = {column.positions: part - part.mean() for column, part in parts}
    return Bins(tuple(_neutral_if_rare(column, features) for column in bins.columns))


def _neutral_if_rare(column: Binning, features: Features) -> Binning:
    """Move each category of under ten people to the median row's bin, where it is neutral."""
    if column.ranges:
        return column
    codes = features.matrix[:, column.category].astype(np.intp)
    is_rare = people_by_bin(codes, len(column.by_code), features.people) < MIN_PEOPLE
    middle = np.quantile(column.of(features.matrix), 0.5, method="lower")
    return replace(column, by_code=tuple(np.where(is_rare, middle, column.by_code).tolist()))


def bins_like(old: Model, encoder: Encoder) -> Bins:
    """The bins of a model that is a card, for another table's encoder.

    A column that the table lacks is left out, and a category that is new joins the rare ones.
    """
    if old.card is None:
        raise ValueError("the model is not a scorecard")
    before, columns = old.encoder.features, []
    position_of = {
        (feature.column, feature.form, feature.origin): position
        for position, feature in enumerate(encoder.features)
    }

    def new_position(old_position: int | None) -> int | None:
        if old_position is None:
            return None
        feature = before[old_position]
        return position_of.get((feature.column, feature.form, feature.origin))

    for column in old.card.bins.columns:
        amount, category = new_position(column.amount), new_position(column.category)
        main_position = category if column.amount is None else amount
        if main_position is None:
            continue
        by_code: tuple[int, ...] = ()
        if category is not None and column.category is not None:
            rare, *known = column.by_code
            bin_of = dict(zip(before[column.category].categories, known, strict=True))
            by_code = (
                rare,
                *(bin_of.get(key, rare) for key in encoder.features[category].categories),
            )
        columns.append(replace(column, amount=amount, category=category, by_code=by_code))
    return Bins(tuple(columns))


def steps(column: Binning, usual: int | None = None) -> Floats:
    """By bin, the inputs of a linear model.

    An amount is a staircase of "at least this cut", so a direction is a sign on each step. Any
    other bin has an indicator, whose ridge pulls it towards the `usual` range.
    """
    cuts = len(column.cuts)
    usual = cuts // 2 if usual is None else min(usual, cuts)
    heights = np.append(np.arange(column.ranges), np.full(column.size - column.ranges, usual))
    return np.hstack([heights[:, None] > np.arange(cuts), np.eye(column.size)[:, column.ranges :]])


def basis_of(bins: Bins, features: Features) -> Basis:
    """The rows' `steps` in all of these bins, as a linear model's inputs with their directions."""
    blocks = [steps(column).astype(np.float32) for column in bins.columns]
    dense = np.empty((len(features), sum(block.shape[1] for block in blocks)), np.float32)
    signs, start = np.zeros(dense.shape[1], np.intp), 0
    for column, block in zip(bins.columns, blocks, strict=True):
        dense[:, start : start + block.shape[1]] = block.take(column.of(features.matrix), axis=0)
        signs[start : start + len(column.cuts)] = _direction(column, features.directions)
        start += block.shape[1]
    return replace(Basis.with_intercept(dense), signs=signs)


def values_of(bins: Bins, coefficients: Floats) -> Floats:
    """Each bin's value, from coefficients on `basis_of`."""
    values, start = np.zeros(bins.size), 0
    for column, span in zip(bins.columns, bins.spans, strict=True):
        # A step at a time, since a product's order of sums could break a direction's last bit.
        for step in steps(column).T:
            values[span] += step * coefficients[start]
            start += 1
    return values


def _direction(column: Binning, directions: Sequence[int]) -> int:
    return directions[column.amount] if directions and column.amount is not None else 0


def _divisions(slopes: Floats, curvatures: Floats) -> Floats:
    """By category, a staircase over the categories in the order of their shrunken effects."""
    effects = (slopes - curvatures * slopes.sum() / curvatures.sum()) / (curvatures + PENALTY)
    ranks = np.argsort(np.argsort(effects, kind="stable"))
    cuts = np.unique(np.linspace(1, len(ranks) - 1, MOST_SLICES).round())
    return (ranks[:, None] >= cuts).astype(float)


class _Quadratic(NamedTuple):
    """The rows' fine bins, and their loss to the second order."""

    places: Ints  # by column and row
    by_bin: sparse.csr_array  # the same, as indicators
    curvature: Floats
    targets: Floats  # the working responses, times the curvature


def _forward(
    fine: Bins,
    cuts: Sequence[Floats],
    loss: _Quadratic,
    directions: Sequence[int],
    keep: Collection[int],
    held: Bools,
) -> list[list[int]]:
    """For each column, the numbers of the `cuts` that forward selection takes.

    This is orthogonal least squares: each step takes the input that explains most of what the
    inputs before it have left. The columns in `keep` enter first.

    The columns of the last fit are `held` a place on the card. The curvature is greatest where they
    cancel out, so each alone looks weak, and weaker columns would crowd them out.
    """
    places, by_bin, curvature, targets = loss
    # An input is one candidate: a step at a cut, or the indicator of a bin that is no range.
    by_input = sparse.block_diag([sparse.coo_array(block.T) for block in cuts], format="csr")
    column_of = np.repeat(np.arange(len(cuts)), [block.shape[1] for block in cuts])
    signs, is_cut = np.zeros(len(column_of)), np.ones(len(column_of), bool)
    for number, column in enumerate(fine.columns):
        if column.amount is not None:
            is_cut[column_of == number] = np.arange(cuts[number].shape[1]) < len(column.cuts)
            signs[is_cut & (column_of == number)] = _direction(column, directions)
    entry_price = np.array(
        [_WORTH if binning.ranges else _BY_CHANCE * (binning.size - 2) for binning in fine.columns]
    )
    is_required = np.array([not set(keep).isdisjoint(column.positions) for column in fine.columns])

    sizes, total = by_input @ (by_bin @ curvature), curvature.sum()
    # The rows of a Cholesky factor, the intercept's first, and what they leave of each input.
    factor = [sizes / math.sqrt(total)]
    variance = sizes + PENALTY - factor[0] ** 2
    covariance = by_input @ (by_bin @ targets) - sizes * targets.sum() / total
    is_taken = np.zeros(len(column_of), bool)
    while True:
        is_on_card = np.bincount(column_of, is_taken) > 0
        has_room = np.bincount(column_of, is_taken & is_cut) < MOST_BINS - 1
        is_open = ~is_taken & (~is_cut | has_room[column_of])
        chi_squared = np.where(covariance * signs >= 0, covariance**2 / variance, 0)
        gains = chi_squared - np.where(is_on_card, 0, entry_price)[column_of]
        is_owed = is_required & ~is_on_card
        if is_owed.any():
            best = int(np.where(is_owed[column_of], gains, -np.inf).argmax())
        else:
            placed = is_on_card | held
            gains[~is_open | (~placed[column_of] & (placed.sum() >= MOST_COLUMNS))] = 0
            best = int(gains.argmax())
            if gains[best] < _WORTH:
                return [np.flatnonzero(is_taken[column_of == n]).tolist() for n in range(len(cuts))]
        number = column_of[best]
        step = cuts[number][:, best - np.searchsorted(column_of, number)]
        rows = curvature * step.take(places[number] - fine.spans[number].start)
        earlier, length = np.array(factor), math.sqrt(variance[best])
        factor.append((by_input @ (by_bin @ rows) - earlier[:, best] @ earlier) / length)
        covariance = covariance - factor[-1] * covariance[best] / length
        variance = (variance - factor[-1] ** 2).clip(PENALTY / 2)
        is_taken[best] = True


def _coarse(fine: Binning, cuts: Floats, taken: list[int]) -> Binning:
    """A column's fine bins, joined except at the cuts that were `taken`."""
    if fine.amount is None:
        groups = cuts[:, taken].sum(axis=1).astype(np.intp)
        return regrouped(fine, groups)
    begins = np.isin(np.arange(-1, fine.size - 1), taken) | (np.arange(fine.size) >= fine.ranges)
    return regrouped(fine, begins.cumsum())


def cut_again(column: Binning, more: Collection[float]) -> Binning:
    """An amount's bins, with `more` cuts among its ranges."""
    cuts = tuple(sorted({*column.cuts, *more}))

    def moved(old: int) -> int:
        if old >= column.ranges:
            return old + len(cuts) - len(column.cuts)
        return old if old <= 0 else cuts.index(column.cuts[old - 1]) + 1

    by_code = tuple(map(moved, column.by_code))
    return replace(column, cuts=cuts, missing=moved(column.missing), by_code=by_code)


def regrouped(column: Binning, new: Ints) -> Binning:
    """The column with each bin renumbered as `new` says. Only neighbouring ranges may join."""
    cuts = tuple(cut for i, cut in enumerate(column.cuts) if new[i] != new[i + 1])
    by_code = tuple(old if old == BY_AMOUNT else int(new[old]) for old in column.by_code)
    missing = int(new[column.missing]) if column.ranges else 0
    return replace(column, cuts=cuts, missing=missing, by_code=by_code)
