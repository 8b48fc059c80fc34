"""The development rows, encoded, with what the user asked of them. No sealed row gets here."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.objective import Objective
from ..learners.features import Features
from ..learners.table import fit_learner
from ..methods.goal import SHORT_SWEEP, Goal
from ..methods.sample import Sample
from ..model.encoder import Encoder
from ..model.model import Direction, Model
from ..model.rules import Rule
from ..model.schema import Schema
from ..model.scorers import sigmoid
from ..population.dataset import Dataset, Rows
from .cross_validation import Fold
from .directions import find_directions, signs_of
from .plan import Plan

_PILOT_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a worker needs. It is sent to each once.

    The folds share one encoder and one design, which no label or group enters.
    """

    schema: Schema
    goal: Goal
    folds: tuple[Fold, ...]
    encoder: Encoder
    sample: Sample
    directions: tuple[tuple[str, Direction], ...]
    confidence: float
    methods: tuple[str, ...]  # those whose candidates are eligible
    allow_randomised: bool

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings, plan: Plan) -> Problem:
        schema, rows = dataset.schema, dataset.development
        encoder = Encoder.fit(schema.features, rows.typed, rows.people)
        features = Features(encoder.encode(rows.typed), encoder.levels, people=rows.people)
        features = replace(features, given_design=features.design, encoder=encoder)
        sample = Sample(features, rows.labels, rows.groups)
        with threadpool_limits(1):
            directions = find_directions(settings, schema, encoder, sample, dataset.folds)
            features = replace(features, directions=signs_of(directions, encoder))
            sample = replace(sample, features=features)
            goal = _goal(sample, dataset, settings, plan)
        # If they are the evidence, the held-out rows are one for each person.
        counted = np.arange(len(rows)) if dataset.vouching is None else dataset.vouching
        folds = tuple(
            Fold(sample.take(dataset.folds != k), sample.take(counted[dataset.folds[counted] == k]))
            for k in range(settings.folds)
        )
        return cls(
            schema,
            goal,
            folds,
            encoder,
            sample,
            tuple(directions.items()),
            settings.confidence,
            plan.methods,
            settings.allow_randomised,
        )

    @property
    def held_out(self) -> list[Sample]:
        return [fold.held_out for fold in self.folds]

    def model(self, method: str, rule: Rule, calibrated: Rule | None = None) -> Model:
        return Model(method, self.schema, self.encoder, rule, calibrated, self.directions)


def _goal(sample: Sample, dataset: Dataset, settings: Settings, plan: Plan) -> Goal:
    share = float(np.average(sample.labels, weights=sample.row_weights))
    objective = Objective.choose(settings.objective, settings.cost_ratio, share)
    approve = settings.approve or _incumbent_share(dataset.development)
    goal = Goal(
        limits=settings.limits,
        objective=replace(objective, approve=approve),
        truth=Goal.truth_of(sample),
        held_out_rows=len(dataset.held_out),
        learners=plan.learners,
        may_read_group=settings.allow_sensitive_at_predict,
        seed=settings.seed,
        device=plan.device,
        directed=bool(sample.features.directed),
    )
    if dataset.evidence == "cross-fitted":
        goal = replace(goal, cross_fitted=True, cautions=SHORT_SWEEP)
    if approve is None:
        return goal
    # The methods must train near the cut-off that will decide, so a pilot fit says where it is.
    pilot = sample.take(np.random.default_rng(0).permutation(len(sample))[:_PILOT_ROWS])
    scorer = fit_learner(goal.task(pilot), goal.default_learner("lightgbm"))
    chances = sigmoid(scorer.raw(pilot.features.matrix)[:, 0])
    cut = np.quantile(chances, 1 - approve, weights=pilot.row_weights, method="inverted_cdf")
    return replace(goal, approve_from=float(np.clip(cut, 0.01, 0.99)))


def _incumbent_share(rows: Rows) -> float | None:
    if rows.incumbent is None:
        return None
    decided = rows.take(rows.incumbent >= 0)
    approved = rows.incumbent[rows.incumbent >= 0] == 1
    if approved.all() or not approved.any():
        raise InputError(
            "The incumbent gives everyone the same decision, so there is no approval rate to "
            "match. Check --cutoff, or give one with --approve."
        )
    return float(np.average(approved, weights=decided.groups.weights))
