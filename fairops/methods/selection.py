"""Choosing among a method's candidates by cross-validation, without a study."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..fairness.counts import Counts, count
from .base import Choice, Method, Params
from .goal import Goal
from .sample import Sample


@dataclass(frozen=True, eq=False)
class Measured:
    params: Params
    choice: Choice
    randomised: bool
    counts: Counts  # out of fold


def cross_validate(
    method: Method[Any], sample: Sample, grid: Sequence[Params], goal: Goal, folds: int
) -> Iterator[Measured]:
    """Every choice of every setting in `grid`, on folds stratified by group and label."""
    shuffled = np.random.default_rng(goal.seed).permutation(len(sample))
    fold = np.empty(len(sample), dtype=np.intp)
    fold[np.lexsort((shuffled, sample.labels, *sample.groups.codes.T))] = np.arange(len(sample))
    training = [sample.take(fold % folds != k) for k in range(folds)]
    held_out = [sample.take(fold % folds == k) for k in range(folds)]
    for params in grid:
        fits = method.fit_folds(training, params, goal)
        for choice in method.choices(fits, held_out, params, goal):
            counts = []
            for k, rows in enumerate(held_out):
                own = choice.by_fold[k] if choice.by_fold else choice.setting
                rule = method.rule(fits[k], own, goal)
                counts.append(count(rows.labels, rule.margin(rows.inputs) >= 0, rows.groups))
            yield Measured(params, choice, rule.randomised, sum(counts[1:], counts[0]))
