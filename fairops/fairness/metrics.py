"""The figures reported for a set of decisions. Undefined ones are NaN."""

from __future__ import annotations

import numpy as np

from .counts import Counts
from .limits import GAPS, measure
from .objective import Objective
from .rates import BAD, PRECISION, SELECTION, Ints, Rate, divide


def violation(table: Ints, rate: Rate = SELECTION) -> tuple[float, float]:
    """The mean and the largest distance of a group's rate from the overall rate."""
    hits, sizes = rate.tally(table)
    distance = np.abs(divide(hits, sizes) - divide(hits.sum(), sizes.sum()))
    return float(divide(distance @ sizes, sizes.sum())), float(distance.max())


def joint_loss(table: Ints, accuracy_weight: float = 0.5) -> float:
    """The thesis's loss (4.1): mistakes, plus each group's distance from equal approvals."""
    hits, sizes = SELECTION.tally(table)
    mistakes = table[:, 0, 1].sum() + table[:, 1, 0].sum()
    imbalance = np.abs(hits - hits.mean()).sum()
    total = accuracy_weight * mistakes + (1 - accuracy_weight) * imbalance
    return float(divide(total, sizes.sum()))


def summarise(counts: Counts) -> dict[str, float]:
    """Every figure that is not one group's own, each in its worst grouping."""
    mean, largest = np.max([violation(table) for table in counts.tables], axis=0)
    return {
        "accuracy": Objective("accuracy").value(counts),
        "balanced_accuracy": Objective("balanced_accuracy").value(counts),
        **{rate.name: float(rate.of(counts.overall)) for rate in (SELECTION, PRECISION, BAD)},
        **{metric: measure(metric, counts) for metric in GAPS},
        "mean_violation": float(mean),
        "largest_violation": float(largest),
    }
