"""Which columns a scorecard reads, and where their bins begin.

Each column is first cut finely, without the labels. Forward selection then takes, one at a time,
the cut that most improves a logistic regression on all those taken so far.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..fairness.rates import Bools, Floats, Ints
from ..model.card import BY_AMOUNT, Binning, Bins
from ..model.encoder import Encoder, Matrix
from ..model.model import Model
from ..model.scorers import sigmoid
from ..model.summaries import MIN_PEOPLE, People, count_people
from .features import Features
from .newton import Basis, LogLoss, minimise

MOST_COLUMNS = 15
MOST_BINS = 8  # of one column, beside those for missing values and special codes
PENALTY = 4.0  # the ridge on each step of a staircase, and on each group of categories

_SLICES = 40
_MOST_ROWS = 100_000
_ROUNDS = 2  # each linearises the loss about the last one's fit
_WORTH = 2.0  # the least chi-squared of a cut: Akaike's price for a parameter
# The best division of m categories that tell nothing has a chi-squared of about 2m / pi.
_BY_CHANCE = 2 / math.pi
# A table of points cannot well defend a weekday, and a text's place in the alphabet has no words.
_UNREAD = ("order", "month", "weekday", "code")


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
        some = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
        features, labels, weights = features.take(some), labels[some], weights[some]
    fine = Bins(tuple(column for column in _fine_columns(features, among) if column.size > 1))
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
        for column, span, own in zip(fine.columns, fine.spans, places, strict=True):
            if column.amount is None:
                partial = slope + curvature * effects.get(column.positions, 0.0)
                sums = (np.bincount(own - span.start, v, column.size) for v in (partial, curvature))
                cuts.append(_divisions(*(np.asarray(each, float) for each in sums)))
            else:
                cuts.append(steps(column, int(np.median(own - span.start))))
        held = np.array([column.positions in effects for column in fine.columns])
        rows = _Quadratic(places, by_bin, curvature, slope + curvature * scores)
        taken = _forward(fine, cuts, rows, features.directions, keep, held)
        columns = zip(fine.columns, cuts, taken, strict=True)
        bins = Bins(tuple(_coarse(*column) for column in columns if column[2]))
        if done < _ROUNDS:
            basis = basis_of(bins, features)
            fitted = minimise(LogLoss(basis, labels, weights, PENALTY))
            scores, values = basis.scores(fitted), values_of(bins, fitted)
            parts = zip(bins.columns, values[bins.of(features.matrix)], strict=True)
            effects = {column.positions: part - part.mean() for column, part in parts}
    return Bins(tuple(_neutral_if_rare(column, features) for column in bins.columns))


def _neutral_if_rare(column: Binning, features: Features) -> Binning:
    """A category of under ten people joins the median row's bin, and so neither gains nor loses."""
    if column.ranges:
        return column
    codes = features.matrix[:, column.category].astype(np.intp)
    is_rare = _sizes(codes, len(column.by_code), features.people) < MIN_PEOPLE
    middle = np.quantile(column.of(features.matrix), 0.5, method="lower")
    return replace(column, by_code=tuple(np.where(is_rare, middle, column.by_code).tolist()))


def bins_like(old: Model, encoder: Encoder) -> Bins:
    """The bins of a model that is a card, for another table's encoder.

    A column that the table lacks is left out, and a category that is new joins the rare ones.
    """
    if old.card is None:
        raise ValueError("the model is not a scorecard")
    before, columns = old.encoder.features, []
    position_of = {(f.column, f.form, f.origin): p for p, f in enumerate(encoder.features)}
    for column in old.card.bins.columns:
        amount, category = (
            None
            if p is None
            else position_of.get((before[p].column, before[p].form, before[p].origin))
            for p in (column.amount, column.category)
        )
        if (category if column.amount is None else amount) is None:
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


def slices_of(features: Features, among: Collection[int]) -> dict[int, tuple[float, ...]]:
    """For each amount among these positions, the cuts that slice it finely. No label enters."""
    columns = _fine_columns(features, among)
    return {column.amount: column.cuts for column in columns if column.amount is not None}


def _fine_columns(features: Features, among: Collection[int] | None) -> Iterator[Binning]:
    matrix, people = features.matrix, features.people
    described = features.encoder.features if features.encoder else ()
    codes = {each.column: p for p, each in enumerate(described) if each.form == "code"}
    for position, levels in enumerate(features.levels):
        if described and described[position].form in _UNREAD:
            continue
        if among is not None and position not in among:
            continue
        if levels:
            sizes = _sizes(matrix[:, position].astype(np.intp), levels, people)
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
    values = matrix[:, position]
    lacking = np.isnan(values)
    present = values[~lacking]
    if count_people(~lacking, people) < MIN_PEOPLE:
        return Binning(position)
    cuts = np.array(_round_cuts(present))
    own = None if people is None else people[~lacking]
    sizes = _sizes(np.searchsorted(cuts, present, "right"), len(cuts) + 1, own)
    # A small slice joins the one below it, or above it at the very bottom.
    enough = np.flatnonzero(sizes >= MIN_PEOPLE)
    kept = cuts[enough[1:] - 1]
    by_code, free = [], len(kept) + 1
    for level in range(0 if code is None else levels[code]):
        rows = matrix[:, code] == level
        is_special = lacking[rows].all() and count_people(rows, people) >= MIN_PEOPLE
        by_code.append(free if is_special else BY_AMOUNT)
        if is_special:
            free, lacking = free + 1, lacking & ~rows
    if count_people(lacking, people) < MIN_PEOPLE:
        free = int(np.searchsorted(kept, np.median(present), "right"))
    return Binning(position, tuple(kept.tolist()), free, code, tuple(by_code))


def _sizes(bins: Ints, count: int, people: People) -> Ints:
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
    slices = int(np.clip(mass[-1] // (2 * MIN_PEOPLE), 1, _SLICES))
    shares = np.append((np.arange(slices) + 0.5) / slices, [0.002, 0.998]) * mass[-1]
    beside = np.append(firsts[heavy] - MIN_PEOPLE, (firsts + counts)[heavy] + MIN_PEOPLE - 1)
    marks = [
        distinct[heavy],
        distinct[np.searchsorted(mass, shares)],
        ordered.take(beside, mode="clip"),
    ]
    if len(distinct) <= _SLICES:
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


def _divisions(slopes: Floats, curvatures: Floats) -> Floats:
    """By category, a staircase over the categories in the order of their shrunken effects."""
    effects = (slopes - curvatures * slopes.sum() / curvatures.sum()) / (curvatures + PENALTY)
    ranks = np.argsort(np.argsort(effects, kind="stable"))
    cuts = np.unique(np.linspace(1, len(ranks) - 1, _SLICES).round())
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
    """For each column, which of its `cuts` orthogonal least squares takes.

    The columns of the last fit are `held` a place. The curvature lies where they cancel out, so
    each alone looks weak, and weaker columns would crowd them out.
    """
    places, by_bin, curvature, targets = loss
    by_input = sparse.block_diag([sparse.coo_array(own.T) for own in cuts], format="csr")
    owner = np.repeat(np.arange(len(cuts)), [own.shape[1] for own in cuts])
    signs, is_cut = np.zeros(len(owner)), np.ones(len(owner), bool)
    for number, column in enumerate(fine.columns):
        if column.amount is not None:
            is_cut[owner == number] = np.arange(cuts[number].shape[1]) < len(column.cuts)
            signs[is_cut & (owner == number)] = _direction(column, directions)
    entry = np.array([_WORTH if c.ranges else _BY_CHANCE * (c.size - 2) for c in fine.columns])
    owed = np.array([not set(keep).isdisjoint(column.positions) for column in fine.columns])

    sizes, total = by_input @ (by_bin @ curvature), curvature.sum()
    # The rows of a Cholesky factor, the intercept's first, and what they leave of each input.
    factor = [sizes / math.sqrt(total)]
    spread = sizes + PENALTY - factor[0] ** 2
    pull = by_input @ (by_bin @ targets) - sizes * targets.sum() / total
    is_taken = np.zeros(len(owner), bool)
    while True:
        is_in = np.bincount(owner, is_taken) > 0
        is_open = ~is_taken & (
            ~is_cut | (np.bincount(owner, is_taken & is_cut) < MOST_BINS - 1)[owner]
        )
        gains = np.where(pull * signs >= 0, pull**2 / spread, 0) - np.where(is_in, 0, entry)[owner]
        if (is_owed := owed & ~is_in).any():
            best = int(np.where(is_owed[owner], gains, -np.inf).argmax())
        else:
            placed = is_in | held
            gains[~is_open | (~placed[owner] & (placed.sum() >= MOST_COLUMNS))] = 0
            if gains[best := int(gains.argmax())] < _WORTH:
                return [np.flatnonzero(is_taken[owner == n]).tolist() for n in range(len(cuts))]
        number = owner[best]
        step = cuts[number][:, best - np.searchsorted(owner, number)]
        rows = curvature * step.take(places[number] - fine.spans[number].start)
        earlier, length = np.array(factor), math.sqrt(spread[best])
        factor.append((by_input @ (by_bin @ rows) - earlier[:, best] @ earlier) / length)
        pull = pull - factor[-1] * pull[best] / length
        spread = (spread - factor[-1] ** 2).clip(PENALTY / 2)
        is_taken[best] = True


def _coarse(fine: Binning, cuts: Floats, taken: list[int]) -> Binning:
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
