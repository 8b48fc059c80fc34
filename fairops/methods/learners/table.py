"""The learners by name, and the `learner` setting of the methods that take one."""

from __future__ import annotations

from collections.abc import Sequence

from ...model.scorers import Scorer
from ..base import Params, Space
from .base import Learner, Task
from .logistic import Logistic
from .trees import LightGBM

LEARNERS: dict[str, Learner] = {learner.name: learner for learner in (LightGBM(), Logistic())}


def suggest_learner(space: Space, names: Sequence[str]) -> Params:
    name = space.suggest_categorical("learner", list(names))
    return {"learner": name, **LEARNERS[name].suggest(space)}


def default_learner(name: str) -> Params:
    return {"learner": name, **LEARNERS[name].defaults}


def fit_learner(task: Task, params: Params) -> Scorer:
    """Fit `params["learner"]`; settings that are not given take their defaults."""
    learner = LEARNERS[params["learner"]]
    return learner.fit(task, {**learner.defaults, **params})
