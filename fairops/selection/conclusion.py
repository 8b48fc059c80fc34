"""From finished studies to a verdict: refit the ladder, then open the sealed rows once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..certify.certificate import Certificate
from ..data.dataset import Dataset
from ..fairness.counts import Counts, Groups, count
from ..methods.table import METHODS
from ..model.model import Model
from ..model.rules import Inputs
from .candidates import Candidate, Trial, best_feasible, candidates_of, front
from .cross_validation import cross_validate
from .findings import Certified, Findings, HeldOut
from .ladder import Ladder, build_ladder, climb
from .problem import Problem
from .trials import fold_models, refit_sound
from .workers import Workers


def fit_ladder(trials: Sequence[Trial], workers: Workers) -> tuple[Ladder, dict[Candidate, Model]]:
    """The ladder and its models. It is built again without a candidate whose refit fails."""
    models: dict[Candidate, Model] = {}
    while True:
        ladder, by_trial = build_ladder(trials), defaultdict(list)
        for candidate in ladder.members:
            if candidate not in models:
                by_trial[candidate.key].append(candidate)
        if not by_trial:
            return ladder, models
        for key, members in by_trial.items():
            workers.submit(key, refit_sound, members)
        failed = set()
        while done := workers.next():
            for candidate, model in zip(by_trial[done[0]], done[1], strict=True):
                if model is None:
                    failed.add(candidate)
                else:
                    models[candidate] = model
        trials = [
            replace(trial, candidates=tuple(c for c in trial.candidates if c not in failed))
            for trial in trials
        ]


def certify(
    problem: Problem,
    trials: Sequence[Trial],
    ladder: Ladder,
    models: Mapping[Candidate, Model],
    dataset: Dataset,
    looks: int,
) -> Findings:
    goal, sealed = problem.goal, dataset.sealed
    inputs = Inputs(problem.encoder.encode(sealed.typed), sealed.groups.codes)

    def counts(candidate: Candidate, groups: Groups = sealed.groups) -> Counts:
        return count(sealed.labels, models[candidate].score(inputs) >= 0.5, groups)

    rungs, chosen, verdict = climb(ladder, counts, goal.limits, problem.confidence)
    certificate = Certificate(
        verdict=verdict,
        limits=goal.limits,
        confidence=problem.confidence,
        objective=goal.objective,
        groupings=sealed.groups.groupings,
        names=sealed.groups.names,
        counts=counts(chosen),
        unconstrained=counts(ladder.unconstrained),
        total_rows=dataset.total_rows,
        looks=looks,
        data_hash=dataset.hash,
    )
    model, free = models[chosen], models[ladder.unconstrained]
    scores = model.score(inputs)
    _, choices = cross_validate(METHODS[chosen.method], problem.folds, chosen.params, goal)
    measured = next(m for m in choices if m.choice.name == chosen.name)
    eligible = [c for c in candidates_of(trials) if c.barred is None]
    return Findings(
        trials=tuple(trials),
        front=tuple(front(eligible)),
        ladder=rungs,
        chosen=chosen,
        unconstrained=ladder.unconstrained,
        without_estimate=_without_estimate(chosen, eligible),
        model=models[chosen],
        certificate=certificate,
        protected=counts(chosen, sealed.protected),
        protected_unconstrained=counts(ladder.unconstrained, sealed.protected),
        held_out=HeldOut(
            sealed,
            scores >= 0.5,
            scores,
            model.probability(inputs),
            free.score(inputs) >= 0.5,
            free.probability(inputs),
        ),
        certified=tuple(
            Certified(c, models[c], replace(certificate, counts=counts(c)))
            for c in (rung.candidate for rung in rungs if rung.passed)
        ),
        fold_counts=measured.fold_counts,
        fold_models=fold_models(problem, chosen.method, measured.rules),
    )


def _without_estimate(chosen: Candidate, eligible: Sequence[Candidate]) -> Candidate | None:
    others = [c for c in eligible if not c.estimates_group]
    if not chosen.estimates_group or not others:
        return None
    return best_feasible([c for c in others if c.gap <= chosen.gap] or others)
