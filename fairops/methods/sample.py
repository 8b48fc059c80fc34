"""Encoded rows, as methods and learners take them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..fairness.counts import Bools, Floats, Groups, Ints
from ..model.design import Design
from ..model.encoder import Matrix
from ..model.rules import Inputs

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Features:
    """An encoder's compact matrix. Trees take it as it is, and other learners take its design."""

    matrix: Matrix
    levels: tuple[int, ...]  # each column's number of category codes; 0 for a quantity
    standardise: bool = True
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.matrix)

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, (self.matrix, self.levels, self.standardise)

    def take(self, rows: Ints | Bools) -> Features:
        return Features(self.matrix[rows], self.levels, self.standardise)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep what is the same in every trial on these rows. `make` must be deterministic."""
        if key not in self._memory:
            self._memory[key] = make()
        return self._memory[key]

    @cached_property
    def design(self) -> Design:
        return Design.fit(self.matrix, self.levels, standardise=self.standardise)


@dataclass(frozen=True, eq=False)
class Sample:
    features: Features
    labels: Bools  # True is favourable
    groups: Groups

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints | Bools) -> Sample:
        return Sample(self.features.take(rows), self.labels[rows], self.groups.take(rows))

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.features.matrix, self.groups.codes)

    def weights(self, by_label: tuple[float, float]) -> Floats:
        """A weight for each row from one for each label, with a mean of 1."""
        weights = np.where(self.labels, by_label[1], by_label[0])
        return np.asarray(weights / weights.mean())
