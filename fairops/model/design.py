"""The compact matrix as linear models and networks see it: scaled numbers, then indicators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoder import MIN_ROWS, RARE, Matrix
from .parts import stored_as

_CLIP = 8.0  # standard deviations
_SKEWED = 2.0
_INDICATORS = 1024  # shared among the categories, since Newton's step is cubic in the width


@stored_as("design", "plain logged flagged centre spread categories levels")
@dataclass(frozen=True, eq=False)
class Design:
    """Arrays of positions in the compact matrix, with what was learned about each."""

    plain: NDArray[np.intp]  # quantities
    logged: NDArray[np.intp]  # long-tailed ones, which also enter through their logarithm
    flagged: NDArray[np.intp]  # often missing ones, which also enter as a flag
    centre: Matrix
    spread: Matrix
    categories: NDArray[np.intp]
    levels: NDArray[np.intp]

    @classmethod
    def fit(
        cls,
        matrix: Matrix,
        levels: Sequence[int],
        *,
        standardise: bool = True,
        people: NDArray[Any] | None = None,
    ) -> Design:
        """Without `standardise`, quantities pass as they are: the caller has scaled them."""
        sizes = np.array(levels, dtype=np.intp)
        plain, categories = np.flatnonzero(sizes == 0), np.flatnonzero(sizes)
        kept = np.minimum(sizes[categories], max(16, _INDICATORS // max(len(categories), 1)))
        if not standardise:
            none, zeros = plain[:0], np.zeros(len(plain))
            return cls(plain, none, none, zeros, zeros + 1, categories, kept)
        values = matrix[:, plain]
        centre, spread = _moments(values)
        scaled = np.nan_to_num((values - centre) / spread)
        skewed = np.abs((scaled * scaled * scaled).mean(axis=0)) > _SKEWED
        logged = plain[skewed & ~np.isin(np.nan_to_num(values), (0, 1)).all(axis=0)]
        flagged = plain[np.isnan(values).sum(axis=0) >= MIN_ROWS]
        centre, spread = _moments(_expand(matrix, plain, logged, flagged))
        return cls(plain, logged, flagged, centre, spread, categories, kept)

    @property
    def width(self) -> int:
        return len(self.centre) + int(self.levels.sum())

    def quantities(self, matrix: Matrix) -> Matrix:
        """The first columns of the design. A missing value takes the mean."""
        values = _expand(matrix, self.plain, self.logged, self.flagged)
        scaled = ((values - self.centre) / self.spread).clip(-_CLIP, _CLIP)
        return np.ascontiguousarray(np.where(np.isnan(scaled), 0.0, scaled))

    def indicators(self, matrix: Matrix) -> NDArray[np.intp]:
        """For each row and category, the column of the design that is 1."""
        codes = matrix[:, self.categories].astype(np.intp)
        starts = len(self.centre) + np.cumsum(self.levels) - self.levels
        return np.asarray(starts + np.where(codes < self.levels, codes, RARE))


def _expand(
    matrix: Matrix, plain: NDArray[np.intp], logged: NDArray[np.intp], flagged: NDArray[np.intp]
) -> Matrix:
    logs = np.arcsinh(np.ascontiguousarray(matrix[:, logged]))
    return np.concatenate([matrix[:, plain], logs, np.isnan(matrix[:, flagged])], axis=1)


def _moments(values: Matrix) -> tuple[Matrix, Matrix]:
    present = (~np.isnan(values)).sum(axis=0)
    # The mean of a handful of values would give them away.
    enough = present >= MIN_ROWS
    centre = np.where(enough, np.nansum(values, axis=0) / np.maximum(present, 1), 0.0)
    spread = np.sqrt(np.nansum((values - centre) ** 2, axis=0) / np.maximum(present, 1))
    return centre, np.where(enough & (spread > 1e-12 * np.abs(centre)), spread, 1.0)
