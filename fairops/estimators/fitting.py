"""The ways to a model: `tune`'s choice and certificate, a paper's single fit, or a lottery."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..errors import NoModelError, TrialError
from ..evidence.certificate import Certificate
from ..fairness.counts import count
from ..fairness.metrics import summarise
from ..learners.points import in_points
from ..learners.space import Params
from ..methods import reductions
from ..methods.decoupled import cross_validate_thresholds
from ..methods.goal import CARD
from ..methods.table import METHODS
from ..model.model import Model
from ..model.rules import Rule
from ..population.dataset import Dataset
from ..selection.candidates import Served, Trial
from ..selection.conclusion import conclude
from ..selection.cross_validation import Measured
from ..selection.ensembles import Ensemble
from ..selection.findings import Findings
from ..selection.in_process import select
from ..selection.plan import Plan
from ..selection.problem import Problem
from ..selection.shortlist import Point, Shortlist
from ..selection.trials import candidate_of, fit_trial


class Chosen(NamedTuple):
    """What a fit gives an estimator. A single fit has no certificate."""

    model: Model
    params: Params
    history: Mapping[str, Sequence[float]]
    held_out: dict[str, float] | None = None
    certificate: Certificate | None = None


def certified(dataset: Dataset, settings: Settings, grid: Mapping[str, Sequence[Params]]) -> Chosen:
    """The model that `tune` would choose among the trials of `grid`, with its certificate."""
    return _chosen(select(dataset, settings, grid))


def certified_lottery(dataset: Dataset, settings: Settings, params: Params) -> Chosen:
    """Agarwal et al.'s randomised classifier, tested once on the sealed rows.

    It has no score to adjust, so it is the paper's own fit, aimed well inside the limits.
    """
    problem, method = Problem.of(dataset, settings, Plan.of(settings)), reductions.Reductions()
    samples = [problem.sample, *problem.route.training]
    with threadpool_limits(1):
        baseline = fit_trial(problem, "baseline", 0, params, logged=False)
        if baseline.trial.failure:
            raise NoModelError(f"The learner could not be fitted. {baseline.trial.failure}")
        fits = method.fit_folds(samples, params, problem.goal)
        served, *by_fold = map(reductions.randomised, fits, samples)
        _require_gain(problem, served)
        trial = Trial(method.name, 0, params, (), 0.0)
        measured = Measured.of(by_fold, problem.held_out)
        candidate = candidate_of(problem, trial, "randomised", np.zeros(0), measured)
        point = Point(candidate, Served(served, ()), measured, fits[0].history)
        shortlist = Shortlist([point], Point.unadjusted(Ensemble([baseline], problem)))
    trials = [baseline.trial, replace(trial, candidates=(candidate,))]
    return _chosen(conclude(problem, trials, shortlist, dataset, settings, looks=1))


def _chosen(findings: Findings) -> Chosen:
    held_out = summarise(findings.chosen.counts)
    return Chosen(
        findings.model, findings.chosen.params, findings.history, held_out, findings.certificate
    )


def single(problem: Problem, grid: Sequence[Params], is_randomised: bool) -> Chosen:
    """The model of the problem's one method, where the limits' values have no part."""
    (name,) = problem.methods
    sample, goal, params = problem.sample, problem.goal, grid[0]
    if name == "decoupled":
        return _least_joint_loss(problem, grid)
    try:
        with threadpool_limits(1):
            fit = METHODS[name].fit(sample, params, goal)
    except TrialError as error:
        raise NoModelError(f"The fit cannot be used. {error}") from None
    rule = reductions.randomised(fit, sample) if is_randomised else fit.rule
    if METHODS[name].mitigates:
        _require_gain(problem, rule)
    elif goal.learners == (CARD,):
        rule, _ = in_points(rule, inputs=sample.inputs)
    return Chosen(problem.model(name, rule).trimmed(), params, fit.history)


def _least_joint_loss(problem: Problem, grid: Sequence[Params]) -> Chosen:
    """Dwork et al.'s choice of the transfer and the thresholds, in which no limit has a part."""
    folds, goal = list(zip(problem.route.training, problem.held_out, strict=True)), problem.goal
    with threadpool_limits(1):
        tried = [
            thresholds
            for params in grid
            for thresholds in cross_validate_thresholds(folds, params, goal)
        ]
        best = min(tried, key=lambda thresholds: thresholds.joint_loss)
        rule = best.fit(problem.sample, goal)
    _require_gain(problem, rule)
    held_out = summarise(best.counts) | {"joint_loss": best.joint_loss}
    return Chosen(problem.model("decoupled", rule).trimmed(), best.params, {}, held_out)


def _require_gain(problem: Problem, rule: Rule) -> None:
    """Refuse a rule that is no better than one answer for all, as too strict a constraint gives."""
    sample = problem.sample
    counts = count(sample.labels, rule.margin(sample.inputs) >= 0, sample.groups)
    if not problem.goal.objective.beats_constant(counts):
        raise NoModelError(
            "The model does not clearly beat a constant answer, even on its training rows. Loosen "
            "the constraint, add features or rows, or try objective='balanced_accuracy'."
        )
