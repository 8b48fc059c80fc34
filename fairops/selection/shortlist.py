"""All that is decided before the verdict. Each kind of evidence has its own subclass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..evidence.assessment import Assessment, Verdict
from ..fairness.counts import Counts
from ..fairness.rates import Floats
from ..learners.calibration import platt
from ..methods.sample import known_outcomes
from ..model.rules import Blend, Rule
from ..population.dataset import Dataset
from .candidates import Candidate, Served
from .cross_validation import Measured
from .ladder import Rung
from .problem import Problem


class Scored(NamedTuple):
    margins: Floats
    tiers: tuple[float, ...]


class Judged(NamedTuple):
    """What the held-out rows made of a shortlist."""

    chosen: Candidate
    verdict: Verdict
    assessments: Mapping[Candidate, Assessment]  # the fairest certified one first, `chosen` last
    choices: int  # among how many rules, in effect, these same rows chose
    rungs: tuple[Rung, ...] = ()


@dataclass(frozen=True, eq=False)
class Shortlist(ABC):
    unconstrained: Candidate
    plain_card: Candidate | None  # the best scorecard with no limit, which gives a card its chances
    rules: Mapping[Candidate, Served]  # of its members, as they would be served
    measured: Mapping[Candidate, Measured]  # the same, out of fold
    histories: Mapping[Candidate, Mapping[str, Sequence[float]]]
    loss_optimism: float  # by how much the choice among trials flatters the held-out loss

    @abstractmethod
    def scorer(self, problem: Problem, dataset: Dataset) -> Callable[[Candidate], Scored]:
        """A member's margin on each of `dataset.held_out`, from a rule not trained on that row."""

    @abstractmethod
    def judge(self, problem: Problem, counts: Callable[[Candidate], Counts]) -> Judged:
        """Test the members, given their counts on the held-out rows."""

    def calibration(self, problem: Problem, free: Candidate) -> tuple[Rule, float, float]:
        """An unconstrained rule scaled to log-odds, and the slope and intercept that do so."""
        known, labels, weights = known_outcomes(problem.held_out)
        margins = np.concatenate(self.measured[free].margins)[known]
        slope, intercept = platt(margins, labels, weights)
        return Blend((self.rules[free].rule,), (slope,), -intercept), slope, intercept
