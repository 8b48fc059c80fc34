"""What the scikit-learn estimators share: fitting through `tune`'s core, and deciding."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from ..config.settings import Settings
from ..errors import InputError, did_you_mean
from ..fairness.rates import Floats
from ..learners.space import Params
from ..learners.table import default_learner
from ..model.rules import Inputs
from ..population.dataset import Dataset
from ..population.prepare import prepare
from ..selection.plan import Plan
from ..selection.problem import Problem
from ..tables import arrays
from . import fitting
from .arguments import (
    GROUPS,
    Arguments,
    as_features,
    by_position,
    require,
    require_distinct_people,
    require_groups,
    unused_columns,
)
from .options import SHARED_ARGS, SharedOptions


class UncertifiedWarning(UserWarning):
    """An estimator was fitted, but its held-out rows did not show that it keeps the limits."""


class Classifier(SharedOptions, ClassifierMixin, BaseEstimator):
    """What all six estimators give.

    Attributes:
        certificate_: What the held-out rows showed, with `verdict`, `in_words()` and `to_json()`.
            None after a single fit.
        held_out_: The model's out-of-fold figures, by name. None if no row was held out.
        directions_: "increasing" or "decreasing", for each column that has a direction.
        readings_: How each column was read, or why it was left out.
        notes_: Sentences on rows that were left out, and on what the verdict does not cover.
        settings_: The settings of the method and the learner.
        history_: Figures by iteration, for the reduction.
        model_: The fitted `fairops` model.
        classes_: The two labels, sorted.
        n_features_in_: The number of columns in `X`.
        feature_names_in_: Their names, if `X` had any.
    """

    _method: ClassVar[str]
    _defaults: ClassVar[Params] = {}
    _unmitigated: ClassVar[str] = "logistic"  # the learner with no limit, if none can be chosen
    __metadata_request__fit: ClassVar = {GROUPS: True}
    __metadata_request__predict: ClassVar = {GROUPS: True}
    __metadata_request__predict_proba: ClassVar = {GROUPS: True}
    __metadata_request__score: ClassVar = {GROUPS: True}

    def __init_subclass__(cls, **options: Any) -> None:
        """`help` on any estimator lists the shared options too."""
        super().__init_subclass__(**options)
        if cls.__doc__:
            attributes = inspect.cleandoc(Classifier.__doc__ or "").partition("\n\n")[2]
            shared = f"{SHARED_ARGS}\n\n{attributes}\n\nExample:"
            cls.__doc__ = inspect.cleandoc(cls.__doc__).replace("Example:", shared)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Self:
        """Choose a model as `fairops.tune` would among this method's, and certify it.

        Args:
            X: A pandas or polars DataFrame, or an array. Its columns are read as a file's are. One
                that shares its name with a column of `sensitive_features` is never a feature.
            y: Each row's label, of two. With `unlabelled`, None or NaN where it is not known.
            sample_weight: Sampling weights. Training and the limits are then for the weighted
                population, and a row with a weight of 0 is left out.
            sensitive_features: Each row's group, in one column or several.

        Returns:
            The fitted estimator. It issues an `UncertifiedWarning` unless the model is certified.

        Raises:
            InputError: If an option or an argument cannot be used.
            NoModelError: If no model clearly beats one answer for everyone.

        Example:
            >>> model.fit(X, y, sensitive_features=applicants["sex"]).certificate_.verdict
        """
        given = Arguments.of(
            X,
            y,
            sensitive_features,
            sample_weight,
            favourable=self.favourable,
            unlabelled=self.unlabelled is not None,
        )
        method, grid, is_single = self._plan(given)
        dataset, settings = self._prepare(given, method, grid[0], is_single=is_single)
        bad, good = given.answers.tolist()
        if self.favourable is None and (bad, good) not in ((0, 1), (-1, 1)):
            warnings.warn(
                f"The favourable label is taken to be the greater, {good!r}, and not {bad!r}. "
                "Say which it is with favourable=.",
                stacklevel=2,
            )
        if unused := unused_columns(dataset, given.features, settings.drop):
            warnings.warn(
                f"These columns of X are not features: {'; '.join(unused)}.", stacklevel=2
            )
        self._keep(self._choose(given, dataset, settings, grid, is_single), given, dataset)
        certificate = self.certificate_
        if certificate and certificate.verdict != "certified" and method != "baseline":
            warnings.warn(certificate.in_words(), UncertifiedWarning, stacklevel=2)
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> NDArray[Any]:
        """Decide each row.

        Args:
            X: Rows like those of `fit`. Columns are matched by name where both have names.
            sensitive_features: Needed only if the model reads the group, and `X` lacks it.

        Returns:
            Each row's decision, in your own labels.

        Example:
            >>> model.predict(applicants)
        """
        chances = self.predict_proba(X, sensitive_features=sensitive_features)
        return np.asarray(self.classes_[chances.argmax(axis=1)])

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        """Score each row, so that the class with the higher score is the decision.

        The scores rank rows, but carry the fairness adjustment and so are not probabilities of the
        label. `predict_calibrated_proba` gives those.

        Args:
            X: As in `predict`.
            sensitive_features: As in `predict`.

        Returns:
            A row for each of `X`, and a column for each of `classes_`.

        Example:
            >>> model.predict_proba(applicants)[:, 1]
        """
        inputs = self._inputs(X, sensitive_features)
        scores = self.model_.score(inputs)
        # A score of exactly a half is favourable, and `argmax` would take the first class.
        return self._by_class(np.where(scores == 0.5, np.nextafter(0.5, 1), scores))

    def predict_calibrated_proba(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        """Each row's chance of each label, calibrated on held-out rows.

        No fairness adjustment enters it, so the likelier label need not be the decision.

        Args:
            X: As in `predict`.
            sensitive_features: As in `predict`.

        Returns:
            A row for each of `X`, and a column for each of `classes_`.

        Raises:
            InputError: After a single fit, which holds out no rows.

        Example:
            >>> model.predict_calibrated_proba(applicants)[:, 1]
        """
        inputs = self._inputs(X, sensitive_features)
        require(
            self.model_.calibrated is not None,
            "This model was fitted once on all the rows, so none was left to calibrate on",
        )
        return self._by_class(self.model_.probability(inputs))

    def decisions(self, X: Any, *, sensitive_features: Any = None) -> pd.DataFrame:
        """All that the model says of each row, as `fairops predict` writes it.

        Args:
            X: As in `predict`.
            sensitive_features: As in `predict`.

        Returns:
            Each row's `decision`, its `score`, and its `probability` of the favourable label. With
            several shares to `approve` there is also its `tier`, from 1, which a refusal lacks.
            A scorecard adds `points`.

        Example:
            >>> model.decisions(applicants)["tier"]
        """
        inputs = self._inputs(X, sensitive_features)
        index = X.index if isinstance(X, pd.DataFrame) else None
        answers = pd.DataFrame(self.model_.answer(inputs)._asdict(), index)
        return answers.astype({"tier": "Int64"}) if self.model_.tiers else answers

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The accuracy of `predict`.

        Args:
            X: As in `predict`.
            y: Each row's true label. With `unlabelled`, rows that have none are left out.
            sample_weight: How much each row counts.
            sensitive_features: As in `predict`.

        Returns:
            The share of rows whose decision is their label.

        Example:
            >>> model.score(X_test, y_test)
        """
        decisions = self.predict(X, sensitive_features=sensitive_features)
        arrays.require_aligned(X=X, y=y, sample_weight=sample_weight)
        if self.unlabelled is not None:
            y = arrays.as_column(y, "y")
            known = arrays.has_label(y, "y")
            y, decisions = y[known].tolist(), decisions[known].tolist()
            sample_weight = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(y, decisions, sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _method_settings(self) -> list[Params]:
        """The settings that the subclass's options stand for; several are tried in turn."""
        return [{}]

    def _learner(self, rows: int) -> Params:
        """The learner and its default settings, if the method takes one."""
        return {}

    def _is_single(self, params: Params) -> bool:
        """Whether the options fix the strictness, and so leave one fit to make."""
        return False

    def _tune_options(self, params: Params) -> dict[str, Any]:
        """What the method changes in `tune`'s settings."""
        return {}

    def _is_randomised(self) -> bool:
        return False

    def _plan(self, given: Arguments) -> tuple[str, list[Params], bool]:
        """The method, the settings to try, and whether there is one fit to make."""
        learner, has_groups = self._learner(len(given.outcomes)), not given.sensitive.empty
        grid: list[Params] = [
            {**self._defaults, **learner, **params} for params in self._method_settings()
        ]
        if self.limit is None or (self._method == "baseline" and not has_groups):
            require(
                not self._is_single(grid[0]),
                "These options say how strictly to keep a limit, and limit is None",
            )
            learner = learner or default_learner(self._unmitigated)
            (params,) = self._with_user_settings([{**grid[0], **learner}])
            return "baseline", [{name: params[name] for name in learner}], True
        require(has_groups, f"{type(self).__name__} needs each row's group: pass {GROUPS}=")
        grid = self._with_user_settings(grid)
        return self._method, grid, self._is_single(grid[0])

    def _keep(self, chosen: fitting.Chosen, given: Arguments, dataset: Dataset) -> None:
        unfavourable, favourable = given.answers.tolist()
        schema = replace(chosen.model.schema, favourable=favourable, unfavourable=unfavourable)
        self.model_ = replace(chosen.model, schema=schema)
        self.certificate_, self.held_out_ = chosen.certificate, chosen.held_out
        self.settings_, self.history_ = chosen.params, chosen.history
        self.directions_, self.notes_ = dict(chosen.model.directions), dataset.notes
        self.readings_ = {
            reading.column: f"{reading.role}: {reading.detail}" for reading in dataset.readings
        }
        self.classes_, self._columns = np.sort(given.answers), list(given.features)
        self.n_features_in_ = len(self._columns)
        if given.names is not None:
            self.feature_names_in_ = np.array(given.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _with_user_settings(self, grid: list[Params]) -> list[Params]:
        """The grid with the user's `settings` in each point, and no point twice."""
        for name in self.settings or {}:
            if name not in grid[0]:
                raise InputError(
                    f"Unknown setting {name!r}.{did_you_mean(name, grid[0])} "
                    f"Choose from: {', '.join(grid[0])}."
                )
        grid = [{**params, **(self.settings or {})} for params in grid]
        return [params for number, params in enumerate(grid) if params not in grid[:number]]

    def _prepare(
        self, given: Arguments, method: str, params: Params, *, is_single: bool
    ) -> tuple[Dataset, Settings]:
        table, roles = given.table()
        of_method = {"methods": method, "learners": "logistic"} | self._tune_options(params)
        settings = self._as_settings(given, roles, of_method, is_single=is_single)
        dataset = prepare(settings, table)
        if not given.sensitive.empty and self.limit is not None:
            require_groups(dataset, settings.limits)
        if not is_single:
            require_distinct_people(dataset, settings.person)
        return dataset, settings

    def _choose(
        self,
        given: Arguments,
        dataset: Dataset,
        settings: Settings,
        grid: Sequence[Params],
        is_single: bool,
    ) -> fitting.Chosen:
        is_randomised = self._is_randomised() and self.limit is not None
        if is_single:
            problem = Problem.of(dataset, settings, Plan.of(settings))
            return fitting.single(problem, grid, is_randomised)
        if is_randomised:
            return fitting.certified_lottery(dataset, settings, grid[0])
        # The unconstrained model gives the calibrated probability, and the cost of the limits.
        baseline = grid[0] if "learner" in grid[0] else default_learner("logistic")
        trials = {"baseline": [baseline], self._method: grid}
        return fitting.certified(dataset, settings, trials)

    def _inputs(self, X: Any, sensitive_features: Any) -> Inputs:
        check_is_fitted(self)
        table, class_name = as_features(X), type(self).__name__
        arrays.require_aligned(X=X, sensitive_features=sensitive_features)
        if not (hasattr(self, "feature_names_in_") and arrays.has_names(X)):
            table = by_position(table, "X", self._columns, class_name)
        if self.model_.rule.reads_group:
            columns = self.model_.schema.group_columns
            if sensitive_features is not None:
                groups = arrays.as_frame(sensitive_features, GROUPS).reset_index(drop=True)
                is_named = arrays.has_names(sensitive_features) and len(columns) > 1
                if not is_named or columns[0].startswith(GROUPS):
                    groups = by_position(groups, GROUPS, columns, class_name)
                table = table.drop(columns=list(groups), errors="ignore").join(groups)
            elif not set(columns) <= set(table):
                raise InputError(f"This model reads the group when it decides: pass {GROUPS}=.")
        return self.model_.inputs(table)

    def _by_class(self, favourable: Floats) -> Floats:
        both = np.column_stack([1 - favourable, favourable])
        return both if self.classes_[1] == self.model_.schema.favourable else both[:, ::-1]
