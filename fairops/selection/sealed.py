"""For sealed evidence: the ladder, with each member refitted on all development rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..evidence.assessment import Assessment
from ..fairness.counts import Counts
from ..methods.adjusted import WEIGHTS
from ..methods.base import Choice
from ..model.rules import Inputs
from ..population.dataset import Dataset
from .averaging import Averaging
from .candidates import Candidate, Served, Trial
from .cross_validation import measure_rules
from .fit_cache import FitCache
from .ladder import Ladder, build_ladder, climb
from .problem import Problem
from .shortlist import Judged, Scored, Shortlist
from .trials import refit_sound
from .workers import Workers


@dataclass(frozen=True, eq=False)
class SealedShortlist(Shortlist):
    """Its rules were fitted without the sealed rows, and meet them in a fixed order."""

    ladder: Ladder

    def scorer(self, problem: Problem, dataset: Dataset) -> Callable[[Candidate], Scored]:
        inputs = Inputs(problem.encoder.encode(dataset.sealed.typed), dataset.sealed.groups.codes)
        return lambda c: Scored(self.rules[c].rule.margin(inputs), self.rules[c].tiers)

    def judge(self, problem: Problem, counts: Callable[[Candidate], Counts]) -> Judged:
        limits, confidence = problem.goal.limits, problem.confidence
        rungs, chosen, verdict = climb(self.ladder, counts, limits, confidence)
        members = [rung.candidate for rung in rungs if rung.passed] or [chosen]
        tests = {each: Assessment(limits, counts(each), confidence) for each in members}
        return Judged(chosen, verdict, tests, len(rungs) + 1, rungs)


def sealed_shortlist(
    problem: Problem, trials: Sequence[Trial], cache: FitCache, workers: Workers
) -> Shortlist:
    ladder, rules = _fit_ladder(problem, trials, cache, workers)
    keys = {member.key for member in ladder.members}
    fits = cache.of((t for t in trials if (t.method, t.number) in keys), workers)
    measured = {
        c: measure_rules(
            c.params, Choice(c.name, c.setting), fits[c.key].rules[c.name], problem.folds
        )
        for c in ladder.members
    }
    histories = {c: fits[c.key].histories[0] for c in measured}
    free = ladder.unconstrained, ladder.plain_card
    return SealedShortlist(*free, rules, measured, histories, 0.0, ladder)


def _fit_ladder(
    problem: Problem, trials: Sequence[Trial], cache: FitCache, workers: Workers
) -> tuple[Ladder, dict[Candidate, Served]]:
    """The ladder and its rules. It is built again without a candidate whose refit fails."""
    rules: dict[Candidate, Served] = {}
    while True:
        ladder, by_trial = build_ladder(trials, problem.goal.seeks_fairest), defaultdict(list)
        for candidate in (each for each in ladder.members if each not in rules):
            if candidate.is_card and WEIGHTS in candidate.setting:
                # A refit would choose other bins, to which the weights do not carry over.
                own = (t for t in trials if (t.method, t.number) == candidate.key)
                families = [cache.of(own, workers)[candidate.key].families]
                mean = Averaging.of(families, problem.sample, problem.goal, is_card=True)
                rules[candidate] = mean.serve(np.array(candidate.setting[WEIGHTS]), candidate.tiers)
            else:
                by_trial[candidate.key].append(candidate)
        if not by_trial:
            return ladder, rules
        for key, members in by_trial.items():
            workers.submit(key, refit_sound, members)
        failed = set()
        while done := workers.next():
            for candidate, rule in zip(by_trial[done[0]], done[1], strict=True):
                if rule is None:
                    failed.add(candidate)
                else:
                    rules[candidate] = rule
        trials = [
            replace(trial, candidates=tuple(c for c in trial.candidates if c not in failed))
            for trial in trials
        ]
