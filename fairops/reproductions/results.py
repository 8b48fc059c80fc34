"""What an experiment measures: one model's decisions on each fold's held-out rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..evidence.figures import defined
from ..fairness.counts import Counts
from ..fairness.metrics import joint_loss, summarise, violation
from ..fairness.objective import Objective
from ..fairness.rates import FALSE_POSITIVE, RATES, SELECTION, TRUE_POSITIVE, Ints, divide


@dataclass(frozen=True, eq=False)
class Tested:
    """One model on one fold."""

    counts: Counts
    chosen: Mapping[str, float] = field(default_factory=dict)  # by inner cross-validation
    history: Mapping[str, list[float]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"counts": self.counts.to_json(), "chosen": self.chosen, "history": self.history}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Tested:
        return cls(Counts.from_json(stored["counts"]), stored["chosen"], stored["history"])


@dataclass(frozen=True, eq=False)
class ModelResult:
    """One model's results on every fold."""

    folds: tuple[Tested, ...]

    @cached_property
    def pooled(self) -> dict[str, float]:
        """The figures of all the folds' decisions together, in which each row counts once."""
        return figures(sum((fold.counts for fold in self.folds[1:]), self.folds[0].counts))

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        return pd.DataFrame([figures(fold.counts) | dict(fold.chosen) for fold in self.folds])

    def to_json(self) -> dict[str, Any]:
        return {
            "pooled": {name: defined(value) for name, value in self.pooled.items()},
            "fold_sd": {name: defined(value) for name, value in self.by_fold.std().items()},
            "folds": [fold.to_json() for fold in self.folds],
        }


Models = Mapping[str, ModelResult]  # by name
Results = Mapping[str, Models]  # by data set


def figures(counts: Counts) -> dict[str, float]:
    """The product's figures, and those that only the papers use."""
    table, labels = counts.tables[0], counts.labelled.sum(axis=1)
    values = summarise(counts) | _directed(table) | {"joint_loss": joint_loss(table)}
    for group, cells in enumerate(table):
        values[f"accuracy_{group}"] = Objective().value(Counts.of(cells)) if cells.any() else np.nan
    means, largest = np.transpose(
        [violation(table, rate) for rate in (FALSE_POSITIVE, TRUE_POSITIVE)]
    )
    return values | {
        "error": 1 - values["accuracy"],
        "mean_violation_by_label": float(means @ labels / labels.sum()),
        "largest_violation_by_label": float(largest.max()),
    }


def _directed(table: Ints) -> dict[str, float]:
    """The thesis's ratios (4.8, 4.10) and bias score (4.11), of A = 0 against A = 1."""
    ratios = {
        f"directed_{name}_ratio": float(divide(*rate.of(table))) for name, rate in RATES.items()
    }
    hits, _ = SELECTION.tally(table)
    return ratios | {"bias_score": float(divide(hits[0], hits.sum()))}
