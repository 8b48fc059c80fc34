"""What drives a model: how many decisions change when one column is shuffled among people."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..model.model import Model
from ..model.rules import Inputs
from ..population.dataset import Rows

_SCORED = 12_000  # rows over all the shuffles, which holds the report to about a second
_FEWEST, _MOST = 100, 2_000


class Driver(NamedTuple):
    column: str
    changed: float  # the share of decisions


class Drivers(NamedTuple):
    ranked: list[Driver]
    rows: int


def find_drivers(model: Model, rows: Rows) -> Drivers:
    """Asks only for decisions, so every method is measured alike."""
    features = model.encoder.features
    columns = list(dict.fromkeys(feature.column for feature in features))
    size = int(np.clip(_SCORED // len(columns), _FEWEST, _MOST))
    sample = rows.take(np.random.default_rng(0).permutation(len(rows))[:size])
    matrix, codes = model.encoder.encode(sample.typed), sample.groups.codes
    decided = model.rule.margin(Inputs(matrix, codes)) >= 0

    def changed(inputs: Inputs) -> float:
        return float(np.mean((model.rule.margin(inputs) >= 0) != decided))

    # The sample is in random order, so each person's neighbour is a random other person.
    drivers = []
    for column in columns:
        own = [position for position, feature in enumerate(features) if feature.column == column]
        shuffled = matrix.copy()
        shuffled[:, own] = np.roll(matrix[:, own], 1, axis=0)
        drivers.append(Driver(column, changed(Inputs(shuffled, codes))))
    if model.rule.reads_group:
        for position, grouping in enumerate(sample.groups.groupings):
            regrouped = codes.copy()
            regrouped[:, position] = np.roll(codes[:, position], 1)
            drivers.append(Driver(grouping, changed(Inputs(matrix, regrouped))))
    return Drivers(sorted(drivers, key=lambda driver: -driver.changed), len(sample))
