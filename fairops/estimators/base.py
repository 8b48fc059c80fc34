"""What the scikit-learn estimators share: reading the arguments, choosing, and deciding."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from ..data import arrays
from ..data.capacity import MAX_GROUPS
from ..data.grouping import as_groups, divide_rows
from ..errors import InputError, NoModelError, did_you_mean
from ..fairness.counts import Floats, divide
from ..fairness.limits import DEFAULT_LIMIT, Limit, measure
from ..fairness.metrics import summarise
from ..fairness.objective import Objective
from ..learners.devices import resolve_device
from ..methods.base import Params
from ..methods.goal import Goal
from ..methods.sample import Features, Sample
from ..methods.table import METHODS
from ..model.encoder import MIN_ROWS, Encoder
from ..model.model import Model
from ..model.schema import Column, Kind, Schema
from ..selection.cross_validation import Measured, cross_validate_grid

_KINDS: dict[str, Kind] = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date"}
_GROUPS = "sensitive_features"


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator):
    """Options that every method takes; docs/python.md describes them."""

    limit: str | Sequence[str] = DEFAULT_LIMIT
    favourable: Any = 1
    intersect: bool = False
    objective: Literal["auto", "accuracy", "balanced_accuracy"] = "auto"
    cost_ratio: float | None = None
    caution: float = 1.0
    folds: int = 3
    settings: Mapping[str, Any] | None = None
    random_state: int = 0
    device: str = "auto"

    _method: ClassVar[str]
    _defaults: ClassVar[Params] = {}
    __metadata_request__fit: ClassVar = {_GROUPS: True}
    __metadata_request__predict: ClassVar = {_GROUPS: True}
    __metadata_request__predict_proba: ClassVar = {_GROUPS: True}
    __metadata_request__score: ClassVar = {_GROUPS: True}

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None) -> Self:
        """A column of `X` that is also a column of `sensitive_features` is never a feature."""
        if sensitive_features is None and self._method != "baseline":
            raise InputError(f"{type(self).__name__} needs each row's group: pass {_GROUPS}=.")
        grid, method = self._grid(), METHODS[self._method]
        schema, encoder, sample = self._read(X, y, sensitive_features)
        goal = self._goal(sample)
        params, setting, held_out = grid[0], self._fixed_setting(grid[0]), None
        if setting is None:
            chosen = self._choose(
                list(cross_validate_grid(method, sample, grid, goal, self.folds)), goal
            )
            params, setting = chosen.params, chosen.choice.setting
            held_out = summarise(chosen.counts)
        fit = method.fit(sample, params, goal)
        self.model_ = Model(self._method, schema, encoder, method.rule(fit, setting, goal))
        self.settings_, self.held_out_, self.history_ = params, held_out, method.history(fit)
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> NDArray[Any]:
        """The user's own labels. Only a model that reads the group needs `sensitive_features`."""
        favoured = self._scores(X, sensitive_features) >= 0.5
        return np.asarray(self.classes_[np.where(favoured, self._position, 1 - self._position)])

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        """Scores in the order of `classes_`. They rank rows, and are not calibrated."""
        scores = self._scores(X, sensitive_features)
        return np.column_stack([1 - scores, scores] if self._position else [scores, 1 - scores])

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        arrays.require_aligned(X=X, y=y, sample_weight=sample_weight)
        decisions = self.predict(X, sensitive_features=sensitive_features)
        return float(accuracy_score(y, decisions, sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _own(self) -> list[Params]:
        """The settings that the subclass's options stand for; several are tried in turn."""
        return [{}]

    def _fixed_setting(self, params: Params) -> Params | None:
        """The choice's setting, if the options leave nothing to cross-validate."""
        return None

    def _grid(self) -> list[Params]:
        grid = [{**self._defaults, **own} for own in self._own()]
        for name in self.settings or {}:
            if name not in grid[0]:
                raise InputError(
                    f"Unknown setting {name!r}.{did_you_mean(name, grid[0])} "
                    f"Choose from: {', '.join(grid[0])}."
                )
        return [{**params, **(self.settings or {})} for params in grid]

    def _read(self, X: Any, y: Any, sensitive_features: Any) -> tuple[Schema, Encoder, Sample]:
        arrays.require_aligned(X=X, y=y, sensitive_features=sensitive_features)
        frame, y = arrays.as_frame(X, "x").infer_objects(), arrays.as_column(y, "y")
        sensitive = arrays.as_frame(sensitive_features, _GROUPS).reset_index(drop=True)
        (labels,) = arrays.favoured({"y": y}, self.favourable, "favourable")
        if labels.all() or not labels.any():
            raise InputError("y holds one label only, so there is nothing to learn.")
        columns = tuple(
            Column(name, _KINDS.get(frame[name].dtype.kind, "category"))
            for name in frame
            if name not in sensitive
        )
        if not columns:
            raise InputError("X has no feature, once the sensitive columns are left out.")

        both = y[[labels.argmin(), labels.argmax()]]
        self.classes_, self._position = np.sort(both), int(both.argsort().argmax())
        self.n_features_in_, self._names = frame.shape[1], list(frame)
        if _has_names(X):
            self.feature_names_in_ = np.array(self._names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        intersect = self.intersect and not sensitive.empty
        divisions = divide_rows(sensitive, list(sensitive), intersect=intersect)
        schema = Schema(columns, tuple(d.grouping for d in divisions), "y", *both.tolist()[::-1])
        typed = schema.coerce(arrays.as_table(frame))
        encoder = Encoder.fit(columns, typed)
        features = Features(encoder.encode(typed), encoder.levels)
        return schema, encoder, Sample(features, labels, as_groups(divisions, len(y)))

    def _goal(self, sample: Sample) -> Goal:
        texts = [self.limit] if isinstance(self.limit, str) else self.limit
        try:
            limits = tuple(map(Limit.parse, texts))
        except ValueError as error:
            raise InputError(str(error)) from None
        require(len(limits) > 0, "limit needs at least one limit")
        require(self.folds >= 2, "folds must be 2 or more")
        require(self.cost_ratio is None or self.cost_ratio > 0, "cost_ratio must be above 0")
        one_of("objective", self.objective, ("auto", "accuracy", "balanced_accuracy"))
        truth = Goal.truth_of(sample)
        for name, table in zip(sample.groups.groupings, truth.tables, strict=True):
            sizes = table.sum(axis=(1, 2))
            require(
                2 <= len(sizes) <= MAX_GROUPS and min(sizes) >= MIN_ROWS,
                f"{name} needs 2 to {MAX_GROUPS} groups of at least {MIN_ROWS} rows. It has "
                f"{len(sizes)}, the smallest with {min(sizes, default=0)}: band or pool its values",
            )
        for limit in limits if truth.tables else ():
            undefined = np.isnan(measure(limit.metric.replace("ratio", "difference"), truth))
            require(not undefined, f"{limit} is undefined, since a group lacks one of the labels")
        return Goal(
            limits,
            Objective.choose(self.objective, self.cost_ratio, float(sample.labels.mean())),
            truth,
            sealed_rows=len(sample),
            may_read_group=True,
            seed=self.random_state or 0,
            device=resolve_device(self.device),
        )

    def _choose(self, measured: Sequence[Measured], goal: Goal) -> Measured:
        """The best that keeps the limits out of fold with `caution` to spare, else the nearest."""

        def rank(candidate: Measured) -> tuple[bool, float, float]:
            rates = divide(*goal.constraints.tally(candidate.counts))
            excess = goal.aim(self.caution, rates).excess(rates).max(initial=0)
            return not keeps(candidate), excess, goal.objective.loss(candidate.counts)

        def keeps(candidate: Measured) -> bool:
            return all(
                limit.admits(measure(limit.metric, candidate.counts)) for limit in goal.limits
            )

        useful = [m for m in measured if goal.objective.beats_constant(m.counts)]
        if not useful:
            raise NoModelError(
                "No candidate clearly beats a constant answer. Add features or rows, or try "
                "objective='balanced_accuracy'."
            )
        best = min(useful, key=rank)
        if not keeps(best):
            message = (
                "No candidate kept the limits out of fold. This is the nearest: see held_out_."
            )
            warnings.warn(message, stacklevel=3)
        return best

    def _scores(self, X: Any, sensitive_features: Any) -> Floats:
        check_is_fitted(self)
        arrays.require_aligned(X=X, sensitive_features=sensitive_features)
        table = _matched(X, "X", self._names, hasattr(self, "feature_names_in_"))
        if self.model_.rule.reads_group:
            columns = self.model_.schema.group_columns
            if sensitive_features is not None:
                by_name = len(columns) > 1 and not columns[0].startswith(_GROUPS)
                table = {**table, **_matched(sensitive_features, _GROUPS, columns, by_name)}
            elif not set(columns) <= set(table):
                raise InputError(f"This model reads the group when it decides: pass {_GROUPS}=.")
        return self.model_.score(self.model_.inputs(table))


def _has_names(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) and all(isinstance(c, str) for c in value.columns)


def _matched(value: Any, name: str, columns: Sequence[str], by_name: bool) -> arrays.Table:
    """Columns by name where both fitting and deciding have names, and else by position."""
    frame = arrays.as_frame(value, name)
    if by_name and _has_names(value):
        return arrays.as_table(frame)
    width = frame.shape[1]
    require(width == len(columns), f"{name} has {width} columns, and had {len(columns)} in fit")
    return arrays.as_table(frame.set_axis(columns, axis=1))


def require(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(f"{rule}.")


def one_of(option: str, value: str, known: Collection[str]) -> None:
    require(value in known, f"Unknown {option} {value!r}. Choose from: {', '.join(known)}")
