"""The fold models of the trials that may still be chosen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..errors import FairopsError
from .candidates import Trial, candidates_of, front, representative
from .trials import Fitted, fit_trial
from .workers import Workers

_KEPT = 3  # of each method, besides those on the front


class FitCache:
    """The fits of the trials on the front, and of each method's best few.

    Fits repeat exactly, so one that is missing, as after a resume, is made again.
    """

    def __init__(self, allowed: float) -> None:
        self._allowed = allowed
        self._fits: dict[tuple[str, int], Fitted] = {}

    def add(self, fitted: Fitted) -> None:
        """Keep this fit, and forget those that are now unlikely to be chosen."""
        self._fits[fitted.trial.method, fitted.trial.number] = fitted
        trials = [fit.trial for fit in self._fits.values()]
        eligible = [candidate for candidate in candidates_of(trials) if candidate.barred is None]
        kept = {candidate.key for candidate in front(eligible)}
        by_kind = defaultdict(list)
        for trial in trials:
            is_card = any(candidate.is_card for candidate in trial.candidates)
            by_kind[trial.method, is_card].append(trial)
        for alike in by_kind.values():
            best = sorted(alike, key=self._loss)[:_KEPT]
            kept |= {(trial.method, trial.number) for trial in best}
        self._fits = {key: fit for key, fit in self._fits.items() if key in kept}

    def of(self, trials: Iterable[Trial], workers: Workers) -> Mapping[tuple[str, int], Fitted]:
        """The fits of these trials, by method and number."""
        wanted = {(trial.method, trial.number): trial for trial in trials}
        for key in wanted.keys() - self._fits.keys():
            workers.submit(key, fit_trial, *key, wanted[key].params, False)
        while done := workers.next():
            key, fitted = done
            if fitted.trial.failure:
                raise FairopsError(f"{fitted.trial.title} failed when it was fitted again.")
            self._fits[key] = fitted
        return {key: self._fits[key] for key in wanted}

    def _loss(self, trial: Trial) -> float:
        standing = representative(trial, self._allowed)
        return standing.merit if standing else min((c.loss for c in trial.candidates), default=1e9)
