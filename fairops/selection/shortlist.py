"""All that is decided before the verdict: what either kind of evidence hands to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..evidence.cross_fitted import CrossFitted
from ..fairness.counts import Floats
from ..learners.calibration import platt
from ..model.rules import Blend, Rule
from .candidates import Candidate
from .cross_validation import Measured
from .ladder import Ladder
from .problem import Problem


@dataclass(frozen=True, eq=False)
class Shortlist:
    ladder: Ladder  # if cross-fitted it has no rungs, and its fallback is the chosen rule
    rules: Mapping[Candidate, Rule]  # of the ladder's members, as they would be served
    measured: Mapping[Candidate, Measured]  # the same, out of fold
    histories: Mapping[Candidate, Mapping[str, Sequence[float]]]
    cross_fitted: CrossFitted | None = None
    loss_optimism: float = 0.0

    def calibrated(self, problem: Problem) -> tuple[Rule, Floats]:
        """The unconstrained rule scaled to log-odds, and its out-of-fold values in fold order."""
        free = self.ladder.unconstrained
        margins = np.concatenate(self.measured[free].margins)
        labels = np.concatenate([rows.labels for rows in problem.held_out])
        weights = np.concatenate([rows.row_weights for rows in problem.held_out])
        slope, intercept = platt(margins, labels, weights)
        return Blend((self.rules[free],), (slope,), -intercept), slope * margins + intercept
