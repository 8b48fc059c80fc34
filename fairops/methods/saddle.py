"""The paper's saddle point (2.4): a learner that answers prices, against prices that rise on
whatever it breaks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from ..errors import TrialError
from ..fairness.counts import Floats
from ..model.scorers import Scorer
from .events import Aim, Events
from .goal import Goal
from .learners.base import Task
from .learners.logistic import constant
from .sample import Sample

_CERTAIN = 10.0  # the log-odds of a constant answer
_GROWTH = 1.5
_FREE = 2  # the unconstrained classifier's place, after the two constant answers


class Mix(NamedTuple):
    """The best distribution over the classifiers found so far, and its dual solution."""

    weights: Floats
    error: float
    multipliers: Floats


class Game:
    """Holds every classifier found, with its error and rates on the training rows.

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
        self._respond(np.zeros(len(self.events.sizes)))

    @property
    def free_rates(self) -> Floats:
        return np.asarray(self.rates[_FREE])

    @property
    def standard_error(self) -> float:
        """About that of the unconstrained classifier's error."""
        return math.sqrt(max(self.errors[_FREE], 0.01) * self._costs.max() / len(self._costs))

    def mix(self, aim: Aim) -> Mix:
        """(2.3) over the classifiers found: a small linear programme."""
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

        The multipliers take turns: a step of exponentiated gradient, which is steady with many
        groups, then the programme's own, which close the gap quickly near the end.
        """
        history: dict[str, list[float]] = {}
        tried = [np.zeros(len(aim.bound))]
        broken = aim.worst(self.free_rates)
        multipliers, steps = self._first_multipliers(aim, broken), 0
        excess, is_first_game = aim.excess(self.free_rates), len(self._prices) == 1
        while True:
            mix = self.mix(aim)
            # Each multiplier that has been answered bounds the saddle point's value from below.
            lagrangians = self.errors + np.array(tried) @ (aim.matrix @ self.rates.T)
            floor = (lagrangians.min(axis=1) - np.array(tried) @ aim.bound).max()
            gap = max(mix.error - float(floor), 0.0)
            for name, value in self._figures(mix, gap).items():
                history.setdefault(name, []).append(value)
            if gap <= tolerance or not broken or len(tried) >= iterations:
                return history
            if is_first_game and (len(tried) == 1 or len(tried) % 2 == 0):
                steps += 1
                multipliers = multipliers * np.exp((excess / broken).clip(-2, 1) / math.sqrt(steps))
                tried.append(multipliers)
                excess = aim.excess(self._respond(multipliers @ aim.matrix))
            else:
                tried.append(self._within_reach(mix.multipliers, aim))
                self._respond(tried[-1] @ aim.matrix)

    def _within_reach(self, multipliers: Floats, aim: Aim) -> Floats:
        """While it leans on a constant answer, the programme asks for prices far too high."""
        asked = np.abs(multipliers @ aim.matrix).sum()
        reach = _GROWTH * np.abs(self._prices).sum(axis=1).max()
        return multipliers * reach / asked if 0 < reach < asked else multipliers

    def _first_multipliers(self, aim: Aim, broken: float) -> Floats:
        """Each about a third of what closes such a gap, which costs less in a smaller group."""
        rows = len(self._costs)
        reach = aim.matrix**2 @ (rows / np.maximum(self.events.sizes, 1))
        rivals = np.maximum((aim.excess(self.free_rates) > 0) @ np.abs(aim.matrix), 1)
        crowd = (np.abs(aim.matrix) * rivals).max(axis=1, initial=1)
        return np.asarray(2.5 * broken / np.maximum(reach * crowd, 1e-9))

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
