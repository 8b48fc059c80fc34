"""Which columns keep a run from its limits, because the adjustment may not use them freely."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..adjustment.anchors import pull_of
from ..adjustment.bins import shortfalls
from ..adjustment.bounds import columns_of, positions_by_column
from ..adjustment.families import Blends
from ..adjustment.route import Route
from ..adjustment.scores import HeldOutScores
from ..learners.scorecard import regress
from ..methods.base import Fit
from ..methods.sample import Sample
from .averaging import Averaging
from .margin import Contender, MarginSearch
from .problem import Problem

_MOST_NAMED = 3


def columns_in_the_way(problem: Problem, search: MarginSearch) -> tuple[str, ...]:
    """The fewest columns whose freeing gives a safe rule, tried on the first contender's score.

    It is empty if none does, as where the rows are too few.
    """
    route, goal = problem.route, problem.goal
    adjustable = (contender for contender in search.contenders if contender.mitigates)
    best_trials = (contender.averaging.families[0] for contender in adjustable)
    families = next((by_fold for by_fold in best_trials if isinstance(by_fold[0], Blends)), ())
    fits = [Fit(family.base) for family in families if isinstance(family, Blends)]
    suspects = _suspects(problem)[:_MOST_NAMED] if fits else []
    positions = positions_by_column(route.sample.features)
    for number in range(1, len(suspects) + 1):
        freed = [position for name in suspects[:number] for position in positions[name]]
        samples = [_undirected(rows, freed) for rows in (route.sample, *route.training)]
        opened = Route.within(route.bounds.freeing(freed), samples, route.held_out, goal, freed)
        by_trial = [opened.families(fits)]
        scores = HeldOutScores.of(by_trial, route.held_out, goal)
        contender = Contender(scores, True, 0.0, Averaging.of(by_trial, opened, goal, False))
        if replace(search, contenders=[contender]).settle(0).is_acceptable:
            return tuple(suspects[:number])
    return ()


def freeing_in_words(columns: Sequence[str]) -> tuple[str, str]:
    """A sentence that names the columns in the way, and one that says how to open them."""
    names, is_one = " and ".join(columns), len(columns) == 1
    options = " ".join(f"--free {shlex.quote(column)}" for column in columns)
    return (
        f"{names} {'stands' if is_one else 'stand'} in the way.",
        "The adjustment may weaken what a column says of the outcome, but may not reverse it or "
        f"make it count for more. `{options}` opens {'it' if is_one else 'them'}, and the limits "
        "can then be kept, but a better value may turn a yes into a no.",
    )


def _suspects(problem: Problem) -> list[str]:
    """The columns that `--free` would open, by how much they tell of who lies below the limits."""
    route, goal = problem.route, problem.goal
    rows = route.sample.everyone or route.sample
    pull = pull_of(rows, goal, shortfalls(route.sample, goal))
    if not pull.any():
        return []
    card = regress(replace(rows.features, bins=None, directions=()), pull, rows.sampling_weights)
    told: dict[str, float] = {}
    for column, values in columns_of(card):
        name = problem.encoder.features[column.positions[0]].column
        if column.positions[0] not in route.bounds.open and name not in problem.declared:
            part = np.mean(rows.row_weights * pull * values[column.of(rows.features.matrix)])
            told[name] = told.get(name, 0.0) + float(part)
    return sorted(told, key=lambda name: -told[name])


def _undirected(sample: Sample, positions: Collection[int]) -> Sample:
    signs = tuple(0 if p in positions else s for p, s in enumerate(sample.features.directions))
    everyone = sample.everyone and _undirected(sample.everyone, positions)
    return replace(sample, features=replace(sample.features, directions=signs), everyone=everyone)
