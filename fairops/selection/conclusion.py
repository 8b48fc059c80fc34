"""From finished trials to a verdict. Only `conclude` opens the sealed rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ..config.settings import Settings
from ..evidence.assessment import Assessment
from ..evidence.certificate import Certificate, Scope
from ..evidence.outlook import Outlook
from ..fairness.counts import Counts, count
from ..fairness.rates import Bools, Floats
from ..fairness.unnamed import count_unnamed
from ..learners.calibration import platt
from ..learners.given_score import GivenScore
from ..learners.merging import merged
from ..methods.sample import Sample, known_outcomes
from ..model.blanks import WorstCase, find_blanks, gaps_of
from ..model.comparison import with_reasons
from ..model.encoder import Matrix
from ..model.model import Model, passes, scores_of
from ..model.points_table import points_table
from ..model.rules import Blend, Inputs, Rule
from ..model.scorers import sigmoid
from ..model.summaries import one_each
from ..population.dataset import Dataset
from .candidates import Candidate, Trial, candidates_of, front
from .findings import Certified, Findings, HeldOut
from .incumbent import seek_fairer
from .ladder import Rung, climb
from .problem import Problem
from .shortlist import Point, Shortlist

# Cross-fitted rows pick the trial and its cut-off, so a comparison divides its error among the
# trials: by at least 5, for the points, and by at most 20, since good trials agree on most rows.
FEWEST_CHOICES, MOST_CHOICES = 5, 20


def conclude(
    problem: Problem,
    trials: Sequence[Trial],
    shortlist: Shortlist,
    dataset: Dataset,
    settings: Settings,
    looks: int,
) -> Findings:
    goal, rows, free = problem.goal, dataset.held_out, shortlist.unconstrained.candidate
    listed = (*shortlist.points, shortlist.unconstrained, shortlist.plain_card)
    point_of = {point.candidate: point for point in listed if point}
    score = _scorer(problem, dataset)

    @cache
    def scored(candidate: Candidate) -> tuple[Floats, tuple[float, ...]]:
        return score(point_of[candidate])

    def counts(candidate: Candidate) -> Counts:
        return count(rows.outcomes, passes(*scored(candidate)), rows.groups)

    def decisions(candidate: Candidate) -> Bools:
        return scored(candidate)[0] >= 0

    @cache
    def calibration(is_card: bool) -> tuple[Rule, Matrix]:
        """A scorecard takes its chances from a scorecard, and so needs no trees."""
        if goal.score:
            rule = _calibrated_score(goal.score, problem.sample)
            return rule, sigmoid(rule.margin(Inputs(problem.encoder.encode(rows.typed))))
        ranker = (shortlist.plain_card if is_card else None) or shortlist.unconstrained
        known, labels, weights = known_outcomes(problem.held_out)
        slope, intercept = platt(np.concatenate(ranker.measured.margins)[known], labels, weights)
        rule = merged(Blend((ranker.served.rule,), (slope,), -intercept))
        return rule, sigmoid(slope * scored(ranker.candidate)[0] + intercept)

    def model(candidate: Candidate) -> Model:
        rule, tiers = point_of[candidate].served
        found = problem.model(candidate.method, rule, calibration(candidate.is_card)[0], tiers)
        everyone = problem.sample.everyone or problem.sample
        return with_reasons(
            found.trimmed(), everyone.inputs, everyone.features.people, settings.reasons
        )

    assessments, rungs = _assess(shortlist.points, problem, counts)
    *_, chosen = members = list(assessments)
    verdict, incumbent = assessments[chosen].verdict, None
    if settings.incumbent:
        choices = len(rungs) + 1 if rungs else min(max(len(trials), FEWEST_CHOICES), MOST_CHOICES)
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
        unlabelled_odds=problem.unlabelled_odds,
    )
    free_counts = counts(free)

    def point(candidate: Candidate) -> Certified:
        test = assessments[candidate]
        unnamed = count_unnamed(rows.outcomes, passes(*scored(candidate)), rows.groups)
        certificate = Certificate.issue(
            scope, verdict, test.evidence, test.counts, free_counts, unnamed
        )
        (margins, tiers), chances = scored(candidate), calibration(candidate.is_card)[1]
        scores = scores_of(margins.astype(float), chances, tiers)
        held_out = HeldOut(rows, decisions(candidate), scores, chances, decisions(free))
        compared = incumbent and incumbent.of_alternative(candidate.title)
        moved = point_of[candidate].adjustment
        adjustment = points_table(problem.model(candidate.method, moved)) if moved else None
        return Certified(
            candidate, model(candidate), certificate, test.counts, held_out, compared, adjustment
        )

    points = {candidate: point(candidate) for candidate in members}
    # Those whom the limits do not name can overturn a verdict.
    certified = [each for each in points.values() if each.certificate.verdict == "certified"]
    eligible = [c for c in candidates_of(trials) if c.barred is None]
    eligible += [c for c in assessments if c not in candidates_of(trials)]
    measured = point_of[chosen].measured
    return Findings(
        trials=tuple(trials),
        front=tuple(front(eligible)),
        ladder=rungs,
        chosen=chosen,
        unconstrained=free,
        model=points[chosen].model,
        certificate=points[chosen].certificate,
        counts=points[chosen].counts,
        unconstrained_counts=free_counts,
        held_out=points[chosen].held_out,
        certified=tuple(certified) if points[chosen].certificate.verdict == "certified" else (),
        fold_counts=measured.fold_counts,
        folds=[problem.model(chosen.method, rule, tiers=chosen.tiers) for rule in measured.rules],
        history=point_of[chosen].history,
        # A loss that rests on inferred labels is no figure to show.
        card_cost=None if problem.unlabelled_odds else _card_cost(chosen, eligible),
        incumbent=incumbent,
        adjustment=points[chosen].adjustment,
        in_the_way=() if verdict == "certified" else shortlist.in_the_way,
    )


def _scorer(
    problem: Problem, dataset: Dataset
) -> Callable[[Point], tuple[Floats, tuple[float, ...]]]:
    """A point's tiers, and its margin on each of `dataset.held_out`, which did not train it."""
    if problem.is_sealed:
        schema, encoder, sealed = problem.schema, problem.encoder, dataset.sealed
        inputs = Inputs(encoder.encode(sealed.typed), sealed.groups.codes)
        blanks = find_blanks(gaps_of(schema, encoder), sealed.typed)

        def as_served(point: Point) -> tuple[Floats, tuple[float, ...]]:
            rule, tiers = point.served
            worst = WorstCase(rule, schema, encoder, dict(problem.directions))
            return rule.margin(worst.of(inputs, blanks)), tiers

        return as_served
    from_folds = np.argsort(np.argsort(dataset.folds, kind="stable"))
    return lambda point: (np.concatenate(point.measured.margins)[from_folds], point.measured.tiers)


def _calibrated_score(score: GivenScore, sample: Sample) -> Rule:
    everyone = (sample.everyone or sample).features
    scores = everyone.matrix[one_each(everyone.people), score.position]
    return score.calibrated(sample.inputs, sample.labels, sample.row_weights, scores)


def _assess(
    points: Sequence[Point], problem: Problem, counts: Callable[[Candidate], Counts]
) -> tuple[dict[Candidate, Assessment], tuple[Rung, ...]]:
    """The certified points, the fairest first, or else the one that is not; and any ladder."""
    if not problem.is_sealed:
        return {p.candidate: p.test for p in points if isinstance(p.test, Assessment)}, ()
    limits, confidence = problem.goal.limits, problem.confidence
    rungs = climb([point.candidate for point in points], counts, limits, confidence)
    members = [rung.candidate for rung in rungs if rung.passed] or [rungs[0].candidate]
    return {member: Assessment(limits, counts(member), confidence) for member in members}, rungs


def _card_cost(chosen: Candidate, eligible: Sequence[Candidate]) -> float | None:
    """Read off the scorecards' own front, at the chosen rule's gap."""
    cards = front([c for c in eligible if c.is_card])
    if chosen.is_card or not any(c.feasible for c in cards):
        return None
    gaps, losses = zip(*((c.gap, c.loss) for c in cards), strict=True)
    return float(np.interp(chosen.gap, gaps, losses)) - chosen.loss
