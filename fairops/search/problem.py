"""The development rows, encoded, with what the user asked of them. No sealed row gets here."""

from __future__ import annotations

from dataclasses import dataclass

from ..data.dataset import Rows
from ..fairness.counts import Ints, count
from ..fairness.objective import Objective
from ..methods.goal import Goal
from ..methods.sample import Features, Sample
from ..model.encoder import Encoder
from ..model.schema import Schema
from ..settings import Settings
from .plan import Plan


@dataclass(frozen=True, eq=False)
class Fold:
    encoder: Encoder  # fitted on `train` alone
    train: Sample
    held_out: Sample


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a worker needs. It is sent to each once."""

    schema: Schema
    goal: Goal
    folds: tuple[Fold, ...]
    encoder: Encoder  # of all development rows, for the ladder
    sample: Sample
    confidence: float
    methods: tuple[str, ...]  # those whose candidates are eligible
    allow_randomised: bool

    @classmethod
    def of(
        cls,
        schema: Schema,
        rows: Rows,
        folds: Ints,
        sealed_rows: int,
        settings: Settings,
        plan: Plan,
    ) -> Problem:
        def fold(number: int) -> Fold:
            train, held_out = rows.take(folds != number), rows.take(folds == number)
            encoder = Encoder.fit(schema.features, train.typed)
            return Fold(encoder, _encoded(train, encoder), _encoded(held_out, encoder))

        share = float(rows.labels.mean())
        goal = Goal(
            limits=settings.limits,
            objective=Objective.choose(settings.objective, settings.cost_ratio, share),
            truth=count(rows.labels, rows.labels, rows.groups),
            sealed_rows=sealed_rows,
            learners=plan.learners,
            may_read_group=settings.allow_sensitive_at_predict,
            seed=settings.seed,
            device=plan.device,
        )
        encoder = Encoder.fit(schema.features, rows.typed)
        return cls(
            schema,
            goal,
            tuple(fold(number) for number in range(settings.folds)),
            encoder,
            _encoded(rows, encoder),
            settings.confidence,
            plan.methods,
            settings.allow_randomised,
        )


def _encoded(rows: Rows, encoder: Encoder) -> Sample:
    return Sample(Features(encoder.encode(rows.typed), encoder.levels), rows.labels, rows.groups)
