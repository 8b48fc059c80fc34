"""What the experiments add to the learners: the exact kernel, and a memory of fits."""

from __future__ import annotations

from dataclasses import dataclass
from hashlib import sha256
from typing import ClassVar, cast

import numpy as np
from sklearn.svm import SVC

from ..learners.base import Learner, Task
from ..learners.table import LEARNERS
from ..methods.base import Params, Space
from ..model.design import Design
from ..model.encoder import Matrix
from ..model.scorers import Scorer

_KERNEL_CACHE_MB = 500


@dataclass(frozen=True, eq=False)
class _Machine:
    """A fitted SVC as a scorer. No model file stores it, since it holds people's rows."""

    design: Design
    fitted: SVC

    def raw(self, matrix: Matrix) -> Matrix:
        return np.asarray(self.fitted.decision_function(_dense(self.design, matrix))[:, None])


class ExactSVM(Learner):
    """scikit-learn's SVC as it comes, which is the thesis's."""

    name = "svm_exact"
    defaults: ClassVar[Params] = {}

    def suggest(self, space: Space) -> Params:
        return {}

    def fit(self, task: Task, params: Params) -> Scorer:
        design, machine = task.features.design, SVC(cache_size=_KERNEL_CACHE_MB)
        machine.fit(_dense(design, task.features.matrix), task.labels, task.weights)
        return cast(Scorer, _Machine(design, machine))


class _Remembering(Learner):
    """A learner that fits each distinct task once.

    Every θ shares the largest group's fit, and every ε shares the reduction's first fit.
    """

    name = "remembering"
    defaults: ClassVar[Params] = {}

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._fits: dict[object, Scorer] = {}

    def suggest(self, space: Space) -> Params:
        return self._learner.suggest(space)

    def fit(self, task: Task, params: Params) -> Scorer:
        params = {**self._learner.defaults, **params}
        if task.start is not None:
            return self._learner.fit(task, params)
        features = task.features
        content = b"".join(
            array.tobytes() for array in (features.matrix, task.labels, task.row_weights)
        )
        settings = tuple(params[name] for name in self._learner.defaults)
        key = sha256(content).digest(), features.levels, features.standardise, task.seed, settings
        if key not in self._fits:
            self._fits[key] = self._learner.fit(task, params)
        return self._fits[key]


def with_learner(params: Params) -> Params:
    """A job's settings, with its learner's name replaced by a learner that remembers its fits."""
    name = params["learner"]
    learner = ExactSVM() if name == ExactSVM.name else LEARNERS[name]
    return {**params, "learner": _Remembering(learner)}


def _dense(design: Design, matrix: Matrix) -> Matrix:
    dense = np.zeros((len(matrix), design.width))
    dense[:, : len(design.centre)] = design.quantities(matrix)
    np.put_along_axis(dense, design.indicators(matrix), 1.0, axis=1)
    return dense
