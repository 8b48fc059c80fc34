"""A user's scikit-learn classifier or pipeline as a `Learner`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
from scipy.special import logit
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..errors import InputError
from ..learners.base import Learner, Task
from ..learners.space import Params, Space
from ..model.encoder import Matrix
from ..model.scorers import Scorer
from .learner_columns import AsGiven, AsNumbers, GivenColumns

_LEAST_CHANCE = 1e-4  # a tree's leaf can say 0 or 1, whose log-odds would swamp any blend


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    """A scorer that the model file cannot store, so it never reaches a registry."""

    classifier: Any
    columns: AsGiven | AsNumbers

    def raw(self, matrix: Matrix) -> Matrix:
        rows = self.columns.of(matrix)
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
        return cast(Scorer, FittedClassifier(classifier, columns))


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
