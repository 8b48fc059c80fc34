"""The limits as they apply to one set of training rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..fairness.rates import Floats
from .goal import Goal
from .sample import Sample


class Aim(NamedTuple):
    """Inequalities on the events' rates: `matrix @ rates <= bound`."""

    matrix: Floats
    bound: Floats

    def excess(self, rates: Floats) -> Floats:
        return np.asarray(self.matrix @ rates - self.bound)

    def worst(self, rates: Floats) -> float:
        """By how much the worst inequality is broken; 0 if all hold."""
        return float(self.excess(rates).max(initial=0))


class Events:
    """The rows behind each rate that a limit compares. An event with no rows here is left free."""

    def __init__(self, sample: Sample, goal: Goal) -> None:
        self._goal = goal = goal.in_training
        member = sparse.csr_array(goal.constraints.membership(sample.outcomes, sample.groups).T)
        self.sizes = np.diff(member.indptr)
        # `means @ values` averages a value of each row over each event.
        weighted = member @ sparse.diags_array(sample.row_weights)
        mass = weighted.sum(axis=1)
        self.means = sparse.diags_array(1 / np.where(mass, mass, 1)) @ weighted
        kinds = [(e.grouping, e.rate, e.stratum) for e in goal.constraints.events]
        self.peers = np.array([[one == other for other in kinds] for one in kinds])
        pooled = self.peers * mass / np.maximum(self.peers @ mass, 1e-9)[:, None]
        # Each event's share of its peers' rows, and its distance from their mean.
        self.shares = pooled.diagonal()
        self.centring = (np.eye(len(kinds)) - pooled) * (self.sizes > 0)[:, None]

    def aim(self, caution: float, rates: Floats) -> Aim:
        """The user's limits, tightened by `caution`, for a model with about these rates."""
        pairs = self._goal.aim(caution, rates.clip(0, 1))
        defined = (self.sizes[pairs.high] > 0) & (self.sizes[pairs.low] > 0)
        return Aim(pairs.matrix[defined], pairs.bound[defined])

    def near_overall(self, epsilon: float) -> Aim:
        """Agarwal et al.'s form: each group's rate within `epsilon` of the overall rate."""
        rows = self.centring[self.sizes > 0]
        return Aim(np.vstack([rows, -rows]), np.full(2 * len(rows), epsilon))
