"""Zafar et al.: logistic regression whose scores covary little with the group (thesis 4.2.2).

For an error-rate limit the covariance is taken within each label. `covariance_form` says what is
held: the covariance (`bound`), or the loss (`loss`). With `limit` there are two fits, at zero
covariance and past it, so that a blend can be as strict as the user's limit needs.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import brentq

from ..fairness.rates import Floats
from ..learners.logistic import Logistic, linear
from ..learners.newton import Basis, LogLoss, minimise
from ..model.rules import Rule, Threshold
from .base import Fit, Method, Params, Space
from .events import Events
from .goal import Goal
from .sample import Sample

DEFAULTS: Params = {
    **Logistic.defaults,
    "covariance_form": "limit",
    "covariance_bound": 0.0,  # c; below 0, the covariance is pushed that far past zero
    "covariance_loss_slack": 0.1,  # gamma
}


class Covariance(Method):
    """Logistic regression with a bound on the covariance of its score and the group."""

    name = "covariance"
    trials = 3
    leans = True

    def suggest(self, space: Space, goal: Goal) -> Params:
        return Logistic().suggest(space)

    def starts(self, goal: Goal) -> list[Params]:
        return [{"logistic_penalty": 1.0}, {"logistic_penalty": 20.0}]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        params = {**DEFAULTS, **params}
        events, basis = Events(sample, goal), Basis.of(sample.features)
        weights = sample.weights(goal.weights)
        loss = LogLoss(basis, sample.labels, weights, params["logistic_penalty"])
        # (4.3) is linear in the coefficients: an event's share times its mean score's distance.
        covariances = events.shares[:, None] * events.centring @ basis.means(events.means)
        free, bound = minimise(loss), params["covariance_bound"]
        free_covariances = covariances @ free
        if params["covariance_form"] == "limit":
            # Covariance is only a proxy for a gap in rates, so zero may be too little.
            past_zero = _within(loss, covariances, 0, free, -free_covariances / 2)
            solved = [past_zero, _within(loss, covariances, 0, free)]
        elif params["covariance_form"] == "loss":
            solved = [_least_covariance(loss, covariances, free, params["covariance_loss_slack"])]
        elif bound < 0:
            largest = (events.peers * np.abs(free_covariances)).max(axis=1)
            target = bound * free_covariances / np.maximum(largest, 1e-12)
            solved = [_within(loss, covariances, 0, target=target)]
        else:
            solved = [_within(loss, covariances, bound)]

        def rule(coefficients: Floats) -> Rule:
            return Threshold(linear(sample.features.design, basis.with_signs(coefficients)))

        return Fit(rule(free), tuple(map(rule, solved)))


def _within(
    loss: LogLoss,
    covariances: Floats,
    bound: float,
    start: Floats | None = None,
    target: Floats | float = 0.0,
) -> Floats:
    """The coefficients of least loss with every covariance within `bound` of its target (4.4)."""
    targets = np.broadcast_to(target, len(covariances))
    keep = np.vstack([covariances, -covariances]), bound + np.concatenate([targets, -targets])
    return minimise(loss, start, keep)


def _least_covariance(loss: LogLoss, covariances: Floats, free: Floats, slack: float) -> Floats:
    """The converse: the least covariance whose loss is within 1 + `slack` of the `free` one's."""
    strictest = _within(loss, covariances, 0)
    widest = float(np.abs(covariances @ free).max())

    def value(point: Floats) -> float:
        return loss.value(point, loss.basis.scores(point))

    def within_share(share: float) -> Floats:
        if share in (0, 1):
            return free if share else strictest
        return _within(loss, covariances, share * widest, share * free + (1 - share) * strictest)

    allowed = (1 + slack) * value(free)
    if value(strictest) <= allowed:
        return strictest
    return within_share(brentq(lambda share: value(within_share(share)) - allowed, 0, 1, xtol=1e-4))
