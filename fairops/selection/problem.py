"""The development rows, encoded, with what the user asked of them. No sealed row gets here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..adjustment.bins import is_outdated, with_label_bins
from ..adjustment.route import Route
from ..config.settings import Settings
from ..fairness.counts import count
from ..fairness.objective import Objective
from ..fairness.rates import BASE, Floats, Ints
from ..learners.features import Features
from ..learners.given_score import GivenScore, cut_off_for
from ..learners.scorecard import bins_like
from ..learners.table import fit_learner
from ..methods.goal import Goal
from ..methods.sample import Sample
from ..model.blanks import WorstCase, find_blanks, gaps_of
from ..model.encoder import Encoder
from ..model.model import Direction, Model
from ..model.rules import Rule, Strata, Threshold
from ..model.schema import Schema
from ..model.scorers import Scorer, sigmoid
from ..population.dataset import Dataset
from .directions import declared_directions, find_directions, signs_of
from .plan import Plan
from .shares import keeping_shares
from .unseen import infer_by_fold

_PILOT_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Problem:
    """The folds, the goal and the anchors: all that a worker needs, and is sent once.

    The folds share one encoder and one design, which no label or group enters.
    """

    schema: Schema
    goal: Goal
    route: Route
    encoder: Encoder
    directions: tuple[tuple[str, Direction], ...]
    declared: tuple[str, ...]  # the columns whose direction the user gave
    confidence: float
    methods: tuple[str, ...]  # those whose candidates are eligible
    is_sealed: bool  # whether other rows will test the rule that these rows choose
    unlabelled_odds: tuple[float, ...] = ()  # at which the folds inferred labels, if they did

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        settings: Settings,
        plan: Plan,
        former: Model | None = None,
        in_use: Ints | None = None,
    ) -> Problem:
        """The problem that these settings pose.

        Args:
            former: The model that is being renewed, if the new one may lean on it.
            in_use: Decisions whose shares are to be kept, if not the incumbent's or the score's.
        """
        schema, rows = dataset.schema, dataset.development
        encoder = Encoder.fit(schema.features, rows.typed, rows.people)
        features = Features(encoder.encode(rows.typed), encoder.levels, people=rows.people)
        features = replace(features, given_design=features.design, encoder=encoder)
        former_margins = _development_margins(former, dataset) if former else None
        everyone = Sample(features, rows.outcomes, rows.groups, former_margins)
        with threadpool_limits(1):
            declared = declared_directions(settings, schema)
            inferred = infer_by_fold(_directed(everyone, declared, encoder), dataset, settings)
            if inferred:  # each row as the fold that holds it out infers it
                by_fold = np.array([inference.outcomes for inference in inferred])
                out_of_fold = by_fold[dataset.folds, np.arange(len(everyone))]
                everyone = replace(everyone, inferred=out_of_fold)

            folds = dataset.folds[everyone.taught.is_labelled]
            directions = find_directions(settings, schema, encoder, everyone.labelled(), folds)
            everyone = _directed(everyone, directions, encoder)
            sample = everyone.labelled()
            goal = _goal(sample, encoder, dataset, settings, plan, in_use)

            decided = _as_decided(everyone, dataset, directions, goal)
            if decided is not everyone:
                sample = replace(sample, everyone=decided)
            training, held_out = [], []
            for fold in range(settings.folds):
                # A fold trains only on labels that were inferred without its held-out rows.
                as_inferred = replace(
                    everyone, inferred=inferred[fold].outcomes if inferred else None
                )
                training_rows = as_inferred.take(dataset.folds != fold).labelled()
                training.append(with_label_bins(training_rows, goal))
                held_out.append(decided.take(dataset.folds == fold))
            sample = with_label_bins(sample, goal)
            kept_bins = None
            if former and former.card:
                log_odds = _development_margins(former, dataset, former.calibrated)
                fold_by_fold = log_odds[np.argsort(dataset.folds, kind="stable")]
                if not is_outdated(fold_by_fold, training, held_out, goal):
                    kept_bins = bins_like(former, encoder)
            route = Route.of(sample, training, held_out, goal, settings.free, kept_bins)
        return cls(
            schema=schema,
            goal=goal,
            route=route,
            encoder=encoder,
            directions=tuple(directions.items()),
            declared=tuple(declared),
            confidence=settings.confidence,
            methods=plan.methods,
            is_sealed=dataset.evidence == "sealed",
            unlabelled_odds=tuple(sorted({inference.odds for inference in inferred})),
        )

    @property
    def sample(self) -> Sample:
        return self.route.sample

    @property
    def held_out(self) -> Sequence[Sample]:
        return self.route.held_out

    def model(
        self, method: str, rule: Rule, calibrated: Rule | None = None, tiers: tuple[float, ...] = ()
    ) -> Model:
        """The model that decides raw rows by this rule."""
        return Model(
            method,
            self.schema,
            self.encoder,
            rule,
            calibrated,
            self.directions,
            tiers,
            worst_blanks=True,
        )


def _directed(sample: Sample, directions: Mapping[str, Direction], encoder: Encoder) -> Sample:
    features = replace(sample.features, directions=signs_of(directions, encoder))
    return replace(sample, features=features)


def _as_decided(
    everyone: Sample, dataset: Dataset, directions: Mapping[str, Direction], goal: Goal
) -> Sample:
    """The development rows as a model will decide them, with unlearnt blanks at the worst.

    No rule exists yet, so a pilot fit says what is worst. Training keeps the median there, since a
    few extreme values would bend a fit.
    """
    schema, encoder = dataset.schema, everyone.features.encoder
    assert encoder is not None
    blanks = find_blanks(gaps_of(schema, encoder), dataset.development.typed)
    if not blanks:
        return everyone
    worst = WorstCase(Threshold(_pilot(everyone.labelled(), goal)), schema, encoder, directions)
    matrix = worst.of(everyone.inputs, blanks).matrix
    return replace(everyone, features=replace(everyone.features, matrix=matrix))


def _pilot(sample: Sample, goal: Goal) -> Scorer:
    """A quick fit with no limit, for choices that must be made before any trial."""
    return fit_learner(goal.task(_pilot_rows(sample)), goal.default_learner("lightgbm"))


def _pilot_rows(sample: Sample) -> Sample:
    return sample.take(np.random.default_rng(0).permutation(len(sample))[:_PILOT_ROWS])


def _development_margins(model: Model, dataset: Dataset, rule: Rule | None = None) -> Floats:
    """The development rows' margins, under the model's decisions or another of its rules."""
    rows = dataset.table.iloc[dataset.development.positions]
    return (rule or model.rule).margin(model.inputs(rows))


def _strata(schema: Schema, encoder: Encoder) -> Strata | None:
    """Where a rule finds each row's stratum in the encoded matrix; None without `--within`."""
    if schema.strata is None:
        return None
    (column,) = schema.strata.columns
    position = [feature.column for feature in encoder.features].index(column)
    codes = schema.strata.assign({column: list(encoder.features[position].categories)})
    no_stratum = len(schema.strata.names)
    of_rare_values = no_stratum - 1 if schema.strata.pooled else no_stratum
    return Strata(position, (of_rare_values, *np.where(codes < 0, no_stratum, codes).tolist()))


def _given_score(everyone: Sample, encoder: Encoder, settings: Settings) -> GivenScore:
    position = [feature.column for feature in encoder.features].index(str(settings.adjust))
    scores, cut_off = everyone.features.matrix[:, position], settings.cutoff
    if cut_off is None:
        share = settings.approve[-1]
        cut_off = cut_off_for(scores, everyone.row_weights, share, settings.lower_is_better)
    return GivenScore.of(scores, position, cut_off, settings.lower_is_better)


def _goal(
    sample: Sample,
    encoder: Encoder,
    dataset: Dataset,
    settings: Settings,
    plan: Plan,
    in_use: Ints | None,
) -> Goal:
    everyone = sample.everyone or sample
    label_rate = float(BASE.of(dataset.development.truth.overall))
    objective = Objective.choose(settings.objective, settings.cost_ratio, label_rate)
    shares = settings.approve
    has_floor = not all(limit.compares_groups for limit in settings.limits)
    goal = Goal(
        limits=settings.limits,
        objective=replace(
            objective,
            approve=shares[-1] if shares else None,
            tiers=shares[:-1],
            constant_is_no_rival=has_floor or bool(dataset.unlike),
        ),
        truth=dataset.development.truth,
        held_out_rows=len(dataset.held_out),
        learners=plan.learners,
        may_read_group=settings.allow_sensitive_at_predict,
        seed=settings.seed,
        device=plan.device,
        strata=_strata(dataset.schema, encoder),
        renews=sample.former is not None,
        score=_given_score(everyone, encoder, settings) if settings.adjust else None,
    )
    if goal.score:
        in_use = (goal.score.rule.margin(everyone.inputs) >= 0).astype(np.int8)
    elif dataset.development.incumbent is not None:
        in_use = dataset.development.incumbent
    if in_use is not None and not shares and objective.needs_outcomes:
        goal = keeping_shares(goal, everyone, in_use)
    approve = goal.objective.approve
    if approve is None and objective.needs_outcomes:
        return goal
    # The methods must train near the cut-off that will decide, so a pilot fit says where it is.
    rows = _pilot_rows(everyone)
    chances = sigmoid(_pilot(sample, goal).raw(rows.features.matrix)[:, 0])
    approve = approve or _most_approved(chances, rows, goal)
    cut = np.quantile(chances, 1 - approve, weights=rows.row_weights, method="inverted_cdf")
    return replace(goal, approve_from=float(np.clip(cut, 0.01, 0.99)))


def _most_approved(chances: Floats, rows: Sample, goal: Goal) -> float:
    """About the largest share that keeps the limits on the rates themselves, else the nearest."""
    floors = tuple(limit for limit in goal.limits if not limit.compares_groups)
    pairs = replace(goal, limits=floors).constraints

    def excess(share: float) -> float:
        counts = count(rows.outcomes, chances >= np.quantile(chances, 1 - share), rows.groups)
        return float(np.nan_to_num(pairs.excess(pairs.rates(counts)).max(initial=0), nan=np.inf))

    return float(min(np.linspace(0.95, 0.05, 19), key=excess))
