"""Choosing and certifying among a few given settings, with no study and no store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..config.settings import Settings
from ..data.dataset import Dataset
from ..learners.space import Params
from .conclusion import certify, fit_ladder
from .findings import Findings
from .plan import Plan
from .problem import Problem
from .trials import fit_trial
from .workers import Inline


def select(dataset: Dataset, settings: Settings, grid: Mapping[str, Sequence[Params]]) -> Findings:
    """What `tune` would find, were these its trials. `grid` is by method, and needs a baseline."""
    problem = Problem.of(dataset, settings, Plan.of(settings))
    trials = [
        fit_trial(problem, method, number, params).trial
        for method, own in grid.items()
        for number, params in enumerate(own)
    ]
    return certify(problem, trials, *fit_ladder(trials, Inline(problem)), dataset, looks=1)
