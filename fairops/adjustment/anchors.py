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
_MOST_PRICES = 10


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
    """How far favouring each row moves the priced rates from their peers', on a scale of 1."""
    groups, weights, pull = sample.groups, sample.row_weights, np.zeros(len(sample))
    strata = np.zeros(len(sample), np.intp) if groups.strata is None else groups.strata.clip(-1) + 1
    kinds = [(grouping, outcome) for grouping, _, outcome in goal.priced]
    for grouping, outcome in dict.fromkeys(kinds):
        codes, is_kind = groups.codes[:, grouping], [kind == (grouping, outcome) for kind in kinds]
        peers = (codes >= 0) & (True if outcome is None else sample.outcomes == outcome)
        price = prices[is_kind][codes.clip(0)] * peers
        total, mass = (np.bincount(strata, weights * values) for values in (price, peers))
        pull += price - peers * (total / mass.clip(1e-9))[strata]
    return pull / max(float(pull**2 @ weights / len(sample)) ** 0.5, 1e-9)


def _prices(goal: Goal) -> Floats:
    """Each anchor's price on the rows of each of `goal.priced`. They are the same in every fold."""
    each = np.eye(len(goal.priced))
    if len(each) <= _MOST_PRICES:
        return each
    # Too many for one each: all against their label's rate, then the most extreme on their own.
    overall, labels = BASE.of(goal.truth.overall), [BASE.of(table) for table in goal.truth.tables]
    below = np.nan_to_num([overall - labels[p][group] for p, group, _ in goal.priced])
    extreme = np.argsort(-np.abs(below), kind="stable")[: _MOST_PRICES - 3]
    together = [below, below.clip(min=0), below.clip(max=0)]
    return np.vstack([*together, each[extreme] * np.sign(below[extreme, None])])
