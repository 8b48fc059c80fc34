"""How far the mean of the fold models moves each group's rate from the folds' own.

The evidence is about the folds, and their mean is what is served. The two agree if the learner is
stable. They do not if, say, one fold favours everyone: its rows then show no gap, while the mean
still has one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..fairness.counts import tabulate
from ..fairness.groups import Groups
from ..fairness.rates import Floats, Ints, divide
from ..methods.families import Family, combine
from ..methods.goal import Goal
from ..methods.sample import Sample
from ..model.model import passes

_MOST_ROWS = 8_000
_NOISE = 2.0  # standard errors of a shift, which are taken off it


@dataclass(frozen=True, eq=False)
class Averaging:
    terms: Floats  # (folds, 1 + weights, rows): every fold on the same rows
    outcomes: Ints
    groups: Groups
    blocks: Ints | None
    goal: Goal

    @classmethod
    def of(cls, families: Sequence[Sequence[Family]], sample: Sample, goal: Goal) -> Averaging:
        """`families` is by trial, then fold."""
        rows = sample.take(np.random.default_rng(0).permutation(len(sample))[:_MOST_ROWS])
        terms = np.mean([[family.terms(rows.inputs) for family in own] for own in families], axis=0)
        blocks = goal.strata.of(rows.inputs) if goal.strata else None
        return cls(terms, rows.outcomes, rows.groups, blocks, goal)

    def shift(self, weights: Floats, tiers: Sequence[float]) -> Floats:
        """For each event, the served rule's rate less the folds' mean rate, beyond chance."""
        margins = np.array([combine(own, weights, self.blocks) for own in self.terms])
        served = passes(margins.mean(axis=0), tiers)
        change = served - np.mean([passes(own, tiers) for own in margins], axis=0)
        pairs, mass = self.goal.constraints, self.groups.weights
        mass = np.ones(len(self.groups)) if mass is None else mass

        def sums(amounts: Floats) -> Floats:
            return tabulate(self.outcomes, served, self.groups, amounts)[pairs.place]

        cells = sums(mass)
        hit, among = pairs.masks()
        sizes = (cells * among).sum(axis=(1, 2))
        residuals = (
            hit
            - np.nan_to_num(divide((cells * hit).sum(axis=(1, 2)), sizes))[:, None, None] * among
        )
        # What favouring a row of each outcome, in place of refusing it, does to the rate.
        slopes = np.nan_to_num(divide(np.diff(residuals)[..., 0], sizes[:, None]))
        moved, squares = (sums((mass * change) ** power).sum(axis=2) for power in (1, 2))
        shift = (slopes * moved).sum(axis=1)
        noise = _NOISE * np.sqrt((slopes**2 * squares).sum(axis=1))
        return np.asarray(shift - shift.clip(-noise, noise))
