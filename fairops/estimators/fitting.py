"""The two ways to a model: `tune`'s choice and certificate, or a paper's single fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from ..config.settings import Settings
from ..errors import NoModelError, TrialError
from ..evidence.certificate import Certificate
from ..fairness.counts import count
from ..fairness.metrics import joint_loss, summarise
from ..learners.merging import in_points
from ..learners.space import Params
from ..methods.goal import CARD
from ..methods.table import METHODS
from ..model.model import Model
from ..population.dataset import Dataset
from ..selection.candidates import Candidate
from ..selection.cross_validation import cross_validate
from ..selection.in_process import select
from ..selection.problem import Problem


class Chosen(NamedTuple):
    model: Model
    params: Params
    history: Mapping[str, Sequence[float]]
    held_out: dict[str, float] | None = None
    certificate: Certificate | None = None


def certified(
    dataset: Dataset,
    settings: Settings,
    grid: Mapping[str, Sequence[Params]],
    among: Callable[[Candidate], bool],
) -> Chosen:
    found = select(dataset, settings, grid, among)
    held_out = summarise(found.chosen.counts)
    return Chosen(found.model, found.chosen.params, found.history, held_out, found.certificate)


def single(problem: Problem, grid: Sequence[Params], setting: Params) -> Chosen:
    """The model of the problem's one method, where the limits' values have no part."""
    if problem.methods == ("decoupled",):
        return _least_joint_loss(problem, grid)
    return _fitted_once(problem, grid[0], setting)


def _fitted_once(problem: Problem, params: Params, setting: Params) -> Chosen:
    (name,), sample, goal = problem.methods, problem.sample, problem.goal
    method = METHODS[name]
    try:
        with threadpool_limits(1):
            fit = method.fit(sample, params, goal)
    except TrialError as error:
        raise NoModelError(f"The fit cannot be used. {error}") from None
    rule = method.rule(fit, setting, goal)
    if goal.learners == (CARD,) and (card := in_points(rule, inputs=sample.inputs)):
        rule = card[0]
    counts = count(sample.labels, rule.margin(sample.inputs) >= 0, sample.groups)
    # One answer for everyone keeps every limit, so a constraint that is too strict ends there.
    if method.mitigates and not goal.objective.beats_constant(counts):
        raise NoModelError(
            "The model does not clearly beat a constant answer, even on its training rows. Loosen "
            "the constraint, add features or rows, or try objective='balanced_accuracy'."
        )
    return Chosen(problem.model(name, rule), params, method.history(fit))


def _least_joint_loss(problem: Problem, grid: Sequence[Params]) -> Chosen:
    """Dwork et al.'s choice of the transfer and the thresholds, in which no limit has a part."""
    with threadpool_limits(1):
        losses = {
            each: joint_loss(each.counts.tables[0], params["decoupled_accuracy_weight"])
            for params in grid
            for each in cross_validate(
                METHODS["decoupled"], problem.folds, params, problem.goal
            ).measured
        }
    best = min(losses, key=losses.__getitem__)
    chosen = _fitted_once(problem, best.params, best.choice.setting)
    return chosen._replace(held_out=summarise(best.counts) | {"joint_loss": losses[best]})
