"""From finished trials to a verdict. Only `conclude` opens the sealed rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..evidence.certificate import Certificate, Scope
from ..evidence.outlook import Outlook
from ..fairness.counts import Counts, count
from ..fairness.rates import Bools
from ..learners.merging import merged
from ..model.comparison import with_reasons
from ..model.encoder import Matrix
from ..model.model import Model, passes, scores_of
from ..model.rules import Rule
from ..model.scorers import sigmoid
from ..population.dataset import Dataset
from .candidates import Candidate, Trial, best_feasible, candidates_of, front
from .cross_fitted import cross_fitted_shortlist
from .findings import Certified, Findings, HeldOut
from .fit_cache import FitCache
from .incumbent import seek_fairer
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
    scored = cache(shortlist.scorer(problem, dataset))

    def counts(candidate: Candidate) -> Counts:
        return count(rows.outcomes, passes(*scored(candidate)), rows.groups)

    def decisions(candidate: Candidate) -> Bools:
        return scored(candidate).margins >= 0

    @cache
    def calibration(is_card: bool) -> tuple[Rule, Matrix]:
        """A scorecard takes its chances from a scorecard, and so needs no trees."""
        ranker = (shortlist.plain_card if is_card else None) or free
        rule, slope, intercept = shortlist.calibration(problem, ranker)
        return merged(rule), sigmoid(slope * scored(ranker).margins + intercept)

    def model(candidate: Candidate) -> Model:
        rule, tiers = shortlist.rules[candidate]
        found = problem.model(candidate.method, rule, calibration(candidate.is_card)[0], tiers)
        everyone = problem.sample.everyone or problem.sample
        return with_reasons(found, everyone.inputs, everyone.features.people, settings.reasons)

    chosen, verdict, assessments, choices, rungs = shortlist.judge(problem, counts)
    members, incumbent = list(assessments), None
    if settings.incumbent:
        chosen, incumbent = seek_fairer(members, decisions, choices, problem, dataset, settings)
        members = members[: members.index(chosen) + 1]
    scope = Scope(
        confidence=problem.confidence,
        objective=goal.objective,
        groupings=rows.groups.groupings,
        names=rows.groups.names,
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
    free_counts = counts(free)

    def point(candidate: Candidate) -> Certified:
        test = assessments[candidate]
        certificate = Certificate.issue(scope, verdict, test.evidence, test.counts, free_counts)
        (margins, tiers), chances = scored(candidate), calibration(candidate.is_card)[1]
        scores = scores_of(margins.astype(float), chances, tiers)
        held_out = HeldOut(rows, decisions(candidate), scores, chances, decisions(free))
        compared = incumbent and incumbent.of_alternative(candidate.title)
        return Certified(candidate, model(candidate), certificate, test.counts, held_out, compared)

    points = {candidate: point(candidate) for candidate in members}
    eligible = [c for c in candidates_of(trials) if c.barred is None]
    eligible += [c for c in assessments if c not in candidates_of(trials)]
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
        counts=points[chosen].counts,
        unconstrained_counts=free_counts,
        held_out=points[chosen].held_out,
        certified=tuple(points.values()) if verdict == "certified" else (),
        fold_counts=measured.fold_counts,
        folds=[problem.model(chosen.method, rule, tiers=chosen.tiers) for rule in measured.rules],
        history=shortlist.histories[chosen],
        card_cost=_card_cost(chosen, eligible),
        incumbent=incumbent,
    )


def _card_cost(chosen: Candidate, eligible: Sequence[Candidate]) -> float | None:
    """Read off the scorecards' own front, at the chosen rule's gap."""
    cards = front([c for c in eligible if c.is_card])
    if chosen.is_card or not any(c.feasible for c in cards):
        return None
    gaps, losses = zip(*((c.gap, c.loss) for c in cards), strict=True)
    return float(np.interp(chosen.gap, gaps, losses)) - chosen.loss


def _without_estimate(chosen: Candidate, eligible: Sequence[Candidate]) -> Candidate | None:
    others = [c for c in eligible if not c.estimates_group]
    if not chosen.estimates_group or not others:
        return None
    return best_feasible([c for c in others if c.gap <= chosen.gap] or others)
