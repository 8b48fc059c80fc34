"""A user's scikit-learn classifier or pipeline as a `Learner`, and the columns that it is given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..errors import InputError
from ..learners.base import Learner, Task
from ..learners.features import Features, blanked
from ..learners.space import Params, Space
from ..model.encoder import AMOUNT, MANY_CATEGORIES, RARE, Feature, Matrix
from ..model.schema import Schema
from ..model.scorers import Scorer

_LEAST_CHANCE = 1e-4  # a tree's leaf can say 0 or 1, whose log-odds would swamp any blend


@dataclass(frozen=True, eq=False)
class GivenColumns:
    """What `X` looked like. Keys are the names in the model's schema, in the order of `X`."""

    names: Mapping[str, str] | None  # as the user wrote them; None for an array
    dtypes: Mapping[str, Any]
    spellings: Mapping[str, Mapping[Any, Any]]  # of categories and booleans, by typed value

    @classmethod
    def of(cls, features: pd.DataFrame, names: list[str] | None, schema: Schema) -> GivenColumns:
        spellings = {}
        for column in schema.features:
            if column.kind in ("category", "ordered", "boolean"):
                # Commonest last, so that it is the spelling that stays.
                values = features[column.name].value_counts(ascending=True).index.to_numpy(object)
                pairs = zip(column.coerce(values).tolist(), values, strict=True)
                spellings[column.name] = {key: value for key, value in pairs if pd.notna(key)}
        written = None if names is None else dict(zip(features, names, strict=True))
        return cls(written, dict(features.dtypes), spellings)


@dataclass(frozen=True, eq=False)
class AsGiven:
    """The columns for a pipeline: every column of `X`, under its name and in its place.

    A rare category is missing. A column that is no feature is constant, so that a learner cannot
    read a sensitive one.
    """

    names: Mapping[str, str] | None
    dtypes: Mapping[str, Any]
    positions: Mapping[str, int]  # in the matrix
    values: Mapping[str, Mapping[float, Any]]  # by code
    special: Mapping[str, Mapping[int, float]]  # a number's special codes, by their levels

    @classmethod
    def fit(cls, given: GivenColumns, features: Features) -> AsGiven:
        positions, values, special = {}, {}, {}
        for position, feature in enumerate(_encoded(features)):
            if feature.form == "code":
                keys = enumerate(feature.categories, RARE + 1)
                special[feature.column] = {
                    level: float(key) for level, key in keys if key and key != AMOUNT
                }
            if feature.form not in ("number", "category"):
                continue
            positions[feature.column] = position
            spellings = given.spellings.get(feature.column)
            if spellings is not None and feature.levels:
                codes = enumerate(feature.categories, RARE + 1)
                spellings = {code: spellings[key] for code, key in codes if key in spellings}
            if spellings is not None:
                values[feature.column] = spellings
        return cls(given.names, given.dtypes, positions, values, special)

    def of(self, matrix: Matrix) -> Any:
        frame = pd.DataFrame({name: self._column(name, matrix) for name in self.dtypes})
        return frame.to_numpy() if self.names is None else frame.rename(columns=self.names)

    def _column(self, name: str, matrix: Matrix) -> pd.Series:
        dtype = self.dtypes[name]
        if name not in self.positions:
            return pd.Series(_constant_of(dtype), range(len(matrix)))
        cells = pd.Series(matrix[:, self.positions[name]])
        if name in self.special:
            levels = pd.Series(matrix[:, self.positions[name] + 1])
            cells = levels.map(self.special[name]).fillna(cells)
        if name not in self.values:
            return cells
        cells = cells.map(self.values[name])
        return cells if dtype.kind in "biu" and cells.hasnans else cells.astype(dtype)


@dataclass(frozen=True, eq=False)
class AsNumbers:
    """The features as any classifier takes them, with an indicator for each common category."""

    names: list[str] | None
    indicators: tuple[int, ...]  # how many each column of the matrix has; 0 for a quantity
    medians: Matrix  # which a missing value takes; NaN leaves it missing

    @classmethod
    def fit(cls, given: GivenColumns, features: Features, *, fill: bool) -> AsNumbers:
        indicators = tuple(min(levels, MANY_CATEGORIES) for levels in features.levels)
        medians = pd.DataFrame(features.matrix).median().fillna(0).to_numpy()
        medians = medians if fill else np.full(len(medians), np.nan)
        if given.names is None:
            return cls(None, indicators, medians)
        names = []
        for feature, count in zip(_encoded(features), indicators, strict=True):
            # By code, since boosting libraries refuse the punctuation that a category may hold.
            parts = map(str, range(count)) if count else [feature.form]
            name = given.names[feature.column]
            names += [name] if feature.form == "number" else [f"{name}={part}" for part in parts]
        return cls(names, indicators, medians)

    def of(self, matrix: Matrix) -> Any:
        filled = np.where(np.isnan(matrix), self.medians, matrix)
        numbers = np.column_stack(
            [
                values[:, None] == np.arange(count) if count else values
                for values, count in zip(filled.T, self.indicators, strict=True)
            ]
        ).astype(float)
        return numbers if self.names is None else pd.DataFrame(numbers, columns=self.names)


def _constant_of(dtype: Any) -> Any:
    if dtype.kind in "biuf":
        return 0.0
    return pd.Timestamp(0) if dtype.kind == "M" else ""


def _encoded(features: Features) -> tuple[Feature, ...]:
    assert features.encoder is not None
    return features.encoder.features


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    """A scorer that the model file cannot store, so it never reaches a registry."""

    classifier: Any
    columns: AsGiven | AsNumbers
    blanks: Mapping[int, float]  # as `Features.blanks`

    def raw(self, matrix: Matrix) -> Matrix:
        rows = self.columns.of(blanked(matrix, self.blanks))
        if hasattr(self.classifier, "predict_proba"):
            chance = self.classifier.predict_proba(rows)[:, 1].astype(float)
            scores = logit(chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
        elif hasattr(self.classifier, "decision_function"):
            scores = self.classifier.decision_function(rows)
        else:
            scores = 2 * self.classifier.predict(rows) - 1
        return np.asarray(scores, dtype=float).reshape(-1, 1)


class OwnLearner(Learner):
    """Fits a clone of `classifier`, on labels of which 1 is the favourable one."""

    name = "own"
    defaults: ClassVar[Params] = {}

    def __init__(self, classifier: Any, columns: GivenColumns) -> None:
        self.classifier, self._columns = classifier, columns
        # A trial keeps only the words of an error, and the user needs its traceback.
        self.failure: Exception | None = None

    def __str__(self) -> str:
        return type(self.classifier).__name__

    def suggest(self, space: Space) -> Params:
        return {}

    def fit(self, task: Task, params: Params) -> Scorer:
        classifier = clone(self.classifier)
        options = classifier.get_params()
        unseeded = (k for k in options if k.endswith("random_state") and options[k] is None)
        classifier.set_params(**dict.fromkeys(unseeded, task.seed))
        columns: AsGiven | AsNumbers
        if prepares_columns(classifier):
            columns = AsGiven.fit(self._columns, task.features)
        else:
            takes_missing = get_tags(classifier).input_tags.allow_nan
            columns = AsNumbers.fit(self._columns, task.features, fill=not takes_missing)
        weights = {} if task.weights is None else {_weight_argument(classifier): task.weights}
        try:
            # With routing on, each step would have to request the weights, or refuse them.
            with config_context(enable_metadata_routing=False):
                classifier.fit(columns.of(task.features.matrix), task.labels.astype(int), **weights)
        except Exception as error:
            self.failure = error
            raise
        return cast(Scorer, FittedClassifier(classifier, columns, task.features.blanks))


def check_learner(classifier: Any, *, weights_for: str | None, chances_for: str | None) -> None:
    """Refuse a classifier that lacks sample weights or probabilities, naming what needs them."""
    is_estimator = hasattr(classifier, "__sklearn_tags__") and not isinstance(classifier, type)
    if not is_estimator or not is_classifier(classifier):
        raise InputError(
            "learner must be a learner's name, or an instance of a scikit-learn classifier or of "
            f"a pipeline that ends in one. It is {classifier!r}."
        )
    name = type(classifier[-1] if isinstance(classifier, Pipeline) else classifier).__name__
    if weights_for and not _weight_argument(classifier):
        raise InputError(
            f"{weights_for} needs a learner whose fit takes sample_weight, and {name}'s does not. "
            "Choose another learner, or use PluginClassifier with no sample_weight."
        )
    if chances_for and not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"{chances_for} needs a learner with predict_proba, and {name} has none. "
            "Wrap it in CalibratedClassifierCV, or use ReductionsClassifier."
        )


def require_unfrozen(classifier: Any) -> None:
    """Refuse a classifier with a frozen part, which keeps its old fit in every fold.

    If it was fitted on these rows, the held-out rows would vouch for a model that they trained.
    """
    parts = (classifier, *classifier.get_params().values())
    if any(isinstance(part, FrozenEstimator) for part in parts):
        raise InputError(
            "learner holds a FrozenEstimator, which may have been fitted on the very rows that "
            "would certify it. Pass it unfrozen, to be fitted again in each fold. To keep a fitted "
            "model, score people whom it never saw, and give that column to "
            "fairops.tune(adjust=...)."
        )


def prepares_columns(classifier: Any) -> bool:
    """Whether it takes categories as they are, by a pipeline's steps or by itself."""
    options, tags = classifier.get_params(), get_tags(classifier).input_tags
    has_pipeline = any(isinstance(part, Pipeline) for part in (classifier, *options.values()))
    return has_pipeline or tags.string or tags.categorical or "categorical_features" in options


def _weight_argument(classifier: Any) -> str:
    """The keyword under which `fit` takes sample weights; empty if it takes none."""
    if isinstance(classifier, Pipeline):
        step, last = classifier.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{step}__{inner}"
    # Searches and ensembles pass their keywords on to what they hold.
    held = [getattr(classifier, "estimator", None)]
    held += [member for _, member in getattr(classifier, "estimators", ())]
    passed_on = {_weight_argument(member) for member in held if hasattr(member, "fit")}
    if has_fit_parameter(classifier, "sample_weight"):
        return "sample_weight"
    return passed_on.pop() if len(passed_on) == 1 else ""
