"""Which of the user's own columns weighed most against each row.

A column's weight is how far the margin of the rule that decided would rise if that column alone
took typical values. For a linear model that is its share of the gap to the typical row.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .encoder import Feature, Matrix
from .model import Model
from .rescoring import Replacements
from .rules import Inputs
from .scorers import Network, Scorer, rowwise

MAX_REASONS = 4
_NEGLIGIBLE = 1e-9
_ROWS = 128  # at a time, which bounds the memory
# A hidden layer is computed anew for each typical value. Past this many units for one row, a
# network gets fewer values, down to one for each column.
_HIDDEN_UNITS = 250_000


class _Typical(NamedTuple):
    """For one position of the matrix, or of the group codes that follow it."""

    column: str
    values: Matrix
    shares: Matrix
    # Values outside this range are on the good side of typical, and are never blamed.
    blamable: tuple[float, float] = (-np.inf, np.inf)


def reasons(
    model: Model, inputs: Inputs, checkpoint: Callable[[], None] = lambda: None
) -> list[dict[str, float]]:
    """For each row, up to four columns and their weights in the rule's margin, heaviest first.

    `checkpoint` is called between steps, and can raise to abandon the work.
    """
    typicals = _typicals(model)
    columns = list(dict.fromkeys(typical.column for typical in typicals))
    places = {column: place for place, column in enumerate(columns)}
    weights = np.zeros((len(inputs.matrix), len(columns)))
    for start in range(0, len(weights), _ROWS):
        rows = slice(start, start + _ROWS)
        some = Inputs(inputs.matrix[rows], inputs.groups[rows])
        margin, own = model.rule.margin(some), np.hstack([some.matrix, some.groups])
        replacements = Replacements(some, [typical.values for typical in typicals])
        for position, (column, values, shares, (low, high)) in enumerate(typicals):
            checkpoint()
            if len(values):
                margins = model.rule.margin(replacements.at(position)).reshape(len(margin), -1)
                rise = rowwise(margins - margin[:, None], shares[:, None])[:, 0]
                is_good = (own[:, position] < low) | (own[:, position] > high)
                weights[rows, places[column]] += np.where(is_good, 0, rise)
    heaviest = np.argsort(-weights, axis=1, kind="stable")[:, :MAX_REASONS]
    found = zip(heaviest.tolist(), np.take_along_axis(weights, heaviest, 1).tolist(), strict=True)
    return [
        {columns[place]: weight for place, weight in zip(*row, strict=True) if weight > _NEGLIGIBLE}
        for row in found
    ]


@lru_cache(maxsize=1)
def _typicals(model: Model) -> list[_Typical]:
    features, directions = model.encoder.features, dict(model.directions)
    most = max(_HIDDEN_UNITS // max(_hidden_units(model) * len(features), 1), 1)
    typicals = [_typical(feature, directions.get(feature.column), most) for feature in features]
    for grouping in model.schema.groupings if model.rule.reads_group else ():
        codes = np.arange(len(grouping.names), dtype=np.float64)
        shares = np.full(len(codes), 1 / len(codes))
        typicals.append(_Typical(" & ".join(grouping.columns), codes, shares))
    return typicals


def _typical(feature: Feature, direction: str | None, most: int) -> _Typical:
    values, shares = np.reshape(feature.typical, (-1, 2)).T
    if not len(values):
        return _Typical(feature.column, values, shares)
    if feature.levels:  # the commonest come first
        return _Typical(feature.column, values[:most], shares[:most] / shares[:most].sum())
    blamable = (-np.inf, np.inf)
    if direction == "increasing":
        blamable = (-np.inf, _lower_middle(values, shares))
    elif direction == "decreasing":
        blamable = (-_lower_middle(-values[::-1], shares[::-1]), np.inf)
    starts: NDArray[np.intp] = np.unique(values, return_index=True)[1]
    if len(starts) <= most:
        return _Typical(feature.column, values[starts], np.add.reduceat(shares, starts), blamable)
    starts = np.arange(most) * len(values) // most
    wider = np.add.reduceat(shares, starts)
    return _Typical(
        feature.column, np.add.reduceat(values * shares, starts) / wider, wider, blamable
    )


def _lower_middle(values: Matrix, shares: Matrix) -> float:
    """The lower of the median and the mean, since either may be called typical.

    `values` stand for ascending slices, and so give neither exactly. Both are taken low.
    """
    # The last slice that ends by the half-way point lies wholly at or below the median.
    median = values[max(int(np.searchsorted(shares.cumsum(), 0.5 + _NEGLIGIBLE)) - 1, 0)]
    # A long tail pulls the first slice's mean below its value, by about the gap to the next.
    mean = values @ shares - shares[0] * np.ptp(values[:2])
    middle = float(min(median, mean))
    return middle + 1e-12 * abs(middle)  # a mean of equal values can round below them


def _hidden_units(model: Model) -> int:
    """Of all the networks that the rule consults."""
    units: dict[tuple[Scorer, int | None], int] = {}

    class Probe(Inputs):
        def raw(self, scorer: Scorer, label: int | None = None) -> Matrix:
            if isinstance(scorer, Network):
                units[scorer, label] = sum(map(len, scorer.biases[:-1]))
            return super().raw(scorer, label)

    groups = np.zeros((1, len(model.schema.groupings)), np.int16)
    model.rule.margin(Probe(np.zeros((1, len(model.encoder.features))), groups))
    return sum(units.values())
