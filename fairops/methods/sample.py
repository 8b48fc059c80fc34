"""Encoded rows, as methods take them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..fairness.groups import Groups
from ..fairness.rates import NO_OUTCOME, Bools, Floats, Ints
from ..learners.features import Features
from ..model.rules import Inputs


@dataclass(frozen=True, eq=False)
class Sample:
    """Encoded rows with their outcomes and groups.

    Methods train on `labelled` rows. Held-out rows include those with no outcome.
    """

    features: Features
    outcomes: Ints  # 1 is favourable, 0 is not, and NO_OUTCOME is unknown
    groups: Groups
    former: Floats | None = None  # the margins of the model that is being renewed
    everyone: Sample | None = None  # these rows, and those beside them that have no outcome
    inferred: Ints | None = None  # the outcomes, with some unknown ones filled in for training

    def __len__(self) -> int:
        return len(self.outcomes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields alone, without the scores that `inputs` remembers."""
        return Sample, tuple(getattr(self, field.name) for field in fields(self))

    def take(self, rows: Ints | Bools) -> Sample:
        former = None if self.former is None else self.former[rows]
        inferred = None if self.inferred is None else self.inferred[rows]
        features, groups = self.features.take(rows), self.groups.take(rows)
        return Sample(features, self.outcomes[rows], groups, former, inferred=inferred)

    @property
    def taught(self) -> Sample:
        """These rows as they train and choose a model: inferred labels stand as outcomes.

        No figure that is shown or certified may be counted on them.
        """
        if self.inferred is None:
            return self
        return replace(self, outcomes=self.inferred, inferred=None)

    def labelled(self) -> Sample:
        """The rows that have a label to train on, known or inferred."""
        if self.is_labelled.all():
            return self
        return replace(self.taught.take(self.taught.is_labelled), everyone=self)

    @cached_property
    def labels(self) -> Bools:
        """Whether each row is known to have the favourable outcome."""
        return np.asarray(self.outcomes == 1)

    @property
    def is_labelled(self) -> Bools:
        return np.asarray(self.outcomes != NO_OUTCOME)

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


def known_outcomes(samples: Sequence[Sample]) -> tuple[Bools, Bools, Floats]:
    """Which of the samples' rows, end to end, have a label; and those labels and weights.

    Inferred labels are among them, so they serve only to fit and to choose.
    """
    samples = [rows.taught for rows in samples]
    known = np.concatenate([rows.is_labelled for rows in samples])
    labels = np.concatenate([rows.labels for rows in samples])
    weights = np.concatenate([rows.row_weights for rows in samples])
    return known, labels[known], weights[known]
