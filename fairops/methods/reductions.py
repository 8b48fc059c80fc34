"""Agarwal et al.: fair classification as a run of cost-sensitive fits (paper 2 and 3.1)."""

from __future__ import annotations

import math
from functools import cache, partial

import numpy as np

from ..learners.table import fit_learner, suggest_learner
from ..model.rules import Lottery, Mixture, Rule
from .base import Params, Space
from .events import Aim
from .exponentiated_gradient import Game
from .goal import Goal
from .sample import Sample
from .sweep import AS_FITTED, Sweep, Sweeping, named

RANDOMISED = "randomised"
DEFAULTS: Params = {
    "reductions_caution": 2.5,
    "reductions_epsilon": None,  # if given, the paper's constraint replaces the limit's value
    "reductions_slack": 0.0,  # Theorem 3.1's c1
    "reductions_delta": 0.05,  # and its delta
    "reductions_tolerance": 0.0002,  # nu
    "reductions_iterations": 15,
}
_FURTHER_ITERATIONS = 3


class Reductions(Sweeping):
    name = "reductions"
    trials = 2

    def suggest(self, space: Space, goal: Goal) -> Params:
        caution = space.suggest_float("reductions_caution", 1, 4)
        iterations = space.suggest_int("reductions_iterations", 7, 15)
        own = {"reductions_caution": caution, "reductions_iterations": iterations}
        return {**suggest_learner(space, goal.learners), **own}

    def starts(self, goal: Goal) -> list[Params]:
        own = {"reductions_caution": DEFAULTS["reductions_caution"], "reductions_iterations": 10}
        return [{**goal.default_learner(name), **own} for name in goal.learners]

    def fit(self, sample: Sample, params: Params, goal: Goal) -> Sweep:
        params = {**DEFAULTS, **params}
        game = Game(sample, goal, partial(fit_learner, params=params))
        events, epsilon = game.events, params["reductions_epsilon"]

        def aim(caution: float) -> Aim:
            if epsilon is None:
                # The groups' rates will end near their common one.
                common = game.free_rates - events.centring @ game.free_rates
                matrix, bound = events.aim(caution, common)
            else:
                matrix, bound = events.near_overall(epsilon)
            # Theorem 3.1's slack, which shrinks as a group grows.
            noise = np.sqrt(math.log(1 / params["reductions_delta"]) / np.maximum(events.sizes, 1))
            return Aim(matrix, bound + params["reductions_slack"] * np.abs(matrix) @ noise)

        @cache
        def both(weights: tuple[float, ...]) -> tuple[Rule, Rule]:
            used = [(m, w) for m, w in zip(game.members, weights, strict=True) if w]
            members, shares = zip(*used, strict=True)
            return Mixture(members, shares), Lottery(members, shares, sample.features.directed)

        own, tolerance = params["reductions_caution"], params["reductions_tolerance"]
        history = game.play(aim(own), tolerance, params["reductions_iterations"])

        # The classifiers found serve other cautions too, at the cost of a programme for each.
        cautions = sorted(goal.cautions) if epsilon is None else []
        if cautions and cautions[-1] > own:
            game.play(aim(cautions[-1]), tolerance, _FURTHER_ITERATIONS)
        names = {(named(c), f"{named(c)}, {RANDOMISED}"): c for c in cautions}
        rules: dict[str, Rule] = {}
        # As fitted comes second, so that the laxest and the strictest end the sweep.
        named_aims = list(names.items())
        named_aims.insert(1, ((AS_FITTED, RANDOMISED), own))
        for pair, caution in named_aims:
            weights = tuple(game.mix(aim(caution)).weights.round(9).tolist())
            rules.update(zip(pair, both(weights), strict=True))
        return Sweep(rules, history)
