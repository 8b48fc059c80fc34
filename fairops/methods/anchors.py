"""Scorers that lean well past the limits, each in its own way, while keeping the directions.

An anchor estimates the gain from favouring a row when one rate carries a fixed price. A blend of a
fit with its anchors can therefore put the groups' rates where the limits need them. No outcome
says who is in which group, so anchors learn from the rows that have none as well.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..fairness.rates import BASE, Floats
from ..learners.logistic import least_squares
from ..learners.table import fit_learner
from ..learners.trees import regress
from ..model.rules import Rule, Threshold
from ..model.scorers import sigmoid
from .families import Blends, Family
from .goal import Goal
from .sample import Sample

# The root mean square of a row's price, where a label is worth 1. Mild anchors blend the most
# accurately. Strong ones reach further, as is needed where the columns say little of the group.
MILD, STRONG = 0.6, 2.0
_LOG_ODDS = 4.0  # for each unit of probability, near even odds: the scale of the fit's margins
_MOST_ANCHORS = 10


def anchors(sample: Sample, goal: Goal, price: float, *, linear: bool) -> tuple[Rule, ...]:
    """No trial's settings enter them, so all trials on these rows share them."""
    linear = linear or "lightgbm" not in goal.learners

    def fit() -> tuple[Rule, ...]:
        rows, found = sample.everyone or sample, []
        features, weights, labels = rows.features, rows.sampling_weights, rows.labels * 1.0
        if sample.everyone and goal.priced:
            learner = goal.default_learner("logistic" if linear else "lightgbm")
            chances = sigmoid(fit_learner(goal.task(sample), learner).raw(features.matrix)[:, 0])
            labels = np.where(rows.is_labelled, labels, chances)
        for pull in _pulls(rows, goal):
            gains = _LOG_ODDS * (labels - goal.threshold + price * pull)
            if linear:
                found.append(Threshold(least_squares(features, gains, weights)))
            else:
                found.append(Threshold(regress(features, gains, weights, goal.seed)))
        return tuple(found)

    key = "anchors", price, linear, goal.limits, goal.threshold, goal.seed
    return sample.features.remember(key, fit)


def with_anchors(family: Family, sample: Sample, goal: Goal, price: float, linear: bool) -> Family:
    """A blend that can also lean towards the anchors. Prices reach as far by themselves."""
    if not isinstance(family, Blends):
        return family
    return replace(family, others=family.others + anchors(sample, goal, price, linear=linear))


def _pulls(sample: Sample, goal: Goal) -> Iterator[Floats]:
    """For each anchor, how far favouring each row moves the priced rates from their peers'."""
    groups, weights = sample.groups, sample.row_weights
    strata = np.zeros(len(sample), np.intp) if groups.strata is None else groups.strata.clip(-1) + 1
    for prices in _prices(goal):
        pull = np.zeros(len(sample))
        for grouping, outcome in dict.fromkeys((cell[0], cell[2]) for cell in goal.priced):
            own = [
                p for p, c in zip(prices, goal.priced, strict=True) if c[::2] == (grouping, outcome)
            ]
            codes = groups.codes[:, grouping]
            peers = (codes >= 0) & (True if outcome is None else sample.outcomes == outcome)
            price = np.array(own)[codes.clip(0)] * peers
            means = np.bincount(strata, weights * price) / np.bincount(
                strata, weights * peers
            ).clip(1e-9)
            pull += price - peers * means[strata]
        yield pull / max(float(pull**2 @ weights / len(sample)) ** 0.5, 1e-9)


def _prices(goal: Goal) -> Floats:
    """Each anchor's price on the rows of each of `goal.priced`. They are the same in every fold."""
    each = np.eye(len(goal.priced))
    if len(each) <= _MOST_ANCHORS:
        return each
    # Too many for one each: all against their label's rate, then the most extreme on their own.
    overall, labels = BASE.of(goal.truth.overall), [BASE.of(table) for table in goal.truth.tables]
    below = np.nan_to_num([overall - labels[p][group] for p, group, _ in goal.priced])
    extreme = np.argsort(-np.abs(below), kind="stable")[: _MOST_ANCHORS - 3]
    together = [below, below.clip(min=0), below.clip(max=0)]
    return np.vstack([*together, each[extreme] * np.sign(below[extreme, None])])
