"""From finished trials to a verdict. Only `conclude` opens the sealed rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..evidence.certificate import Certificate
from ..evidence.outlook import Outlook
from ..fairness.counts import Counts, count
from ..fairness.groups import Groups
from ..learners.merging import merged
from ..model.model import passes, scores_of
from ..model.scorers import sigmoid
from ..population.dataset import Dataset
from .candidates import Candidate, Trial, best_feasible, candidates_of, front
from .cross_fitted import cross_fitted_shortlist
from .findings import Certified, Findings, HeldOut
from .fit_cache import FitCache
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
    goal, rows, free = problem.goal, dataset.held_out, shortlist.unconstrained
    margins = cache(shortlist.scorer(problem, dataset))
    calibrated, slope, intercept = shortlist.calibration(problem)
    calibrated = merged(calibrated)

    def counts(candidate: Candidate, groups: Groups = rows.groups) -> Counts:
        return count(rows.outcomes, passes(margins(candidate), candidate.tiers), groups)

    chosen, verdict, assessments, rungs = shortlist.judge(problem, counts)
    certificate = Certificate(
        verdict=verdict,
        evidence=assessments[chosen].evidence,
        confidence=problem.confidence,
        objective=goal.objective,
        groupings=rows.groups.groupings,
        names=rows.groups.names,
        counts=assessments[chosen].counts,
        unconstrained=counts(free),
        total_rows=dataset.total_rows,
        unlabelled_rows=dataset.unlabelled_rows,
        looks=looks,
        data_hash=dataset.hash,
        evidence_kind=dataset.evidence,
        loss_optimism=shortlist.loss_optimism,
        outlook=Outlook.of(dataset, settings),
        within=settings.within,
        unlike=dataset.unlike,
    )
    points = {
        c: Certified(
            c,
            problem.model(c.method, shortlist.rules[c], calibrated, c.tiers),
            replace(certificate, counts=test.counts, evidence=test.evidence),
        )
        for c, test in assessments.items()
    }
    chances = sigmoid(slope * margins(free) + intercept)
    eligible = [c for c in candidates_of(trials) if c.barred is None]
    eligible += [chosen] * (chosen not in candidates_of(trials))
    measured = shortlist.measured[chosen]
    return Findings(
        trials=tuple(trials),
        front=tuple(front(eligible)),
        ladder=rungs,
        chosen=chosen,
        unconstrained=free,
        without_estimate=_without_estimate(chosen, eligible),
        model=points[chosen].model,
        certificate=points[chosen].certificate,
        protected=counts(chosen, rows.protected),
        protected_unconstrained=counts(free, rows.protected),
        held_out=HeldOut(
            rows,
            margins(chosen) >= 0,
            scores_of(margins(chosen).astype(float), chances, chosen.tiers),
            chances,
            margins(free) >= 0,
        ),
        certified=tuple(points.values()) if verdict == "certified" else (),
        fold_counts=measured.fold_counts,
        folds=[problem.model(chosen.method, rule, tiers=chosen.tiers) for rule in measured.rules],
        history=shortlist.histories[chosen],
    )


def _without_estimate(chosen: Candidate, eligible: Sequence[Candidate]) -> Candidate | None:
    others = [c for c in eligible if not c.estimates_group]
    if not chosen.estimates_group or not others:
        return None
    return best_feasible([c for c in others if c.gap <= chosen.gap] or others)
