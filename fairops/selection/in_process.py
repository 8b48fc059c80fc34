"""Choosing and certifying among a few given settings, with no study and no store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..config.settings import Settings
from ..learners.space import Params
from ..methods.table import METHODS
from ..population.dataset import Dataset
from .conclusion import conclude
from .findings import Findings
from .fit_cache import FitCache
from .plan import Plan
from .problem import Problem
from .shortlist import make_shortlist
from .trials import fit_trial
from .workers import Inline


def select(
    dataset: Dataset, settings: Settings, grid: Mapping[str, Sequence[Params]] | None = None
) -> Findings:
    """What `tune` would find, were these its trials.

    `grid` is by method, and needs a baseline. By default it holds each study's first trials.
    """
    plan = Plan.of(settings)
    problem = Problem.of(dataset, settings, plan)
    if grid is None:
        first = plan.first_trials
        grid = {name: METHODS[name].starts(problem.goal)[: first[name]] for name in first}
    workers, fits, trials = Inline(problem), FitCache(settings.limits[0].allowed), []
    for method, settings_to_try in grid.items():
        for number, params in enumerate(settings_to_try):
            workers.submit(method, fit_trial, method, number, params, False)
    while done := workers.next():
        _, fitted = done
        fits.add(fitted)
        trials.append(fitted.trial)
    shortlist = make_shortlist(problem, trials, fits, workers)
    return conclude(problem, trials, shortlist, dataset, settings, looks=1)
