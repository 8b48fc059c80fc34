"""Scorers that lean well past the limits, each in its own way, while keeping the directions.

An anchor estimates the gain from favouring a row when one rate carries a fixed price. A blend of a
fit with its anchors can therefore put the groups' rates where the limits need them.
"""

from __future__ import annotations

import numpy as np

from ..fairness.counts import Floats, rates
from ..learners.logistic import least_squares
from ..learners.trees import regress
from ..model.rules import Rule, Threshold
from .events import Events
from .goal import Goal
from .sample import Sample

# The root mean square of a row's price, where a label is worth 1. Mild anchors blend the most
# accurately. Strong ones reach further, as is needed where the columns say little of the group.
MILD, STRONG = 0.6, 2.0
_LOG_ODDS = 4.0  # for each unit of probability, near even odds: the scale of the fit's margins
_MOST_ANCHORS = 10


def anchors(sample: Sample, goal: Goal, price: float, *, linear: bool) -> tuple[Rule, ...]:
    """No trial's settings enter them, so all trials on these rows share them."""

    def fit() -> tuple[Rule, ...]:
        features, weights, found = sample.features, sample.sampling_weights, []
        for pull in _pulls(sample, goal):
            gains = _LOG_ODDS * (sample.labels - goal.threshold + price * pull)
            if linear:
                found.append(Threshold(least_squares(features, gains, weights)))
            else:
                found.append(Threshold(regress(features, gains, weights, goal.seed)))
        return tuple(found)

    key = "anchors", price, linear, goal.limits, goal.threshold, goal.seed
    return sample.features.remember(key, fit)


def _pulls(sample: Sample, goal: Goal) -> Floats:
    """For each anchor, how far favouring each row moves the priced rates from their peers'."""
    events = Events(sample, goal)
    member = goal.constraints.membership(sample.labels, sample.groups)
    prices = _prices(goal, events)
    centred = prices - (prices * events.shares) @ events.peers
    pulls = centred @ member.T
    spread = np.sqrt((pulls**2) @ sample.row_weights / len(sample))
    return np.asarray(pulls / np.maximum(spread, 1e-9)[:, None])


def _prices(goal: Goal, events: Events) -> Floats:
    """Each anchor's price on each event's rows. They are the same in every fold."""
    each = np.eye(len(events.sizes))
    if len(each) <= _MOST_ANCHORS:
        return each
    # Too many for one each: all against their label's rate, then the most extreme on their own.
    overall = rates(goal.truth.overall, None)
    labels = [rates(table, None) for table in goal.truth.tables]
    below = np.nan_to_num([overall - labels[p][group] for p, group, _ in goal.constraints.events])
    extreme = np.argsort(-np.abs(below), kind="stable")[: _MOST_ANCHORS - 3]
    together = [below, below.clip(min=0), below.clip(max=0)]
    return np.vstack([*together, each[extreme] * np.sign(below[extreme, None])])
