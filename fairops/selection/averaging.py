"""How far the mean of the fold models moves each group's rate from the folds' own.

The evidence is about the folds, and their mean is what is served. The two agree if the learner is
stable. They do not if, say, one fold favours everyone: its rows then show no gap, while the mean
still has one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..fairness.counts import Floats
from ..methods.families import Family
from ..methods.goal import Goal
from ..methods.sample import Sample

_MOST_ROWS = 8_000
_NOISE = 2.0  # standard errors of a shift, which are taken off it


@dataclass(frozen=True, eq=False)
class Averaging:
    terms: Floats  # (folds, 1 + weights, rows): every fold on the same rows
    means: Floats  # (events, rows): averages a value of each row over each event

    @classmethod
    def of(cls, families: Sequence[Sequence[Family]], sample: Sample, goal: Goal) -> Averaging:
        """`families` is by trial, then fold."""
        rows = sample.take(np.random.default_rng(0).permutation(len(sample))[:_MOST_ROWS])
        terms = np.mean([[family.terms(rows.inputs) for family in own] for own in families], axis=0)
        member = goal.constraints.membership(rows.labels, rows.groups).T * rows.row_weights
        return cls(terms, member / member.sum(axis=1, keepdims=True).clip(1e-12))

    def shift(self, weights: Floats) -> Floats:
        """For each event, the served rule's rate less the folds' mean rate, beyond chance."""
        margins = np.append(1, weights) @ self.terms
        change = (margins.mean(axis=0) >= 0) - (margins >= 0).mean(axis=0)
        shift, noise = self.means @ change, _NOISE * np.sqrt(self.means**2 @ change**2)
        return np.asarray(shift - shift.clip(-noise, noise))
