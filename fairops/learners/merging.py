"""A blend with its trees as one booster, its linear models as one, and its cards as one table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ..fairness.rates import Bools, Floats, Ints
from ..model.card import POINTS_PER_LOG_ODDS, Bins, Card
from ..model.design import Design
from ..model.rules import Blend, Inputs, Points, Rule, Strata, Stratified, Threshold
from ..model.scorers import Network, Scorer, Trees
from .binning import regrouped
from .forest import TreeTexts

_CUT_OFF = 600  # points
_MOST_PRINTED = 10  # bins of one column, beside those for missing values and special codes
_OFFSETS = np.arange(20)[:, None] / 20


def mean_of(rules: Sequence[Rule]) -> Rule:
    """Stratified rules must have the same weights, as those of one family's folds do."""
    if stratified := [rule for rule in rules if isinstance(rule, Stratified)]:
        members = zip(*(rule.members for rule in stratified), strict=True)
        return replace(stratified[0], members=tuple(map(mean_of, members)))
    return Blend(tuple(rules), (1 / len(rules),) * len(rules))


def merged(rule: Rule) -> Rule:
    """A rule with the same margins, but for rounding."""
    if isinstance(rule, Stratified):
        return replace(rule, members=tuple(map(merged, rule.members)))
    if not isinstance(rule, Blend):
        return rule
    if (sums := _summed(rule)) and sums.strata is None:
        return Threshold(Card(sums.bins, sums.values[0], float(sums.base[0])))
    texts: dict[str, float] = defaultdict(float)
    linear: list[tuple[Network, float]] = []
    others: dict[Rule, float] = defaultdict(float)
    threshold = 0.0
    for member, weight in _members(rule, 1.0):
        if isinstance(member, Blend):
            threshold += weight * member.threshold
        elif isinstance(member, Threshold) and _can_join(member.scorer, linear):
            threshold += weight * member.threshold
            if isinstance(member.scorer, Trees):
                texts[member.scorer.text] += weight
            if isinstance(network := _network_of(member.scorer), Network):
                linear.append((network, weight))
        else:
            others[member] += weight

    start = _linear_sum(linear) if linear else None
    total: Scorer | None = start
    if texts:
        forest = TreeTexts.weighted_sum(list(map(TreeTexts.parse, texts)), list(texts.values()))
        total = Trees(forest.text(), start)
    if total is not None and not others:
        return Threshold(total, threshold)
    members = others if total is None else {Threshold(total): 1.0, **others}
    return Blend(tuple(members), tuple(members.values()), threshold)


def in_points(
    rule: Rule, tiers: Sequence[float] = (), inputs: Inputs | None = None
) -> tuple[Points, tuple[float, ...]] | None:
    """A rule made of cards as one table of whole points, with its `Model.tiers`; else None.

    With `inputs`, the table is made for those rows: a column keeps only a few bins, and each
    stratum and tier has as nearly as can be the same number favoured as before.
    """
    if isinstance(rule, Points):
        return rule, tuple(tiers)
    if (sums := _summed(rule)) is None:
        return None
    bins, strata = sums.bins, sums.strata
    exact, base = (
        sums.values * POINTS_PER_LOG_ODDS,
        sums.base * POINTS_PER_LOG_ODDS + _CUT_OFF - 0.5,
    )
    sizes = np.ones(bins.size)
    if inputs is not None:
        sizes += np.bincount(bins.of(inputs.matrix).ravel(), minlength=bins.size)
        for column, span in zip(bins.columns, bins.spans, strict=True):
            if not (strata and strata.position in column.positions):
                own = slice(span.start, span.start + (column.ranges or column.size))
                exact[:, own] = _levelled(exact[:, own], sizes[own], bool(column.ranges))
    points = np.zeros(exact.shape, np.int64)
    for stratum, span in product(range(len(base)), bins.spans):
        points[stratum, span], rest = _whole(exact[stratum, span], sizes[span])
        base[stratum] += rest
    table = _tidied(Points(bins, points, base.round().astype(np.int64), _CUT_OFF, strata))
    gaps = [round(tier * POINTS_PER_LOG_ODDS) for tier in tiers]
    if inputs is not None:
        margins, of_row, totals = rule.margin(inputs), table.stratum(inputs), table.total(inputs)
        shifts = np.zeros(len(base), np.int64)
        for stratum in np.unique(of_row):
            own = of_row == stratum
            shifts[stratum] = _CUT_OFF - _matching(totals[own], margins[own] >= 0, _CUT_OFF)
        table, totals = replace(table, base=table.base + shifts), totals + shifts[of_row]
        pairs = zip(tiers, gaps, strict=True)
        gaps = [_matching(totals, margins >= t, _CUT_OFF + gap) - _CUT_OFF for t, gap in pairs]
    gaps = np.maximum.accumulate([0, *gaps[::-1]])[:0:-1].tolist()
    return table, tuple(gap / POINTS_PER_LOG_ODDS for gap in gaps)


class _Sums(NamedTuple):
    bins: Bins
    values: Floats  # by stratum and bin
    base: Floats  # by stratum
    strata: Strata | None = None


def _summed(rule: Rule) -> _Sums | None:
    """The rule's margin as one card for each stratum, if it is made of cards on the same bins."""
    if isinstance(rule, Threshold) and isinstance(card := rule.scorer, Card):
        return _Sums(card.bins, card.values[None], np.array([card.base - rule.threshold]))
    if isinstance(rule, Blend):
        weights, base, strata = np.array(rule.weights)[:, None], -np.array([rule.threshold]), None
    elif isinstance(rule, Stratified):
        weights, base, strata = rule.weights, -rule.thresholds, rule.strata
    else:
        return None
    parts = [part for part in map(_summed, rule.members) if part]
    all_bins = {part.bins for part in parts if part.bins.columns} or {Bins(())}
    all_strata = {strata, *(part.strata for part in parts)} - {None} or {None}
    if len(parts) < len(rule.members) or len(all_bins) > 1 or len(all_strata) > 1:
        return None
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
    pools, exact = [[each] for each in range(len(sizes))], exact.copy()
    while len(pools) > _MOST_PRINTED:
        means, mass = exact[:, [own[0] for own in pools]], np.array([sizes[p].sum() for p in pools])
        costs = ((means[:, :, None] - means[:, None]) ** 2).sum(axis=0) / np.add.outer(
            1 / mass, 1 / mass
        )
        first, second = np.triu_indices(len(pools), 1)
        best = np.where(in_order & (second > first + 1), np.inf, costs[first, second]).argmin()
        pool = pools[first[best]]
        pool += pools.pop(second[best])
        exact[:, pool] = np.average(exact[:, pool], axis=1, weights=sizes[pool])[:, None]
    return exact


def _whole(exact: Floats, sizes: Floats) -> tuple[Ints, float]:
    """One column's points from 0 up, in the same order, and what they leave to the base."""
    rounded = np.floor(exact - exact.min() + _OFFSETS)
    errors = exact - rounded
    means = errors @ sizes / sizes.sum()
    best = ((errors - means[:, None]) ** 2 @ sizes).argmin()
    return rounded[best].astype(np.intp), float(means[best])


def _tidied(table: Points) -> Points:
    """With bins of equal points joined, and without the columns that tell no rows apart."""
    columns, blocks, base = [], [table.points[:, :0]], table.base
    for column, span in zip(table.bins.columns, table.bins.spans, strict=True):
        points = table.points[:, span]
        if table.strata and table.strata.position == column.category and not column.ranges:
            reached = dict.fromkeys(zip(table.strata.by_code, column.by_code, strict=True))
            if len(bin_of := dict(reached.keys())) == len(reached):  # one bin in each stratum
                base = base + [points[s, bin_of.get(s, 0)] for s in range(len(base))]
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


def _network_of(scorer: Scorer) -> Network | Card | None:
    return scorer.start if isinstance(scorer, Trees) else scorer


def _can_join(scorer: Scorer, linear: Sequence[tuple[Network, float]]) -> bool:
    """Trees can, and a linear model on the design of those before it. A user's learner cannot."""
    network = _network_of(scorer)
    if not isinstance(network, Network):
        return network is None
    return len(network.weights) == 1 and (not linear or _same(network.design, linear[0][0].design))


def _members(rule: Rule, weight: float) -> Iterator[tuple[Rule, float]]:
    """The rule and all that it blends, each with its weight in the whole."""
    yield rule, weight
    if isinstance(rule, Blend):
        for member, own in zip(rule.members, rule.weights, strict=True):
            yield from _members(member, weight * own)


def _same(one: Design, other: Design) -> bool:
    return one is other or all(map(np.array_equal, astuple(one), astuple(other)))


def _linear_sum(models: Sequence[tuple[Network, float]]) -> Network:
    weights = np.sum([share * model.weights[0] for model, share in models], axis=0)
    biases = np.sum([share * model.biases[0] for model, share in models], axis=0)
    return Network(models[0][0].design, (weights,), (biases,))
