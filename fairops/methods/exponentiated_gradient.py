"""The game of Agarwal et al. (2.4), between a learner and prices on the limits that it breaks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from ..errors import TrialError
from ..fairness.rates import Floats
from ..learners.base import Task
from ..learners.logistic import constant
from ..model.scorers import Scorer
from .events import Aim, Events
from .goal import Goal
from .sample import Sample

_CERTAIN = 10.0  # the log-odds of a constant answer
_PATIENCE = 4  # iterations, after which a constant answer may belong in the mix
_FREE = 2  # the unconstrained classifier's place, after the two constant answers


class Mix(NamedTuple):
    """The best distribution over the classifiers found so far, and its dual solution."""

    weights: Floats
    error: float
    multipliers: Floats


class _Ascent:
    """Exponentiated gradient: each multiplier is scaled by the exponential of its excess.

    Fits are few, so each has its own step, which grows while the excess keeps its sign.
    """

    def __init__(self, free_rates: Floats, shares: Floats) -> None:
        self.rates = self._free = free_rates  # `rates` answer the latest multipliers
        self._rarity = 1 / np.maximum(shares, 1e-9)
        self._multipliers: Floats = np.zeros(1)
        self._excess: Floats = np.zeros(1)
        self._steps = np.ones(1)

    def step(self, aim: Aim) -> Floats:
        broken, excess = aim.worst(self._free), aim.excess(self.rates)
        # About a third of what closes such a gap: less in a small group, or one in many pairs.
        pairs = np.maximum((aim.excess(self._free) > 0) @ np.abs(aim.matrix), 1)
        seed = 2 * broken / (aim.matrix**2 @ (self._rarity * pairs) + 1e-9)
        turn = np.sign(excess * self._excess)
        self._steps = self._steps * np.select([turn > 0, turn < 0], [1.5, 0.5], 1)
        start = np.where(excess > 0, np.maximum(self._multipliers, seed), self._multipliers)
        self._multipliers = start * np.exp((self._steps * excess / broken).clip(-1, 1))
        self._excess = excess
        return self._multipliers


class Game:
    """One fold's game: every classifier found, with its error and rates on the training rows.

    Errors are weighted by the objective, with a mean weight of 1.
    """

    def __init__(self, sample: Sample, goal: Goal, learn: Callable[[Task], Scorer]) -> None:
        self._sample, self._goal, self._learn = sample, goal, learn
        self._costs = sample.weights(goal.weights)
        self.events = Events(sample, goal)
        self.members: list[Scorer] = []
        self.errors = np.zeros(0)
        self.rates = np.zeros((0, len(self.events.sizes)))
        self._prices: list[Floats] = []  # that each learned member answered
        # Refusing everyone keeps every limit, so a mix always exists.
        for answer in (-_CERTAIN, _CERTAIN):
            self._add(constant(sample.features.design, answer))
        free = self._respond(np.zeros(len(self.events.sizes)))
        self._ascent = _Ascent(free, self.events.sizes / len(sample))

    @property
    def free_member(self) -> Scorer:
        """The classifier that answers no price."""
        return self.members[_FREE]

    @property
    def free_rates(self) -> Floats:
        return np.asarray(self.rates[_FREE])

    def mix(self, aim: Aim) -> Mix:
        """The best mix of the classifiers found so far (2.3), by a small linear programme."""
        solved = linprog(
            self.errors,
            aim.matrix @ self.rates.T,
            aim.bound,
            np.ones((1, len(self.members))),
            [1.0],
            method="highs-ds",
        )
        if not solved.success:
            raise TrialError(f"No mix of its classifiers was found: {solved.message}")
        weights = np.where(solved.x > 1e-9, solved.x, 0)
        return Mix(weights / weights.sum(), solved.fun, -solved.ineqlin.marginals)

    def play(self, aim: Aim, tolerance: float, iterations: int) -> dict[str, list[float]]:
        """Add a classifier an iteration until the duality gap is under `tolerance`.

        Exponentiated gradient sets the multipliers until the mix needs no constant answer. From
        then on it takes turns with the programme's own multipliers, which close the gap quickly,
        for as long as its classifiers improve the mix.
        """
        history: dict[str, list[float]] = {}
        tried: list[Floats] = [np.zeros(len(aim.bound))]
        from_programme, improving, before = True, True, math.inf
        while True:
            mix = self.mix(aim)
            # Each multiplier that has been answered bounds the saddle point's value from below.
            lagrangians = self.errors + np.array(tried) @ (aim.matrix @ self.rates.T)
            floor = (lagrangians.min(axis=1) - np.array(tried) @ aim.bound).max()
            gap = max(mix.error - float(floor), 0.0)
            for name, value in self._figures(mix, gap).items():
                history.setdefault(name, []).append(value)
            if gap <= tolerance + 1e-12 or len(tried) >= iterations:
                return history
            leaning = mix.weights[:_FREE].any() and len(tried) <= _PATIENCE
            if not from_programme:
                improving = before - mix.error > tolerance
            ascend = leaning or (from_programme and improving)
            from_programme, before = not (ascend and aim.worst(self.free_rates)), mix.error
            if from_programme:
                tried.append(mix.multipliers)
                self._respond(mix.multipliers @ aim.matrix)
            else:
                tried.append(self._ascent.step(aim))
                self._ascent.rates = self._respond(tried[-1] @ aim.matrix)

    def _respond(self, prices: Floats) -> Floats:
        """Add the best response (3.1) to a price on each event's rate, and give its rates."""
        sample = self._sample
        gain = np.where(sample.labels, self._costs, -self._costs)
        gain = gain - len(sample) * (prices @ self.events.means)
        distances = [np.abs(prices - other).sum() for other in self._prices]
        start = self.members[_FREE + int(np.argmin(distances))] if distances else None
        weights = np.abs(gain) / max(np.abs(gain).mean(), 1e-12)
        goal = self._goal
        self._add(
            self._learn(Task(sample.features, gain > 0, weights, goal.seed, goal.device, start))
        )
        self._prices.append(prices)
        return np.asarray(self.rates[-1])

    def _add(self, member: Scorer) -> None:
        decisions = member.raw(self._sample.features.matrix)[:, 0] >= 0
        error = self._costs @ (decisions != self._sample.labels) / len(decisions)
        self.members.append(member)
        self.errors = np.append(self.errors, error)
        self.rates = np.vstack([self.rates, self.events.means @ decisions])

    def _figures(self, mix: Mix, gap: float) -> dict[str, float]:
        """Of the mix, and of the newest classifier alone, as in the paper's section 4."""
        figures = {"duality_gap": gap}
        sizes = self.events.sizes
        for prefix, error, rates in (
            ("", mix.error, mix.weights @ self.rates),
            ("response_", self.errors[-1], self.rates[-1]),
        ):
            distance = np.abs(self.events.centring @ rates)
            figures[f"{prefix}error"] = float(error)
            figures[f"{prefix}mean_violation"] = float(distance @ sizes / max(sizes.sum(), 1))
            figures[f"{prefix}largest_violation"] = float(distance.max())
        return figures
