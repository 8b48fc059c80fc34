"""Choosing and certifying among a few given settings, with no study and no store."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..config.settings import Settings
from ..learners.space import Params
from ..population.dataset import Dataset
from .candidates import Candidate
from .conclusion import conclude, make_shortlist
from .findings import Findings
from .fit_cache import FitCache
from .plan import Plan
from .problem import Problem
from .trials import fit_trial
from .workers import Inline


def select(
    dataset: Dataset,
    settings: Settings,
    grid: Mapping[str, Sequence[Params]],
    among: Callable[[Candidate], bool] | None = None,
) -> Findings:
    """What `tune` would find, were these its trials. `grid` is by method, and needs a baseline.

    With sealed evidence, `among` rules out the candidates for which it is False.
    """
    problem = Problem.of(dataset, settings, Plan.of(settings))
    workers, fits, trials = Inline(problem), FitCache(settings.limits[0].allowed), []
    for method, own in grid.items():
        for number, params in enumerate(own):
            workers.submit(method, fit_trial, method, number, params, False)
    while done := workers.next():
        fits.add(done[1])
        candidates = tuple(
            c if c.barred or not among or among(c) else replace(c, barred="it was not asked for")
            for c in done[1].trial.candidates
        )
        trials.append(replace(done[1].trial, candidates=candidates))
    shortlist = make_shortlist(problem, trials, fits, workers)
    return conclude(problem, trials, shortlist, dataset, settings, looks=1)
