"""A fold's rows as methods take them. Whatever is learned comes from its training rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..fairness.counts import Counts, count
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..methods.goal import Goal
from ..methods.sample import Features, Sample
from ..model.encoder import Encoder, Matrix
from ..model.rules import Rule
from .tables import OuterFold

PARITY, ODDS = "demographic_parity_difference", "equalized_odds_difference"
_MANY_VALUES = 10  # a category with so many becomes one flag, not an indicator for each


@dataclass(frozen=True, eq=False)
class Encoded:
    """One fold's training and held-out rows, encoded for a method."""

    train: Sample
    held_out: Sample
    seed: int

    def goal(self, metric: str = PARITY) -> Goal:
        """A goal for this metric. The papers set no limit, so its allowed gap is a placeholder."""
        truth, limits = Goal.truth_of(self.train), (Limit(metric, 0.05),)
        return Goal(limits, Objective(), truth, len(self.held_out), seed=self.seed)

    def measure(self, rule: Rule) -> Counts:
        rows = self.held_out
        return count(rows.labels, rule.margin(rows.inputs) >= 0, rows.groups)


def as_in_tune(fold: OuterFold) -> Encoded:
    """Encode a fold with the product's own encoder."""
    encoder = Encoder.fit(fold.columns, fold.train.typed)
    train, held_out = (
        Sample(Features(encoder.encode(rows.typed), encoder.levels), rows.outcomes, rows.groups)
        for rows in (fold.train, fold.held_out)
    )
    return Encoded(train, held_out, fold.seed)


def as_in_thesis(fold: OuterFold, *, with_group: bool, standardise: bool = False) -> Encoded:
    """Encode a fold as the thesis's section 5.1.1 does.

    A missing value takes the mean or the commonest value, as in its section 5.2.5.
    """
    sides, size = (fold.train, fold.held_out), len(fold.train)
    columns, levels = [], []
    for column in fold.columns:
        values = np.concatenate([rows.typed[column.name] for rows in sides])
        is_discrete = column.kind in ("category", "boolean")
        encoded, codes = _discrete(values, size) if is_discrete else (_scaled(values, size), 0)
        columns.append(encoded)
        levels.append(codes)
    if with_group:
        columns.append(np.concatenate([rows.groups.codes[:, 0] for rows in sides]).astype(float))
        levels.append(0)
    train, held_out = (
        Sample(Features(matrix, tuple(levels), standardise), rows.outcomes, rows.groups)
        for matrix, rows in zip(np.split(np.column_stack(columns), [size]), sides, strict=True)
    )
    return Encoded(train, held_out, fold.seed)


def _scaled(values: Matrix, training: int) -> Matrix:
    """Scale a number by the range of its first `training` rows, whose mean fills any blank."""
    seen = pd.Series(values[:training])
    filled = np.where(np.isnan(values), seen.mean(), values)
    return np.nan_to_num((filled - seen.min()) / (seen.max() - seen.min() or 1))


def _discrete(values: NDArray[Any], training: int) -> tuple[Matrix, int]:
    """A category's codes and how many there are, learned from its first `training` rows.

    A category of many values becomes one flag instead: whether it is the commonest.
    """
    seen = [value for value, _ in Counter(pd.Series(values[:training]).dropna()).most_common()]
    codes = pd.Index(seen).get_indexer(values)
    codes[pd.isna(values)] = 0
    if len(seen) >= _MANY_VALUES:
        return (codes == 0).astype(float), 0
    return np.maximum(codes, 0).astype(float), max(len(seen), 1)
