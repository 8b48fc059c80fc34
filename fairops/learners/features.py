"""Encoded rows, as learners take them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from ..fairness.counts import Bools, Ints
from ..model.design import Design
from ..model.encoder import Matrix

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Features:
    """An encoder's compact matrix. Trees take it as it is, and other learners take its design."""

    matrix: Matrix
    levels: tuple[int, ...]  # each column's number of category codes; 0 for a quantity
    standardise: bool = True
    people: Ints | None = None  # a number for each row's person; None if every row is another
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.matrix)

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, (self.matrix, self.levels, self.standardise, self.people)

    def take(self, rows: Ints | Bools) -> Features:
        people = None if self.people is None else self.people[rows]
        return Features(self.matrix[rows], self.levels, self.standardise, people)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep what is the same in every trial on these rows. `make` must be deterministic."""
        if key not in self._memory:
            self._memory[key] = make()
        return self._memory[key]

    @cached_property
    def design(self) -> Design:
        return Design.fit(
            self.matrix, self.levels, standardise=self.standardise, people=self.people
        )
