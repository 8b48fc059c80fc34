"""Scorers that lean well past the limits, each in its own way, while keeping the directions.

An anchor estimates the gain from favouring a row when one rate carries a fixed price. A blend of a
fit with its anchors can therefore put the groups' rates where the limits need them. No outcome
says who is in which group, so anchors learn from the rows that have none as well.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..fairness.rates import BASE, Floats
from ..learners import scorecard
from ..learners.logistic import least_squares
from ..learners.space import Params
from ..learners.table import fit_learner
from ..learners.trees import boost, regress
from ..model.rules import Rule, Threshold
from ..model.scorers import Scorer, sigmoid
from .families import Blends, Family
from .goal import CARD, Goal
from .sample import Sample

# The root mean square of a row's price, where a label is worth 1. Mild anchors blend the most
# accurately. Strong ones reach further, as is needed where the columns say little of the group.
MILD, STRONG = 0.6, 2.0
_LOG_ODDS = 4.0  # for each unit of probability, near even odds: the scale of the fit's margins
_MOST_ANCHORS = 10
_SURE = 4.0  # a margin beyond which no decision is near changing
# The old margins hold no noise, so a student can follow them closely.
_STUDENT = {"lightgbm_trees": 200, "lightgbm_rate": 0.15, "lightgbm_leaves": 16}


def anchors(sample: Sample, goal: Goal, price: float, form: str) -> tuple[Rule, ...]:
    """No trial's settings enter them, so all trials on these rows share those of one `form`."""

    def fit() -> tuple[Rule, ...]:
        rows, found = sample.everyone or sample, []
        features, labels = rows.features, rows.labels * 1.0
        if sample.everyone and goal.priced:
            learner = goal.default_learner(form)
            chances = sigmoid(fit_learner(goal.task(sample), learner).raw(features.matrix)[:, 0])
            labels = np.where(rows.is_labelled, labels, chances)
        for prices in _prices(goal):
            gains = _LOG_ODDS * (labels - goal.threshold + price * pull_of(rows, goal, prices))
            found.append(Threshold(_regress(form, rows, gains, goal)))
        return tuple(found)

    key = "anchors", price, form, goal.limits, goal.threshold, goal.seed
    return sample.features.remember(key, fit)


def form_for(params: Params, goal: Goal, is_linear: bool = False) -> str:
    """The learner whose models a fit with these settings may be blended with."""
    if params.get("learner") == CARD:
        return CARD
    return "logistic" if is_linear or "lightgbm" not in goal.learners else "lightgbm"


def with_anchors(family: Family, sample: Sample, goal: Goal, price: float, form: str) -> Family:
    """A blend that can also lean towards the anchors. Prices reach as far by themselves."""
    if not isinstance(family, Blends):
        return family
    return replace(family, others=family.others + anchors(sample, goal, price, form))


def student(sample: Sample, goal: Goal, form: str) -> Rule:
    """A new scorer that mimics the renewed model, so that the old one need not be kept."""
    rows = sample.everyone or sample
    assert rows.former is not None
    margins = rows.former if form == CARD else rows.former.clip(-_SURE, _SURE)

    def fit() -> Rule:
        if form != "lightgbm":
            return Threshold(_regress(form, rows, margins, goal))
        # Only a mistake near a cut-off changes a decision. Tiers have theirs all along the score.
        weights = rows.row_weights / (1 if goal.objective.tiers else 1 + margins**2)
        weights, params = weights / weights.mean(), {**goal.default_learner(form), **_STUDENT}
        start = least_squares(rows.features, margins, weights)
        return Threshold(
            boost(rows.features, margins, {"objective": "l2"}, params, goal.seed, weights, start)
        )

    return sample.features.remember(("student", form, goal.seed), fit)


def _regress(form: str, rows: Sample, targets: Floats, goal: Goal) -> Scorer:
    if form == "lightgbm":
        return regress(rows.features, targets, rows.sampling_weights, goal.seed)
    if form == CARD:
        return scorecard.regress(rows.features, targets, rows.sampling_weights)
    return least_squares(rows.features, targets, rows.sampling_weights)


def pull_of(sample: Sample, goal: Goal, prices: Floats) -> Floats:
    """How far favouring each row moves the priced rates from their peers', on a scale of 1."""
    groups, weights, pull = sample.groups, sample.row_weights, np.zeros(len(sample))
    strata = np.zeros(len(sample), np.intp) if groups.strata is None else groups.strata.clip(-1) + 1
    kinds = [(grouping, outcome) for grouping, _, outcome in goal.priced]
    for grouping, outcome in dict.fromkeys(kinds):
        codes, own = groups.codes[:, grouping], [kind == (grouping, outcome) for kind in kinds]
        peers = (codes >= 0) & (True if outcome is None else sample.outcomes == outcome)
        price = prices[own][codes.clip(0)] * peers
        total, mass = (np.bincount(strata, weights * values) for values in (price, peers))
        pull += price - peers * (total / mass.clip(1e-9))[strata]
    return pull / max(float(pull**2 @ weights / len(sample)) ** 0.5, 1e-9)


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
