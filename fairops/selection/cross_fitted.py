"""For cross-fitted evidence: the mean of each method's best few trials, and the choice of one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..errors import NoModelError
from ..evidence.cross_fitted import CrossFitted
from ..fairness.counts import Counts
from ..fairness.rates import Floats
from ..learners.calibration import platt
from ..learners.merging import mean_of, merged
from ..methods.adjusted import WEIGHTS, setting_of
from ..methods.adjustment import HeldOutScores
from ..methods.anchors import STRONG, with_anchors
from ..methods.base import Choice
from ..methods.families import Family
from ..methods.table import METHODS
from ..population.dataset import Dataset
from .averaging import Averaging
from .candidates import Candidate, Trial, representative
from .cross_validation import Fold, Measured, measure_rules
from .fit_cache import FitCache
from .ladder import least_gain, usable
from .margin import Contender, MarginSearch, Settled
from .problem import Problem
from .shortlist import Judged, Shortlist
from .trials import Fitted, candidate_of
from .workers import Workers

_AVERAGED = 3  # trials, at most
# In resolutions of the loss: how far a trial may be behind its method's best and be averaged with
# it, and how far a method may be behind the best of all and contend.
_NEAR_TRIAL, _NEAR_METHOD = 3.0, 2.0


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
        known = np.concatenate([rows.is_labelled for rows in sides])
        labels = np.concatenate([rows.labels for rows in sides])[known]
        weights = np.concatenate([rows.row_weights for rows in sides])[known]
        margins = [
            np.concatenate(
                [f.terms(rows.inputs)[0] for f, rows in zip(fit.families, sides, strict=True)]
            )[known]
            for fit in fits
        ]

        def loss(members: tuple[int, ...]) -> float:
            mean = np.mean([margins[member] for member in members], axis=0)
            slope, intercept = platt(mean, labels, weights)
            return float(weights @ np.logaddexp(0, (1 - 2 * labels) * (slope * mean + intercept)))

        sizes = range(1, len(fits) + 1)
        best = min(
            (own for size in sizes for own in combinations(range(len(fits)), size)), key=loss
        )
        return cls([fits[member] for member in best], [fits[member].families for member in best])

    @property
    def method(self) -> str:
        return self.fits[0].trial.method

    def measure(self, weights: Floats, problem: Problem) -> tuple[Candidate, Measured]:
        by_fold, goal = zip(*self.families, strict=True), problem.goal
        rules = [mean_of([f.rule_in(goal.strata, weights) for f in own]) for own in by_fold]
        best, *others = (fit.trial for fit in self.fits)
        numbers = " and ".join(str(trial.number) for trial in others)
        name = f"averaged with {numbers}" if others else "final"
        choice = Choice(
            name, setting_of(HeldOutScores.of(self.families, problem.held_out, goal), weights)
        )
        measured = measure_rules(best.params, choice, rules, problem.folds)
        return candidate_of(problem, best.method, best.number, measured), measured


@dataclass(frozen=True, eq=False)
class CrossFittedShortlist(Shortlist):
    """Its one rule was set on the folds' held-out scores, which are also its evidence."""

    tests: Mapping[Candidate, CrossFitted]  # the chosen rule's is the last

    def scorer(self, problem: Problem, dataset: Dataset) -> Callable[[Candidate], Floats]:
        from_folds = np.argsort(np.argsort(dataset.folds, kind="stable"))
        return lambda candidate: np.concatenate(self.measured[candidate].margins)[from_folds]

    def judge(self, problem: Problem, counts: Callable[[Candidate], Counts]) -> Judged:
        *_, (chosen, test) = self.tests.items()
        return Judged(chosen, test.verdict, self.tests)


def cross_fitted_shortlist(
    problem: Problem, trials: Sequence[Trial], cache: FitCache, workers: Workers
) -> Shortlist:
    eligible, _ = usable(trials)
    allowed = problem.goal.limits[0].allowed
    standings = {t: c for t in trials if (c := representative(t, allowed))}
    baselines = _best_few(
        {t: t.candidates[0] for t in trials if t.method == "baseline" and t.candidates}
    )
    standings = standings or {t: c for t in trials for c in t.candidates if c in eligible}
    free = Ensemble.of(list(cache.of(baselines, workers).values()), problem)

    def contending(everyone: bool) -> list[Ensemble]:
        alike: dict[tuple[str, Hashable], list[Fitted]] = defaultdict(list)
        for fit in cache.of(_contending(standings, everyone), workers).values():
            alike[fit.trial.method, fit.families[0].shape].append(fit)
        found = [
            Ensemble.of(own, problem) for (method, _), own in alike.items() if method != "baseline"
        ]
        return found + [free] * any(c.method == "baseline" for c in eligible)

    ensembles = contending(everyone=False)
    settled = _search(ensembles, problem, least_gain(eligible))
    if not settled.is_acceptable:
        # A method's own rules may end too soon, as where the training rows show no gap.
        # And a method that was too far behind to contend may now be the only one that is safe.
        ensembles = [_with_anchors(ensemble, problem) for ensemble in contending(everyone=True)]
        settled = _search(ensembles, problem, least_gain(eligible))
    if not settled.is_useful:
        raise NoModelError(
            "No rule clearly beats a constant answer once its trials are averaged. Add features "
            "or rows, or fix the share of favourable decisions, as in --approve 0.8."
        )
    winner = ensembles[settled.position]
    chosen, measured = winner.measure(settled.weights, problem)
    as_fitted = HeldOutScores.of(free.families, problem.held_out, problem.goal).unadjusted()
    unconstrained, free_measured = free.measure(as_fitted, problem)
    both = {chosen: measured, unconstrained: free_measured}
    return CrossFittedShortlist(
        unconstrained,
        {candidate: merged(mean_of(own.rules)) for candidate, own in both.items()},
        both,
        {chosen: winner.fits[0].histories[0]},
        _loss_optimism(chosen, [c for c in standings.values() if c.feasible]),
        {chosen: replace(settled.test, counts=chosen.counts)},
    )


def _best_few(standings: dict[Trial, Candidate]) -> list[Trial]:
    ranked = sorted(standings, key=lambda t: (not standings[t].feasible, standings[t].merit))
    best = standings[ranked[0]]
    near = (t for t in ranked if standings[t].loss <= best.loss + _NEAR_TRIAL * best.resolution)
    return list(near)[:_AVERAGED]


def _contending(standings: dict[Trial, Candidate], everyone: bool) -> list[Trial]:
    """The best few trials of each method that is near the best of all, or of every method."""
    methods = dict.fromkeys(trial.method for trial in standings)
    few = [_best_few({t: c for t, c in standings.items() if t.method == m}) for m in methods]
    leaders = [standings[own[0]] for own in few]
    # A baseline that keeps the limits by luck cannot be moved, so it sets no pace.
    pace = [c.loss for c in leaders if c.feasible and METHODS[c.method].mitigates]
    return [
        trial
        for own, leader in zip(few, leaders, strict=True)
        if everyone
        or not pace
        or (leader.feasible and leader.loss <= min(pace) + _NEAR_METHOD * leader.resolution)
        for trial in own
    ]


def _search(ensembles: Sequence[Ensemble], problem: Problem, floor: float) -> Settled:
    goal, held_out = problem.goal, problem.held_out

    def contender(ensemble: Ensemble) -> Contender:
        candidate = ensemble.fits[0].trial.candidates[0]
        mitigates = METHODS[ensemble.method].mitigates
        # Where the rows cannot tell, the plainer rule wins.
        handicap = candidate.resolution * (mitigates + candidate.estimates_group)
        scores = HeldOutScores.of(ensemble.families, held_out, goal)
        found = (np.array(c.setting[WEIGHTS]) for c in ensemble.fits[0].trial.candidates[1:])
        # Added anchors come before the cut-off, which is the last weight.
        known = [np.insert(w, [-1] * (len(scores.terms) - 1 - w.shape[-1]), 0, -1) for w in found]
        averaging = Averaging.of(ensemble.families, problem.sample.everyone or problem.sample, goal)
        return Contender(scores, mitigates, handicap, averaging, known)

    return MarginSearch(list(map(contender, ensembles)), goal, problem.confidence, floor).choose()


def _with_anchors(ensemble: Ensemble, problem: Problem) -> Ensemble:
    method = METHODS[ensemble.method]
    if not method.mitigates:
        return ensemble

    def extended(family: Family, fold: Fold) -> Family:
        return with_anchors(family, fold.train, problem.goal, STRONG, method.is_linear)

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
