"""What workers do: fit and measure a trial, or refit candidates on all development rows."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import TrialError
from ..fairness.counts import Counts, count, divide
from ..fairness.limits import measure, worst_gap
from ..fairness.power import log_chance
from ..methods.base import Choice, Params
from ..methods.sample import Sample
from ..methods.table import METHODS
from ..model import file
from ..model.model import Model
from ..model.rules import Rule
from .candidates import KEPT_GAIN, Candidate, Trial, best_feasible
from .cross_validation import cross_validate
from .problem import Problem


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trial, with what is logged of its best feasible candidate in each fold."""

    trial: Trial
    fold_counts: Sequence[Counts] = ()
    fold_models: Sequence[bytes] = ()
    histories: Sequence[Mapping[str, Sequence[float]]] = field(default_factory=list)


def fit_trial(problem: Problem, method: str, number: int, params: Params) -> Fitted:
    started = time.perf_counter()
    try:
        return _fit_trial(problem, method, number, params, started)
    except Exception as error:  # one bad setting must not cost the whole study
        reason = str(error) if isinstance(error, TrialError) else f"{type(error).__name__}: {error}"
        return Fitted(Trial(method, number, params, (), time.perf_counter() - started, reason))


def _fit_trial(problem: Problem, name: str, number: int, params: Params, started: float) -> Fitted:
    method = METHODS[name]
    fits, choices = cross_validate(method, problem.folds, params, problem.goal)
    measured = {
        _candidate(problem, name, number, params, m.choice, m.rules[0], m.counts): m
        for m in choices
        if m.counts.overall.sum(axis=0).all()
    }
    if not measured:
        raise TrialError("It collapsed: everyone gets the same answer.")
    best = measured[best_feasible(list(measured))]
    trial = Trial(name, number, params, tuple(measured), time.perf_counter() - started)
    models = fold_models(problem, name, best.rules)
    return Fitted(trial, best.fold_counts, models, [method.history(fit) for fit in fits])


def fold_models(problem: Problem, method: str, rules: Sequence[Rule]) -> list[bytes]:
    return [
        file.dumps(Model(method, problem.schema, encoder, rule))
        for encoder, rule in zip(problem.fold_encoders, rules, strict=True)
    ]


def _candidate(
    problem: Problem,
    method: str,
    number: int,
    params: Params,
    choice: Choice,
    rule: Rule,
    counts: Counts,
) -> Candidate:
    goal = problem.goal
    hits, sizes = goal.constraints.tally(counts)
    bars = {
        "its method was not asked for": method not in problem.methods,
        "it reads the group": rule.reads_group and not goal.may_read_group,
        "it is randomised": rule.randomised and not problem.allow_randomised,
        "it does not clearly beat a constant answer": not goal.objective.beats_constant(counts),
    }
    return Candidate(
        method=method,
        trial=number,
        params=params,
        name=choice.name,
        setting=choice.setting,
        counts=counts,
        reads_group=rule.reads_group,
        estimates_group=rule.estimates_group,
        randomised=rule.randomised,
        loss=goal.objective.loss(counts),
        gain=goal.objective.gain(counts),
        gap=worst_gap(goal.limits, counts),
        feasible=all(limit.admits(measure(limit.metric, counts)) for limit in goal.limits),
        log_chance=log_chance(
            goal.constraints, divide(hits, sizes), goal.sealed_sizes, problem.confidence, sizes
        ),
        barred=next((reason for reason, applies in bars.items() if applies), None),
    )


def refit_sound(problem: Problem, candidates: Sequence[Candidate]) -> list[Model | None]:
    """The models of one trial's candidates; None for one whose refit failed or collapsed."""
    first, objective = candidates[0], problem.goal.objective
    models = refit(problem, first.method, first.params, [c.setting for c in candidates])
    if not models:
        return [None] * len(candidates)
    rows = _enough_to_see(min(candidate.gain for candidate in candidates), problem)

    def keeps_gain(candidate: Candidate, model: Model) -> bool:
        counts = count(rows.labels, model.score(rows.inputs) >= 0.5, rows.groups)
        return objective.gain(counts) >= KEPT_GAIN * candidate.gain

    return [
        model if candidate.barred or keeps_gain(candidate, model) else None
        for candidate, model in zip(candidates, models, strict=True)
    ]


def _enough_to_see(gain: float, problem: Problem) -> Sample:
    """Rows on which a collapse is five standard errors, since scoring all can outlast the fit."""
    rows = problem.sample
    weights = np.square(problem.goal.objective.weights(float(rows.labels.mean())))
    variance = float(weights[rows.labels * 1].mean())  # at most, of one row's gain
    if len(rows) * (error := (1 - KEPT_GAIN) * gain / 5) ** 2 <= variance:
        return rows
    return rows.take(np.random.default_rng(0).permutation(len(rows))[: int(variance / error**2)])


def refit(problem: Problem, name: str, params: Params, settings: Sequence[Params]) -> list[Model]:
    """The models of one trial's candidates, from one fit on all rows; none if it fails."""
    method = METHODS[name]
    try:
        fit = method.fit(problem.sample, params, problem.goal)
    except TrialError:
        return []
    rules = [method.rule(fit, setting, problem.goal) for setting in settings]
    return [Model(name, problem.schema, problem.encoder, rule) for rule in rules]
