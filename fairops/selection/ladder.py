"""Sealed evidence: how likely a rule is to pass, and the test of some rules in their order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from scipy.special import ndtri

from ..evidence.assessment import Assessment, fixed_sequence
from ..fairness.bounds import Evidence
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.power import log_chance
from ..fairness.rates import Floats, divide
from ..methods.goal import Goal
from .candidates import Candidate

# The first rung decides whether anything is certified, so it may fail only so often.
FIRST_RISK = 0.02


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a rule's counts on the development rows say of its test on the sealed rows."""

    goal: Goal
    counts: Counts
    confidence: float
    shift: Floats  # for each event, the served rule's rate less the folds'

    @property
    def limits(self) -> Sequence[Limit]:
        return self.goal.limits

    @cached_property
    def risk(self) -> float:
        """The chance that the sealed rows do not show every limit."""
        pairs = self.goal.constraints
        hits, sizes = pairs.tally(self.counts)
        rates = (divide(hits, sizes) + self.shift).clip(0, 1)
        pairs = pairs.allowing(pairs.allowed - pairs.doubt(self.counts))
        sealed_sizes = sizes * self.goal.held_out_share
        return 1 - math.exp(log_chance(pairs, rates, sealed_sizes, self.confidence, sizes))

    @property
    def is_safe(self) -> bool:
        return self.risk <= FIRST_RISK


def caution_for(risk: float, goal: Goal, confidence: float) -> float:
    """The caution at which one inequality fails the sealed test with the chance `risk`.

    It allows for the noise of both the development rows and the sealed rows.
    """
    return float(ndtri(confidence) + ndtri(1 - risk) * math.sqrt(1 + goal.held_out_share))


@dataclass(frozen=True, eq=False)
class Rung:
    """One candidate of the ladder, with what the sealed rows showed of it."""

    candidate: Candidate
    evidence: tuple[Evidence, ...] | None  # None if the test stopped before it

    @property
    def passed(self) -> bool:
        return self.evidence is not None and all(e.shown for e in self.evidence)


def climb(
    ladder: Sequence[Candidate],
    sealed_counts: Callable[[Candidate], Counts],
    limits: Sequence[Limit],
    confidence: float,
) -> tuple[Rung, ...]:
    """Test the candidates in their order, up to the first that fails."""
    assessments = (Assessment(limits, sealed_counts(rung), confidence) for rung in ladder)
    tested = (assessment.evidence for assessment in fixed_sequence(assessments))
    return tuple(Rung(candidate, next(tested, None)) for candidate in ladder)
