"""One method's Optuna study: two objectives, a constraint for each limit, and a fixed order."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator

import optuna
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..evidence.figures import Figures
from ..evidence.withholding import has_small_cell
from ..fairness.limits import measure
from ..methods.base import Params
from ..methods.goal import Goal
from ..methods.table import METHODS
from ..selection.candidates import Candidate, Trial, best_feasible

# Trial n is drawn from the results of the trials up to n - _LAG and from no others. So several can
# run at once, and neither the number of workers nor a crash changes what is drawn.
_LAG = 3
_RANDOM_TRIALS = 4  # drawn at random, before TPE has results to learn from


class Study:
    """The stored Optuna study of one method in one run, which proposes trials and keeps results.

    `asked` counts the trials proposed so far, and `finished` holds their results by number.
    """

    def __init__(self, storage: BaseStorage, run_id: str, method: str, goal: Goal) -> None:
        self.method, self._goal, self._storage = method, goal, storage
        direction = (
            StudyDirection.MAXIMIZE if goal.objective.higher_is_better else StudyDirection.MINIMIZE
        )
        self._directions = [direction, StudyDirection.MINIMIZE]
        self._study = optuna.create_study(
            storage=storage,
            study_name=f"{run_id}/{method}",
            directions=self._directions,
            load_if_exists=True,
        )
        self._id = storage.get_study_id_from_name(self._study.study_name)
        stored = self._study.get_trials(deepcopy=False)
        self.asked = len(stored)
        self.finished = {
            trial.number: self._recall(trial) for trial in stored if _has_result(trial)
        }
        self._unfinished = {
            trial.number: trial.user_attrs["params"] for trial in stored if not _has_result(trial)
        }

    def unfinished(self) -> Iterator[tuple[int, Params]]:
        """The trials that were asked for and have no result yet."""
        return iter(list(self._unfinished.items()))

    @property
    def can_ask(self) -> bool:
        """Whether every result that the next trial is drawn from has come in."""
        needed = self.asked - _LAG + 1
        return needed < _RANDOM_TRIALS or all(number >= needed for number in self._unfinished)

    def ask(self) -> tuple[int, Params]:
        """Draw the next trial's number and parameters, and store it as running.

        It is drawn from a temporary study that holds only the results that `_LAG` allows.
        """
        number, method = self.asked, METHODS[self.method]
        seed = zlib.crc32(f"{self._goal.seed} {self.method} {number}".encode())
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        lagged_study = optuna.create_study(directions=self._directions, sampler=sampler)
        if (known := number - _LAG + 1) >= _RANDOM_TRIALS:
            lagged_study.add_trials(
                map(self._with_result, self._study.get_trials(deepcopy=False)[:known])
            )
        starts = method.starts(self._goal)
        if number < len(starts):
            lagged_study.enqueue_trial(dict(starts[number]))
        drawn = lagged_study.ask()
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
        if not self._study.get_trials(deepcopy=False)[trial.number].state.is_finished():
            self._write(trial)
        self.finished[trial.number] = trial
        del self._unfinished[trial.number]

    def _write(self, trial: Trial) -> None:
        """Store a trial's result. One that would describe a few people is left out, or cut."""
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(self._id, trial.number)
        handle = optuna.Trial(self._study, trial_id)
        # Without these, a resumed run fits the trial again.
        if not any(has_small_cell(candidate.counts) for candidate in trial.candidates):
            candidates = [candidate.to_json() for candidate in trial.candidates]
            result = {"candidates": candidates, "seconds": trial.seconds, "failure": trial.failure}
            handle.set_user_attr("result", result)
        if trial.failure:
            self._study.tell(handle, state=TrialState.FAIL)
            return
        best = best_feasible(trial.candidates)
        figures = Figures(best.counts, self._goal.limits)
        is_withheld = any(map(figures.withholds, figures.limits))
        if is_withheld or math.isnan(figures.value(self._goal.objective)):
            self._study.tell(handle, state=TrialState.PRUNED)  # Optuna's only end with no values
            return
        for name, excess in self._constraints(best).items():
            if name not in handle.constraints:
                handle.set_constraint(name, excess)
        self._study.tell(handle, self._values(best))

    def _values(self, candidate: Candidate) -> list[float]:
        value = 1 - candidate.loss if self._goal.objective.higher_is_better else candidate.loss
        return [value, _or_worst(candidate.gap)]

    def _constraints(self, candidate: Candidate) -> dict[str, float]:
        """By how much it breaks each limit."""
        return {
            str(limit): _or_worst(limit.gap(measure(limit.metric, candidate.counts)))
            - limit.allowed
            for limit in self._goal.limits
        }

    def _with_result(self, stored: FrozenTrial) -> FrozenTrial:
        """A trial as the sampler sees it, with the exact result that the store may lack."""
        if stored.state != TrialState.PRUNED:
            return stored
        best = best_feasible(self.finished[stored.number].candidates)
        return optuna.trial.create_trial(
            params=stored.params,
            distributions=stored.distributions,
            values=self._values(best),
            constraints=self._constraints(best),
        )

    def _recall(self, stored: FrozenTrial) -> Trial:
        """Rebuild a finished trial from what `_write` stored."""
        result = stored.user_attrs["result"]
        candidates = tuple(map(Candidate.from_json, result["candidates"]))
        params = stored.user_attrs["params"]
        return Trial(
            self.method, stored.number, params, candidates, result["seconds"], result["failure"]
        )


def _has_result(stored: FrozenTrial) -> bool:
    return stored.state.is_finished() and "result" in stored.user_attrs


def _or_worst(gap: float) -> float:
    """The gap, or if it is undefined a value beyond any real gap, since Optuna rejects NaN."""
    return 2.0 if math.isnan(gap) else gap
