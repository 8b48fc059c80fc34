"""The compact matrix as linear models and networks see it: scaled numbers, then indicators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from . import summaries
from .encoder import RARE, Matrix
from .parts import stored_as
from .summaries import MIN_PEOPLE, People, count_people, one_each, ordered

_CLIP = 8.0  # standard deviations
_SKEWED = 2.0  # the skewness beyond which a quantity also enters by its logarithm; a convention
_INDICATORS = 1024  # shared among the categories, since Newton's step is cubic in the width


@stored_as("design", "plain logged flagged centre spread categories levels fences steps")
@dataclass(frozen=True, eq=False)
class Design:
    """Arrays of positions in the compact matrix, with what was learned about each."""

    plain: NDArray[np.intp]  # quantities
    logged: NDArray[np.intp]  # those that also enter through a logarithm, or else a step
    flagged: NDArray[np.intp]  # often missing ones, which also enter as a flag
    centre: Matrix
    spread: Matrix
    categories: NDArray[np.intp]
    levels: NDArray[np.intp]
    # Only models of format 2 have these. They cap a far code at a fence, and give it a step.
    fences: Matrix | None = None  # the lowest and the highest value of each position
    steps: int = 0  # how many of `logged`, at its end, are steps

    @classmethod
    def fit(
        cls,
        matrix: Matrix,
        levels: Sequence[int],
        *,
        standardise: bool = True,
        people: People = None,
    ) -> Design:
        """Learn the design from these rows.

        Without `standardise`, quantities pass as they are: the caller has scaled them.
        """
        sizes = np.array(levels, dtype=np.intp)
        plain, categories = np.flatnonzero(sizes == 0), np.flatnonzero(sizes)
        kept = np.minimum(sizes[categories], max(16, _INDICATORS // max(len(categories), 1)))
        if not standardise:
            none, zeros = plain[:0], np.zeros(len(plain))
            return cls(plain, none, none, zeros, zeros + 1, categories, kept)
        sample = matrix[one_each(people)]
        is_skewed = [_is_skewed(ordered(sample[:, position]), len(sample)) for position in plain]
        logged = plain[np.array(is_skewed, bool)]
        lacking = [count_people(np.isnan(matrix[:, position]), people) for position in plain]
        flagged = plain[np.array(lacking) >= MIN_PEOPLE]
        unset = np.empty(0)
        design = cls(plain, logged, flagged, unset, unset, categories, kept)
        moments = [summaries.moments(ordered(values)) for values in design._expand(sample).T]
        centre, spread = np.reshape(moments, (-1, 2)).T.copy()
        return replace(design, centre=centre, spread=spread)

    @property
    def width(self) -> int:
        return len(self.centre) + int(self.levels.sum())

    def quantities(self, matrix: Matrix) -> Matrix:
        """The first columns of the design. A missing value takes the mean."""
        scaled = ((self._expand(matrix) - self.centre) / self.spread).clip(-_CLIP, _CLIP)
        return np.ascontiguousarray(np.where(np.isnan(scaled), 0.0, scaled))

    def indicators(self, matrix: Matrix) -> NDArray[np.intp]:
        """For each row and category, the column of the design that is 1."""
        codes = matrix[:, self.categories].astype(np.intp)
        starts = len(self.centre) + np.cumsum(self.levels) - self.levels
        return np.asarray(starts + np.where(codes < self.levels, codes, RARE))

    def _expand(self, matrix: Matrix) -> Matrix:
        """The quantities before scaling: the plain ones, logarithms, steps and flags of blanks."""
        capped = matrix if self.fences is None else matrix.clip(*self.fences)
        cut = len(self.logged) - self.steps
        logged, stepped = self.logged[:cut], self.logged[cut:]
        logs = np.arcsinh(np.ascontiguousarray(capped[:, logged]))
        steps = np.sign(matrix[:, stepped] - capped[:, stepped])
        flags = np.isnan(matrix[:, self.flagged])
        return np.concatenate([capped[:, self.plain], logs, steps, flags], axis=1)


def _is_skewed(values: Matrix, rows: int) -> bool:
    if len(values) < MIN_PEOPLE or values[0] == values[-1] or ((values == 0) | (values == 1)).all():
        return False
    scaled = (values - values.mean()) / (values.std() or 1)
    return bool(abs((scaled * scaled * scaled).sum()) > _SKEWED * rows)
