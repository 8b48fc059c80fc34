"""From finished trials to a verdict. Only `conclude` reads the sealed rows' features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..evidence.certificate import Certificate
from ..evidence.outlook import Outlook
from ..fairness.counts import Counts, Floats, Groups, count
from ..learners.merging import merged
from ..model.model import Model, scores_of
from ..model.rules import Inputs
from ..model.scorers import sigmoid
from ..population.dataset import Dataset
from .candidates import Candidate, Trial, best_feasible, candidates_of, front
from .cross_fitted import cross_fitted_shortlist
from .findings import Certified, Findings, HeldOut
from .fit_cache import FitCache
from .ladder import Rung, climb
from .problem import Problem
from .sealed import sealed_shortlist
from .shortlist import Shortlist
from .workers import Workers


def make_shortlist(
    problem: Problem, trials: Sequence[Trial], fits: FitCache, workers: Workers
) -> Shortlist:
    make = cross_fitted_shortlist if problem.goal.cross_fitted else sealed_shortlist
    with threadpool_limits(1):
        return make(problem, trials, fits, workers)


def conclude(
    problem: Problem,
    trials: Sequence[Trial],
    shortlist: Shortlist,
    dataset: Dataset,
    settings: Settings,
    looks: int,
) -> Findings:
    goal, rows, ladder, test = (
        problem.goal,
        dataset.held_out,
        shortlist.ladder,
        shortlist.cross_fitted,
    )
    calibrated, log_odds = shortlist.calibrated(problem)
    calibrated = merged(calibrated)
    if dataset.vouching is None:
        inputs = Inputs(problem.encoder.encode(rows.typed), rows.groups.codes)
        log_odds = calibrated.margin(inputs)
    else:
        from_folds = np.argsort(np.argsort(dataset.folds[dataset.vouching], kind="stable"))
        log_odds = log_odds[from_folds]

    @cache
    def margins(candidate: Candidate) -> Floats:
        if test:
            return np.concatenate(shortlist.measured[candidate].margins)[from_folds]
        return shortlist.rules[candidate].margin(inputs)

    def counts(candidate: Candidate, groups: Groups = rows.groups) -> Counts:
        return count(rows.labels, margins(candidate) >= 0, groups)

    def model(candidate: Candidate) -> Model:
        return problem.model(candidate.method, shortlist.rules[candidate], calibrated)

    rungs: tuple[Rung, ...] = ()
    if test:
        chosen, verdict = ladder.fallback, test.verdict
    else:
        rungs, chosen, verdict = climb(ladder, counts, goal.limits, problem.confidence)
    certificate = Certificate(
        verdict=verdict,
        limits=goal.limits,
        confidence=problem.confidence,
        objective=goal.objective,
        groupings=rows.groups.groupings,
        names=rows.groups.names,
        counts=counts(chosen),
        unconstrained=counts(ladder.unconstrained),
        total_rows=dataset.total_rows,
        looks=looks,
        data_hash=dataset.hash,
        evidence_kind=dataset.evidence,
        bounds=test.bounds if test else None,
        loss_optimism=shortlist.loss_optimism,
        outlook=Outlook.of(dataset, settings),
    )
    served, chances = model(chosen), sigmoid(log_odds)
    certified = [
        Certified(c, model(c), replace(certificate, counts=counts(c)))
        for c in (rung.candidate for rung in rungs if rung.passed)
        if c is not chosen
    ]
    certified += [Certified(chosen, served, certificate)] * (verdict == "certified")
    eligible = [c for c in candidates_of(trials) if c.barred is None] + [chosen] * bool(test)
    measured = shortlist.measured[chosen]
    return Findings(
        trials=tuple(trials),
        front=tuple(front(eligible)),
        ladder=rungs,
        chosen=chosen,
        unconstrained=ladder.unconstrained,
        without_estimate=_without_estimate(chosen, eligible),
        model=served,
        certificate=certificate,
        protected=counts(chosen, rows.protected),
        protected_unconstrained=counts(ladder.unconstrained, rows.protected),
        held_out=HeldOut(
            rows,
            margins(chosen) >= 0,
            scores_of(margins(chosen).astype(float), chances),
            chances,
            margins(ladder.unconstrained) >= 0,
            chances,
        ),
        certified=tuple(certified),
        fold_counts=measured.fold_counts,
        folds=[problem.model(chosen.method, rule) for rule in measured.rules],
        history=shortlist.histories[chosen],
    )


def _without_estimate(chosen: Candidate, eligible: Sequence[Candidate]) -> Candidate | None:
    others = [c for c in eligible if not c.estimates_group]
    if not chosen.estimates_group or not others:
        return None
    return best_feasible([c for c in others if c.gap <= chosen.gap] or others)
