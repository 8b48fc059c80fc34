"""What a search and its held-out rows gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..evidence.certificate import Certificate
from ..evidence.incumbent import IncumbentComparison
from ..evidence.renewal import Renewal
from ..fairness.counts import Counts
from ..fairness.rates import Bools, Floats
from ..model import file
from ..model.model import Model
from ..model.points_table import PointsTable
from ..population.dataset import Rows
from .candidates import Candidate, Trial
from .ladder import Rung


class Certified(NamedTuple):
    """A point of the front that may be registered with a certificate of its own."""

    candidate: Candidate
    model: Model
    certificate: Certificate
    counts: Counts
    held_out: HeldOut
    incumbent: IncumbentComparison | None
    adjustment: PointsTable | None = None


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """Each held-out row's answers, from scorers that were not trained on it. Never store these."""

    rows: Rows
    decisions: Bools
    scores: Floats
    probabilities: Floats
    unconstrained_decisions: Bools


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """All that a run found: its trials, the chosen model, and that model's certificate."""

    trials: tuple[Trial, ...]
    front: tuple[Candidate, ...]  # of the eligible candidates, smallest gap first
    ladder: tuple[Rung, ...]  # safest first; empty if cross-fitted
    chosen: Candidate
    unconstrained: Candidate
    model: Model
    certificate: Certificate
    counts: Counts  # the model's on the held-out rows: exact, and so never stored
    unconstrained_counts: Counts
    held_out: HeldOut
    certified: tuple[Certified, ...]  # fairest first; the last is `chosen`
    fold_counts: Sequence[Counts]  # of `chosen`
    folds: Sequence[Model]
    history: Mapping[str, Sequence[float]]  # by iteration, in its first fold
    card_cost: float | None = None  # if `chosen` is no scorecard: the best card's loss less its own
    incumbent: IncumbentComparison | None = None
    renewal: Renewal | None = None
    # The nearest table of points to the model, with each bin's `plain_points` before the
    # adjustment. Both are measured from the average person's. None if no column was moved.
    adjustment: PointsTable | None = None
    in_the_way: tuple[str, ...] = ()  # if not certified: columns that `--free` would have to open

    def __repr__(self) -> str:
        return f"Findings({len(self.trials)} trials, chosen={self.chosen.title!r})"

    def of_point(self, point: Certified) -> Findings:
        """The same findings, had the run chosen this point."""
        return replace(
            self,
            chosen=point.candidate,
            model=point.model,
            certificate=point.certificate,
            counts=point.counts,
            held_out=point.held_out,
            incumbent=point.incumbent,
            adjustment=point.adjustment,
        )

    @property
    def fold_models(self) -> list[bytes]:
        return [file.dumps(model) for model in self.folds]
