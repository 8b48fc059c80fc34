"""Dwork et al.: a learner for each group, with transfer from the others (thesis 4.2.1)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..fairness.counts import Counts, count
from ..fairness.metrics import joint_loss
from ..fairness.rates import Bools, Floats, Ints
from ..learners.table import fit_learner, suggest_learner
from ..model.encoder import MIN_ROWS, Matrix
from ..model.rules import Priced, Shares
from ..model.scorers import Scorer
from .base import Fit, Method, Params, Space
from .goal import Goal
from .sample import Sample

DEFAULTS: Params = {
    "decoupled_theta": 0.2,  # the share of the other groups' rows that a group also trains on
    "decoupled_transfer_to_largest": False,
    "decoupled_choose_by": "limit",  # or "joint_loss"
    "decoupled_accuracy_weight": 0.5,  # the joint loss's lambda
}
THETAS = tuple(round(0.05 * step, 2) for step in range(8))

# From favouring everyone to favouring no one.
_THRESHOLDS = np.append(np.linspace(0, 1, 201)[:-1], 1.01)


class Decoupled(Method):
    """An expert for each group. Its rules read the group, so they need the user's consent."""

    name = "decoupled"
    trials = 4

    def suggest(self, space: Space, goal: Goal) -> Params:
        theta = space.suggest_float("decoupled_theta", THETAS[0], THETAS[-1], step=THETAS[1])
        return {**suggest_learner(space, goal.learners), "decoupled_theta": round(theta, 2)}

    def starts(self, goal: Goal) -> list[Params]:
        theta = DEFAULTS["decoupled_theta"]
        return [{**goal.default_learner(name), "decoupled_theta": theta} for name in goal.learners]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        return Fit(fit_experts(sample, params, goal))


def fit_experts(sample: Sample, params: Params, goal: Goal) -> Priced:
    """A learner for each group, all with the same threshold."""
    params = {**DEFAULTS, **params}

    def learn(rows: Sample) -> Scorer:
        return fit_learner(goal.task(rows), params)

    cells = _training_rows(sample.groups.codes, params, goal.seed, sample.features.people)
    experts = {cell: learn(sample.take(rows)) for cell, rows in cells}
    events = goal.priced
    if params["decoupled_choose_by"] == "joint_loss":
        events = tuple((0, group, None) for group in range(len(sample.groups.names[0])))
    # The model of all rows decides for an unknown group, and for one too small for an expert.
    return Priced(
        learn(sample),
        goal.threshold,
        Shares(events),
        np.zeros(len(events)),
        tuple(experts),
        tuple(experts.values()),
    )


class Thresholds(NamedTuple):
    """One setting, a price on each group's threshold, and what the two give out of fold."""

    params: Params
    prices: Matrix
    counts: Counts

    @property
    def joint_loss(self) -> float:
        return joint_loss(self.counts.tables[0], self.params["decoupled_accuracy_weight"])

    def fit(self, sample: Sample, goal: Goal) -> Priced:
        return replace(fit_experts(sample, self.params, goal), prices=self.prices)


def cross_validate_thresholds(
    folds: Sequence[tuple[Sample, Sample]], params: Params, goal: Goal
) -> tuple[Thresholds, Thresholds]:
    """The common threshold, and the groups' own thresholds of least joint loss.

    Each fold is a pair of training and held-out rows. It is measured at the thresholds that the
    other folds choose.
    """
    params = {**DEFAULTS, **params, "decoupled_choose_by": "joint_loss"}
    fitted = [(fit_experts(train, params, goal), held_out) for train, held_out in folds]
    tables = [_by_threshold(rule, rows) for rule, rows in fitted]
    total = np.sum(tables, axis=0)

    def prices_for(table: Ints) -> Matrix:
        thresholds = _least_joint_loss(table, params["decoupled_accuracy_weight"])
        return np.asarray(thresholds - goal.threshold)

    def measured(prices: Matrix, by_fold: Sequence[Matrix]) -> Thresholds:
        first, *others = (
            count(rows.outcomes, replace(rule, prices=fold).margin(rows.inputs) >= 0, rows.groups)
            for (rule, rows), fold in zip(fitted, by_fold, strict=True)
        )
        return Thresholds(params, prices, sum(others, first))

    none = np.zeros(len(total))
    from_others = [prices_for(total - table) for table in tables]
    return measured(none, [none] * len(folds)), measured(prices_for(total), from_others)


def _training_rows(
    codes: Ints, params: Params, seed: int, people: Ints | None = None
) -> Iterator[tuple[tuple[int, ...], Bools]]:
    """Each combination of known groups, with the rows that its expert trains on."""
    cells, sizes = np.unique(codes[(codes >= 0).all(axis=1)], axis=0, return_counts=True)
    # One order for every theta, so that a larger share contains the smaller.
    order = np.random.default_rng(seed).permutation(len(codes))
    for position in np.flatnonzero(sizes >= MIN_ROWS):
        rows = (codes == cells[position]).all(axis=1)
        if people is not None and len(np.unique(people[rows])) < MIN_ROWS:
            continue
        if position != sizes.argmax() or params["decoupled_transfer_to_largest"]:
            others = order[~rows[order]]
            rows[others[: round(params["decoupled_theta"] * len(others))]] = True
        yield tuple(cells[position].tolist()), rows


def _by_threshold(rule: Priced, sample: Sample) -> Ints:
    """Counts by [group, threshold, label, decision], in the first grouping."""
    codes = sample.groups.codes[:, 0]
    known = (codes >= 0) & sample.is_labelled
    highest = np.searchsorted(_THRESHOLDS, rule.favourable(sample.inputs), side="right") - 1
    tally = np.zeros((len(sample.groups.names[0]), len(_THRESHOLDS), 2), dtype=np.intp)
    np.add.at(tally, (codes[known], highest[known], sample.labels[known].astype(np.intp)), 1)
    favoured = tally[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.stack([favoured[:, :1] - favoured, favoured], axis=-1)


def _least_joint_loss(counts: Ints, accuracy_weight: float) -> Floats:
    """Each group's threshold.

    Given a number of favours to stay near, each group's best threshold is its own affair. Trying
    every such number finds the least joint loss of two groups, and a low one of more.
    """
    groups = np.arange(len(counts))
    favours, mistakes = counts[..., 1].sum(axis=-1), counts[..., 0, 1] + counts[..., 1, 0]

    def best_near(level: int) -> Ints:
        losses = accuracy_weight * mistakes + (1 - accuracy_weight) * np.abs(favours - level)
        return np.asarray(losses.argmin(axis=1))

    proposals = map(best_near, np.unique(favours))
    best = min(proposals, key=lambda picks: joint_loss(counts[groups, picks], accuracy_weight))
    return np.asarray(_THRESHOLDS[best])
