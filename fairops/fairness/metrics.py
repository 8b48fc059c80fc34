"""The figures reported for a set of decisions. Undefined ones are NaN."""

from __future__ import annotations

import numpy as np

from .counts import Condition, Counts, Ints, divide, rates, selected
from .limits import METRICS, measure
from .objective import Objective

RATES: dict[str, Condition] = {
    "selection_rate": None,
    "true_positive_rate": 1,
    "false_positive_rate": 0,
}


def violation(table: Ints, condition: Condition = None) -> tuple[float, float]:
    """The mean over rows, and the largest, distance of a group's rate from the overall rate."""
    hits, sizes = selected(table, condition)
    distance = np.abs(divide(hits, sizes) - divide(hits.sum(), sizes.sum()))
    return float(divide(distance @ sizes, sizes.sum())), float(distance.max())


def joint_loss(table: Ints, accuracy_weight: float = 0.5) -> float:
    """The thesis's (4.1): mistakes, plus each group's distance from an equal count of favours."""
    hits, sizes = selected(table, None)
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
        "selection_rate": float(rates(counts.overall, None)),
        **{metric: measure(metric, counts) for metric in METRICS},
        "mean_violation": float(mean),
        "largest_violation": float(largest),
    }
