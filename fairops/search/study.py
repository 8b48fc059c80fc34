"""One method's Optuna study: two objectives, a constraint for each limit, and a fixed order."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import optuna
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from scipy.special import log_ndtr, ndtri_exp

from ..evidence.disclosure import (
    blur,
    disclose_for,
    disclose_measure,
    is_exact,
    overall_of,
    step_of,
)
from ..methods.base import Params
from ..methods.goal import Goal
from ..methods.table import METHODS
from ..selection.candidates import Candidate, Trial, best_feasible

# Trial n is drawn from the results of the trials up to n - _LAG and from no others. So several can
# run at once, and neither the number of workers nor a crash changes what is drawn.
_LAG = 3
_RANDOM_TRIALS = 4


class Study:
    def __init__(self, storage: BaseStorage, run_id: str, method: str, goal: Goal) -> None:
        self.method, self._goal, self._storage = method, goal, storage
        best = (
            StudyDirection.MAXIMIZE if goal.objective.higher_is_better else StudyDirection.MINIMIZE
        )
        self._directions = [best, StudyDirection.MINIMIZE]
        self._study = optuna.create_study(
            storage=storage,
            study_name=f"{run_id}/{method}",
            directions=self._directions,
            load_if_exists=True,
        )
        self._id = storage.get_study_id_from_name(self._study.study_name)
        stored = self._study.get_trials(deepcopy=False)
        self.asked = len(stored)
        self.finished = {t.number: self._recall(t) for t in stored if t.state.is_finished()}
        self._unfinished = {
            t.number: t.user_attrs["params"] for t in stored if not t.state.is_finished()
        }

    def unfinished(self) -> Iterator[tuple[int, Params]]:
        """The trials that were asked for and have no result yet."""
        return iter(list(self._unfinished.items()))

    @property
    def can_ask(self) -> bool:
        needed = self.asked - _LAG + 1
        return needed < _RANDOM_TRIALS or all(number >= needed for number in self._unfinished)

    def ask(self) -> tuple[int, Params]:
        number, method = self.asked, METHODS[self.method]
        seed = zlib.crc32(f"{self._goal.seed} {self.method} {number}".encode())
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        view = optuna.create_study(directions=self._directions, sampler=sampler)
        if (known := number - _LAG + 1) >= _RANDOM_TRIALS:
            view.add_trials(self._study.get_trials(deepcopy=False)[:known])
        starts = method.starts(self._goal)
        if number < len(starts):
            view.enqueue_trial(dict(starts[number]))
        drawn = view.ask()
        params = dict(method.suggest(drawn, self._goal))
        # One write, so that a crash leaves no trial with half of its settings.
        self._study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=drawn.params,
                distributions=drawn.distributions,
                user_attrs={"params": params},
            )
        )
        self.asked += 1
        self._unfinished[number] = params
        return number, params

    def tell(self, trial: Trial) -> None:
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(self._id, trial.number)
        handle = optuna.Trial(self._study, trial_id)
        limits, objective = self._goal.limits, self._goal.objective
        # The search goes on with the stored figures, so that a resumed one chooses alike.
        trial = replace(trial, candidates=tuple(map(self._blurred, trial.candidates)))
        stored = (replace(c, counts=disclose_for(limits, c.counts)) for c in trial.candidates)
        result = {
            "candidates": [candidate.to_json() for candidate in stored],
            "seconds": trial.seconds,
            "failure": trial.failure,
        }
        handle.set_user_attr("result", result)
        if trial.failure:
            self._study.tell(handle, state=TrialState.FAIL)
        else:
            best = best_feasible(trial.candidates)
            for limit in limits:
                if str(limit) not in handle.constraints:
                    gap = _or_worst(limit.gap(disclose_measure(limit, best.counts)))
                    handle.set_constraint(str(limit), gap - limit.allowed)
            value = 1 - best.loss if objective.higher_is_better else best.loss
            self._study.tell(handle, [value, _or_worst(best.gap)])
        self.finished[trial.number] = trial
        del self._unfinished[trial.number]

    def _blurred(self, candidate: Candidate) -> Candidate:
        """With no figure so precise that it counts the people of a small cell."""
        counts, limits = candidate.counts, self._goal.limits
        if is_exact(counts):
            return candidate
        if not is_exact(overall_of(counts)):
            rows, folds = counts.rows, len(candidate.fold_losses)
            candidate = replace(
                candidate,
                loss=blur(candidate.loss, rows),
                gain=blur(candidate.gain, rows),
                fold_losses=[blur(loss, rows / folds) for loss in candidate.fold_losses],
                resolution=float(f"{candidate.resolution:.2g}"),
            )
        # The search needs an order even among gaps that are withheld, so these get the widest step.
        step = float(np.nan_to_num([step_of(limit, counts) for limit in limits], nan=0.5).max())
        if not step:
            return candidate
        allowed = limits[0].allowed
        gap = step * np.round(candidate.gap / step)
        gap = min(gap, allowed) if candidate.feasible else np.maximum(gap, allowed + 0.001)
        # A step of a gap is about its own square root in standard errors.
        errors = 2 * step**0.5
        log_chance = log_ndtr(errors * np.round(ndtri_exp(candidate.log_chance) / errors))
        return replace(candidate, gap=round(float(gap), 6), log_chance=float(log_chance))

    def _recall(self, stored: FrozenTrial) -> Trial:
        result = stored.user_attrs["result"]
        candidates = tuple(map(Candidate.from_json, result["candidates"]))
        params = stored.user_attrs["params"]
        return Trial(
            self.method, stored.number, params, candidates, result["seconds"], result["failure"]
        )


def _or_worst(gap: float) -> float:
    """Optuna rejects NaN, and an undefined gap must not pass: it counts as beyond any real one."""
    return 2.0 if math.isnan(gap) else gap
