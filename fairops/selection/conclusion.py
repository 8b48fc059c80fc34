"""From a shortlist to a verdict. This is the only code that tests a rule on the sealed rows."""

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
from ..model.model import passes, scores_of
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
    """Test the shortlist on the held-out rows, choose one point, and issue the certificates.

    Args:
        looks: How many runs have opened this table's held-out rows, this one included.
    """
    rows, unconstrained = dataset.held_out, shortlist.unconstrained.candidate
    answers = _HeldOutAnswers(problem, shortlist, dataset)
    assessments, rungs = _assess(shortlist.points, problem, answers.counts)
    offered = list(assessments)
    chosen = offered[-1]
    verdict = assessments[chosen].verdict
    incumbent = None
    if settings.incumbent:
        choices = len(rungs) + 1 if rungs else min(max(len(trials), FEWEST_CHOICES), MOST_CHOICES)
        chosen, incumbent = seek_fairer(
            offered, answers.decisions, choices, problem, dataset, settings
        )
        offered = offered[: offered.index(chosen) + 1]

    scope = _scope(problem, shortlist, dataset, settings, looks)
    unconstrained_counts = answers.counts(unconstrained)
    everyone = problem.sample.everyone or problem.sample

    def issue(candidate: Candidate) -> Certified:
        point, test = answers.point_of[candidate], assessments[candidate]
        margins, tiers = answers.margins(candidate)
        unnamed = count_unnamed(rows.outcomes, passes(margins, tiers), rows.groups)
        certificate = Certificate.issue(
            scope, verdict, test.evidence, test.counts, unconstrained_counts, unnamed
        )
        calibrated, chances = answers.calibration(candidate.is_card)
        scores = scores_of(margins.astype(float), chances, tiers)
        held_out = HeldOut(rows, margins >= 0, scores, chances, answers.decisions(unconstrained))
        model = problem.model(candidate.method, point.served.rule, calibrated, point.served.tiers)
        model = with_reasons(
            model.trimmed(), everyone.inputs, everyone.features.people, settings.reasons
        )
        compared = incumbent.of_alternative(candidate.title) if incumbent else None
        adjustment = None
        if point.adjustment:
            adjustment = points_table(problem.model(candidate.method, point.adjustment))
        return Certified(candidate, model, certificate, test.counts, held_out, compared, adjustment)

    issued = [issue(candidate) for candidate in offered]
    final = issued[-1]
    certified: list[Certified] = []
    if final.certificate.verdict == "certified":
        # People whom the limits do not name can overturn the verdict on any one point.
        certified = [point for point in issued if point.certificate.verdict == "certified"]
    of_trials = candidates_of(trials)
    eligible = [candidate for candidate in of_trials if candidate.barred is None]
    eligible += [candidate for candidate in assessments if candidate not in of_trials]
    measured = answers.point_of[chosen].measured
    return Findings(
        trials=tuple(trials),
        front=tuple(front(eligible)),
        ladder=rungs,
        chosen=chosen,
        unconstrained=unconstrained,
        model=final.model,
        certificate=final.certificate,
        counts=final.counts,
        unconstrained_counts=unconstrained_counts,
        held_out=final.held_out,
        certified=tuple(certified),
        fold_counts=measured.fold_counts,
        folds=[problem.model(chosen.method, rule, tiers=chosen.tiers) for rule in measured.rules],
        history=answers.point_of[chosen].history,
        # A loss that rests on inferred labels is no figure to show.
        card_cost=None if problem.unlabelled_odds else _card_cost(chosen, eligible),
        incumbent=incumbent,
        adjustment=final.adjustment,
        in_the_way=() if verdict == "certified" else shortlist.in_the_way,
    )


class _HeldOutAnswers:
    """What the shortlist's points say of the held-out rows. Each is worked out when first asked."""

    def __init__(self, problem: Problem, shortlist: Shortlist, dataset: Dataset) -> None:
        self._problem, self._shortlist, self._rows = problem, shortlist, dataset.held_out
        points = (*shortlist.points, shortlist.unconstrained, shortlist.plain_card)
        self.point_of = {point.candidate: point for point in points if point}
        self._score = _scorer(problem, dataset)
        self.margins = cache(self._margins)
        self.calibration = cache(self._calibration)

    def decisions(self, candidate: Candidate) -> Bools:
        margins, _ = self.margins(candidate)
        return margins >= 0

    def counts(self, candidate: Candidate) -> Counts:
        margins, tiers = self.margins(candidate)
        return count(self._rows.outcomes, passes(margins, tiers), self._rows.groups)

    def _margins(self, candidate: Candidate) -> tuple[Floats, tuple[float, ...]]:
        """Each row's margin, and the margins at which the better tiers begin."""
        return self._score(self.point_of[candidate])

    def _calibration(self, is_card: bool) -> tuple[Rule, Matrix]:
        """The rule that gives a model its probabilities, and those of the held-out rows.

        A scorecard takes its probabilities from a scorecard, and so needs no trees.
        """
        problem, shortlist = self._problem, self._shortlist
        if problem.goal.score:
            rule = _calibrated_score(problem.goal.score, problem.sample)
            inputs = Inputs(problem.encoder.encode(self._rows.typed))
            return rule, sigmoid(rule.margin(inputs))
        ranker = shortlist.unconstrained
        if is_card and shortlist.plain_card:
            ranker = shortlist.plain_card
        known, labels, weights = known_outcomes(problem.held_out)
        slope, intercept = platt(np.concatenate(ranker.measured.margins)[known], labels, weights)
        rule = merged(Blend((ranker.served.rule,), (slope,), -intercept))
        margins, _ = self.margins(ranker.candidate)
        return rule, sigmoid(slope * margins + intercept)


def _scope(
    problem: Problem, shortlist: Shortlist, dataset: Dataset, settings: Settings, looks: int
) -> Scope:
    groups = dataset.held_out.groups
    return Scope(
        confidence=problem.confidence,
        objective=problem.goal.objective,
        groupings=groups.groupings,
        names=groups.names,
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


def _scorer(
    problem: Problem, dataset: Dataset
) -> Callable[[Point], tuple[Floats, tuple[float, ...]]]:
    """A function that gives a point's margin on each of `dataset.held_out`, and its tiers.

    Sealed rows meet the served rule. Cross-fitted rows each meet the fold that held them out.
    """
    if problem.is_sealed:
        schema, encoder, sealed = problem.schema, problem.encoder, dataset.sealed
        inputs = Inputs(encoder.encode(sealed.typed), sealed.groups.codes)
        blanks = find_blanks(gaps_of(schema, encoder), sealed.typed)

        def as_served(point: Point) -> tuple[Floats, tuple[float, ...]]:
            rule, tiers = point.served
            worst = WorstCase(rule, schema, encoder, dict(problem.directions))
            return rule.margin(worst.of(inputs, blanks)), tiers

        return as_served

    in_table_order = np.argsort(np.argsort(dataset.folds, kind="stable"))

    def out_of_fold(point: Point) -> tuple[Floats, tuple[float, ...]]:
        return np.concatenate(point.measured.margins)[in_table_order], point.measured.tiers

    return out_of_fold


def _calibrated_score(score: GivenScore, sample: Sample) -> Rule:
    everyone = (sample.everyone or sample).features
    scores = everyone.matrix[one_each(everyone.people), score.position]
    return score.calibrated(sample.inputs, sample.labels, sample.row_weights, scores)


def _assess(
    points: Sequence[Point], problem: Problem, counts: Callable[[Candidate], Counts]
) -> tuple[dict[Candidate, Assessment], tuple[Rung, ...]]:
    """The certified points, the fairest first, or else the one that is not; and any ladder."""
    if not problem.is_sealed:
        tests: dict[Candidate, Assessment] = {}
        for point in points:
            assert isinstance(point.test, Assessment)
            # The last point gives the run's verdict, which must not cover one that fails its test.
            if point.test.is_safe or point is points[-1]:
                tests[point.candidate] = point.test
        return tests, ()
    limits, confidence = problem.goal.limits, problem.confidence
    rungs = climb([point.candidate for point in points], counts, limits, confidence)
    members = [rung.candidate for rung in rungs if rung.passed] or [rungs[0].candidate]
    return {member: Assessment(limits, counts(member), confidence) for member in members}, rungs


def _card_cost(chosen: Candidate, eligible: Sequence[Candidate]) -> float | None:
    """The loss that an equally fair scorecard would add, or None if the cards tried do not tell.

    That card's loss lies between those of the two cards on the front that are next fairer and next
    less fair. Where many people tie, those two can be far apart, with anything between them.
    """
    cards = front([c for c in eligible if c.is_card])
    fairer = [card for card in cards if card.gap <= chosen.gap]
    if chosen.is_card or not any(card.feasible for card in fairer):
        return None
    neighbours = [card.loss for card in cards[len(fairer) - 1 : len(fairer) + 1]]
    if np.ptp(neighbours) > 2 * chosen.resolution:
        return None
    return float(np.mean(neighbours)) - chosen.loss
