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
        """Those of the `fits` whose mean score has the least log loss out of fold.

        A weaker learner can spoil a mean, and accuracy is too noisy a measure to show it.
        """
        if len(fits) == 1:
            return cls(fits, problem)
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

        numbers = range(len(fits))
        subsets = (subset for size in numbers for subset in combinations(numbers, size + 1))
        return cls([fits[member] for member in min(subsets, key=loss)], problem)

    @property
    def families(self) -> list[Sequence[Family]]:
        """By trial, then fold."""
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
        found = {t: c for t in self.trials if (c := representative(t, allowed))}
        return found or {t: c for t in self.trials for c in t.candidates if c in eligible}

    @cached_property
    def baselines(self) -> list[Ensemble]:
        fitted = {
            t: t.candidates[0] for t in self.trials if t.method == "baseline" and t.candidates
        }
        return self._ensembles([trial for trials in _best_few(fitted) for trial in trials])

    @property
    def unconstrained(self) -> Ensemble:
        def least_loss(ensemble: Ensemble) -> float:
            return min(fit.trial.candidates[0].loss for fit in ensemble.fits)

        return min(self.baselines, key=least_loss)

    def everyone(self) -> list[Ensemble]:
        return self._with_baselines(_best_few(self.standings))

    def leading(self) -> list[Ensemble]:
        """Those of the methods that are near the best of all."""
        few = _best_few(self.standings)
        leaders = [self.standings[trials[0]] for trials in few]
        # A baseline that keeps the limits by luck cannot be moved, so it sets no pace.
        pace = [c.loss for c in leaders if c.feasible and METHODS[c.method].mitigates]

        def is_near(leader: Candidate) -> bool:
            reach = (_NEAR_METHOD + leader.is_card) * leader.resolution
            return not pace or (leader.feasible and leader.loss <= min(pace) + reach)

        return self._with_baselines(
            [trials for trials in few if is_near(self.standings[trials[0]])]
        )

    def _with_baselines(self, few: Sequence[Sequence[Trial]]) -> list[Ensemble]:
        others = [trial for trials in few for trial in trials if trial.method != "baseline"]
        eligible = (b for b in self.baselines if any(f.trial in self.standings for f in b.fits))
        return [*self._ensembles(others), *eligible]

    def _ensembles(self, trials: Sequence[Trial]) -> list[Ensemble]:
        alike: dict[Hashable, list[Fitted]] = defaultdict(list)
        fits = self.fits.of(trials, self.workers)
        for trial in trials:
            fit = replace(fits[trial.method, trial.number], trial=trial)
            alike[_kind(trial), trial.params.get(LEAN), fit.families[0].shape].append(fit)
        return [Ensemble.of(same, self.problem) for same in alike.values()]


def _kind(trial: Trial) -> Hashable:
    """Scorecards are averaged only with each other, and so stay cards."""
    return trial.method, trial.candidates[0].is_card


def _best_few(standings: Mapping[Trial, Candidate]) -> list[list[Trial]]:
    """For each kind of trial, those that are near its best, the best first."""
    found = []
    for kind in dict.fromkeys(map(_kind, standings)):
        alike = [trial for trial in standings if _kind(trial) == kind]
        ranked = sorted(alike, key=lambda t: (not standings[t].feasible, standings[t].merit))
        best = standings[ranked[0]]
        reach = best.loss + _NEAR_TRIAL * best.resolution
        found.append([trial for trial in ranked if standings[trial].loss <= reach][:_AVERAGED])
    return found
