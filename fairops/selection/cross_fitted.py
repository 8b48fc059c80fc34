"""For cross-fitted evidence: the mean of each method's best few trials, and the choice of one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from ..errors import NoModelError
from ..evidence.cross_fitted import CrossFitted
from ..fairness.counts import Counts
from ..fairness.rates import Floats
from ..learners.calibration import scaled_losses
from ..learners.merging import mean_of
from ..methods.adjusted import WEIGHTS, setting_of
from ..methods.adjustment import HeldOutScores
from ..methods.anchors import STRONG, form_for, with_anchors
from ..methods.base import Choice
from ..methods.families import Family
from ..methods.goal import Goal
from ..methods.sample import known_outcomes
from ..methods.table import METHODS
from ..population.dataset import Dataset
from .averaging import Averaging
from .candidates import CHANGE_COST, Candidate, Served, Trial, representative
from .cross_validation import Fold, Measured, measure_rules
from .fit_cache import FitCache
from .ladder import least_gain, usable
from .margin import Contender, MarginSearch
from .problem import Problem
from .shortlist import Judged, Scored, Shortlist
from .trials import Fitted, candidate_of
from .workers import Workers

_AVERAGED = 3  # trials, at most
# In resolutions of the loss: how far a trial may be behind its method's best and be averaged with
# it, and how far a method may be behind the best of all and contend.
_NEAR_TRIAL, _NEAR_METHOD = 3.0, 2.0
# These rows pick the trial and its cut-off, so a comparison divides its error among the trials: by
# at least 5, for the points, and by at most 20, since good trials agree on most rows.
FEWEST_CHOICES, MOST_CHOICES = 5, 20


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trials of one method whose families can be averaged, the best first."""

    fits: Sequence[Fitted]
    families: Sequence[Sequence[Family]]  # by trial, then fold

    @classmethod
    def of(cls, fits: Sequence[Fitted], problem: Problem) -> Ensemble:
        """Those of the `fits` whose mean score has the least log loss out of fold.

        A weaker learner can spoil a mean, and accuracy is too noisy a measure to show it.
        """
        sides = problem.held_out
        known, labels, weights = known_outcomes(sides)
        margins = [
            np.concatenate(
                [f.terms(rows.inputs)[0] for f, rows in zip(fit.families, sides, strict=True)]
            )[known]
            for fit in fits
        ]

        def loss(members: tuple[int, ...]) -> float:
            mean = np.mean([margins[member] for member in members], axis=0)
            return float(scaled_losses(mean, labels, weights).sum())

        sizes = range(1, len(fits) + 1)
        best = min(
            (own for size in sizes for own in combinations(range(len(fits)), size)), key=loss
        )
        return cls([fits[member] for member in best], [fits[member].families for member in best])

    @property
    def method(self) -> str:
        return self.fits[0].trial.method

    @property
    def is_card(self) -> bool:
        return self.fits[0].trial.candidates[0].is_card

    def averaging(self, problem: Problem) -> Averaging:
        return Averaging.of(self.families, problem.sample, problem.goal, self.is_card)

    def measure(
        self, weights: Floats, problem: Problem, note: str = ""
    ) -> tuple[Candidate, Measured]:
        by_fold, goal = zip(*self.families, strict=True), problem.goal
        rules = [mean_of([f.rule_in(goal.strata, weights) for f in own]) for own in by_fold]
        best, *others = (fit.trial for fit in self.fits)
        numbers = " and ".join(str(trial.number) for trial in others)
        name = f"averaged with {numbers}" if others else "final"
        name += note and f", {note}"
        choice = Choice(
            name, setting_of(HeldOutScores.of(self.families, problem.held_out, goal), weights)
        )
        measured = measure_rules(best.params, choice, rules, problem.folds)
        return candidate_of(problem, best.method, best.number, measured), measured


@dataclass(frozen=True, eq=False)
class CrossFittedShortlist(Shortlist):
    """Its rules were set on the folds' held-out scores, which are also their evidence."""

    tests: Mapping[Candidate, CrossFitted]  # the fairest first, and the chosen rule's last
    choices: int

    def scorer(self, problem: Problem, dataset: Dataset) -> Callable[[Candidate], Scored]:
        from_folds = np.argsort(np.argsort(dataset.folds, kind="stable"))
        return lambda c: Scored(np.concatenate(self.measured[c].margins)[from_folds], c.tiers)

    def judge(self, problem: Problem, counts: Callable[[Candidate], Counts]) -> Judged:
        *_, (chosen, test) = self.tests.items()
        return Judged(chosen, test.verdict, self.tests, self.choices)


def cross_fitted_shortlist(
    problem: Problem, trials: Sequence[Trial], cache: FitCache, workers: Workers
) -> Shortlist:
    eligible, _ = usable(trials)
    allowed = problem.goal.limits[0].allowed
    standings = {t: c for t in trials if (c := representative(t, allowed))}
    standings = standings or {t: c for t in trials for c in t.candidates if c in eligible}
    unlimited = {t: t.candidates[0] for t in trials if t.method == "baseline" and t.candidates}
    best_unlimited = [trial for own in _best_few(unlimited) for trial in own]
    baselines = _ensembles(best_unlimited, problem, cache, workers)
    free = min(baselines, key=lambda own: min(fit.trial.candidates[0].loss for fit in own.fits))

    def contending(everyone: bool) -> list[Ensemble]:
        others = [t for t in _contending(standings, everyone) if t.method != "baseline"]
        allowed = (own for own in baselines if any(fit.trial in standings for fit in own.fits))
        return [*_ensembles(others, problem, cache, workers), *allowed]

    ensembles = contending(everyone=False)
    search = _search(ensembles, problem, least_gain(eligible))
    best, *fairer = search.choose()
    if not best.is_acceptable:
        # A method's own rules may end too soon, as where the training rows show no gap.
        # And a method that was too far behind to contend may now be the only one that is safe.
        ensembles = [_with_anchors(ensemble, problem) for ensemble in contending(everyone=True)]
        search = _search(ensembles, problem, least_gain(eligible))
        best, *fairer = search.choose()
    if not best.is_useful:
        raise NoModelError(
            "No rule clearly beats a constant answer once its trials are averaged. Add features "
            "or rows, or fix the share of favourable decisions, as in --approve 0.8."
        )
    rules: dict[Candidate, Served] = {}
    measured: dict[Candidate, Measured] = {}
    histories, tests = {}, {}

    def add(ensemble: Ensemble, weights: Floats, averaging: Averaging, note: str = "") -> Candidate:
        candidate, own = ensemble.measure(weights, problem, note)
        rules[candidate], measured[candidate] = averaging.serve(weights, candidate.tiers), own
        histories[candidate] = ensemble.fits[0].histories[0]
        return candidate

    def as_fitted(ensemble: Ensemble) -> Candidate:
        weights = HeldOutScores.of(ensemble.families, problem.held_out, problem.goal).unadjusted()
        return add(ensemble, weights, ensemble.averaging(problem))

    for step, point in reversed(list(enumerate([best, *fairer]))):
        averaging, note = search.contenders[point.position].averaging, f"fairer {step}" * bool(step)
        chosen = add(ensembles[point.position], point.weights, averaging, note)
        tests[chosen] = replace(point.test, counts=chosen.counts)
    chosen = _best_point(list(tests), problem.goal)
    tests = dict(islice(tests.items(), list(tests).index(chosen) + 1))
    cards = [own for own in baselines if own.is_card and any(c.is_card for c in tests)]
    return CrossFittedShortlist(
        chosen if chosen.method == "baseline" else as_fitted(free),  # a baseline has no cost
        as_fitted(cards[0]) if cards else None,
        rules,
        measured,
        histories,
        _loss_optimism(chosen, [c for c in standings.values() if c.feasible]),
        tests,
        min(max(len(trials), FEWEST_CHOICES), MOST_CHOICES),
    )


def _best_point(points: Sequence[Candidate], goal: Goal) -> Candidate:
    """The fairest that is as good as the last. In a renewal, changed decisions count too."""
    last = points[-1]
    if goal.objective.constant_is_no_rival and not goal.renews:
        return last  # a fairer one may approve many more people, whose outcomes no row shows
    alike = (c for c in points if (c.method, c.is_card) == (last.method, last.is_card))
    return next(c for c in alike if c.merit <= last.merit)


def _ensembles(
    trials: Sequence[Trial], problem: Problem, cache: FitCache, workers: Workers
) -> list[Ensemble]:
    alike: dict[Hashable, list[Fitted]] = defaultdict(list)
    fits = cache.of(trials, workers)
    for trial in trials:
        fit = replace(fits[trial.method, trial.number], trial=trial)
        alike[_kind(trial), fit.families[0].shape].append(fit)
    return [Ensemble.of(own, problem) for own in alike.values()]


def _kind(trial: Trial) -> Hashable:
    """Scorecards are averaged only with each other, and so stay cards."""
    return trial.method, trial.candidates[0].is_card


def _best_few(standings: dict[Trial, Candidate]) -> list[list[Trial]]:
    """For each kind of trial, those that are near its best, the best first."""
    found = []
    for kind in dict.fromkeys(map(_kind, standings)):
        own = {trial: c for trial, c in standings.items() if _kind(trial) == kind}
        ranked = sorted(own, key=lambda t: (not own[t].feasible, own[t].merit))
        reach = own[ranked[0]].loss + _NEAR_TRIAL * own[ranked[0]].resolution
        found.append([trial for trial in ranked if own[trial].loss <= reach][:_AVERAGED])
    return found


def _contending(standings: dict[Trial, Candidate], everyone: bool) -> list[Trial]:
    """The best few trials of each method that is near the best of all, or of every method."""
    few = _best_few(standings)
    leaders = [standings[own[0]] for own in few]
    # A baseline that keeps the limits by luck cannot be moved, so it sets no pace.
    pace = [c.loss for c in leaders if c.feasible and METHODS[c.method].mitigates]
    return [
        trial
        for own, leader in zip(few, leaders, strict=True)
        if everyone
        or not pace
        or (
            leader.feasible
            and leader.loss <= min(pace) + (_NEAR_METHOD + leader.is_card) * leader.resolution
        )
        for trial in own
    ]


def _search(ensembles: Sequence[Ensemble], problem: Problem, floor: float) -> MarginSearch:
    goal, held_out = problem.goal, problem.held_out

    def contender(ensemble: Ensemble) -> Contender:
        trial, mitigates = ensemble.fits[0].trial, METHODS[ensemble.method].mitigates
        own = representative(trial, goal.limits[0].allowed) or trial.candidates[0]
        # Where the rows cannot tell, the plainer rule wins; in a renewal, the steadier.
        handicap = own.resolution * ((mitigates and not goal.renews) + own.estimates_group)
        handicap += CHANGE_COST * own.changed
        scores = HeldOutScores.of(ensemble.families, held_out, goal)
        found = (np.array(c.setting[WEIGHTS]) for c in trial.candidates[1:])
        # Added anchors come before the cut-off, which is the last weight.
        known = [np.insert(w, [-1] * (len(scores.terms) - 1 - w.shape[-1]), 0, -1) for w in found]
        return Contender(scores, mitigates, handicap, ensemble.averaging(problem), known)

    return MarginSearch(list(map(contender, ensembles)), goal, problem.confidence, floor)


def _with_anchors(ensemble: Ensemble, problem: Problem) -> Ensemble:
    method = METHODS[ensemble.method]
    if not method.mitigates:
        return ensemble

    def extended(family: Family, fold: Fold) -> Family:
        form = form_for(ensemble.fits[0].trial.params, problem.goal, method.is_linear)
        return with_anchors(family, fold.train, problem.goal, STRONG, form)

    families = [list(map(extended, own, problem.folds)) for own in ensemble.families]
    return replace(ensemble, families=families)


def _loss_optimism(chosen: Candidate, rivals: Sequence[Candidate]) -> float:
    """How much worse the same choice does when each fold is judged on the other folds' pick."""
    losses = np.array([candidate.fold_losses for candidate in (chosen, *rivals)])
    picks = (losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)
    nested = losses[picks, np.arange(len(picks))]
    # The expected lead of the luckiest of so many, which one erratic rival must not inflate.
    most = chosen.resolution * np.sqrt(2 * np.log(len(losses)))
    return float(np.clip(np.nan_to_num(nested.mean() - losses[0].mean()), 0, most))
