"""The test itself: what decisions on held-out rows show about some limits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..fairness.bounds import Evidence, bound_limits, refuted_inequalities
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.unnamed import Doubt, UnnamedCounts

Verdict = Literal["certified", "inconclusive", "violated"]
_LEAST_KEPT = 0.25  # of each answer's usual share; a convention


@dataclass(frozen=True, eq=False)
class Assessment:
    """Estimates, bounds and a verdict, for a rule that these rows had no part in making.

    That is so of sealed rows, of a check and of an audit. `CrossFitted` is the other kind.
    """

    limits: Sequence[Limit]
    counts: Counts
    confidence: float

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return bound_limits(self.limits, self.counts, self.confidence)

    @property
    def is_safe(self) -> bool:
        """Whether the rows show that every limit is kept."""
        return all(evidence.shown for evidence in self.evidence)

    @property
    def verdict(self) -> Verdict:
        return "certified" if self.is_safe else self.verdict_if_uncertified

    @property
    def verdict_if_uncertified(self) -> Verdict:
        """The verdict on a rule that may not be certified, whatever its bounds."""
        return "violated" if any(e.refuted for e in self.evidence) else "inconclusive"


def find_doubts(
    limits: Sequence[Limit], unnamed: UnnamedCounts | None, confidence: float
) -> tuple[Doubt, ...]:
    """The unnamed people who refute a limit, by the very test that they would meet if named."""
    if unnamed is None:
        return ()
    pairs = Constraints.on(limits, unnamed.counts)
    return unnamed.doubts(limits, pairs, refuted_inequalities(pairs, unnamed.counts, confidence))


def verdict_for_everyone(verdict: Verdict, doubts: Sequence[Doubt]) -> Verdict:
    """What becomes of the verdict on the named groups and strata, given the doubts."""
    if any(doubt.is_violation for doubt in doubts):
        return "violated"
    return "inconclusive" if doubts and verdict == "certified" else verdict


def is_nearly_one_answer(favoured: float, usually_favoured: float) -> bool:
    """Whether favourable decisions, or refusals, have lost most of their usual share.

    One answer for nearly everyone has no gap, so it keeps a limit without being any fairer.
    """
    favours_few = favoured < _LEAST_KEPT * usually_favoured
    refuses_few = 1 - favoured < _LEAST_KEPT * (1 - usually_favoured)
    return favours_few or refuses_few


def fixed_sequence(assessments: Iterable[Assessment]) -> list[Assessment]:
    """The assessments up to and including the first that fails.

    In an order fixed beforehand, only the first rule that truly breaks a limit can start a false
    certificate. So each is tested at the full error level, however many there are.
    """
    tested = []
    for assessment in assessments:
        tested.append(assessment)
        if not assessment.is_safe:
            break
    return tested
