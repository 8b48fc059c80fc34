"""Bounds on how two rules differ, from their decisions on the same rows.

Two good rules agree on most people, so their errors of sampling largely cancel. Each bound is
MOVER with a correlation (Newcombe 1998, method 10; Zou 2008) on the certificate's own exact limits.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..fairness.bounds import Interval, clopper_pearson, difference_upper, ratio_lower
from ..fairness.constraints import Constraints
from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.limits import Limit, measure
from ..fairness.objective import Objective
from ..fairness.rates import (
    FALSE_POSITIVE,
    NO_OUTCOME,
    SELECTION,
    TRUE_POSITIVE,
    Bools,
    Floats,
    Ints,
    Tally,
    divide,
)

# Rows of disagreement added to each rate, either way. Without them, two rules that happen to agree
# on all of a small group would seem to agree on everyone.
_PSEUDO_ROWS = 2
_AS_OFTEN = 0.9  # two sides have outcomes about as often if their shares may be in this ratio
_RIVALS = 16  # the widest pairs of groups that may stand for a rule's gap; any subset is valid


class Change(NamedTuple):
    """One figure under two rules. Each bound on `new - old` is one-sided; NaN is undefined."""

    old: float
    new: float
    lower: float
    upper: float

    @property
    def estimate(self) -> float:
        return self.new - self.old


UNDEFINED = Change(np.nan, np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Paired:
    """Two rules' decisions, row by row. True is favourable."""

    old: Bools
    new: Bools
    outcomes: Ints
    groups: Groups

    def take(self, rows: Ints | Bools) -> Paired:
        return Paired(self.old[rows], self.new[rows], self.outcomes[rows], self.groups.take(rows))


class _Gaps(NamedTuple):
    """One rule's gap for each ordered pair of groups."""

    estimate: Floats
    up: Floats  # the distance to its upper limit
    down: Floats
    gradient: Floats  # by pair and rate


def metric_change(rows: Paired, limit: Limit, confidence: float) -> Change:
    """The change in a limit's metric, in its worst pair of groups under each rule.

    That is max over k of min over j of (new gap k - old gap j). Only the truly widest k needs a
    sound bound, but j is picked after looking, so the error is divided among the pairs.
    """
    counts = [count(rows.outcomes, decisions, rows.groups) for decisions in (rows.old, rows.new)]
    values = [measure(limit.metric, of_rule) for of_rule in counts]
    if np.isnan(values).any():
        return UNDEFINED
    pairs = Constraints.on([limit], counts[0])
    # No group need fall below a reference, and then the gap is that of the reference with itself.
    has_floor = any(reference is not None for reference in rows.groups.references)
    high, low = (np.append(side, np.zeros(int(has_floor), int)) for side in (pairs.high, pairs.low))
    error = (1 - confidence) / len(high)
    tallies = [pairs.tally(of_rule) for of_rule in counts]
    old, new = (
        _gaps(clopper_pearson(*tally, error), high, low, limit.is_ratio) for tally in tallies
    )

    patterns, weights, by_unit = _distinct(rows)
    before, after = (
        _influence(
            *pairs.indicators(patterns.outcomes, decisions, patterns.groups), weights, by_unit
        )
        for decisions in (patterns.old, patterns.new)
    )
    old, new = _standardised(old, before, tallies[0][1]), _standardised(new, after, tallies[1][1])
    widening, narrowing = _upper(new, old, after.T @ before), _upper(old, new, before.T @ after)
    doubt = sum(
        float(pairs.doubt(of_rule).max()) for of_rule in counts
    )  # from the unknown outcomes
    widening, narrowing = widening + doubt, narrowing + doubt
    lower, upper = (-widening, narrowing) if limit.is_ratio else (-narrowing, widening)
    return Change(values[0], values[1], lower, upper)


def objective_change(rows: Paired, objective: Objective, confidence: float) -> Change:
    """The change in the objective, which only the rows where the rules disagree can move."""
    if objective.needs_outcomes:
        if _outcomes_take_sides(rows):
            return UNDEFINED
        rows = rows.take(rows.outcomes != NO_OUTCOME)
    else:  # the share approved is the accuracy on people who all deserve it
        rows = replace(rows, outcomes=np.ones(len(rows.old), np.int8))
    everyone = replace(
        rows.groups,
        codes=np.zeros((len(rows.old), 1), np.intp),
        groupings=("",),
        names=(("",),),
        references=(),
        strata=None,
        stratum_names=(),
    )
    old, new = (
        objective.value(count(rows.outcomes, decisions, everyone))
        for decisions in (rows.old, rows.new)
    )
    patterns, weights, by_unit = _distinct(replace(rows, groups=everyone))

    def cells(paired: Paired) -> Bools:
        gain, loss = paired.new & ~paired.old, paired.old & ~paired.new
        bad, good = paired.outcomes == 0, paired.outcomes == 1
        return np.column_stack([bad & gain, bad & loss, good & gain, good & loss])

    # Balanced accuracy takes each cell as a share of its label's rows.
    is_balanced = objective.name == "balanced_accuracy"
    of_bad, of_good = (FALSE_POSITIVE, TRUE_POSITIVE) if is_balanced else (SELECTION, SELECTION)
    among = of_bad, of_bad, of_good, of_good
    unfavourable, favourable = (0.5, 0.5) if is_balanced else (objective.cost_ratio, 1.0)
    effect = np.array([unfavourable, -unfavourable, -favourable, favourable])  # on the loss
    effect = -effect if objective.higher_is_better else effect

    tallies = [
        count(rows.outcomes, cell, everyone).binomial(0, rate)
        for cell, rate in zip(cells(rows).T, among, strict=True)
    ]
    hits, sizes = np.hstack(tallies)
    shares = clopper_pearson(hits, sizes, 1 - confidence)
    member = np.array([rate.masks()[1][patterns.outcomes * 1, 1] for rate in among])
    influence = _influence(cells(patterns).T & member, member, weights, by_unit)
    scaled = np.nan_to_num(divide(influence, np.linalg.norm(influence, axis=0)))
    correlation = scaled.T @ scaled
    np.fill_diagonal(correlation, 1)

    def reach(sign: int) -> float:
        distances = effect * (
            np.where(sign * effect > 0, shares.upper, shares.lower) - shares.estimate
        )
        signed = np.sign(effect) * np.abs(distances)
        return float(np.sqrt(signed @ correlation @ signed))

    return Change(old, new, new - old - reach(-1), new - old + reach(1))


def _outcomes_take_sides(rows: Paired) -> bool:
    """Whether those whom only one rule favours clearly have an outcome less often than the other's.

    A lender knows the outcomes of its own approvals alone, and they cannot judge a rival's.
    """
    sides = np.array([rows.new & ~rows.old, rows.old & ~rows.new])
    known = (sides & (rows.outcomes != NO_OUTCOME)).sum(axis=1)
    shares = clopper_pearson(known, sides.sum(axis=1), 0.05)
    return bool(shares.upper.min() < _AS_OFTEN * shares.lower.max() or shares.estimate.min() == 0)


def _distinct(rows: Paired) -> tuple[Paired, Tally, Any]:
    """Each kind of row once, with the sum of its weights, and a matrix by [unit, kind] of them.

    Where each row is its own unit, those of one kind are taken together, by their squares.
    """
    groups = rows.groups
    kind = 4 * rows.outcomes.astype(np.int64) + 2 * rows.old + rows.new
    for codes in (*groups.codes.T, *([] if groups.strata is None else [groups.strata])):
        kind = np.unique(kind * (int(codes.max()) + 3) + codes + 2, return_inverse=True)[1]
    first, kind = np.unique(kind, return_index=True, return_inverse=True)[1:]
    weights = np.ones(len(kind)) if groups.weights is None else groups.weights
    if groups.units is None:
        by_unit = sparse.diags_array(np.sqrt(np.bincount(kind, weights**2)))
    else:
        by_unit = sparse.csr_array((weights, (groups.units, kind)))
    return rows.take(first), np.bincount(kind, weights), by_unit


def _influence(hit: Bools, among: Bools, weights: Floats, by_unit: Any) -> Floats:
    """A matrix whose columns' inner products are the covariances of the rates `hit / among`."""
    sizes = among @ weights
    rate = divide(hit @ weights, sizes)
    return divide(by_unit @ (hit.T - rate * among.T), sizes)


def _gaps(rates: Interval, high: Ints, low: Ints, is_ratio: bool) -> _Gaps:
    top, bottom = rates.take(high), rates.take(low)
    if is_ratio:
        estimate = 1 - divide(bottom.estimate, top.estimate)
        upper, lower = 1 - ratio_lower(bottom, top), 1 - divide(1, ratio_lower(top, bottom))
        # With nobody favoured in the lower group, only the limits of the two rates are left.
        lower = np.where(bottom.estimate == 0, 1 - divide(bottom.upper, top.lower), lower)
        slopes = divide(1 - estimate, top.estimate), -divide(1, top.estimate)
    else:
        estimate = top.estimate - bottom.estimate
        upper, lower = difference_upper(top, bottom), -difference_upper(bottom, top)
        slopes = np.ones(len(high)), -np.ones(len(high))
    gradient, pairs = np.zeros((len(high), len(rates.estimate))), np.arange(len(high))
    gradient[pairs, high], gradient[pairs, low] = slopes
    is_pair = high != low
    gap, above, below = np.where(is_pair, [estimate, upper - estimate, estimate - lower], 0)
    return _Gaps(gap, above, below, np.where(is_pair[:, None], gradient, 0))


def _standardised(gaps: _Gaps, influence: Floats, sizes: Floats) -> _Gaps:
    """With each gradient scaled to a variance of 1, so that covariances become correlations."""
    covariance = influence.T @ influence + np.diag(_PSEUDO_ROWS / sizes**2)
    spread = np.sqrt(((gaps.gradient @ covariance) * gaps.gradient).sum(axis=1, keepdims=True))
    return gaps._replace(gradient=np.nan_to_num(divide(gaps.gradient, spread)))


def _upper(first: _Gaps, second: _Gaps, covariance: Floats) -> float:
    """An upper bound on the first rule's widest gap less the second's."""
    rivals = np.argsort(-second.estimate)[:_RIVALS]
    correlation = first.gradient @ (covariance @ second.gradient[rivals].T)
    up, down = first.up[:, None], second.down[rivals]
    reach = np.sqrt(np.maximum(up**2 + down**2 - 2 * correlation * up * down, 0))
    bounds = np.fmin.reduce(first.estimate[:, None] - second.estimate[rivals] + reach, axis=1)
    # A ratio to a rate of 0 is undefined, and that group is then the lowest of a wider pair.
    return float(np.minimum(np.fmax.reduce(bounds), 1))
