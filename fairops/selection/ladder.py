"""The order in which candidates meet the sealed rows, fixed beforehand on development rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..errors import NoModelError
from ..evidence.assessment import Assessment, Verdict, fixed_sequence
from ..fairness.bounds import Evidence
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from .candidates import KEPT_GAIN, Candidate, Trial, best_feasible, candidates_of

# After the first, each rung is the best candidate with at least this chance to pass.
_CHANCES = (0.99, 0.97, 0.94, 0.9, 0.83, 0.75, 0.65, 0.55, 0.42, 0.3, 0.18, 0.08)
_CERTAIN = 0.999
# The first rung decides whether anything is certified. For a better objective it may add a fifth
# to the safest candidate's risk of failing, up to 3 points; the last figure absorbs rounding.
_ADDED_RISK_SHARE, _MOST_ADDED_RISK, _SAME_RISK = 0.2, 0.03, 0.001


@dataclass(frozen=True, eq=False)
class Ladder:
    """All that is decided before the sealed rows are opened."""

    rungs: tuple[Candidate, ...]  # safest first
    fallback: Candidate  # the likeliest to keep the limits; registered if the first rung fails
    unconstrained: Candidate

    @property
    def members(self) -> list[Candidate]:
        return list(dict.fromkeys((*self.rungs, self.fallback, self.unconstrained)))


@dataclass(frozen=True, eq=False)
class Rung:
    candidate: Candidate
    evidence: tuple[Evidence, ...] | None  # None if the test stopped before it

    @property
    def passed(self) -> bool:
        return self.evidence is not None and all(e.shown for e in self.evidence)


def usable(trials: Sequence[Trial]) -> tuple[list[Candidate], Candidate]:
    """The eligible candidates, and the best unconstrained one."""
    candidates = candidates_of(trials)
    eligible = [c for c in candidates if c.barred is None]
    baselines = [c for c in candidates if c.method == "baseline"]
    if not eligible or not baselines:
        raise NoModelError(_why_none(trials, eligible))
    return eligible, min(baselines, key=lambda c: c.loss)


def least_gain(eligible: Sequence[Candidate]) -> float:
    """Under this a rule has all but collapsed to one answer."""
    return KEPT_GAIN * best_feasible(eligible).gain


def build_ladder(trials: Sequence[Trial]) -> Ladder:
    eligible, unconstrained = usable(trials)
    if unconstrained in eligible and unconstrained.log_chance >= math.log(_CERTAIN):
        # The limits do not bind, so there is nothing to mitigate.
        return Ladder((unconstrained,), unconstrained, unconstrained)

    # A near-constant is the surest to pass, and would be certified whenever the rows are too few.
    hopeful = [c for c in eligible if c.feasible] or eligible
    floor = least_gain(eligible)
    hopeful = [c for c in hopeful if c.gain >= floor]
    fallback = max(hopeful, key=lambda c: (c.log_chance, -c.loss))
    safest = fallback.log_chance
    first = safest + max(_ADDED_RISK_SHARE * safest, -_MOST_ADDED_RISK) - _SAME_RISK
    floors = [first, *(floor for floor in map(math.log, _CHANCES) if floor < first)]
    rungs = (
        min((c for c in hopeful if c.log_chance >= floor), key=lambda c: (c.merit, c.gap))
        for floor in floors
    )
    return Ladder(tuple(dict.fromkeys(rungs)), fallback, unconstrained)


def climb(
    ladder: Ladder,
    sealed_counts: Callable[[Candidate], Counts],
    limits: Sequence[Limit],
    confidence: float,
) -> tuple[tuple[Rung, ...], Candidate, Verdict]:
    """Test the rungs in order, up to the first failure. Gives them, the choice and its verdict."""

    def assess(candidate: Candidate) -> Assessment:
        return Assessment(limits, sealed_counts(candidate), confidence)

    tested = (assessment.evidence for assessment in fixed_sequence(map(assess, ladder.rungs)))
    rungs = tuple(Rung(candidate, next(tested, None)) for candidate in ladder.rungs)
    if passed := [rung.candidate for rung in rungs if rung.passed]:
        return rungs, passed[-1], "certified"
    # Certifying the fallback on its own bound would be a second chance, and double the error.
    return rungs, ladder.fallback, assess(ladder.fallback).verdict_if_uncertified


def _why_none(trials: Sequence[Trial], eligible: Sequence[Candidate]) -> str:
    lacking = [t for t in trials if not eligible or t.method == "baseline"]
    failures = dict.fromkeys(trial.failure for trial in lacking if trial.failure)
    bars = dict.fromkeys(c.barred for c in candidates_of(lacking) if c.barred)
    parts = [
        "No unconstrained model could be fitted." if eligible else "No candidate may be used.",
        f"Each was ruled out because {', or '.join(bars)}." if bars else "",
        f"Trials failed: {' '.join(list(failures)[:3])}" if failures else "",
        "Where one label is much the commoner, giving everyone that answer is hard to beat. Fix "
        "the share of favourable decisions instead, as in --approve 0.8, or use --objective "
        "balanced_accuracy. Otherwise these rows say too little about the label: add features or "
        "rows.",
    ]
    return " ".join(filter(None, parts))
