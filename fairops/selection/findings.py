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
    trials: tuple[Trial, ...]
    front: tuple[Candidate, ...]  # of the eligible candidates, smallest gap first
    ladder: tuple[Rung, ...]  # safest first; empty if cross-fitted
    chosen: Candidate
    unconstrained: Candidate
    without_estimate: Candidate | None  # if `chosen` estimates the group: the best that does not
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
        )

    @property
    def fold_models(self) -> list[bytes]:
        return [file.dumps(model) for model in self.folds]
