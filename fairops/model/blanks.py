"""A blank that training hardly saw takes the value that is worst for its row, so it never helps.

The values tried are every step of a card or a tree, and a grid for a linear model or a network.
Several blanks in one row are lowered in turn. That finds the very worst of them together wherever
the columns add up or have directions.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .encoder import RARE, Encoder, Feature, Matrix
from .reach import Reach, reach_of
from .rules import Inputs, Points, Rule
from .schema import Schema, Typed

Flags = NDArray[np.bool_]
Places = Mapping[str, NDArray[np.intp]]
Blanks = Mapping[int, Flags]  # by a gap's position, whether each row is blank there

_GRID = 41  # points across the usual range, beside the typical values
_MOST_CATEGORIES = 256  # that are tried for each row; of more, those worst for a typical person
_CELLS = 2**19  # of altered rows at a time, which bounds the memory


@dataclass(frozen=True, eq=False)
class Gap:
    """A feature in which under ten people had a blank, with its special codes if it has any."""

    position: int  # in the matrix
    feature: Feature
    codes: Feature | None = None  # at the next position

    @property
    def positions(self) -> list[int]:
        return [self.position, self.position + 1] if self.codes else [self.position]

    def rows(self, typed: Typed, places: Places) -> Flags:
        """Whether each row is blank in this feature."""
        values = typed[self.feature.column]
        if self.feature.levels:
            is_blank = np.array([key is None for key in values.tolist()], bool)
        else:
            is_blank = np.isnan(self._unfilled.encode(typed))
        return np.asarray(is_blank[places.get(self.feature.column, ...)])

    @cached_property
    def _unfilled(self) -> Feature:
        return replace(self.feature, fill=None, codes=None)


class Lowered(Inputs):
    """Inputs in which some blanks took their worst values.

    Attributes:
        blanks: Where they are.
        before: The matrix as the encoder gave it.
    """

    def __init__(self, matrix: Matrix, source: Inputs, blanks: Blanks) -> None:
        super().__init__(matrix, source.groups)
        self.blanks, self.before = blanks, source.matrix


def as_encoded(inputs: Inputs) -> Matrix:
    """The matrix before any blank was lowered, for describing people and not for deciding."""
    return inputs.before if isinstance(inputs, Lowered) else inputs.matrix


def gaps_of(schema: Schema, encoder: Encoder) -> Iterator[Gap]:
    """A model's gaps. A blank stratum is none, since the limits cover it as a stratum."""
    strata = schema.strata.columns if schema.strata else ()
    features = encoder.features
    for position, feature in enumerate(features):
        if feature.form == "code" or feature.column in strata:
            continue
        codes = features[position + 1] if feature.codes else None
        listed = codes or feature
        is_learnt = None in listed.categories if listed.levels else feature.fill is None
        if not is_learnt:
            yield Gap(position, feature, codes)


def find_blanks(gaps: Iterable[Gap], typed: Typed, places: Places | None = None) -> Blanks:
    """The blanks in those gaps that have any. The arguments are as `Encoder.encode` takes them."""
    blanks = {gap.position: gap.rows(typed, places or {}) for gap in gaps}
    return {position: rows for position, rows in blanks.items() if rows.any()}


class WorstCase:
    """Gives each blank in a gap the value at which a rule's margin is lowest."""

    def __init__(
        self, rule: Rule, schema: Schema, encoder: Encoder, directions: Mapping[str, str]
    ) -> None:
        self._rule, self._schema, self._encoder = rule, schema, encoder
        self._directions = directions
        self.gaps = list(gaps_of(schema, encoder))
        self._tried: dict[Gap, Matrix] = {}

    def of(self, inputs: Inputs, blanks: Blanks) -> Inputs:
        """The inputs, with these blanks at the worst."""
        if not blanks:
            return inputs
        lowered = Lowered(inputs.matrix.copy(order="K"), inputs, blanks)
        gaps = [gap for gap in self.gaps if gap.position in blanks]
        for gap in gaps:
            self._lower(lowered, gap, np.flatnonzero(blanks[gap.position]))
        # What is worst for one blank can depend on what a later one became.
        has_several = np.sum(list(blanks.values()), axis=0) > 1
        for gap in gaps:
            self._lower(lowered, gap, np.flatnonzero(blanks[gap.position] & has_several))
        return lowered

    def _lower(self, inputs: Inputs, gap: Gap, rows: NDArray[np.intp]) -> None:
        """Set these rows' cells in one gap to the candidate value with the lowest margin."""
        if gap not in self._tried:
            self._tried[gap] = self._candidates(gap)
        values, matrix = self._tried[gap], inputs.matrix
        step = max(_CELLS // (len(values) * matrix.shape[1]), 1)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            margins = self._margins(Inputs(matrix[block], inputs.groups[block]), gap, values)
            matrix[block[:, None], gap.positions] = values[margins.argmin(axis=1)]

    def _margins(self, inputs: Inputs, gap: Gap, values: Matrix) -> Matrix:
        """By row and value, the rule's margin if the row had that value in the gap."""
        tried = np.repeat(inputs.matrix, len(values), axis=0)
        tried[:, gap.positions] = np.tile(values, (len(inputs), 1))
        margins = self._rule.margin(Inputs(tried, np.repeat(inputs.groups, len(values), axis=0)))
        return margins.reshape(len(inputs), len(values))

    @cached_property
    def _reach(self) -> Reach:
        return reach_of([self._rule], len(self._encoder.features))

    def _candidates(self, gap: Gap) -> Matrix:
        """By candidate and position, the encoded values to try."""
        if gap.feature.levels:
            return self._categories(gap)[:, None]
        amounts = self._amounts(gap)
        if gap.codes is None:
            return np.array(amounts, float)[:, None]
        codes = [float(key) for key in gap.codes.categories[1:] if key]
        typed = {gap.feature.column: np.array([*codes, np.nan])}  # the blank is a rare code
        coded = np.column_stack([gap.feature.encode(typed), gap.codes.encode(typed)])
        return np.vstack([[(amount, RARE + 1) for amount in amounts], coded])

    def _categories(self, gap: Gap) -> Matrix:
        if isinstance(self._rule, Points):  # one category stands for its bin
            bins = (
                column.by_code
                for column in self._rule.bins.columns
                if column.category == gap.position
            )
            return np.unique(next(bins, (0,)), return_index=True)[1].astype(float)
        codes = np.arange(gap.feature.levels, dtype=float)
        if len(codes) <= _MOST_CATEGORIES:
            return codes
        features = self._encoder.features
        typical = [
            feature.typical[0][0] if feature.levels else feature.median or 0.0
            for feature in features
        ]
        groups = np.zeros((1, len(self._schema.groupings)), np.int16)
        [margins] = self._margins(Inputs(np.array([typical]), groups), gap, codes[:, None])
        return codes[np.argsort(margins, kind="stable")[:_MOST_CATEGORIES]]

    def _amounts(self, gap: Gap) -> Sequence[float]:
        """The amounts to try, ascending. For a column with a direction, only the worse end."""
        feature = gap.feature
        kind = next(
            column.kind for column in self._schema.features if column.name == feature.column
        )
        counts = {"month": 12, "weekday": 7}
        amounts: Sequence[float]
        if feature.order:
            amounts = range(len(feature.order.labels))
        elif kind == "boolean" or feature.form in counts:
            amounts = range(counts.get(feature.form, 2))
        else:
            amounts = self._steps_and_grid(feature, gap.position)
        direction = self._directions.get(feature.column)
        if direction is None:
            return amounts
        return amounts[:1] if direction == "increasing" else amounts[-1:]

    def _steps_and_grid(self, feature: Feature, position: int) -> list[float]:
        typical = [value for value, _ in feature.typical] or [0.0]
        spread = typical[-1] - typical[0]
        low, high = feature.usual or (typical[0] - 2 * spread, typical[-1] + 2 * spread)
        amounts = {low, high, *self._reach.cuts.get(position, ())}
        if position in self._reach.smooth:
            amounts.update(typical, np.linspace(low, high, _GRID).tolist())
        least = min(amounts)
        if least in self._reach.cuts.get(position, ()):  # the step below it has no value yet
            amounts.add(least - max(abs(least), 1))
        return sorted(amounts)
