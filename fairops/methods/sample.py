"""Encoded rows, as methods take them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..fairness.counts import Bools, Floats, Groups, Ints
from ..learners.features import Features
from ..model.rules import Inputs


@dataclass(frozen=True, eq=False)
class Sample:
    features: Features
    labels: Bools  # True is favourable
    groups: Groups

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints | Bools) -> Sample:
        return Sample(self.features.take(rows), self.labels[rows], self.groups.take(rows))

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.features.matrix, self.groups.codes)

    @cached_property
    def sampling_weights(self) -> Floats | None:
        """With a mean of 1; None if every row counts alike."""
        weights = self.groups.weights
        return None if weights is None else weights / weights.mean()

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.sampling_weights is None else self.sampling_weights

    def weights(self, by_label: tuple[float, float]) -> Floats:
        """Each row's sampling weight times that of its label, with a mean of 1."""
        weights = np.where(self.labels, by_label[1], by_label[0]) * self.row_weights
        return np.asarray(weights / weights.mean())
