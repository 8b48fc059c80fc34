"""What workers do: fit and measure a trial, or refit candidates on all development rows."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import TrialError
from ..fairness.counts import Counts, count
from ..fairness.limits import measure, worst_gap
from ..fairness.power import log_chance, log_chance_of_keeping
from ..fairness.rates import divide
from ..learners.merging import in_points, merged
from ..learners.space import Params
from ..methods.adjusted import TIERS
from ..methods.families import Family
from ..methods.goal import CARD
from ..methods.sample import Sample
from ..methods.table import METHODS
from ..model import file
from ..model.rules import Rule
from .candidates import KEPT_GAIN, Candidate, Served, Trial, best_feasible
from .cross_validation import Measured, cross_validate, rule_of
from .problem import Problem


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trial, with what only its own process could give. No store keeps the rules."""

    trial: Trial
    fold_counts: Sequence[Counts] = ()  # of its best feasible candidate, to be logged
    fold_models: Sequence[bytes] = ()  # the same
    histories: Sequence[Mapping[str, Sequence[float]]] = ()
    families: Sequence[Family] = ()
    rules: Mapping[str, Sequence[Rule]] = field(default_factory=dict)  # by candidate, then fold


def fit_trial(
    problem: Problem, method: str, number: int, params: Params, logged: bool = True
) -> Fitted:
    started = time.perf_counter()
    try:
        fitted = _fit_trial(problem, method, number, params, logged)
    except Exception as error:  # one bad setting must not cost the whole study
        reason = str(error) if isinstance(error, TrialError) else f"{type(error).__name__}: {error}"
        fitted = Fitted(Trial(method, number, params, (), 0.0, reason))
    return replace(fitted, trial=replace(fitted.trial, seconds=time.perf_counter() - started))


def _fit_trial(problem: Problem, name: str, number: int, params: Params, logged: bool) -> Fitted:
    method = METHODS[name]
    fits, families, choices = cross_validate(method, problem.folds, params, problem.goal)
    measured = {
        candidate_of(problem, name, number, each): each
        for each in choices
        if each.counts.overall.sum(axis=0).all()
    }
    if not measured:
        raise TrialError("It collapsed: everyone gets the same answer.")
    best = measured[best_feasible(list(measured))]
    tiers = tuple(best.choice.setting.get(TIERS, ()))
    return Fitted(
        Trial(name, number, params, tuple(measured), 0.0),
        best.fold_counts,
        [file.dumps(problem.model(name, rule, tiers=tiers)) for rule in best.rules]
        if logged
        else (),
        [method.history(fit) for fit in fits],
        families,
        {candidate.name: each.rules for candidate, each in measured.items()},
    )


def candidate_of(problem: Problem, method: str, number: int, measured: Measured) -> Candidate:
    goal, counts, rule = problem.goal, measured.counts, measured.rules[0]
    objective, (hits, sizes) = goal.objective, goal.constraints.tally(counts)
    is_card = measured.params.get("learner") == CARD and in_points(rule) is not None
    bars = {
        "it is no scorecard": goal.learners == (CARD,) and not is_card,
        "its method was not asked for": method not in problem.methods,
        "it reads the group": rule.reads_group and not goal.may_read_group,
        "it is randomised": rule.randomised and not problem.allow_randomised,
        "it does not clearly beat a constant answer": not objective.beats_constant(counts),
        "tied scores keep it from that share": not objective.approves_its_share(counts),
    }
    pairs = goal.constraints
    seen = pairs.allowing(pairs.allowed - pairs.doubt(counts)), divide(hits, sizes)
    return Candidate(
        method=method,
        trial=number,
        params=measured.params,
        name=measured.choice.name,
        setting=measured.choice.setting,
        counts=counts,
        reads_group=rule.reads_group,
        estimates_group=rule.estimates_group,
        randomised=rule.randomised,
        loss=objective.loss(counts),
        gain=objective.gain(counts),
        gap=worst_gap(goal.limits, counts),
        feasible=all(limit.admits(measure(limit.metric, counts)) for limit in goal.limits),
        log_chance=log_chance_of_keeping(*seen, sizes)
        if goal.cross_fitted
        else log_chance(*seen, sizes * goal.held_out_share, problem.confidence, sizes),
        barred=next((reason for reason, applies in bars.items() if applies), None),
        fold_losses=[objective.loss(own) for own in measured.fold_counts],
        resolution=objective.resolution(counts),
        is_card=is_card,
        changed=_changed(problem, measured) if goal.renews else 0.0,
    )


def _changed(problem: Problem, measured: Measured) -> float:
    sides = zip(measured.margins, problem.held_out, strict=True)
    changed = [(own >= 0) != (rows.former >= 0) for own, rows in sides if rows.former is not None]
    return round(float(np.concatenate(changed).mean()), 3)


def refit_sound(problem: Problem, candidates: Sequence[Candidate]) -> list[Served | None]:
    """The rules of one trial's candidates; None for one whose refit failed or collapsed."""
    first, objective = candidates[0], problem.goal.objective
    rules = refit(problem, first.method, first.params, [c.setting for c in candidates])
    if not rules:
        return [None] * len(candidates)
    rows = _enough_to_see(min(candidate.gain for candidate in candidates), problem)

    def keeps_gain(candidate: Candidate, rule: Rule) -> bool:
        counts = count(rows.outcomes, rule.margin(rows.inputs) >= 0, rows.groups)
        return objective.gain(counts) >= KEPT_GAIN * candidate.gain

    def served(candidate: Candidate, rule: Rule) -> Served:
        inputs = (problem.sample.everyone or problem.sample).inputs
        rounded = in_points(rule, candidate.tiers, inputs) if candidate.is_card else None
        return Served(*rounded or (merged(rule), candidate.tiers))

    return [
        served(candidate, rule) if candidate.barred or keeps_gain(candidate, rule) else None
        for candidate, rule in zip(candidates, rules, strict=True)
    ]


def _enough_to_see(gain: float, problem: Problem) -> Sample:
    """Rows on which a collapse is five standard errors, since scoring all can outlast the fit."""
    rows = problem.sample
    weights = np.square(problem.goal.objective.weights(float(rows.labels.mean())))
    variance = float((weights[rows.labels * 1] * rows.row_weights**2).mean())  # at most, of a gain
    if len(rows) * (error := (1 - KEPT_GAIN) * gain / 5) ** 2 <= variance:
        return rows
    return rows.take(np.random.default_rng(0).permutation(len(rows))[: int(variance / error**2)])


def refit(problem: Problem, name: str, params: Params, settings: Sequence[Params]) -> list[Rule]:
    """The rules of one trial's candidates, from one fit on all rows; none if it fails."""
    method, sample, goal = METHODS[name], problem.sample, problem.goal
    try:
        fit = method.fit(sample, params, goal)
        return [rule_of(method, params, fit, sample, setting, goal) for setting in settings]
    except Exception:  # another candidate takes its place, where an error would cost the search
        return []
