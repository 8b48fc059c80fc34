"""Encoded rows, as learners take them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..fairness.rates import Bools, Ints
from ..model.card import Bins
from ..model.design import Design
from ..model.encoder import Encoder, Matrix

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Features:
    """An encoder's compact matrix. Trees take it as it is, and other learners take its design."""

    matrix: Matrix
    levels: tuple[int, ...]  # each column's number of category codes; 0 for a quantity
    standardise: bool = True
    people: Ints | None = None  # a number for each row's person; None if every row is another
    directions: tuple[int, ...] = ()  # 1, -1 or 0 for each column; empty if all are 0
    given_design: Design | None = None
    encoder: Encoder | None = None  # that made the matrix, for a learner that wants the columns
    bins: Bins | None = None  # that all the scorecards of a run share
    blanks: Mapping[int, float] = field(default_factory=dict)  # what `without` put in each position
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.matrix)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the arguments alone, without what has been cached."""
        names = [attribute.name for attribute in fields(self) if attribute.init]
        return Features, tuple(getattr(self, name) for name in names)

    def take(self, rows: Ints | Bools) -> Features:
        people = None if self.people is None else self.people[rows]
        return replace(self, matrix=self.matrix[rows], people=people)

    def without(self, positions: Collection[int]) -> Features:
        """The same rows, for a scorer that must not depend on these positions."""
        bins = self.bins and Bins(
            tuple(column for column in self.bins.columns if column.positions[0] not in positions)
        )
        design = _design_without(self.design, list(positions))
        # For a category it is the commonest, which a learner of the user's own will have met.
        blanks = {position: float(self.levels[position] > 1) for position in positions}
        matrix = blanked(self.matrix, blanks)
        return replace(self, matrix=matrix, given_design=design, bins=bins, blanks=blanks)

    @property
    def directed(self) -> tuple[int, ...]:
        """The positions of the columns that have a direction."""
        return tuple(position for position, sign in enumerate(self.directions) if sign)

    @cached_property
    def design_signs(self) -> Ints:
        """The direction of each column of the design."""
        design, signs = self.design, np.zeros(self.design.width, dtype=np.intp)
        if self.directed:
            sources = np.concatenate([design.plain, design.logged])
            signs[: len(sources)] = np.array(self.directions)[sources]
        return signs

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep what is the same in every trial on these rows. `make` must be deterministic."""
        if key not in self._memory:
            self._memory[key] = make()
        return self._memory[key]

    @cached_property
    def design(self) -> Design:
        return self.given_design or Design.fit(
            self.matrix, self.levels, standardise=self.standardise, people=self.people
        )


def blanked(matrix: Matrix, blanks: Mapping[int, float]) -> Matrix:
    """A copy of the rows, with one value for all in each of some positions."""
    copy = matrix.copy()
    copy[:, list(blanks)] = list(blanks.values())
    return copy


def _design_without(design: Design, positions: list[int]) -> Design:
    plain, logged, flagged, categories = (
        ~np.isin(sources, positions)
        for sources in (design.plain, design.logged, design.flagged, design.categories)
    )
    quantities = np.concatenate([plain, logged, flagged])
    return Design(
        design.plain[plain],
        design.logged[logged],
        design.flagged[flagged],
        design.centre[quantities],
        design.spread[quantities],
        design.categories[categories],
        design.levels[categories],
    )
