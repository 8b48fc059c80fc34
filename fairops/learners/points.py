"""A rule that is made of cards on the same bins, as one table of whole points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ..fairness.rates import Bools, Floats, Ints
from ..model.card import POINTS_PER_LOG_ODDS, Bins, Card
from ..model.rules import Blend, Curve, Inputs, Points, Rule, Strata, Stratified, Threshold
from .binning import regrouped
from .given_score import GivenScore

_CUT_OFF = 600  # points; a convention of credit scorecards
_MOST_PRINTED = 10  # bins of one column, beside those for missing values and special codes
_OFFSETS = np.arange(20)[:, None] / 20  # fractions of a point that are tried before rounding down


def in_points(
    rule: Rule,
    tiers: Sequence[float] = (),
    inputs: Inputs | None = None,
    score: GivenScore | None = None,
) -> tuple[Points, tuple[float, ...]]:
    """The rule as one table of whole points, with its `Model.tiers`.

    With `inputs`, the table is made for those rows: a column keeps only a few bins, and each
    stratum and tier has as nearly as can be the same number favoured as before. With a `score`,
    the rule is that score plus some cards, and the points are on the score's scale.
    """
    sums = _summed(rule)
    bins, strata = sums.bins, sums.strata
    scale = score.points_per_margin if score else POINTS_PER_LOG_ODDS
    cut_off = score.as_it_is.cut_off if score else _CUT_OFF
    exact = sums.values * scale
    base = sums.base * scale + (0 if score else cut_off - 0.5)
    sizes = np.ones(bins.size)
    if inputs is not None:
        sizes += np.bincount(bins.of(inputs.matrix).ravel(), minlength=bins.size)
        for column, span in zip(bins.columns, bins.spans, strict=True):
            if not (strata and strata.position in column.positions):
                # The bins of an amount's blanks and special codes are never pooled.
                poolable = slice(span.start, span.start + (column.ranges or column.size))
                in_order = bool(column.ranges)
                exact[:, poolable] = _levelled(exact[:, poolable], sizes[poolable], in_order)
    points = np.zeros(exact.shape, np.int64)
    for stratum, span in product(range(len(base)), bins.spans):
        points[stratum, span], rest = _whole(exact[stratum, span], sizes[span])
        base[stratum] += rest
    table = _tidied(Points(bins, points, base.round().astype(np.int64), cut_off, strata))
    table = replace(table, score=score.as_it_is.score) if score else table
    gaps = [round(tier * scale) for tier in tiers]
    if inputs is not None:
        margins, stratum_of_row, totals = (
            rule.margin(inputs),
            table.stratum(inputs),
            table.total(inputs),
        )
        shifts = np.zeros(len(base), np.int64)
        for stratum in np.unique(stratum_of_row):
            in_stratum = stratum_of_row == stratum
            shifts[stratum] = cut_off - _matching(
                totals[in_stratum], margins[in_stratum] >= 0, cut_off
            )
        table, totals = replace(table, base=table.base + shifts), totals + shifts[stratum_of_row]
        if score:
            table = _left_alone(table, score.as_it_is, inputs)
            totals = table.total(inputs)
        pairs = zip(tiers, gaps, strict=True)
        gaps = [
            _matching(totals, margins >= margin, cut_off + gap) - cut_off for margin, gap in pairs
        ]
    # From the decision's cut-off upwards, no tier may begin below the one before it.
    ascending = np.maximum.accumulate([0, *reversed(gaps)])
    gaps = ascending[1:][::-1].tolist()
    return table, tuple(gap / POINTS_PER_LOG_ODDS for gap in gaps)


def _left_alone(table: Points, as_it_is: Points, inputs: Inputs) -> Points:
    """The table with no points in any stratum where it changes none of the score's decisions."""
    is_changed = (table.margin(inputs) >= 0) != (as_it_is.margin(inputs) >= 0)
    if not is_changed.any():
        return as_it_is
    strata, size = table.stratum(inputs), len(table.base)
    rows, changed = np.bincount(strata, minlength=size), np.bincount(strata, is_changed, size)
    is_moved = (changed > 0) | (rows == 0)
    return replace(table, points=table.points * is_moved[:, None], base=table.base * is_moved)


def before_and_after(plain: Rule, adjusted: Rule, inputs: Inputs) -> Points:
    """The `adjusted` rule's points beside the `plain` one's, each measured from the rows' mean."""
    sums = _summed(adjusted)
    after, before = (_centred(rule, inputs).round().astype(np.int64) for rule in (adjusted, plain))
    before = np.broadcast_to(before, after.shape).copy()
    return Points(sums.bins, after, np.zeros(len(after), np.int64), 0, sums.strata, before)


def with_plain_points(table: Points, plain: Rule, adjusted: Rule, inputs: Inputs) -> Points:
    """The `table` of an `adjusted` rule, with the points that its bins have under the `plain` one.

    Each column keeps its mean, so that the difference is how far the adjustment moved a bin.
    """
    exact, moves = _summed(adjusted).bins, _centred(adjusted, inputs) - _centred(plain, inputs)
    parts = zip(exact.columns, exact.spans, strict=True)
    unrounded = {column.positions: (column, moves[:, span]) for column, span in parts}
    before = table.points.copy()
    for column, span in zip(table.bins.columns, table.bins.spans, strict=True):
        # Bins of equal points were joined, so a printed bin has the mean move of its rows.
        finer, by_bin = unrounded[column.positions]
        rows = np.zeros((finer.size, column.size))
        np.add.at(rows, (finer.of(inputs.matrix), column.of(inputs.matrix)), 1)
        before[:, span] -= (by_bin @ rows / rows.sum(axis=0).clip(1)).round().astype(np.int64)
    return replace(table, plain=before)


def _centred(rule: Rule, inputs: Inputs) -> Floats:
    """By stratum and bin, the rule's exact points less their column's mean over the rows."""
    sums = _summed(rule)
    bins, values = sums.bins, sums.values
    shares = np.bincount(bins.of(inputs.matrix).ravel(), minlength=bins.size) / len(inputs)
    points = values * POINTS_PER_LOG_ODDS
    for span in bins.spans:
        points[:, span] -= points[:, span] @ shares[span, None]
    return points


class _Sums(NamedTuple):
    """A rule's margin as a card for each stratum, all on the same bins."""

    bins: Bins
    values: Floats  # by stratum and bin
    base: Floats  # by stratum
    strata: Strata | None = None


def _summed(rule: Rule) -> _Sums:
    """The rule's margin as one card for each stratum, without the part of a user's own score."""
    if isinstance(rule, Curve):
        return _Sums(Bins(()), np.zeros((1, 0)), np.zeros(1))
    if isinstance(rule, Threshold) and isinstance(card := rule.scorer, Card):
        return _Sums(card.bins, card.values[None], np.array([card.base - rule.threshold]))
    if isinstance(rule, Blend):
        weights, base, strata = np.array(rule.weights)[:, None], -np.array([rule.threshold]), None
    elif isinstance(rule, Stratified):
        weights, base, strata = rule.weights, -rule.thresholds, rule.strata
    else:
        raise ValueError("the rule is not made of cards")
    parts = list(map(_summed, rule.members))
    all_bins = {part.bins for part in parts if part.bins.columns} or {Bins(())}
    all_strata = {strata, *(part.strata for part in parts)} - {None} or {None}
    if len(all_bins) > 1 or len(all_strata) > 1:
        raise ValueError("the rule's cards have different bins")
    bins = all_bins.pop()
    values = np.zeros((1, bins.size))
    for part, weight in zip(parts, weights, strict=True):
        values = values + weight[:, None] * (part.values if part.bins.columns else 0)
        base = base + weight * part.base
    return _Sums(
        bins, np.broadcast_to(values, (len(base), bins.size)).copy(), base, all_strata.pop()
    )


def _levelled(exact: Floats, sizes: Floats, in_order: bool) -> Floats:
    """A column's points by stratum and bin, with the likest bins pooled until few are left.

    Fairness divides the label's bins again, too finely to read. This is Ward's clustering, which
    keeps a direction since it pools only neighbours `in_order`.
    """
    exact = exact.copy()
    pools = [[number] for number in range(len(sizes))]
    while len(pools) > _MOST_PRINTED:
        means = exact[:, [pool[0] for pool in pools]]
        mass = np.array([sizes[pool].sum() for pool in pools])
        squared_distances = ((means[:, :, None] - means[:, None]) ** 2).sum(axis=0)
        costs = squared_distances / np.add.outer(1 / mass, 1 / mass)
        first, second = np.triu_indices(len(pools), 1)
        best = np.where(in_order & (second > first + 1), np.inf, costs[first, second]).argmin()
        pool = pools[first[best]]
        pool += pools.pop(second[best])
        exact[:, pool] = np.average(exact[:, pool], axis=1, weights=sizes[pool])[:, None]
    return exact


def _whole(exact: Floats, sizes: Floats) -> tuple[Ints, float]:
    """Round one column's points to whole numbers from 0 up, keeping their order.

    It takes the offset whose rounding errors vary least over the rows, and also returns their mean,
    which belongs in the base points.
    """
    rounded = np.floor(exact - exact.min() + _OFFSETS)
    errors = exact - rounded
    means = errors @ sizes / sizes.sum()
    best = ((errors - means[:, None]) ** 2 @ sizes).argmin()
    return rounded[best].astype(np.intp), float(means[best])


def _tidied(table: Points) -> Points:
    """The table with bins of equal points joined, and without columns that tell no rows apart."""
    columns, blocks, base = [], [table.points[:, :0]], table.base
    for column, span in zip(table.bins.columns, table.bins.spans, strict=True):
        points = table.points[:, span]
        if table.strata and table.strata.position == column.category and not column.ranges:
            reached = dict.fromkeys(zip(table.strata.by_code, column.by_code, strict=True))
            bin_of = dict(reached.keys())
            if len(bin_of) == len(reached):  # one bin in each stratum, so its points join the base
                base = base + [
                    points[stratum, bin_of.get(stratum, 0)] for stratum in range(len(base))
                ]
                continue
        if not points.any():
            continue
        if column.ranges:
            begins = np.diff(points).any(axis=0) | (np.arange(1, column.size) >= column.ranges)
            new = np.append(0, begins.cumsum())
        else:
            new = np.unique(points, axis=1, return_inverse=True)[1]
        columns.append(regrouped(column, new))
        blocks.append(points[:, np.unique(new, return_index=True)[1]])
    return replace(table, bins=Bins(tuple(columns)), points=np.hstack(blocks), base=base)


def _matching(totals: Ints, passed: Bools, near: int) -> int:
    """The cut-off, within two points of `near`, that as many totals reach as `passed`."""
    nearest_first = (near + step for step in (0, 1, -1, 2, -2))
    return min(nearest_first, key=lambda cut: abs(int((totals >= cut).sum() - passed.sum())))
