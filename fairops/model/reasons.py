"""Which of the user's own columns weighed most against each row.

A column's weight is how far the margin of the rule that decided would rise if that column alone
took typical values. For a linear model that is its exact share of the gap to the average row.
"""

from __future__ import annotations

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from .encoder import Matrix
from .model import Model
from .rules import Inputs, Lottery, Rule, Threshold

MAX_REASONS = 4
_NEGLIGIBLE = 1e-9
_CELLS = 2**20  # of altered rows scored at a time


class _Swap(NamedTuple):
    """One typical value for one position of the matrix, or of the group codes that follow it."""

    column: str
    position: int
    value: float
    share: float


def reasons(model: Model, inputs: Inputs) -> list[dict[str, float]]:
    """For each row, columns and their weights in log-odds of the score, heaviest first."""
    if not len(inputs.matrix):
        return []
    swaps = _swaps(model)
    columns = list(dict.fromkeys(swap.column for swap in swaps))
    weights = np.zeros((len(inputs.matrix), len(columns)))
    for rule, rows in _deciders(model.rule, inputs):
        rises = _rises(rule, Inputs(inputs.matrix[rows], inputs.groups[rows]), swaps)
        for swap, rise in zip(swaps, rises, strict=True):
            weights[rows, columns.index(swap.column)] += swap.share * rise
    heaviest = np.argsort(-weights, axis=1, kind="stable")[:, :MAX_REASONS]
    return [
        {columns[column]: row[column] for column in order if row[column] > _NEGLIGIBLE}
        for row, order in zip(weights.tolist(), heaviest.tolist(), strict=True)
    ]


def _swaps(model: Model) -> list[_Swap]:
    features = model.encoder.features
    swaps = [
        _Swap(feature.column, position, value, sum(share for _, share in equal))
        for position, feature in enumerate(features)
        for value, equal in groupby(feature.typical, key=itemgetter(0))
    ]
    groupings = model.schema.groupings if model.rule.reads_group else ()
    for position, grouping in enumerate(groupings, len(features)):
        column, size = " & ".join(grouping.columns), len(grouping.names)
        swaps += [_Swap(column, position, code, 1 / size) for code in range(size)]
    return swaps


def _deciders(rule: Rule, inputs: Inputs) -> list[tuple[Rule, np.ndarray]]:
    """The rules that decided, each with its rows.

    Altering a row would redraw a lottery, and pass chance off as a column's weight. So its rows
    are explained by the member that was drawn for them.
    """
    if not isinstance(rule, Lottery):
        return [(rule, np.arange(len(inputs.matrix)))]
    margins = np.stack([inputs.log_odds(member) for member in rule.members])
    drawn = (margins == rule.margin(inputs)).argmax(axis=0)
    return [(Threshold(rule.members[m]), np.flatnonzero(drawn == m)) for m in np.unique(drawn)]


def _rises(rule: Rule, inputs: Inputs, swaps: list[_Swap]) -> list[Matrix]:
    """For each swap, how far each row's margin rises."""
    width, margin = inputs.matrix.shape[1], rule.margin(inputs)
    original = np.hstack([inputs.matrix, inputs.groups])
    step = max(_CELLS // original.size, 1)
    rises: list[Matrix] = []
    for start in range(0, len(swaps), step):
        some = swaps[start : start + step]
        copies = np.tile(original, (len(some), 1, 1))
        for copy, swap in zip(copies, some, strict=True):
            copy[:, swap.position] = swap.value
        matrix, groups = np.hsplit(np.concatenate(copies), [width])
        altered = rule.margin(Inputs(np.ascontiguousarray(matrix), groups.astype(np.int16)))
        rises.extend(altered.reshape(len(some), -1) - margin)
    return rises
