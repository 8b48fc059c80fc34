"""Reject inference: labels for training, for the rows whose outcome an old system left unseen.

A model that learns only from the approved never sees what the old system screened out, and takes
it for harmless. So where few rows like it have an outcome, a row with none is given a label, at a
multiple of the odds that the known outcomes give it. Lenders call this parcelling.

The labels are drawn, so that the result is ordinary rows, which every learner and method can take.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ..config.settings import Settings
from ..fairness.rates import Bools, Floats, Ints
from ..learners.base import Task
from ..learners.features import Features
from ..learners.table import default_learner, fit_learner
from ..learners.trees import boost
from ..methods.sample import Sample
from ..model.scorers import Network, sigmoid
from ..population.dataset import Dataset

# Lenders take the refused to be two to four times as bad. docs/benchmarks.md measures this choice.
CAUTIOUS_ODDS = 0.25
_CLEAR = 3.0  # standard errors of a correlation


class Inferred(NamedTuple):
    """What the training rows of one fold say of the unknown outcomes."""

    outcomes: Ints  # of every row, with some of the unknown ones filled in
    odds: float  # of a row with no outcome, as a multiple of those of a like row with one


def infer_by_fold(everyone: Sample, dataset: Dataset, settings: Settings) -> list[Inferred]:
    """For each fold of the development rows; empty if blanks fall by lot, or inference is off."""
    odds = settings.unlabelled_odds
    is_capped = any(limit.caps_mistakes for limit in settings.limits)
    if odds is None and is_capped and everyone.groups.worst_case:
        odds = 0.0  # the verdict will take every such approval for a mistake
    if odds == 1 or not dataset.unlike or everyone.is_labelled.all():
        return []
    incumbent = dataset.development.incumbent_scores
    return [
        infer(everyone, dataset.folds != fold, incumbent, odds, settings.seed + fold)
        for fold in range(settings.folds)
    ]


def infer(
    everyone: Sample, is_training: Bools, incumbent: Floats | None, odds: float | None, seed: int
) -> Inferred:
    """Fill in unknown outcomes, from the outcomes of the training rows alone.

    Args:
        incumbent: The scores of the system in use, of which the higher are the better.
        odds: None for `CAUTIOUS_ODDS`, or their inverse if those who looked worst have outcomes.
    """
    has_incumbent = incumbent is not None
    if incumbent is not None:
        everyone = replace(everyone, features=_with_score(everyone.features, incumbent))
    training, matrix = everyone.take(is_training), everyone.features.matrix
    undirected = replace(training.features, directions=())
    who_has_one = Task(undirected, training.is_labelled, training.sampling_weights, seed)
    if odds is None:
        is_better = _looked_worst(training, who_has_one, has_incumbent)
        odds = 1 / CAUTIOUS_ODDS if is_better else CAUTIOUS_ODDS

    trees = fit_learner(who_has_one, default_learner("lightgbm", len(training)))
    has_one = sigmoid(trees.raw(matrix)[:, 0])
    usual = np.median(has_one[is_training & everyone.is_labelled])
    # It is 0 where outcomes are as common as usual, and 1 where there are none.
    lack = np.where(everyone.is_labelled, 0, 1 - np.minimum(has_one / usual, 1))
    chances = sigmoid(_log_odds(training.labelled(), everyone.features, has_incumbent, seed))
    chances = odds * chances / (odds * chances + 1 - chances).clip(min=1e-9)

    rng, outcomes = np.random.default_rng(seed), everyone.outcomes.copy()
    filled = _draw(lack, rng)
    outcomes[filled] = _draw(chances[filled], rng)
    return Inferred(outcomes, odds)


def _with_score(features: Features, scores: Floats) -> Features:
    """The features with a last, increasing column: the scores, on a normal scale by their ranks."""
    ranks = rankdata(scores, nan_policy="omit")
    normal = np.nan_to_num(ndtri(ranks / (np.isfinite(scores).sum() + 1)))
    matrix = np.column_stack([features.matrix, normal]).astype(features.matrix.dtype)
    directions = features.directions or (0,) * len(features.levels)
    wider = Features(
        matrix, (*features.levels, 0), people=features.people, directions=(*directions, 1)
    )
    return replace(wider, given_design=wider.design)


def _looked_worst(training: Sample, who_has_one: Task, has_incumbent: bool) -> bool:
    """Whether outcomes clearly exist for those who looked worst, as for audited claims.

    The incumbent says how people looked. Failing that, the known outcomes must be worse for the
    kinds of people who more often have one.
    """
    matrix, known = training.features.matrix, training.is_labelled
    if has_incumbent:
        correlation = _correlation(matrix[:, -1], known)
        if abs(correlation) > _CLEAR:
            return correlation < 0
    # A linear score still tells apart the rows that were sure to get an outcome. Trees do not.
    scores = fit_learner(who_has_one, default_learner("logistic")).raw(matrix[known])[:, 0]
    return _correlation(scores, training.labels[known]) < -_CLEAR


def _correlation(values: Floats, labels: Bools) -> float:
    """A rank correlation, in standard errors."""
    if not np.ptp(values) or labels.all() or not labels.any():
        return 0.0
    return float(np.corrcoef(rankdata(values), labels)[0, 1] * len(values) ** 0.5)


def _log_odds(known: Sample, features: Features, has_incumbent: bool, seed: int) -> Floats:
    """The log-odds of the favourable outcome that the `known` rows give to these features."""
    task = Task(known.features, known.labels, known.sampling_weights, seed)
    params = default_learner("lightgbm", len(known))
    if not has_incumbent:
        return np.asarray(fit_learner(task, params).raw(features.matrix)[:, 0])
    # Trees are flat beyond the old cut-off, so they start from a line in the score, which is not.
    score_alone = known.features.without(range(len(features.levels) - 1))
    line = fit_learner(replace(task, features=score_alone), default_learner("logistic"))
    assert isinstance(line, Network)
    objective = {"objective": "binary"}
    trees = boost(task.features, task.labels, objective, params, seed, task.weights, line)
    return np.asarray(trees.raw(features.matrix)[:, 0])


def _draw(chances: Floats, rng: np.random.Generator) -> Bools:
    """True for each row at its chance, by a systematic draw, which adds little noise."""
    order = np.lexsort((rng.random(len(chances)), chances))
    reached = np.floor(rng.random() + np.cumsum(chances[order], dtype=float))
    drawn = np.empty(len(chances), bool)
    drawn[order] = np.diff(reached, prepend=0) > 0
    return drawn
