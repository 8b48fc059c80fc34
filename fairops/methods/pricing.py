"""Prices on a row's share in each group, fitted so that a rule keeps the limits out of fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from ..fairness.constraints import Constraints
from ..fairness.counts import Floats, Ints
from ..model.rules import Priced
from .base import Choice, Params
from .goal import UNCONSTRAINED, Goal
from .sample import Sample

_MAX_ROWS = 200_000  # beyond this the rates are known far better than the sealed rows can tell


@dataclass(frozen=True, eq=False)
class Market:
    """Out-of-fold rows. Favouring one gains `benefit`, and costs `prices @ shares`."""

    benefit: Floats
    shares: Floats  # (events of the rule, rows)
    member: Floats  # (events of the constraints, rows), by the true groups and labels

    def take(self, rows: Ints) -> Market:
        return Market(self.benefit[rows], self.shares.take(rows, 1), self.member.take(rows, 1))

    def rates(self, prices: Floats) -> Floats:
        favoured = self.benefit >= prices.astype(np.float32) @ self.shares
        return np.asarray(self.member @ favoured / np.maximum(self.member.sum(axis=1), 1), float)

    def clear(self, aim: Constraints, start: Floats) -> Floats:
        """The prices with the most expected benefit whose true-group rates keep `aim`.

        Decisions are softened over a narrow band, which gives the rates a gradient.
        """
        rows = len(self.benefit)
        band = np.float32(0.25 * rows ** (-1 / 3))
        sizes = np.maximum(self.member.sum(axis=1), 1)
        # In these units the benefit curves about equally in every direction, as SLSQP assumes.
        unit = 1 / np.sqrt(np.maximum((self.shares**2).mean(axis=1, dtype=float), 1e-6))
        weighted = np.vstack([self.benefit / np.float32(rows), self.member / sizes[:, None]])
        last: dict[bytes, tuple[Floats, Floats]] = {}

        def soft(point: Floats) -> tuple[Floats, Floats]:
            """The benefit and the rates, and their gradients."""
            if (key := point.tobytes()) not in last:
                margin = self.benefit - (point * unit).astype(np.float32) @ self.shares
                bend = np.tanh(margin / (2 * band))
                slope = (bend * bend - 1) / (4 * band)
                last.clear()
                last[key] = (
                    (weighted @ (bend + 1)).astype(float) / 2,
                    (weighted @ (self.shares * slope).T).astype(float) * unit,
                )
            return last[key]

        solved = minimize(
            lambda point: (-soft(point)[0][0], -soft(point)[1][0]),
            start / unit,
            jac=True,
            method="SLSQP",
            bounds=[(-0.5, 0.5)] * len(start),  # far out no row is near the band, so no way back
            constraints={
                "type": "ineq",
                "fun": lambda point: -aim.excess(soft(point)[0][1:]),
                "jac": lambda point: -aim.matrix @ soft(point)[1][1:],
            },
            options={"maxiter": 40, "ftol": 2e-6},
        )
        return np.asarray(solved.x * unit) if np.isfinite(solved.x).all() else start


def priced_choices(rules: Sequence[Priced], held_out: Sequence[Sample], goal: Goal) -> list[Choice]:
    """A choice for each of the goal's cautions, from each fold's unpriced rule."""
    market, fold = _market(rules, held_out, goal)
    others = [market.take(np.flatnonzero(fold != k)) for k in range(len(rules))]
    prices: Floats = np.zeros(len(market.shares))
    choices: list[Choice] = []
    previous = None
    for caution in sorted(goal.cautions):
        aim = goal.aim(caution, market.rates(prices))
        if previous is not None and np.allclose(aim.allowed, previous.allowed, atol=1e-4):
            continue
        previous = aim
        if not prices.any() and (caution == UNCONSTRAINED or _keeps(market, aim, prices)):
            choices = [Choice("unpriced", {"prices": prices.tolist()})]
            continue
        prices = market.clear(aim, prices)
        by_fold = [{"prices": other.clear(aim, prices).tolist()} for other in others]
        choices.append(Choice(f"caution {caution:g}", {"prices": prices.tolist()}, by_fold))
    return choices


def with_prices(rule: Priced, setting: Params) -> Priced:
    return replace(rule, prices=np.array(setting["prices"], dtype=np.float64))


def _keeps(market: Market, aim: Constraints, prices: Floats) -> bool:
    return bool((aim.excess(market.rates(prices)) <= 0).all())


def _market(rules: Sequence[Priced], held_out: Sequence[Sample], goal: Goal) -> tuple[Market, Ints]:
    benefit, shares, member, fold = [], [], [], []
    stride = -(-sum(map(len, held_out)) // _MAX_ROWS)
    for k, (rule, sample) in enumerate(zip(rules, held_out, strict=True)):
        favourable = rule.favourable(sample.inputs)
        benefit.append(favourable[::stride] - rule.threshold)
        shares.append(rule.shares.of(sample.inputs, favourable)[::stride])
        member.append(goal.constraints.membership(sample.labels, sample.groups)[::stride])
        fold.append(np.full(len(benefit[-1]), k))
    columns = (
        np.ascontiguousarray(np.concatenate(parts).T, dtype=np.float32)
        for parts in (benefit, shares, member)
    )
    return Market(*columns), np.concatenate(fold)
