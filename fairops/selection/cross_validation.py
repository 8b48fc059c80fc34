"""The one cross-validation: a family's rules, each with its held-out scores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..adjustment.scores import HeldOutScores
from ..errors import TrialError
from ..fairness.counts import Counts, count
from ..fairness.rates import Floats
from ..methods.sample import Sample
from ..model.model import passes
from ..model.rules import Rule
from ..population.split import deal_folds

UNADJUSTED = "unadjusted"
# A trial's candidates only trace the front. The chosen rule's margin is set afterwards.
CAUTIONS = (-8.0, -4.0, -1.5, 0.0, 1.0, 2.2, 3.5, 7.5)
_MOST_ROWS = 50_000  # which place a candidate on the front closely enough


@dataclass(frozen=True, eq=False)
class Measured:
    """One rule in every fold, with what it gives on each fold's held-out rows.

    Each sequence but `tiers` has an entry for each fold.
    """

    rules: Sequence[Rule]
    tiers: tuple[float, ...]
    margins: Sequence[Floats]  # of the held-out rows
    fold_counts: Sequence[Counts]
    taught_counts: Counts  # of all the folds, with any inferred labels: only to choose by

    @classmethod
    def of(
        cls, rules: Sequence[Rule], held_out: Sequence[Sample], tiers: tuple[float, ...] = ()
    ) -> Measured:
        margins = [rule.margin(rows.inputs) for rule, rows in zip(rules, held_out, strict=True)]
        if not all(np.isfinite(margin).all() for margin in margins):
            raise TrialError("It diverged: some scores are not finite.")

        def by_fold(samples: Sequence[Sample]) -> list[Counts]:
            return [
                count(rows.outcomes, passes(margin, tiers), rows.groups)
                for margin, rows in zip(margins, samples, strict=True)
            ]

        counts = taught = by_fold(held_out)
        if held_out[0].inferred is not None:
            taught = by_fold([rows.taught for rows in held_out])
        return cls(rules, tiers, margins, counts, sum(taught[1:], taught[0]))

    @property
    def counts(self) -> Counts:
        return sum(self.fold_counts[1:], self.fold_counts[0])


def make_folds(sample: Sample, number: int, seed: int) -> list[tuple[Sample, Sample]]:
    """Each fold's training rows and its held-out rows, for a sample that has no folds yet."""
    fold = deal_folds(sample.labels, sample.groups, number, seed)
    return [(sample.take(fold != k), sample.take(fold == k)) for k in range(number)]


def trace_front(scores: HeldOutScores, cautions: Sequence[float]) -> Iterator[tuple[str, Floats]]:
    """The name and the weights of the unadjusted rule, and of a rule for each caution."""
    goal, rows = scores.goal, len(scores.outcomes)
    used = np.arange(0, rows, math.ceil(rows / _MOST_ROWS))
    scores, share = scores.take(used), len(used) / rows
    weights = unadjusted = scores.unadjusted()
    yield UNADJUSTED, weights
    previous = None
    for caution in cautions:
        counts = scores.counts(weights)
        aim = goal.aim_from(caution, counts, share)
        repeats = previous is not None and np.allclose(aim.allowed, previous.allowed, atol=1e-4)
        is_kept = weights is unadjusted and (aim.excess(aim.rates(counts)) <= 0).all()
        if repeats or (is_kept and goal.objective.needs_outcomes):
            continue
        previous, weights = aim, scores.solve(aim, weights)
        yield f"caution {caution:g}", weights
