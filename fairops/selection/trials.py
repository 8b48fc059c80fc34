"""What workers do: fit a trial on every fold, and measure its candidates."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..adjustment.families import Blends, Family
from ..adjustment.scores import HeldOutScores
from ..errors import TrialError
from ..fairness.counts import Counts
from ..fairness.limits import measure, worst_gap
from ..fairness.rates import Floats
from ..learners.space import Params
from ..methods.goal import CARD
from ..methods.table import METHODS
from ..model import file
from .candidates import TIERS, UNASKED, WEIGHTS, Candidate, Trial, best_feasible
from .cross_validation import CAUTIONS, Measured, trace_front
from .problem import Problem


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trial with its fold models, which stay in memory: no study stores them."""

    trial: Trial
    fold_counts: Sequence[Counts] = ()  # of its best feasible candidate, to be logged
    fold_models: Sequence[bytes] = ()  # the same
    histories: Sequence[Mapping[str, Sequence[float]]] = ()
    families: Sequence[Family] = ()


def fit_trial(
    problem: Problem, method: str, number: int, params: Params, logged: bool = True
) -> Fitted:
    """Fit one setting on every fold. An error gives a failed trial, and is not raised.

    Args:
        logged: Whether to serialise the fold models, for the trial's run in MLflow.
    """
    started, trial = time.perf_counter(), Trial(method, number, params, (), 0.0)
    try:
        fitted = _fit_trial(problem, trial, logged)
    except Exception as error:  # one bad setting must not cost the whole study
        reason = str(error) if isinstance(error, TrialError) else f"{type(error).__name__}: {error}"
        fitted = Fitted(replace(trial, failure=reason))
    return replace(fitted, trial=replace(fitted.trial, seconds=time.perf_counter() - started))


def _fit_trial(problem: Problem, trial: Trial, logged: bool) -> Fitted:
    method, route, goal = METHODS[trial.method], problem.route, problem.goal
    fits = route.fit(method, trial.params, goal)
    families: Sequence[Family] = [Blends(fit.plain) for fit in fits]
    if method.mitigates:
        families = route.families(fits)
    scores = HeldOutScores.of([families], route.held_out, goal)
    by_candidate = {}
    for name, weights in trace_front(scores, CAUTIONS if method.mitigates else ()):
        rules = [family.rule_in(goal.strata, weights) for family in families]
        measured = Measured.of(rules, route.held_out, scores.tiers(weights))
        gives_both_answers = measured.counts.overall.sum(axis=0).all()
        if gives_both_answers:
            by_candidate[candidate_of(problem, trial, name, weights, measured)] = measured
    if not by_candidate:
        raise TrialError("It collapsed: everyone gets the same answer.")
    best = by_candidate[best_feasible(list(by_candidate))]
    models = (problem.model(trial.method, rule, tiers=best.tiers) for rule in best.rules)
    return Fitted(
        replace(trial, candidates=tuple(by_candidate)),
        best.fold_counts,
        list(map(file.dumps, models)) if logged else (),
        [fit.history for fit in fits],
        families,
    )


def candidate_of(
    problem: Problem, trial: Trial, name: str, weights: Floats, measured: Measured
) -> Candidate:
    """The record of one measured rule: its loss, its gap, and why it is barred, if it is."""
    goal, counts, reads_group = problem.goal, measured.counts, measured.rules[0].reads_group
    objective, taught = goal.objective, measured.taught_counts
    is_one_scorer = not METHODS[trial.method].leans and not reads_group
    is_card = is_one_scorer and trial.params.get("learner") == CARD
    bars = {
        "it is no scorecard": goal.learners == (CARD,) and not is_card,
        UNASKED: trial.method not in problem.methods,
        "it reads the group": reads_group and not goal.may_read_group,
        "it does not clearly beat a constant answer": not objective.beats_constant(taught),
    }
    setting: Params = {WEIGHTS: weights.tolist()}
    if measured.tiers:
        setting = {**setting, TIERS: list(measured.tiers)}
    return Candidate(
        method=trial.method,
        trial=trial.number,
        params=trial.params,
        name=name,
        setting=setting,
        counts=counts,
        reads_group=reads_group,
        loss=objective.loss(taught),
        gain=objective.gain(taught),
        gap=worst_gap(goal.limits, counts),
        feasible=all(limit.admits(measure(limit.metric, counts)) for limit in goal.limits),
        barred=next((reason for reason, applies in bars.items() if applies), None),
        fold_losses=list(map(objective.loss, measured.fold_counts)),
        resolution=objective.resolution(taught),
        is_card=is_card,
        changed=_changed(problem, measured) if goal.renews else 0.0,
    )


def _changed(problem: Problem, measured: Measured) -> float:
    """The share of held-out decisions that differ from the renewed model's."""
    sides = zip(measured.margins, problem.held_out, strict=True)
    changed = [(new >= 0) != (rows.former >= 0) for new, rows in sides if rows.former is not None]
    return round(float(np.concatenate(changed).mean()), 3)
