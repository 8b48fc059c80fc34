"""What the user asked for, in the terms that training needs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..fairness.constraints import Constraints
from ..fairness.counts import Counts, Floats, count, divide, rates
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.power import standard_errors
from ..learners.base import Task
from ..learners.space import Params
from ..learners.table import default_learner
from .sample import Sample

# A candidate's caution is how far inside the limits it aims, in the held-out rows' standard errors.
# At 0 it aims at the limits themselves, and passes half the time at best.
UNCONSTRAINED = -math.inf
SWEEP = (UNCONSTRAINED, -12, -8, -5, -2.5, -1, *np.arange(0, 4.1, 1 / 3).round(2), 4.5, 5, 6, 7.5)
# Cross-fitted evidence sets the chosen rule's margin afterwards, so these only trace the front.
SHORT_SWEEP = (UNCONSTRAINED, -8.0, -4.0, -1.5, 0.0, 1.0, 2.2, 3.5, 7.5)


@dataclass(frozen=True, eq=False)
class Goal:
    limits: tuple[Limit, ...]
    objective: Objective
    truth: Counts  # the development rows, counted as if every decision were right
    held_out_rows: int
    learners: tuple[str, ...] = ("lightgbm", "logistic", "mlp")
    cautions: tuple[float, ...] = tuple(map(float, SWEEP))  # for methods that sweep cheaply
    may_read_group: bool = False
    seed: int = 0
    device: str = "cpu"
    cross_fitted: bool = False
    directed: bool = False  # whether any column has a direction
    approve_from: float | None = None  # the P(favourable) that the share to approve lies above

    def task(self, sample: Sample) -> Task:
        """Learning the label, with no regard to the limits."""
        weights = sample.sampling_weights
        return Task(sample.features, sample.labels, weights, self.seed, self.device)

    def default_learner(self, name: str) -> Params:
        return default_learner(name, self.truth.rows)

    @staticmethod
    def truth_of(sample: Sample) -> Counts:
        return count(sample.labels, sample.labels, sample.groups)

    @cached_property
    def weights(self) -> tuple[float, float]:
        """What a mistake costs on an unfavourable row, and on a favourable one."""
        if self.approve_from is not None:  # at a fixed share, all costs have the same best rule
            return self.approve_from, 1 - self.approve_from
        return self.objective.weights(float(rates(self.truth.overall, None)))

    @property
    def threshold(self) -> float:
        """The P(favourable) above which favouring a row costs less than refusing it."""
        return self.weights[0] / sum(self.weights)

    @property
    def log_odds_threshold(self) -> float:
        return math.log(self.weights[0] / self.weights[1])

    @cached_property
    def constraints(self) -> Constraints:
        """The limits exactly as the user gave them."""
        return Constraints.on(self.limits, self.truth)

    @cached_property
    def held_out_sizes(self) -> Floats:
        """About how many held-out rows each event has; the split is stratified."""
        return np.asarray(
            self.constraints.tally(self.truth)[1] * self.held_out_rows / self.truth.rows
        )

    def aim(self, caution: float, event_rates: Floats | None = None) -> Constraints:
        """The limits, tightened for each pair of groups by `caution` of its standard errors.

        `event_rates`, if known, are the rates of a model like the one to be fitted.
        """
        pairs = self.constraints
        if event_rates is None:
            typical = {None: float(rates(self.truth.overall, None)), 1: 0.7, 0: 0.15}
            event_rates = np.array([typical[event.condition] for event in pairs.events])
        errors = standard_errors(pairs, event_rates, self.held_out_sizes)
        level = np.maximum((event_rates[pairs.high] + event_rates[pairs.low]) / 2, 1e-3)
        step = np.where(pairs.is_ratio, divide(errors, level), errors)
        return pairs.allowing(pairs.allowed - caution * step)
