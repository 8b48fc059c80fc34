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
from ..methods.goal import FAIRER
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
    plain_card: Candidate | None = None  # the best scorecard with no limit, if a member is a card

    @property
    def members(self) -> list[Candidate]:
        members = (*self.rungs, self.fallback, self.unconstrained, self.plain_card)
        return list(dict.fromkeys(filter(None, members)))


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


def plain_card(trials: Sequence[Trial]) -> Candidate | None:
    cards = (c for c in candidates_of(trials) if c.method == "baseline" and c.is_card)
    return min(cards, key=lambda c: c.loss, default=None)


def build_ladder(trials: Sequence[Trial], seeks_fairest: bool = False) -> Ladder:
    eligible, unconstrained = usable(trials)
    free = min((c for c in eligible if c.method == "baseline"), key=lambda c: c.merit, default=None)
    is_renewal = any(c.changed for c in eligible)
    if free and free.log_chance >= math.log(_CERTAIN) and not (seeks_fairest or is_renewal):
        # The limits do not bind, so there is nothing to mitigate.
        return Ladder((free,), free, free, free if free.is_card else None)

    # A near-constant is the surest to pass, and would be certified whenever the rows are too few.
    hopeful = [c for c in eligible if c.feasible] or eligible
    floor = least_gain(eligible)
    hopeful = [c for c in hopeful if c.gain >= floor]
    fallback = max(hopeful, key=lambda c: (c.log_chance, -c.loss))
    safest = fallback.log_chance
    first = safest + max(_ADDED_RISK_SHARE * safest, -_MOST_ADDED_RISK) - _SAME_RISK
    floors = [first, *(floor for floor in map(math.log, _CHANCES) if floor < first)]

    def best(floor: float, widest: float = math.inf) -> Candidate | None:
        within = (c for c in hopeful if c.log_chance >= floor and not c.gap > widest)
        return min(within, key=lambda c: (c.merit, c.gap), default=None)

    rungs = [rung for rung in map(best, floors) if rung]
    if seeks_fairest:  # a gap of exactly 0 is out of reach, so the last share stands for the least
        least = min(c.gap for c in hopeful if c.log_chance >= first)
        fairer = (best(first, max(share * rungs[0].gap, least)) for share in reversed(FAIRER))
        rungs = [*filter(None, fairer), *rungs]
    card = plain_card(trials) if any(c.is_card for c in (*rungs, fallback)) else None
    return Ladder(tuple(dict.fromkeys(rungs)), fallback, unconstrained, card)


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
        "Where one label is much the commoner, giving everyone that answer is hard to beat, unless "
        "you fix the share of favourable decisions, as in --approve 0.8, or use --objective "
        "balanced_accuracy. If you did, or the labels are about even, these rows say too little "
        "about the label: add features or rows.",
    ]
    return " ".join(filter(None, parts))
