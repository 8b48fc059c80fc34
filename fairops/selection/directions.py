"""Which numbers the rule must be monotone in: those declared, and those that the rows make clear.

A direction is inferred where three things hold. The label's rate clearly rises (or falls) along
the column, and does not turn back. A free model moves the same way. And holding the direction
costs that model nothing out of fold.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..fairness.rates import Bools, Floats, Ints
from ..learners.base import Task
from ..learners.features import Features
from ..learners.table import default_learner, fit_learner
from ..methods.sample import Sample
from ..model.encoder import MIN_ROWS, Encoder
from ..model.model import Direction
from ..model.schema import Schema
from ..model.scorers import Scorer, sigmoid
from ..population.dataset import Dataset
from ..population.names import is_personal

# These thresholds and sizes are conventions.
_CLEAR = 3.5  # standard errors of a rank correlation with the label
_TURN_SHARE = 0.03  # of the trend's own size, under which a turn in it is ignored
_SLICES = 16  # into which a column is cut, to follow the label's rate along it
_FREE_LOSS = 0.002  # of log loss: about a tenth of a point of accuracy
_ROUNDS = 4  # of dropping the directions that cost most
_MOST_ROWS = 30_000
_ENOUGH_HELD_OUT = 10_000  # rows; a probe fits no more folds than give so many
_PROBE = {"lightgbm_trees": 80, "lightgbm_rate": 0.12}
_SIGNS: dict[Direction, int] = {"increasing": 1, "decreasing": -1}


def declared_directions(settings: Settings, schema: Schema) -> dict[str, Direction]:
    """The directions that the user gave. It is an error if a column cannot take one."""
    kinds = {column.name: column.kind for column in schema.features}
    for option in ("increasing", "decreasing", "free"):
        for name in getattr(settings, option):
            if name not in kinds and settings.renew and is_personal(name):
                continue  # an earlier release read it unasked, and passed its direction on
            if name not in kinds:
                allow = f" To let the model read it, add --allow-feature {shlex.quote(name)}."
                hint = allow if is_personal(name) else did_you_mean(name, kinds)
                hint = hint or (allow if settings.renew else "")
                raise InputError(f"--{option} names {name!r}, which is not a feature.{hint}")
            if option != "free" and kinds[name] in ("category", "date"):
                remedy = (
                    " To order its labels, list them, lowest first, in the pipeline file: "
                    f"`order: {{{name}: [low, middle, high]}}`."
                )
                raise InputError(
                    f"--{option} takes a number or an ordered category, and {name!r} is a "
                    f"{kinds[name]}.{remedy if kinds[name] == 'category' else ''}"
                )
    declared = {name: way for way in _SIGNS for name in getattr(settings, way) if name in kinds}
    if settings.adjust:
        declared[settings.adjust] = "decreasing" if settings.lower_is_better else "increasing"
    return declared


def signs_of(directions: Mapping[str, Direction], encoder: Encoder) -> tuple[int, ...]:
    """The direction of each column of the encoder's matrix: 1, -1, or 0 for none."""
    return tuple(
        _SIGNS[directions[f.column]] if f.form == "number" and f.column in directions else 0
        for f in encoder.features
    )


def find_directions(
    settings: Settings, schema: Schema, encoder: Encoder, sample: Sample, folds: Ints
) -> dict[str, Direction]:
    """The declared directions and the inferred ones, in the order of the columns.

    Args:
        folds: The fold that holds out each row of `sample`.
    """
    directions = declared_directions(settings, schema)
    if settings.adjust:  # which would hide what the columns that made it say
        scores = [p for p, f in enumerate(encoder.features) if f.column == settings.adjust]
        sample = replace(sample, features=sample.features.without(scores))
    numbers = {column.name for column in schema.features if column.kind in ("number", "ordered")}
    undeclared = numbers - directions.keys() - set(settings.free)
    places = [
        place
        for place, feature in enumerate(encoder.features)
        if settings.directions == "auto"
        and feature.column in undeclared
        and feature.form == "number"
    ]
    rows = np.sort(np.random.default_rng(0).permutation(len(sample))[:_MOST_ROWS])
    declared = np.array(signs_of(directions, encoder))
    for place, sign in _inferred(sample.take(rows), folds[rows], declared, places).items():
        directions[encoder.features[place].column] = "increasing" if sign > 0 else "decreasing"
    return {
        column.name: directions[column.name]
        for column in schema.features
        if column.name in directions
    }


def contradictions(settings: Settings, dataset: Dataset) -> list[str]:
    """A sentence for each declared direction whose opposite the rows show, with what it costs."""
    declared = declared_directions(settings, dataset.schema)
    if not declared:
        return []
    labelled = np.flatnonzero(dataset.development.is_labelled)
    chosen = np.sort(np.random.default_rng(0).permutation(labelled)[:_MOST_ROWS])
    rows = dataset.development.take(chosen)
    encoder = Encoder.fit(dataset.schema.features, rows.typed, rows.people)
    features = Features(encoder.encode(rows.typed), encoder.levels, people=rows.people)
    sample = Sample(features, rows.outcomes, rows.groups)
    signs = np.array(signs_of(declared, encoder))
    trends = _along(_lean, sample, np.flatnonzero(signs).tolist())
    opposed = [place for place, trend in trends.items() if trend != signs[place]]
    if not opposed:
        return []
    held = _held_out(dataset.folds[chosen])
    tested = sample.take(np.concatenate(held))

    def figures(directions: Ints) -> tuple[float, float]:
        chances, weights = _probe(sample, held, directions)[0], tested.sampling_weights
        accuracy = np.average((chances >= 0.5) == tested.labels, weights=weights)
        return float(accuracy), roc_auc_score(tested.labels, chances, sample_weight=weights)

    accuracy, auc = figures(signs)
    sentences = []
    for place in opposed:
        name = encoder.features[place].column
        turned = signs.copy()
        turned[place] = trends[place]
        turned_accuracy, turned_auc = figures(turned)
        sentences.append(
            f"{name!r} is declared {declared[name]}, but the rows show the opposite: the "
            f"favourable outcome is {'more' if trends[place] > 0 else 'less'} common where it is "
            f"higher. The model keeps what was declared, and may make no use of the column. A "
            f"quick model with no limit has an accuracy of {accuracy:.1%} and an AUC of {auc:.3f} "
            f"that way, against {turned_accuracy:.1%} and {turned_auc:.3f} the other way."
        )
    return sentences


def _inferred(sample: Sample, folds: Ints, declared: Ints, places: Sequence[int]) -> dict[int, int]:
    """The sign of each of the matrix's `places` that passes the module's three tests."""
    signs = _along(_trend, sample, places)
    if not signs:
        return {}
    held = _held_out(folds)
    matrix, rows = sample.features.matrix, np.concatenate(held)
    labels = sample.labels[rows]

    def probe(inferred: Mapping[int, int]) -> tuple[Floats, Scorer]:
        directions = declared.copy()
        directions[list(inferred)] = list(inferred.values())
        return _probe(sample, held, directions)

    free, scorer = probe({})
    signs = {
        place: sign for place, sign in signs.items() if sign * _effect(scorer, matrix, place) >= 0
    }
    for _ in range(_ROUNDS):
        if not signs:
            break
        directed = probe(signs)[0]
        added_misfit = {
            place: _misfit(matrix[rows, place], labels, directed)
            - _misfit(matrix[rows, place], labels, free)
            for place in signs
        }
        cost = np.log(np.where(labels, free / directed, (1 - free) / (1 - directed)))
        if cost.mean() <= max(_FREE_LOSS, cost.std() / len(cost) ** 0.5):
            # What the other directions gain must not pay for one that plainly costs.
            return {
                place: sign for place, sign in signs.items() if added_misfit[place] < 2 * _SLICES
            }
        signs = {
            place: sign
            for place, sign in signs.items()
            if added_misfit[place] < max(added_misfit.values()) / 2
        }
    return {}


def _along(
    sign_of: Callable[[Floats, Bools], int], sample: Sample, places: Sequence[int]
) -> dict[int, int]:
    """The sign of the label's course along each of these positions, where it is not 0."""
    matrix, people = sample.features.matrix, sample.features.people
    # Counting a person's rows as independent would make chance trends look clear.
    once = np.arange(len(sample)) if people is None else np.unique(people, return_index=True)[1]
    signs = {place: sign_of(matrix[once, place], sample.labels[once]) for place in places}
    return {place: sign for place, sign in signs.items() if sign}


def _held_out(folds: Ints) -> list[Ints]:
    """The rows of as many folds as a probe needs."""
    used = int(np.searchsorted(np.cumsum(np.bincount(folds)), _ENOUGH_HELD_OUT)) + 1
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)[:used]]


def _probe(sample: Sample, held: Sequence[Ints], directions: Ints) -> tuple[Floats, Scorer]:
    """The held-out chances of small boosted models with these directions, and the last model."""
    features = replace(sample.features, directions=tuple(directions.tolist()))
    params, scores = {**default_learner("lightgbm", len(sample)), **_PROBE}, []
    for rows in held:
        train = replace(sample, features=features).take(np.setdiff1d(range(len(sample)), rows))
        scorer = fit_learner(Task(train.features, train.labels, train.sampling_weights), params)
        scores.append(scorer.raw(features.matrix[rows])[:, 0])
    return sigmoid(np.concatenate(scores)).clip(1e-6, 1 - 1e-6), scorer


def _slices(values: Floats) -> Ints:
    """Each value's slice of its column.

    Cuts are spaced by rows and by distinct values, so that a long tail behind many zeros is seen.
    """
    shares = np.linspace(0, 1, _SLICES + 1)[1:-1]
    cuts = np.unique([np.quantile(v, shares, method="lower") for v in (values, np.unique(values))])
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def _lean(values: Floats, labels: Bools) -> int:
    """1 or -1 if on the whole the label's rate clearly rises or falls with the values."""
    known = ~np.isnan(values)
    values, labels = values[known], labels[known].astype(float)
    if len(values) < 3 * MIN_ROWS or not np.ptp(values) or not np.ptp(labels):
        return 0
    score = np.corrcoef(rankdata(values), labels)[0, 1] * len(values) ** 0.5
    return int(np.sign(score)) if abs(score) >= _CLEAR else 0


def _trend(values: Floats, labels: Bools) -> int:
    """As `_lean`, but 0 if the rate turns back."""
    if not (sign := _lean(values, labels)):
        return 0
    known = ~np.isnan(values)
    values, labels = values[known], labels[known].astype(float)
    slices = _slices(values)
    sizes = np.bincount(slices)
    rates = np.bincount(slices, labels) / sizes
    fit = isotonic_regression(rates, weights=sizes, increasing=sign > 0)
    # Both are chi-squared: of the rates against the monotone fit, and of that against a constant.
    turn = sizes @ (fit.x - rates) ** 2 / labels.var()
    trend = sizes @ (fit.x - labels.mean()) ** 2 / labels.var()
    freedom = len(sizes) - len(fit.weights)  # about the mean of `turn`, were there none
    is_real = turn > freedom + 3 * (2 * freedom) ** 0.5 and turn > _TURN_SHARE * trend
    return 0 if is_real else sign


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
