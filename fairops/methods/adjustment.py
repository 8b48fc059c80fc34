"""Setting a family's weights on held-out rows, so that its rule keeps the limits there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import minimize

from ..fairness.constraints import Constraints
from ..fairness.counts import Bools, Floats, Ints
from ..learners.calibration import platt
from ..model.rules import STRETCH
from ..model.scorers import sigmoid
from .families import Family, Prices
from .goal import Goal
from .sample import Sample

_BAND = 0.75  # times the margins' spread and rows^(-1/3): the width that softens decisions
_EXCESS_COST = 3.0  # of a broken inequality; above what any fair rule pays in accuracy
_STUCK = 0.01  # the excess beyond which other cut-offs are tried
_USEFUL = 0.4  # of the unadjusted rule's benefit over a constant answer
_ROUNDS = 3  # of adding the inequalities that a solution breaks


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """A family's terms on held-out rows, each from the fold that did not train on it."""

    terms: Floats  # (1 + weights, rows)
    benefit: Floats  # of favouring each row: its P(favourable) less the goal's threshold
    member: Floats  # (events, rows), by the true groups and labels
    row_weights: Floats
    allowed: tuple[Floats, Floats]
    approve: float | None

    @classmethod
    def of(
        cls, families: Sequence[Sequence[Family]], held_out: Sequence[Sample], goal: Goal
    ) -> HeldOutScores:
        """`families` has each fold's family, for each of some trials. Their terms are averaged."""
        by_trial = [
            np.hstack([f.terms(rows.inputs) for f, rows in zip(own, held_out, strict=True)])
            for own in families
        ]
        terms, first = np.mean(by_trial, axis=0), families[0][0]
        labels = np.concatenate([rows.labels for rows in held_out])
        weights = np.concatenate([rows.row_weights for rows in held_out])
        if isinstance(first, Prices):
            benefit = terms[0] / STRETCH
        else:
            slope, intercept = platt(terms[0], labels, weights)
            benefit = sigmoid(slope * terms[0] + intercept) - goal.threshold
        member = np.vstack([goal.constraints.membership(s.labels, s.groups) for s in held_out])
        single = partial(np.ascontiguousarray, dtype=np.float32)
        approve = goal.objective.approve
        return cls(
            terms, single(benefit), single(member.T), single(weights), first.allowed, approve
        )

    def take(self, rows: Ints) -> HeldOutScores:
        return replace(
            self,
            terms=self.terms.take(rows, 1),
            benefit=self.benefit[rows],
            member=self.member.take(rows, 1),
            row_weights=self.row_weights[rows],
        )

    def margins(self, weights: Floats) -> Floats:
        return np.asarray(self.terms[0] + weights @ self.terms[1:])

    def rates(self, weights: Floats) -> Floats:
        return self._hard(weights)[2:]

    def unadjusted(self) -> Floats:
        """The weights that leave the fit as it is, but for a cut-off at the share to approve."""
        return self._at_share(np.zeros(len(self.terms) - 1))

    def _at_share(self, weights: Floats) -> Floats:
        if self.approve is None:
            return weights
        values, which = np.unique(self.margins(weights), return_inverse=True)
        below = np.cumsum(np.bincount(which, self._means[1]))[:-1]
        if not len(below):
            return weights
        # Between two scores, so that the cut-off is nobody's own.
        cut = int(np.abs(below - (1 - self.approve)).argmin())
        return np.append(weights[:-1], weights[-1] + values[cut : cut + 2].mean())

    def solve(self, aim: Constraints, start: Floats, shift: Floats | None = None) -> Floats:
        """The weights with the most expected benefit whose rates keep `aim`, else the nearest.

        Decisions are softened over a narrow band, which gives the rates a gradient. With a
        `shift` for each rate, it is the real rates plus that shift which must keep the aim, as
        nearly as their distance from the softened ones at `start` tells.
        """
        offset: Floats = np.zeros(len(self._means))
        if shift is not None:
            offset = self._hard(start) - self._soft(start)[0] + np.pad(shift, (2, 0))
        weights = self._descend(aim, start, offset)
        if self.approve is None and self._excess(aim, weights, offset) > _STUCK:
            # A gap need not fall steadily as the cut-off moves, so a descent can stop short.
            cut = max(self._cut_offs(weights), key=lambda each: self._merit(aim, each, offset))
            found = weights, self._descend(aim, cut, offset) if cut is not weights else weights
            weights = max(found, key=lambda each: self._merit(aim, each, offset))
        return self._at_share(weights)

    def _excess(self, aim: Constraints, weights: Floats, offset: Floats) -> float:
        return float(aim.excess((self._soft(weights)[0] + offset)[2:]).max(initial=0))

    def _merit(self, aim: Constraints, weights: Floats, offset: Floats) -> float:
        values = self._soft(weights)[0] + offset
        return float(values[0] - _EXCESS_COST * aim.excess(values[2:]).max(initial=0))

    def _cut_offs(self, weights: Floats) -> list[Floats]:
        """The weights, then the same with other cut-offs that are far from one answer for all."""
        constant = max(float(self._means[0].sum()), 0)
        least = constant + _USEFUL * (self._hard(np.zeros(len(weights)))[0] - constant)
        cuts = np.quantile(self.margins(weights), np.linspace(0.05, 0.95, 13))
        moved = (np.append(weights[:-1], weights[-1] + cut) for cut in cuts)
        return [weights, *(each for each in moved if self._hard(each)[0] >= least)]

    def _descend(self, aim: Constraints, start: Floats, offset: Floats) -> Floats:
        soft = self._soft(start)[0]
        # Of all the pairs of groups, only those near the highest and the lowest rate can bind.
        active, weights = np.zeros(len(aim.high), bool), start
        for _ in range(_ROUNDS):
            excess = aim.excess((soft + offset)[2:])
            if active.any() and excess.max() <= max(excess[active].max(), 0) + 1e-4:
                break
            active |= aim.tightest(excess)
            weights = self._solve(aim.matrix[active], aim.bound[active], weights, offset)
            soft = self._soft(weights)[0]
        return weights

    def _solve(self, matrix: Floats, bound: Floats, start: Floats, offset: Floats) -> Floats:
        """A point is the weights in their units, then the excess that every inequality may have."""
        unit, (limits, room) = self._unit, self.allowed
        last: dict[bytes, tuple[Floats, Floats]] = {}

        def at(point: Floats) -> tuple[Floats, Floats]:
            if (key := point.tobytes()) not in last:
                values, slopes = self._soft(point[:-1] * unit)
                last.clear()
                last[key] = values + offset, np.pad(slopes * unit, ((0, 0), (0, 1)))
            return last[key]

        excess, fixed = np.eye(len(start) + 1)[-1], np.pad(-limits * unit, ((0, 0), (0, 1)))
        constraints = [
            {
                "type": "ineq",
                "fun": lambda x: np.append(bound + x[-1] - matrix @ at(x)[0][2:], room + fixed @ x),
                "jac": lambda x: np.vstack([excess - matrix @ at(x)[1][2:], fixed]),
            }
        ]
        if self.approve is not None:
            share = {"fun": lambda x: at(x)[0][1] - self.approve, "jac": lambda x: at(x)[1][1]}
            constraints.append({"type": "eq", **share})
        # Far out no row is near the band, so there is no way back. A blend has its own bounds.
        reach = np.where(self._is_share, 1 / unit, 0.5)
        reach[-1] = 1.5 + abs(start[-1]) / unit[-1]
        solved = minimize(
            lambda x: (_EXCESS_COST * x[-1] - at(x)[0][0], _EXCESS_COST * excess - at(x)[1][0]),
            np.append(start / unit, 0),
            jac=True,
            method="SLSQP",
            bounds=[*zip(-reach, reach, strict=True), (0, 1)],
            constraints=constraints,
            options={"maxiter": 40, "ftol": 2e-6},
        )
        return self._within(solved.x[:-1] * unit) if np.isfinite(solved.x).all() else start

    def _within(self, weights: Floats) -> Floats:
        """The directions rest on the family's inequalities, so no tolerance may break them."""
        limits, room = self.allowed
        weights = np.where(self._is_share & (weights < 1e-6), 0, weights)
        over = (limits[room > 0] @ weights / room[room > 0]).max(initial=1)
        return np.append(weights[:-1] / over, weights[-1])

    @cached_property
    def _is_share(self) -> Bools:
        """Which weights may not fall below 0."""
        limits, room = self.allowed
        return np.asarray(limits[room == 0].any(axis=0))

    @cached_property
    def _means(self) -> Floats:
        """Times the decisions, these give the benefit, the share approved and each event's rate."""
        share = self.row_weights / self.row_weights.sum()
        events = self.member * share
        return np.vstack([self.benefit * share, share, events / events.sum(1)[:, None].clip(1e-12)])

    @cached_property
    def _band(self) -> np.float32:
        spread = np.clip(self.terms[0].std(), 0.1, 2)
        return np.float32(_BAND * spread * len(self.benefit) ** (-1 / 3))

    @cached_property
    def _terms(self) -> Floats:
        return self.terms.astype(np.float32)

    @cached_property
    def _unit(self) -> Floats:
        """In these units the benefit curves about equally in every direction, as SLSQP assumes."""
        return np.asarray(STRETCH / np.sqrt((self.terms[1:] ** 2).mean(axis=1).clip(1e-4)))

    def _hard(self, weights: Floats) -> Floats:
        return np.asarray(self._means @ (self.margins(weights) >= 0).astype(np.float32), float)

    def _soft(self, weights: Floats) -> tuple[Floats, Floats]:
        """What `_hard` gives, and its gradient, with softened decisions."""
        band, basis = self._band, self._terms[1:]
        bend = np.tanh((self._terms[0] + weights.astype(np.float32) @ basis) / (2 * band))
        slope = (1 - bend * bend) / (4 * band)
        values, slopes = self._means @ (bend + 1) / 2, self._means @ (basis * slope).T
        return values.astype(float), slopes.astype(float)
