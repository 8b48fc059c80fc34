"""Anchors: bounded cards that lean well past the limits, each in its own way.

An anchor estimates the gain from favouring a row when one rate carries a fixed price. A blend of
any score with the anchors can therefore put the groups' rates where the limits need them. No
outcome says who is in which group, so anchors learn from the rows that have none as well.
"""

from __future__ import annotations

import numpy as np

from ..fairness.rates import BASE, Floats
from ..methods.goal import Goal
from ..methods.sample import Sample
from ..model.card import Card
from .bounds import Bounds
from .cards import moved_cards

# The root mean square of a row's price, in log-odds. Mild anchors blend the most accurately.
# Strong ones reach further, as is needed where the columns say little of the group.
_STRENGTHS = (2.5, 8.0)
_NEAR = 2.0  # the margin at which a row counts half, since only those near the cut-off change sides
_MOST_PRICES = 10  # each adds a weight to solve for, at each strength


def anchors_of(sample: Sample, plain: Card, bounds: Bounds, goal: Goal) -> list[Card]:
    """The anchors of some training rows, whose `plain` card gives the log-odds of the label.

    No trial's settings enter them, so every score that is fitted on these rows shares them.
    """
    rows, threshold = sample.everyone or sample, goal.log_odds_threshold
    matrix, weights = rows.features.matrix, rows.row_weights
    if not goal.objective.tiers:  # which have cut-offs all along the score
        weights = weights / (1 + ((plain.raw(matrix)[:, 0] - threshold) / _NEAR) ** 2)
    pulls = [pull_of(rows, goal, prices) for prices in _prices(goal)]
    priced = [strength * pull for strength in _STRENGTHS for pull in pulls]
    return moved_cards(plain, bounds, matrix, weights / weights.mean(), priced)


def pull_of(sample: Sample, goal: Goal, prices: Floats) -> Floats:
    """How far favouring each row moves the priced rates from their peers', on a scale of 1.

    Args:
        prices: One for each of `goal.priced`.
    """
    groups, weights = sample.groups, sample.row_weights
    strata = np.zeros(len(sample), np.intp) if groups.strata is None else groups.strata.clip(-1) + 1
    kinds = [(grouping, outcome) for grouping, _, outcome in goal.priced]
    pull = np.zeros(len(sample))
    for grouping, outcome in dict.fromkeys(kinds):
        codes = groups.codes[:, grouping]
        is_peer = codes >= 0
        if outcome is not None:
            is_peer &= sample.outcomes == outcome
        by_group = prices[[kind == (grouping, outcome) for kind in kinds]]
        price = by_group[codes.clip(0)] * is_peer
        # Only differences between peers count, so each stratum's mean price is taken off.
        total = np.bincount(strata, weights * price)
        mass = np.bincount(strata, weights * is_peer)
        pull += price - is_peer * (total / mass.clip(1e-9))[strata]
    root_mean_square = float(pull**2 @ weights / len(sample)) ** 0.5
    return pull / max(root_mean_square, 1e-9)


def _prices(goal: Goal) -> Floats:
    """Each anchor's price on the rows of each of `goal.priced`. They are the same in every fold."""
    one_at_a_time = np.eye(len(goal.priced))
    if len(one_at_a_time) <= _MOST_PRICES:
        return one_at_a_time
    # Too many for one each: all against their label's rate, then the most extreme on their own.
    overall, labels = BASE.of(goal.truth.overall), [BASE.of(table) for table in goal.truth.tables]
    below = np.nan_to_num([overall - labels[grouping][group] for grouping, group, _ in goal.priced])
    extreme = np.argsort(-np.abs(below), kind="stable")[: _MOST_PRICES - 3]
    together = [below, below.clip(min=0), below.clip(max=0)]
    return np.vstack([*together, one_at_a_time[extreme] * np.sign(below[extreme, None])])
