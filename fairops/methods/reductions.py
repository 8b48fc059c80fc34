"""Agarwal et al.: fair classification as a run of cost-sensitive fits (paper 2 and 3.1)."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..learners.table import fit_learner, suggest_learner
from ..model.rules import Lottery, Mixture, Threshold
from .base import Fit, Method, Params, Space
from .events import Aim
from .exponentiated_gradient import Game
from .goal import Goal
from .sample import Sample

DEFAULTS: Params = {
    "reductions_caution": 2.5,
    "reductions_epsilon": None,  # if given, the paper's constraint replaces the limit's value
    "reductions_slack": 0.0,  # Theorem 3.1's c1
    "reductions_delta": 0.05,  # and its delta
    "reductions_tolerance": 0.0002,  # nu
    "reductions_iterations": 15,
}


class Reductions(Method):
    """A mix of the learner's fits on reweighted rows, which keeps the limits in training."""

    name = "reductions"
    trials = 2
    leans = True

    def suggest(self, space: Space, goal: Goal) -> Params:
        caution = space.suggest_float("reductions_caution", 1, 4)
        iterations = space.suggest_int("reductions_iterations", 7, 15)
        game = {"reductions_caution": caution, "reductions_iterations": iterations}
        return {**suggest_learner(space, goal.learners), **game}

    def starts(self, goal: Goal) -> list[Params]:
        game = {"reductions_caution": DEFAULTS["reductions_caution"], "reductions_iterations": 10}
        return [{**goal.default_learner(name), **game} for name in goal.learners]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Fit:
        params = {**DEFAULTS, **params}
        game = Game(sample, goal, partial(fit_learner, params=params))
        aim = _aim(game, params)
        history = game.play(aim, params["reductions_tolerance"], params["reductions_iterations"])
        weights = game.mix(aim).weights.round(9).tolist()
        members = tuple(
            member for member, weight in zip(game.members, weights, strict=True) if weight
        )
        shares = tuple(weight for weight in weights if weight)
        return Fit(Threshold(game.free_member), (Mixture(members, shares),), history)


def randomised(fit: Fit, sample: Sample) -> Lottery:
    """The paper's classifier, which draws one member of this fit's mix for each row."""
    mix = fit.rule
    assert isinstance(mix, Mixture)
    return Lottery(mix.members, mix.weights, sample.features.directed)


def _aim(game: Game, params: Params) -> Aim:
    events, epsilon = game.events, params["reductions_epsilon"]
    if epsilon is None:
        # The groups' rates will end near their common one.
        common = game.free_rates - events.centring @ game.free_rates
        matrix, bound = events.aim(params["reductions_caution"], common)
    else:
        matrix, bound = events.near_overall(epsilon)
    # Theorem 3.1's slack, which shrinks as a group grows.
    noise = np.sqrt(math.log(1 / params["reductions_delta"]) / np.maximum(events.sizes, 1))
    return Aim(matrix, bound + params["reductions_slack"] * np.abs(matrix) @ noise)
