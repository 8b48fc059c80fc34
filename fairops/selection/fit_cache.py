"""The fold models of the trials that may still be chosen."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..errors import FairopsError
from .candidates import Trial, candidates_of, front, representative
from .trials import Fitted, fit_trial
from .workers import Workers

_KEPT = 3  # of each method, besides those on the front


class FitCache:
    """Fits repeat exactly, so one that is missing, as after a resume, is simply made again."""

    def __init__(self, allowed: float) -> None:
        self._allowed = allowed
        self._fits: dict[tuple[str, int], Fitted] = {}

    def add(self, fitted: Fitted) -> None:
        self._fits[fitted.trial.method, fitted.trial.number] = fitted
        trials = [each.trial for each in self._fits.values()]
        kept = {c.key for c in front([c for c in candidates_of(trials) if c.barred is None])}
        kinds = {t: (t.method, any(c.is_card for c in t.candidates)) for t in trials}
        for method, is_card in set(kinds.values()):
            own = sorted((t for t in trials if kinds[t] == (method, is_card)), key=self._loss)
            kept |= {(method, trial.number) for trial in own[:_KEPT]}
        self._fits = {key: each for key, each in self._fits.items() if key in kept}

    def of(self, trials: Iterable[Trial], workers: Workers) -> Mapping[tuple[str, int], Fitted]:
        wanted = {(trial.method, trial.number): trial for trial in trials}
        for key in wanted.keys() - self._fits.keys():
            workers.submit(key, fit_trial, *key, wanted[key].params, False)
        while done := workers.next():
            if done[1].trial.failure:
                raise FairopsError(f"{done[1].trial.title} failed when it was fitted again.")
            self._fits[done[0]] = done[1]
        return {key: self._fits[key] for key in wanted}

    def _loss(self, trial: Trial) -> float:
        standing = representative(trial, self._allowed)
        return standing.merit if standing else min((c.loss for c in trial.candidates), default=1e9)
