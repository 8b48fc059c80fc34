"""The development rows, encoded, with what the user asked of them. No sealed row gets here."""

from __future__ import annotations

from dataclasses import dataclass

from ..config.settings import Settings
from ..data.dataset import Dataset, Rows
from ..fairness.counts import count
from ..fairness.objective import Objective
from ..methods.goal import Goal
from ..methods.sample import Features, Sample
from ..model.encoder import Encoder
from ..model.schema import Schema
from .cross_validation import Fold
from .plan import Plan


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a worker needs. It is sent to each once."""

    schema: Schema
    goal: Goal
    folds: tuple[Fold, ...]
    fold_encoders: tuple[Encoder, ...]
    encoder: Encoder  # of all development rows, for the ladder
    sample: Sample
    confidence: float
    methods: tuple[str, ...]  # those whose candidates are eligible
    allow_randomised: bool

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings, plan: Plan) -> Problem:
        schema, rows, folds = dataset.schema, dataset.development, dataset.folds

        def fold(number: int) -> tuple[Encoder, Fold]:
            train, held_out = rows.take(folds != number), rows.take(folds == number)
            encoder = Encoder.fit(schema.features, train.typed, train.people)
            return encoder, Fold(_encoded(train, encoder), _encoded(held_out, encoder))

        share = float(rows.labels.mean())
        goal = Goal(
            limits=settings.limits,
            objective=Objective.choose(settings.objective, settings.cost_ratio, share),
            truth=count(rows.labels, rows.labels, rows.groups),
            sealed_rows=len(dataset.held_out),
            learners=plan.learners,
            may_read_group=settings.allow_sensitive_at_predict,
            seed=settings.seed,
            device=plan.device,
        )
        encoder = Encoder.fit(schema.features, rows.typed, rows.people)
        encoders, made = zip(*map(fold, range(settings.folds)), strict=True)
        return cls(
            schema,
            goal,
            made,
            encoders,
            encoder,
            _encoded(rows, encoder),
            settings.confidence,
            plan.methods,
            settings.allow_randomised,
        )


def _encoded(rows: Rows, encoder: Encoder) -> Sample:
    features = Features(encoder.encode(rows.typed), encoder.levels, people=rows.people)
    return Sample(features, rows.labels, rows.groups)
