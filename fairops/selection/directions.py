"""Which numbers the rule must be monotone in: those declared, and those that the rows make clear.

A direction is inferred where three things hold. The label's rate clearly rises (or falls) along
the column, and does not turn back. A free model moves the same way. And holding the direction
costs that model nothing out of fold.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import rankdata

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..fairness.rates import Bools, Floats, Ints
from ..learners.base import Task
from ..learners.table import default_learner, fit_learner
from ..methods.sample import Sample
from ..model.encoder import MIN_ROWS, Encoder
from ..model.model import Direction
from ..model.schema import Schema
from ..model.scorers import Scorer, sigmoid

_CLEAR = 3.5  # standard errors of a rank correlation with the label
_TURN_SHARE = 0.03  # of the trend's own size, under which a turn in it is ignored
_SLICES = 16
_FREE_LOSS = 0.002  # of log loss: about a tenth of a point of accuracy
_ROUNDS = 4
_MOST_ROWS = 30_000
_ENOUGH_HELD_OUT = 10_000
_PROBE = {"lightgbm_trees": 80, "lightgbm_rate": 0.12}
_SIGNS: dict[Direction, int] = {"increasing": 1, "decreasing": -1}


def declared_directions(settings: Settings, schema: Schema) -> dict[str, Direction]:
    kinds = {column.name: column.kind for column in schema.features}
    for option in ("increasing", "decreasing", "free"):
        for name in getattr(settings, option):
            if name not in kinds:
                raise InputError(
                    f"--{option} names {name!r}, which is not a feature.{did_you_mean(name, kinds)}"
                )
            if option != "free" and kinds[name] in ("category", "date"):
                remedy = (
                    " To order its labels, list them, lowest first, in the pipeline file: "
                    f"`order: {{{name}: [low, middle, high]}}`."
                )
                raise InputError(
                    f"--{option} takes a number or an ordered category, and {name!r} is a "
                    f"{kinds[name]}.{remedy if kinds[name] == 'category' else ''}"
                )
    return {name: way for way in _SIGNS for name in getattr(settings, way)}


def signs_of(directions: Mapping[str, Direction], encoder: Encoder) -> tuple[int, ...]:
    """For each column of the encoder's matrix."""
    return tuple(
        _SIGNS[directions[f.column]] if f.form == "number" and f.column in directions else 0
        for f in encoder.features
    )


def find_directions(
    settings: Settings, schema: Schema, encoder: Encoder, sample: Sample, folds: Ints
) -> dict[str, Direction]:
    """In the order of the columns. `folds` holds out each row of `sample`."""
    found = declared_directions(settings, schema)
    numbers = {column.name for column in schema.features if column.kind in ("number", "ordered")}
    open_ = numbers - found.keys() - set(settings.free) if settings.directions == "auto" else set()
    places = [p for p, f in enumerate(encoder.features) if f.column in open_ and f.form == "number"]
    rows = np.sort(np.random.default_rng(0).permutation(len(sample))[:_MOST_ROWS])
    declared = np.array(signs_of(found, encoder))
    for place, sign in _inferred(sample.take(rows), folds[rows], declared, places).items():
        found[encoder.features[place].column] = "increasing" if sign > 0 else "decreasing"
    return {column.name: found[column.name] for column in schema.features if column.name in found}


def _inferred(sample: Sample, folds: Ints, declared: Ints, places: Sequence[int]) -> dict[int, int]:
    matrix, people = sample.features.matrix, sample.features.people
    # Counting a person's rows as independent would make chance trends look clear.
    once = np.arange(len(sample)) if people is None else np.unique(people, return_index=True)[1]
    signs = {p: sign for p in places if (sign := _trend(matrix[once, p], sample.labels[once]))}
    if not signs:
        return {}
    used = int(np.searchsorted(np.cumsum(np.bincount(folds)), _ENOUGH_HELD_OUT)) + 1
    held = [np.flatnonzero(folds == k) for k in np.unique(folds)[:used]]
    rows = np.concatenate(held)
    labels = sample.labels[rows]

    def probe(inferred: Mapping[int, int]) -> tuple[Floats, Scorer]:
        directions = declared.copy()
        directions[list(inferred)] = list(inferred.values())
        features = replace(sample.features, directions=tuple(directions.tolist()))
        params, scores = {**default_learner("lightgbm", len(sample)), **_PROBE}, []
        for own in held:
            train = replace(sample, features=features).take(np.setdiff1d(range(len(sample)), own))
            scorer = fit_learner(Task(train.features, train.labels, train.sampling_weights), params)
            scores.append(scorer.raw(matrix[own])[:, 0])
        return sigmoid(np.concatenate(scores)).clip(1e-6, 1 - 1e-6), scorer

    free, scorer = probe({})
    signs = {p: sign for p, sign in signs.items() if sign * _effect(scorer, matrix, p) >= 0}
    for _ in range(_ROUNDS):
        if not signs:
            break
        directed = probe(signs)[0]
        added = {
            p: _misfit(matrix[rows, p], labels, directed) - _misfit(matrix[rows, p], labels, free)
            for p in signs
        }
        cost = np.log(np.where(labels, free / directed, (1 - free) / (1 - directed)))
        if cost.mean() <= max(_FREE_LOSS, cost.std() / len(cost) ** 0.5):
            # What the other directions gain must not pay for one that plainly costs.
            return {p: sign for p, sign in signs.items() if added[p] < 2 * _SLICES}
        signs = {p: sign for p, sign in signs.items() if added[p] < max(added.values()) / 2}
    return {}


def _slices(values: Floats) -> Ints:
    """Cut by rows and by distinct values, so that a long tail behind many zeros is seen too."""
    shares = np.linspace(0, 1, _SLICES + 1)[1:-1]
    cuts = np.unique([np.quantile(v, shares, method="lower") for v in (values, np.unique(values))])
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def _trend(values: Floats, labels: Bools) -> int:
    """1 or -1 if the label's rate clearly rises or falls with the values, and never turns."""
    known = ~np.isnan(values)
    values, labels = values[known], labels[known].astype(float)
    if len(values) < 3 * MIN_ROWS or not np.ptp(values) or not np.ptp(labels):
        return 0
    score = np.corrcoef(rankdata(values), labels)[0, 1] * len(values) ** 0.5
    if abs(score) < _CLEAR:
        return 0
    slices = _slices(values)
    sizes = np.bincount(slices)
    rates = np.bincount(slices, labels) / sizes
    fit = isotonic_regression(rates, weights=sizes, increasing=bool(score > 0))
    turn, trend = (sizes @ (fit.x - other) ** 2 / labels.var() for other in (rates, labels.mean()))
    freedom = len(sizes) - len(fit.weights)  # about the mean of `turn`, were there none
    is_real = turn > freedom + 3 * (2 * freedom) ** 0.5 and turn > _TURN_SHARE * trend
    return 0 if is_real else int(np.sign(score))


def _effect(scorer: Scorer, matrix: Floats, place: int) -> float:
    """The mean change in some rows' scores as the column goes from low to high."""
    distinct = np.unique(matrix[:, place])
    low, high = np.nanquantile(np.append(matrix[:, place], distinct), [0.05, 0.95])
    rows = np.tile(matrix[:: len(matrix) // 100 + 1], (2, 1, 1))
    rows[0, :, place], rows[1, :, place] = low, high
    return float(np.diff(scorer.raw(np.concatenate(rows)).reshape(2, -1).mean(axis=1))[0])


def _misfit(values: Floats, labels: Bools, chances: Floats) -> float:
    """Chi-squared of the labels against the chances, in slices of a column."""
    known = ~np.isnan(values)
    if not known.any():
        return 0.0
    slices, chances = _slices(values[known]), chances[known]
    surplus = np.bincount(slices, labels[known] - chances)
    return float((surplus**2 / (np.bincount(slices, chances * (1 - chances)) + 1)).sum())
