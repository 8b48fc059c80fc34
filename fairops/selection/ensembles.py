"""The mean of each method's best few trials, and which of those means contend."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ..adjustment.families import Family
from ..adjustment.scores import HeldOutScores
from ..fairness.rates import Floats
from ..learners.calibration import scaled_losses
from ..learners.merging import mean_of
from ..methods.plugin import LEAN
from ..methods.sample import known_outcomes
from ..methods.table import METHODS
from .averaging import Averaging
from .candidates import CHANGE_COST, WEIGHTS, Candidate, Trial, representative, usable
from .cross_validation import Measured
from .fit_cache import FitCache
from .margin import Contender
from .problem import Problem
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
    problem: Problem

    @classmethod
    def of(cls, fits: Sequence[Fitted], problem: Problem) -> Ensemble:
        """The subset of the `fits` whose mean score has the least log loss out of fold.

        A weaker learner can spoil a mean, and accuracy is too noisy a measure to show it.
        """
        if len(fits) == 1:
            return cls(fits, problem)
        known, labels, weights = known_outcomes(problem.held_out)

        def margins_of(fit: Fitted) -> Floats:
            folds = zip(fit.families, problem.held_out, strict=True)
            return np.concatenate([family.terms(rows.inputs)[0] for family, rows in folds])[known]

        margins = [margins_of(fit) for fit in fits]

        def loss(members: tuple[int, ...]) -> float:
            mean = np.mean([margins[member] for member in members], axis=0)
            return float(scaled_losses(mean, labels, weights).sum())

        numbers = range(len(fits))
        subsets = (subset for size in numbers for subset in combinations(numbers, size + 1))
        return cls([fits[member] for member in min(subsets, key=loss)], problem)

    @property
    def families(self) -> list[Sequence[Family]]:
        """The fits' families of rules, by trial and then by fold."""
        return [fit.families for fit in self.fits]

    @property
    def is_card(self) -> bool:
        return self.fits[0].trial.candidates[0].is_card

    @cached_property
    def scores(self) -> HeldOutScores:
        return HeldOutScores.of(self.families, self.problem.held_out, self.problem.goal)

    @cached_property
    def averaging(self) -> Averaging:
        return Averaging.of(self.families, self.problem.route, self.problem.goal, self.is_card)

    @property
    def contender(self) -> Contender:
        goal, trial = self.problem.goal, self.fits[0].trial
        mitigates = METHODS[trial.method].mitigates
        standing = representative(trial, goal.limits[0].allowed) or trial.candidates[0]
        # Where the rows cannot tell, the plainer rule wins; in a renewal, the steadier.
        handicap = CHANGE_COST * standing.changed
        if mitigates and not goal.renews:
            handicap += standing.resolution
        known = [np.array(candidate.setting[WEIGHTS]) for candidate in trial.candidates[1:]]
        return Contender(self.scores, mitigates, handicap, self.averaging, known)

    def measure(self, weights: Floats, note: str = "") -> tuple[Candidate, Measured]:
        """The mean rule at these weights, out of fold. The `note` goes in its name."""
        strata, by_fold = self.problem.goal.strata, zip(*self.families, strict=True)
        rules = [mean_of([f.rule_in(strata, weights) for f in fold]) for fold in by_fold]
        best, *others = (fit.trial for fit in self.fits)
        numbers = " and ".join(str(trial.number) for trial in others)
        name = f"averaged with {numbers}" if others else "final"
        measured = Measured.of(rules, self.problem.held_out, self.scores.tiers(weights))
        name = f"{name}, {note}" if note else name
        return candidate_of(self.problem, best, name, weights, measured), measured


@dataclass(frozen=True, eq=False)
class Field:
    """A run's finished trials, as the ensembles that may be chosen."""

    problem: Problem
    trials: Sequence[Trial]
    fits: FitCache
    workers: Workers

    @cached_property
    def standings(self) -> dict[Trial, Candidate]:
        """The candidate that each eligible trial is compared by."""
        allowed, eligible = self.problem.goal.limits[0].allowed, usable(self.trials)
        standings = {}
        for trial in self.trials:
            if candidate := representative(trial, allowed):
                standings[trial] = candidate
        if standings:
            return standings
        # No candidate's gap is defined, so any eligible one will do.
        return {
            trial: candidate
            for trial in self.trials
            for candidate in trial.candidates
            if candidate in eligible
        }

    @cached_property
    def baselines(self) -> list[Ensemble]:
        fitted = {
            t: t.candidates[0] for t in self.trials if t.method == "baseline" and t.candidates
        }
        return self._ensembles(
            [trial for trials in _best_trials_by_kind(fitted) for trial in trials]
        )

    @property
    def unconstrained(self) -> Ensemble:
        def least_loss(ensemble: Ensemble) -> float:
            return min(fit.trial.candidates[0].loss for fit in ensemble.fits)

        return min(self.baselines, key=least_loss)

    def everyone(self) -> list[Ensemble]:
        """The ensembles of every method."""
        return self._with_baselines(_best_trials_by_kind(self.standings))

    def leading(self) -> list[Ensemble]:
        """The ensembles of the methods that are near the best of all."""
        by_kind = _best_trials_by_kind(self.standings)
        leaders = [self.standings[trials[0]] for trials in by_kind]
        # A baseline that keeps the limits by luck cannot be moved, so it sets no pace.
        pace = [c.loss for c in leaders if c.feasible and METHODS[c.method].mitigates]

        def is_near(leader: Candidate) -> bool:
            resolutions = _NEAR_METHOD + 1 if leader.is_card else _NEAR_METHOD
            reach = resolutions * leader.resolution
            return not pace or (leader.feasible and leader.loss <= min(pace) + reach)

        return self._with_baselines(
            [trials for trials in by_kind if is_near(self.standings[trials[0]])]
        )

    def _with_baselines(self, by_kind: Sequence[Sequence[Trial]]) -> list[Ensemble]:
        others = [trial for trials in by_kind for trial in trials if trial.method != "baseline"]
        eligible = (
            ensemble
            for ensemble in self.baselines
            if any(fit.trial in self.standings for fit in ensemble.fits)
        )
        return [*self._ensembles(others), *eligible]

    def _ensembles(self, trials: Sequence[Trial]) -> list[Ensemble]:
        alike: dict[Hashable, list[Fitted]] = defaultdict(list)
        fits = self.fits.of(trials, self.workers)
        for trial in trials:
            fit = replace(fits[trial.method, trial.number], trial=trial)
            alike[_kind(trial), trial.params.get(LEAN), fit.families[0].shape].append(fit)
        return [Ensemble.of(same, self.problem) for same in alike.values()]


def _kind(trial: Trial) -> Hashable:
    """A trial's method, and whether it is a scorecard: cards are averaged only with cards."""
    return trial.method, trial.candidates[0].is_card


def _best_trials_by_kind(standings: Mapping[Trial, Candidate]) -> list[list[Trial]]:
    """For each kind of trial, those that are near its best, the best first."""
    best_trials = []
    for kind in dict.fromkeys(map(_kind, standings)):
        alike = [trial for trial in standings if _kind(trial) == kind]
        ranked = sorted(alike, key=lambda t: (not standings[t].feasible, standings[t].merit))
        best = standings[ranked[0]]
        reach = best.loss + _NEAR_TRIAL * best.resolution
        best_trials.append(
            [trial for trial in ranked if standings[trial].loss <= reach][:_AVERAGED]
        )
    return best_trials
