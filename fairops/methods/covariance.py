"""Zafar et al.: logistic regression whose scores covary little with the group (thesis 4.2.2).

For an error-rate limit the covariance is taken within each label. `covariance_form` says what is
held: the covariance (`bound`), the loss (`loss`), or the user's limit itself (`limit`).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from ..fairness.rates import Floats
from ..learners.logistic import Logistic, linear
from ..learners.newton import Basis, LogLoss, minimise, newton_step
from ..model.rules import Rule, Threshold
from ..model.scorers import sigmoid
from .base import Params, Space
from .events import Events
from .goal import Goal
from .sample import Sample
from .sweep import AS_FITTED, Sweep, Sweeping, named

DEFAULTS: Params = {
    **Logistic.defaults,
    "covariance_form": "limit",
    "covariance_bound": 0.0,  # c; below 0, the covariance is pushed that far past zero
    "covariance_loss_slack": 0.1,  # gamma
}

# In steering to a limit. Lengths are the root mean square change of the log-odds.
_STEERING_STEPS = 10
_LONGEST_STEP, _FRESH_HESSIAN, _SETTLED = 0.8, 0.3, 0.04
_SLOPE_BAND = 0.25
_GIVE = 0.03
_FIRM = 100.0  # a direction gives so many times less than a rate


class Covariance(Sweeping):
    name = "covariance"
    trials = 6
    is_linear = True

    def suggest(self, space: Space, goal: Goal) -> Params:
        form = space.suggest_categorical("covariance_form", ["limit", "bound", "loss"])
        params = {"covariance_form": form, **Logistic().suggest(space)}
        if form == "bound":
            params["covariance_bound"] = space.suggest_float("covariance_bound", -0.08, 0.12)
        if form == "loss":
            key = "covariance_loss_slack"
            params[key] = space.suggest_float(key, 0.005, 0.3, log=True)
        return params

    def starts(self, goal: Goal) -> list[Params]:
        return [
            {"covariance_form": "limit", "logistic_penalty": 1.0},
            {"covariance_form": "limit", "logistic_penalty": 20.0},
            {"covariance_form": "bound", "logistic_penalty": 1.0, "covariance_bound": 0.0},
        ]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Sweep:
        params = {**DEFAULTS, **params}
        events, basis = Events(sample, goal), Basis.of(sample.features)
        weights = sample.weights(goal.weights)
        loss = LogLoss(basis, sample.labels, weights, params["logistic_penalty"])
        # (4.3) is linear in the coefficients: an event's share times its mean score's distance.
        covariances = events.shares[:, None] * events.centring @ basis.means(events.means)

        def rule(coefficients: Floats) -> Rule:
            return Threshold(linear(sample.features.design, basis.with_signs(coefficients)))

        if params["covariance_form"] == "limit":
            rules: dict[str, Rule] = {}
            for caution, moved in _steered(loss, covariances, events, goal):
                if moved is not None:
                    latest = rule(moved)
                rules[named(caution)] = latest
            return Sweep(rules)
        if params["covariance_form"] == "loss":
            solved = _least_covariance(loss, covariances, params["covariance_loss_slack"])
        elif params["covariance_bound"] < 0:
            solved = _past_zero(loss, covariances, events, -params["covariance_bound"])
        else:
            solved = _within(loss, covariances, params["covariance_bound"])
        return Sweep({AS_FITTED: rule(solved)})


def _within(
    loss: LogLoss,
    covariances: Floats,
    bound: float,
    start: Floats | None = None,
    target: Floats | float = 0.0,
) -> Floats:
    """(4.4): the least loss with every covariance within `bound` of its target."""
    targets = np.broadcast_to(target, len(covariances))
    keep = np.vstack([covariances, -covariances]), bound + np.concatenate([targets, -targets])
    return minimise(loss, start, keep)


def _past_zero(loss: LogLoss, covariances: Floats, events: Events, reach: float) -> Floats:
    """The free model's covariances reversed, and scaled so that the largest is `reach`."""
    free = covariances @ minimise(loss)
    largest = (events.peers * np.abs(free)).max(axis=1)
    return _within(loss, covariances, 0, target=-reach * free / np.maximum(largest, 1e-12))


def _least_covariance(loss: LogLoss, covariances: Floats, slack: float) -> Floats:
    """The converse: the least covariance whose loss is within 1 + `slack` of the best."""
    free, strictest = minimise(loss), _within(loss, covariances, 0)
    widest = float(np.abs(covariances @ free).max())

    def value(point: Floats) -> float:
        return loss.value(point, loss.basis.scores(point))

    def at(share: float) -> Floats:
        if share in (0, 1):
            return free if share else strictest
        return _within(loss, covariances, share * widest, share * free + (1 - share) * strictest)

    allowed = (1 + slack) * value(free)
    if value(strictest) <= allowed:
        return strictest
    return at(brentq(lambda share: value(at(share)) - allowed, 0, 1, xtol=1e-4))


def _steered(
    loss: LogLoss, covariances: Floats, events: Events, goal: Goal
) -> Iterator[tuple[float, Floats | None]]:
    """For each caution, the solution whose covariances bring the decisions' rates to the aim;
    None where the one before it already does.

    Covariance is only a proxy for a gap in rates. So each Newton step keeps the linearised rates,
    but may be pulled only by the covariances' multipliers: its fixed point solves (4.4) for some
    targets, which may lie past zero.
    """
    basis, point = loss.basis, minimise(loss)
    scores, reported = basis.scores(point), None
    root, stale = loss.root(scores), 0.0
    band = len(scores) ** (-1 / 3)  # softens the decisions, so that one row moves no target
    rates = events.means @ sigmoid(scores / band)
    previous: Floats = np.zeros(0)
    for caution in sorted(goal.cautions):
        aim = events.aim(caution, rates)
        settled = not aim.worst(rates) or np.array_equal(previous, np.append(*aim))
        previous = np.append(*aim)
        for taken in range(0 if settled else _STEERING_STEPS):
            if stale > _FRESH_HESSIAN:
                root, stale = loss.root(scores), 0.0
            soft = sigmoid(scores / _SLOPE_BAND)
            slopes = basis.means(events.means * (soft * (1 - soft) / _SLOPE_BAND))
            gradient, room = loss.gradient(point, scores), -aim.excess(rates)
            signs = _FIRM * basis.sign_rows
            step = newton_step(
                root,
                gradient,
                np.vstack([aim.matrix @ slopes, signs]),
                np.append(room, -signs @ point),
                give=_GIVE,
                forces=np.vstack([covariances, basis.sign_rows]),
            )
            shift = basis.scores(step)
            length = float(np.sqrt(np.mean(shift**2)))
            # Later steps are shortened, in case they are swinging about an aim out of reach.
            share = _LONGEST_STEP / max(length, _LONGEST_STEP) * 0.6 ** max(taken - 3, 0)
            point, scores = point + share * step, scores + share * shift
            rates, stale = events.means @ sigmoid(scores / band), stale + share * length
            if share * length < _SETTLED:
                break
        yield caution, None if point is reported else point
        reported = point
