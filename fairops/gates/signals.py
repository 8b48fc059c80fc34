"""How much the features say of the label or the group, on development rows."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..fairness.rates import Bools, Floats, Ints
from ..model.encoder import Encoder
from ..population.dataset import Dataset
from ..population.split import one_row_each

# Unless a comment derives it, each of these limits is a convention.
MEASURABLE_ROWS = 30  # a smaller group or bin is too noisy to raise an alarm on
_MAX_ROWS = 100_000  # more would not move an AUC's second decimal
_MAX_BINS = 64
_BIN_ROWS = 20  # a smaller bin's rate is mostly noise, so it is also shrunk by so many rows
_MODEL_ROWS, _MODEL_FEATURES = 4_000, 50  # they bound the time of the joint model's fit
_NEWTON_STEPS = 8  # the model need only rank rows, so it need not converge
_RIDGE = 0.01  # weak, since a small difference of large amounts takes large weights
_TOGETHER = 3  # a model that needs more features to be so good is just a good one
_ADDED_AUC = 0.05  # with less from the others, it is the best of them that gives the label away
_BEYOND_CHANCE = 15  # where so many rows are expected, chance leaves none once in three million
_TRACE = 0.01  # of the rows expected; a leak is still one with a few slips in the data

Term = tuple[Ints, Floats | None]  # a feature's bin in each row, and its amount if it has one


def feature_signals(dataset: Dataset) -> pd.DataFrame:
    """A row for each feature, with how much it tells of the label and of the groups."""
    people = dataset.development.people
    sample = np.arange(len(dataset.development)) if people is None else one_row_each(people)
    sample = sample[:: math.ceil(len(sample) / _MAX_ROWS)]
    rows, folds = dataset.development.take(sample), dataset.folds[sample]
    # Scaled to a mean of 1, so that a bin's weight is comparable with a number of rows.
    given = rows.groups.weights
    weights = np.ones(len(rows)) if given is None else given / given.mean()
    known = rows.is_labelled
    labels = np.where(known, rows.outcomes.astype(np.intp), -1)
    groupings = [_measurable(codes) for codes in rows.groups.codes.T]
    signals = []
    terms: dict[str, list[Term]] = {}
    model_rows = np.flatnonzero(known)[:: int(known.sum()) // _MODEL_ROWS + 1]
    for feature in Encoder.fit(dataset.schema.features, rows.typed).features:
        values = feature.encode(rows.typed)
        bins = values.astype(np.intp) if feature.levels else _bins(values)
        amounts = None if feature.levels else values[model_rows]
        terms.setdefault(feature.column, []).append((bins[model_rows], amounts))
        missing = pd.isna(rows.typed[feature.column])
        signals.append(
            {
                "feature": feature.column,
                "label_auc": _auc(bins, labels, folds, weights),
                "label_pinned_share": _pinned_share(bins[known], labels[known]),
                "group_auc": np.fmax.reduce(
                    [_auc(bins, codes, folds, weights) for codes in groupings]
                ),
                "missing_gap": np.fmax.reduce(
                    [_gap(missing, codes, weights) for codes in groupings]
                ),
            }
        )
    table = pd.DataFrame(signals).groupby("feature", sort=False).max()
    strongest = table["label_auc"].fillna(0).nlargest(_MODEL_FEATURES).index
    strongest_terms = {name: terms[name] for name in strongest}
    names, auc = _together(
        strongest_terms, labels[model_rows] == 1, trains=folds[model_rows] % 2 == 0
    )
    table["leak_auc"] = table["label_auc"]
    if names and auc >= table.loc[names, "label_auc"].max() + _ADDED_AUC:
        table.loc[names, "leak_auc"] = auc
    return table.reset_index()


def _together(
    terms: dict[str, list[Term]], labels: Bools, trains: Bools
) -> tuple[list[str], float]:
    """The few features that a logistic model of them all rests on, and their held-out AUC."""
    if len(terms) < 2 or np.bincount(2 * trains + labels, minlength=4).min() < MEASURABLE_ROWS:
        return [], np.nan
    columns: list[Floats] = [np.ones(len(labels))]
    owners = [-1]
    for owner, feature_terms in enumerate(terms.values()):
        forms = [form for term in feature_terms for form in _forms(term, labels, trains)]
        columns += forms
        owners += [owner] * len(forms)
    design, owner_of = np.column_stack(columns), np.array(owners)
    weights = _logistic(design[trains], labels[trains])
    parts = (
        design[:, owner_of == owner] @ weights[owner_of == owner] for owner in range(len(terms))
    )
    heaviest = np.argsort([-part.std() for part in parts])[:_TOGETHER].tolist()
    aucs, held_out = {}, labels[~trains]
    for size in range(2, len(heaviest) + 1):
        reduced = design[:, np.isin(owner_of, [-1, *heaviest[:size]])]
        scores = reduced[~trains] @ _logistic(reduced[trains], labels[trains])
        aucs[size] = _area(scores, held_out, ~held_out)
    size = min(size for size, auc in aucs.items() if auc >= max(aucs.values()) - 0.01)
    return [list(terms)[owner] for owner in heaviest[:size]], aucs[size]


def _forms(term: Term, labels: Bools, trains: Bools) -> list[Floats]:
    """The standardised columns by which a feature enters the joint model.

    The first is its bins' log-odds. An amount also enters as it is and by its logarithm, so that
    the model can take a difference or a ratio, as of the sum paid to the instalment.
    """
    bins, amounts = term
    hits, sizes = np.bincount(bins, labels & trains), np.bincount(bins, trains)
    rates = (hits + _BIN_ROWS * labels[trains].mean()) / (sizes + _BIN_ROWS)
    forms = [logit(rates)[bins]]
    if amounts is not None and not np.isnan(amounts).all():
        filled = np.where(np.isnan(amounts), np.nanmedian(amounts), amounts).clip(-1e30, 1e30)
        forms += [filled, np.arcsinh(filled)]
    return [(form - form.mean()) / (form.std() or 1) for form in forms]


def _logistic(design: Floats, labels: Bools) -> Floats:
    """A logistic model's weights, by Newton's method. Importing a learner would take longer."""
    weights, ridge = np.zeros(design.shape[1]), _RIDGE * np.eye(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = expit(design @ weights)
        curvature = design.T * (chances * (1 - chances)) @ design + ridge
        weights += np.linalg.solve(curvature, design.T @ (labels - chances) - _RIDGE * weights)
    return weights


def _area(scores: Floats, hits: Floats | Bools, misses: Floats | Bools) -> float:
    """The area under the ROC curve, where each score has these weights of the two classes."""
    level = np.unique(scores.ravel(), return_inverse=True)[1]
    inside, outside = np.bincount(level, hits.ravel()), np.bincount(level, misses.ravel())
    return float(inside @ (outside.cumsum() - outside / 2) / (inside.sum() * outside.sum()))


def _measurable(codes: Ints) -> Ints:
    """Codes from 0 for the groups that are large enough, and -1 for other rows."""
    is_large = np.bincount(codes + 1) >= MEASURABLE_ROWS
    is_large[0] = False
    return np.where(is_large, np.cumsum(is_large) - 1, -1)[codes + 1]


def _bins(values: Floats) -> Ints:
    """Equal slices of a quantity. Missing values get a bin, and so does any common value."""
    present = np.sort(values[~np.isnan(values)])
    slices = min(max(len(present) // _BIN_ROWS, 2), _MAX_BINS)
    edges = np.unique(present)
    if len(edges) > slices:
        cuts = present[np.arange(1, slices) * (len(present) - 1) // slices]
        edges, hits = np.unique(cuts, return_counts=True)
        common = edges[hits > 1]
        edges = np.union1d(edges, np.nextafter(common, -np.inf))
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


def _auc(bins: Ints, classes: Ints, folds: Ints, weights: Floats) -> float:
    """The best AUC for one class against the rest, scoring each bin on the other folds."""
    known = classes >= 0
    shape = (int(folds.max()) + 1, int(bins.max()) + 1, int(classes.max()) + 1)
    if not known.any() or classes[known].min() == classes.max():
        return np.nan
    cell = np.ravel_multi_index((folds[known], bins[known], classes[known]), shape)
    tally = np.bincount(cell, weights[known], int(np.prod(shape))).reshape(shape)
    sizes, areas = tally.sum(axis=2), []
    by_class = np.moveaxis(tally, 2, 0)
    for hits in by_class[1:] if len(by_class) == 2 else by_class:  # two classes have one area
        prior = hits.sum() / sizes.sum()
        scores = (hits.sum(axis=0) - hits + prior) / (sizes.sum(axis=0) - sizes + 1)
        areas.append(_area(scores, hits, sizes - hits))
    return float(max(areas))


def _pinned_share(bins: Ints, labels: Ints) -> float:
    """The larger share of either label's rows that lie in bins with almost none of the other.

    A flag that is only ever set after the outcome has a low AUC, and a high share here.
    """
    sizes, shares = np.bincount(bins), []
    for label in np.unique(labels):
        hits = np.bincount(bins, labels == label)
        expected_others = sizes * np.mean(labels != label)
        is_pure = (expected_others >= _BEYOND_CHANCE) & (sizes - hits <= _TRACE * expected_others)
        shares.append(hits[is_pure].sum() / hits.sum())
    return float(max(shares, default=np.nan))


def _gap(flags: np.ndarray, codes: Ints, weights: Floats) -> float:
    """The largest difference between groups in the share of rows that are flagged."""
    known = codes >= 0
    if not known.any():
        return np.nan
    codes, weights = codes[known], weights[known]
    return float(np.ptp(np.bincount(codes, flags[known] * weights) / np.bincount(codes, weights)))
