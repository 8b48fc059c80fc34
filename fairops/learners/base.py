"""The interface that every learner implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from ..fairness.rates import Bools, Floats
from ..model.scorers import Network, Scorer
from .features import Features
from .space import Params, Space


@dataclass(frozen=True, eq=False)
class Task:
    """One weighted yes-or-no problem."""

    features: Features
    labels: Bools
    weights: Floats | None = None  # with a mean near 1
    seed: int = 0
    device: str = "cpu"
    start: Scorer | None = None  # the same learner's fit of a similar task, to warm-start from

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    @property
    def warm_start(self) -> Network | None:
        """`start`, if it is a network on the very same design."""
        usable = isinstance(self.start, Network) and self.start.design is self.features.design
        return cast(Network, self.start) if usable else None


class Learner(ABC):
    """A way to fit a scorer to a task.

    The names of its settings begin with its own name, as in `logistic_penalty`.
    """

    name: ClassVar[str]
    defaults: ClassVar[Params]
    monotone: ClassVar[bool] = False  # whether `fit` keeps the features' directions by itself

    def defaults_for(self, rows: int) -> Params:
        """Good settings for a table of this size."""
        return self.defaults

    @abstractmethod
    def suggest(self, space: Space) -> Params: ...

    @abstractmethod
    def fit(self, task: Task, params: Params) -> Scorer:
        """A scorer of the log-odds that a row's label is True."""
