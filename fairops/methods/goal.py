"""What the user asked for, in the terms that training needs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..fairness.constraints import Constraints
from ..fairness.counts import Counts, count
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.power import Supposed, standard_errors
from ..fairness.rates import BASE, FAVOURED, Floats
from ..learners.base import Task
from ..learners.given_score import GivenScore
from ..learners.space import Params
from ..learners.table import default_learner
from ..model.rules import Strata
from .sample import Sample

CARD = "scorecard"
_NO_LIMIT = Limit("demographic_parity_difference", 1)


@dataclass(frozen=True, eq=False)
class Goal:
    """The limits and the objective, and what a fit must know of the run.

    An aim's *caution* is how far inside the limits it lies, in the held-out rows' standard errors.
    """

    limits: tuple[Limit, ...]
    objective: Objective
    truth: Counts  # the development rows, counted as if every decision were right
    held_out_rows: int
    learners: tuple[str, ...] = ("lightgbm", CARD, "logistic", "mlp")
    may_read_group: bool = False
    seed: int = 0
    device: str = "cpu"
    approve_from: float | None = None  # the P(favourable) that the share to approve lies above
    strata: Strata | None = None
    # If each stratum keeps its share: those shares, and then that of the rows in no stratum.
    stratum_shares: tuple[float, ...] = ()
    renews: bool = False  # the rows have the margins of an earlier model, to stay near
    score: GivenScore | None = None  # the user's own, which takes the place of every fit

    def task(self, sample: Sample) -> Task:
        """The task of learning these rows' labels, with no regard to the limits."""
        weights = sample.sampling_weights
        return Task(sample.features, sample.labels, weights, self.seed, self.device)

    def default_learner(self, name: str) -> Params:
        return default_learner(name, self.truth.rows - self.truth.unlabelled_rows)

    @staticmethod
    def truth_of(sample: Sample) -> Counts:
        return count(sample.outcomes, sample.labels, sample.groups)

    @cached_property
    def weights(self) -> tuple[float, float]:
        """What a mistake costs on an unfavourable row, and on a favourable one."""
        if self.approve_from is not None:  # at a fixed share, all costs have the same best rule
            return self.approve_from, 1 - self.approve_from
        return self.objective.weights(float(BASE.of(self.truth.overall)))

    @property
    def threshold(self) -> float:
        """The P(favourable) above which favouring a row costs less than refusing it."""
        return self.weights[0] / sum(self.weights)

    @property
    def log_odds_threshold(self) -> float:
        return math.log(self.weights[0] / self.weights[1])

    @cached_property
    def constraints(self) -> Constraints:
        """The limits exactly as the user gave them, in every stratum and at every cut-off."""
        return self._constraints(len(self.truth.strata), len(self.objective.tiers) + 1)

    @property
    def within_a_stratum(self) -> Constraints:
        """The limits in any one stratum, at any one cut-off."""
        return self._constraints(0, 1)

    def _constraints(self, strata: int, cuts: int) -> Constraints:
        pairs = Constraints.of(self.limits, self.truth.sizes, self.truth.references, strata, cuts)
        return pairs.at_worst() if self.truth.worst_case else pairs

    @cached_property
    def priced(self) -> tuple[tuple[int, int, int | None], ...]:
        """Each grouping, group and outcome (None for any) whose rows a limit may put a price on."""
        events = self.within_a_stratum.events
        cells = (
            (event.grouping, event.group, event.rate.among.outcome)
            for event in events
            if event.grouping is not None
        )
        return tuple(dict.fromkeys(cells))

    @cached_property
    def in_training(self) -> Goal:
        """The part that a fit can aim at: gaps in the share favoured, at the decision's cut-off."""
        limits = tuple(
            limit
            for limit in self.limits
            if limit.compares_groups and all(rate.event == FAVOURED for rate in limit.rates)
        )
        objective = replace(self.objective, tiers=())
        return replace(self, limits=limits or (_NO_LIMIT,), objective=objective)

    @property
    def held_out_share(self) -> float:
        """The held-out rows for each of the development rows; the split is stratified."""
        return self.held_out_rows / self.truth.rows

    def aim(self, caution: float, event_rates: Floats | None = None) -> Constraints:
        """The limits, each inequality tightened by `caution` of its held-out standard errors.

        `event_rates`, if known, are the rates of a model like the one to be fitted.
        """
        pairs, rates, sizes, _ = self._supposed
        rates = rates if event_rates is None else event_rates
        return _tightened(pairs, caution, rates, sizes * self.held_out_share)

    def aim_from(self, caution: float, counts: Counts, share: float = 1.0) -> Constraints:
        """As `aim`, near a rule that has these counts on a `share` of the development rows."""
        pairs = self.constraints
        rates, sizes = np.nan_to_num(pairs.rates(counts)), pairs.tally(counts)[1]
        pairs = pairs.allowing(pairs.allowed - pairs.doubt(counts))
        return _tightened(pairs, caution, rates, sizes * self.held_out_share / share)

    @cached_property
    def _supposed(self) -> Supposed:
        return Supposed.of(self.limits, self.truth, self.objective.shares)


def _tightened(pairs: Constraints, caution: float, rates: Floats, sizes: Floats) -> Constraints:
    errors = standard_errors(pairs, rates, sizes)
    level = np.maximum((rates[pairs.high] + rates[pairs.low]) / 2, 1e-3)
    step = np.where(pairs.is_ratio & pairs.is_pair, errors / level, errors)
    return pairs.allowing(pairs.allowed - caution * step)
