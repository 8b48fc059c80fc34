"""Bounded cards: a plain card, moved as far towards some other scores as the bounds allow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import lsq_linear

from ..fairness.rates import Floats
from ..learners.binning import cut_again
from ..learners.scorecard import regress
from ..methods.sample import Sample
from ..model.card import Binning, Bins, Card
from ..model.encoder import Matrix
from ..model.rules import Threshold
from .bounds import Bounds, columns_of
from .families import Blends

_PENALTY = 15.0  # an open bin of so many rows moves half as far as it is pulled


def moved_cards(
    plain: Card, bounds: Bounds, matrix: Matrix, weights: Floats, pulls: Sequence[Floats]
) -> list[Card]:
    """For each of the `pulls`, the bounded card whose scores are nearest to `plain`'s plus it.

    This is weighted least squares. An open column has an unknown for each bin. An ordered one has
    an unknown for each step up its plain values, which lies between 0 and the plain step.
    """
    blocks, starts, lowest, highest = [], [], [], []
    for column, values in columns_of(plain):
        if column.positions[0] in bounds.open:
            block, start = np.eye(column.size), values
            reach = max(bounds.reach(column, values), 1e-9)  # the solver needs some room
            low, high = values - reach, values + reach
        else:
            # A silent column has no step, and so no unknown.
            heights = np.unique(values) if column.positions[0] in bounds.ordered else np.zeros(0)
            block, start = (values[:, None] >= heights[1:]).astype(float), np.diff(heights)
            low, high = np.zeros(len(start)), start
        blocks.append(block)
        starts.append(start)
        lowest.append(low)
        highest.append(high)
    # The base is one more bin, which holds every row.
    basis = linalg.block_diag(*blocks, 1.0)
    start = np.concatenate([*starts, [0.0]])
    limits = np.concatenate([*lowest, [-np.inf]]), np.concatenate([*highest, [np.inf]])

    places = np.vstack([plain.bins.of(matrix), np.full(len(matrix), plain.bins.size)])
    row_starts = np.arange(len(matrix) + 1) * len(places)
    indicators = sparse.csr_array(
        (np.ones(places.size), places.T.ravel(), row_starts), shape=(len(matrix), len(basis))
    )
    weighted = (indicators.T * weights).tocsr()  # one row in COO form times a vector is a scalar
    ridge = np.append(np.full(len(start) - 1, _PENALTY), 1e-6)
    gram = basis.T @ (weighted @ indicators).toarray() @ basis + np.diag(ridge)
    root, scores = linalg.cholesky(gram, lower=True), plain.raw(matrix)[:, 0]

    def card(pull: Floats) -> Card:
        moments = basis.T @ (weighted @ (scores + pull)) + ridge * start
        target = linalg.solve_triangular(root, moments, lower=True)
        solved = lsq_linear(root.T, target, limits, method="bvls").x.clip(*limits)
        # A step at a time, since a product's order of sums could break an order's last bit.
        values = np.cumsum(basis * solved, axis=1)[:, -1]
        return Card(plain.bins, values[:-1], float(values[-1]))

    return list(map(card, pulls))


def sloped(card: Card, slices: Mapping[int, Sequence[float]]) -> Card:
    """The card with the steps of these amounts joined by slopes, a fine slice at a time.

    Steps alone would leave whole ranges of people tied, and no cut-off could part them.
    """
    columns: list[Binning] = []
    values: list[Floats] = [np.zeros(0)]
    for column, steps in columns_of(card):
        if column.amount is not None and column.amount in slices and column.cuts:
            fine = cut_again(column, slices[column.amount])
            places = np.arange(fine.ranges)
            of_slice = np.searchsorted(column.cuts, [-np.inf, *fine.cuts], "right")
            middles = np.bincount(of_slice, places) / np.bincount(of_slice)
            line = np.interp(places, middles, steps[: column.ranges])
            column, steps = fine, np.append(line, steps[column.ranges :])
        columns.append(column)
        values.append(steps)
    return Card(Bins(tuple(columns)), np.concatenate(values), card.base)


def on_one_card(terms: Floats, rows: Sample, bounds: Bounds) -> Blends:
    """The blend of cards that has these terms on `rows`, as nearly as their bins and bounds allow.

    No label is read.
    """
    base, towards = terms[0], terms[1:-1]  # the last term is the cut-off's
    plain, matrix = regress(rows.features, base, rows.sampling_weights), rows.features.matrix
    unexplained = base - plain.raw(matrix)[:, 0]
    pulls = [unexplained + term for term in towards]
    others = moved_cards(plain, bounds, matrix, rows.row_weights, pulls) if pulls else []
    return Blends(Threshold(plain), tuple(map(Threshold, others)))
