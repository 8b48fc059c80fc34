"""The weights of one family that do best within some inequalities, by a smooth programme."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..fairness.constraints import Constraints
from ..fairness.groups import Groups
from ..fairness.objective import Objective
from ..fairness.rates import Bools, Floats, Ints
from ..model.rules import STRETCH

_BAND = 0.75  # times the margins' spread and rows^(-1/3): the width that softens decisions
_EXCESS_COST = 3.0  # of a broken inequality; above what any fair rule pays in accuracy
_STUCK = 0.01  # the excess beyond which other cut-offs are tried
_USEFUL = 0.4  # of the unadjusted rule's benefit over a constant answer
_ROUNDS = 3  # of adding the inequalities that a solution breaks
_PRECISION = 0.05  # rows: finer than this, single precision only makes the solver wander
_TINY = 1e-9


class Quotients(NamedTuple):
    """Each of some rates as a function of the decisions d: (a + A d) / (b + B d)."""

    hits: Floats
    by_hits: Floats  # (rates, rows)
    sizes: Floats
    by_sizes: Floats | None  # None if no rate is among the favoured

    @classmethod
    def of(cls, events: Constraints, outcomes: Ints, groups: Groups) -> Quotients:
        weights = np.ones(len(groups)) if groups.weights is None else groups.weights
        share = (weights / max(weights.sum(), _TINY)).astype(np.float32)
        # Which rows each rate counts if all are refused, and if all are favoured.
        hits, sizes = events.indicators(outcomes, np.full(len(groups), False), groups)
        more_hits, more_sizes = events.indicators(outcomes, np.full(len(groups), True), groups)
        by_hits = (more_hits.astype(np.float32) - hits) * share
        by_sizes = None
        if (more_sizes != sizes).any():
            by_sizes = (more_sizes.astype(np.float32) - sizes) * share
        return cls(hits @ share, by_hits, sizes @ share, by_sizes)

    def at(self, decisions: Floats, changes: Floats) -> tuple[Floats, Floats]:
        """The rates, and how each of some `changes` (change, row) in the decisions moves them."""
        sizes, slopes = self.sizes, self.by_hits @ changes.T
        if self.by_sizes is not None:
            sizes = sizes + self.by_sizes @ decisions
        sizes = np.maximum(sizes, _TINY)
        rates = (self.hits + self.by_hits @ decisions) / sizes
        if self.by_sizes is not None:
            slopes = slopes - rates[:, None] * (self.by_sizes @ changes.T)
        return rates, slopes / sizes[:, None]


class _Evaluation(NamedTuple):
    values: Floats
    slopes: Floats  # by [value, variable]


@dataclass(frozen=True, eq=False)
class Programme:
    """The optimisation of a family's weights on one stratum's held-out rows.

    Decisions are softened over a narrow band, which gives the rates a gradient.

    A *point* holds the family's weights and then the margin at which each better tier begins. Its
    *values* are the benefit, the share above each cut-off, and then each cut-off's rates.
    """

    terms: Floats  # (1 + weights, rows)
    totals: Floats  # times the decisions, these give the benefit and the share approved
    rates: Quotients
    allowed: tuple[Floats, Floats]
    objective: Objective
    # Set for each solution: the shares to hold, if any, and what to add to the values.
    shares: Floats | None = None
    offset: Floats = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def of(
        cls,
        terms: Floats,
        benefit: Floats,
        outcomes: Ints,
        groups: Groups,
        events: Constraints,
        allowed: tuple[Floats, Floats],
        objective: Objective,
    ) -> Programme:
        """Pose it in single precision, for speed. The `events` are those of one cut-off."""
        weights = np.ones(len(groups)) if groups.weights is None else groups.weights
        totals = np.array([benefit * weights, weights]) / max(weights.sum(), _TINY)
        rates = Quotients.of(events, outcomes, groups)
        return cls(terms.astype(np.float32), totals.astype(np.float32), rates, allowed, objective)

    def settles(self, aim: Constraints, passed: Bools, shift: Floats) -> bool:
        """Whether these decisions, at each cut-off, leave nothing to mend."""
        kept = (aim.excess(self._hard(passed)[self._rates] + shift) <= 0).all()
        return bool(kept and self.objective.needs_outcomes)

    def solve(self, aim: Constraints, start: Floats, passed: Bools, shift: Floats | None) -> Floats:
        """The best weights, from the point `start`, whose decisions at each cut-off are `passed`.

        With a `shift`, it is the real rates plus that shift which must keep the aim, as nearly as
        their distance from the softened ones at `start` tells.
        """
        hard, first = self._hard(passed), self._rates.start
        # The softened shares are held, since those of a small stratum may be 0 or 1.
        soft = self._soft(start)[0]
        posed = replace(self, shares=None if self.objective.approve is None else soft[1:first])
        if shift is not None:
            posed = replace(posed, offset=np.pad((hard - soft)[first:] + shift, (first, 0)))
        point = posed._descend(aim, start)
        # A gap need not fall steadily as a weight moves, so a descent can stop short. Or it can
        # slide to one answer for all, which has no gap and no gradient.
        has_slid = posed._soft(point)[0][0] < self._least_benefit
        if has_slid or posed._excess(aim, point).max(initial=0) > _STUCK:
            others = posed._corners(np.zeros(len(point)) if has_slid else point)
            if posed.shares is None:
                others += posed._cut_offs(point)
            merit = partial(posed._merit, aim)
            restart = max([point, *others], key=merit)
            if restart is not point:
                point = max(point, posed._descend(aim, restart), key=merit)
        return point[: len(self.terms) - 1]

    @property
    def _rates(self) -> slice:
        """Where the rates are among the values."""
        return slice(2 + len(self.objective.tiers), None)

    def _excess(self, aim: Constraints, point: Floats) -> Floats:
        return aim.excess(self._soft(point)[0][self._rates])

    def _merit(self, aim: Constraints, point: Floats) -> float:
        """A point's benefit, less a penalty for its most broken inequality."""
        values = self._soft(point)[0]
        return float(values[0] - _EXCESS_COST * aim.excess(values[self._rates]).max(initial=0))

    @cached_property
    def _least_benefit(self) -> float:
        """The benefit under which a rule is nearly one answer for all."""
        if self.objective.versus_lottery:
            return -np.inf
        benefit = self.totals[0]
        constant = max(float(benefit.sum()), 0)
        return constant + _USEFUL * (float(benefit @ (self.terms[0] >= 0)) - constant)

    def _cut_offs(self, weights: Floats) -> list[Floats]:
        """The weights with other cut-offs that are far from one answer for all."""
        margins, benefit, least = self._margins(weights), self.totals[0], self._least_benefit
        cuts = np.quantile(margins, np.linspace(0.05, 0.95, 13))
        useful = (cut for cut in cuts if benefit @ (margins >= cut) >= least)
        return [np.append(weights[:-1], weights[-1] + cut) for cut in useful]

    def _corners(self, point: Floats) -> list[Floats]:
        """Each member of a blend on its own, with as many rows above each cut-off as at `point`."""
        size, corners = len(self.terms) - 1, []
        below = 1 - self._soft(point)[0][1 : self._rates.start]
        for weights in np.eye(size)[self._is_share]:
            margins, mass = self._margins(weights), self.totals[1].astype(float)
            *tiers, weights[-1] = np.quantile(
                margins, below.clip(0, 1), weights=mass, method="inverted_cdf"
            )
            corners.append(np.append(weights, np.subtract(tiers, weights[-1])))
        return corners

    def _descend(self, aim: Constraints, start: Floats) -> Floats:
        # Of all the pairs of groups, only those near the highest and the lowest rate can bind.
        active, weights = np.zeros(len(aim.high), bool), start
        for _ in range(_ROUNDS):
            excess = self._excess(aim, weights)
            if active.any() and excess.max() <= max(excess[active].max(), 0) + 1e-4:
                break
            active |= aim.tightest(excess)
            weights = self._solve(aim.matrix[active], aim.bound[active], weights)
        return weights

    def _solve(self, matrix: Floats, bound: Floats, start: Floats) -> Floats:
        """One run of SLSQP, under the inequalities `matrix @ rates <= bound`.

        Its variables are the point, in `_unit`s, and then the excess that every inequality may
        have.
        """
        tiers, rates, size = len(self.objective.tiers), self._rates, len(self.terms) - 1
        unit = np.append(self._unit, np.full(tiers, STRETCH))
        limits, room = np.pad(self.allowed[0], ((0, 0), (0, tiers))), self.allowed[1]
        last: dict[bytes, _Evaluation] = {}

        def evaluate(variables: Floats) -> _Evaluation:
            """SLSQP asks about one point several times in a row, so the last answer is kept."""
            key = variables.tobytes()
            if key not in last:
                values, slopes = self._soft(variables[:-1] * unit)
                last.clear()
                last[key] = _Evaluation(values, np.column_stack([slopes * unit, 0 * values]))
            return last[key]

        excess_slope = np.eye(len(start) + 1)[-1]
        family_slopes = np.pad(-limits * unit, ((0, 0), (0, 1)))

        def cost(variables: Floats) -> tuple[float, Floats]:
            values, slopes = evaluate(variables)
            return _EXCESS_COST * variables[-1] - values[0], _EXCESS_COST * excess_slope - slopes[0]

        def slack(variables: Floats) -> Floats:
            in_aim = bound + variables[-1] - matrix @ evaluate(variables).values[rates]
            return np.append(in_aim, room + family_slopes @ variables)

        def slack_slopes(variables: Floats) -> Floats:
            in_aim = excess_slope - matrix @ evaluate(variables).slopes[rates]
            return np.vstack([in_aim, family_slopes])

        constraints = [{"type": "ineq", "fun": slack, "jac": slack_slopes}]
        if self.shares is not None:
            wanted, held = self.shares, slice(1, rates.start)
            constraints.append(
                {
                    "type": "eq",
                    "fun": lambda variables: evaluate(variables).values[held] - wanted,
                    "jac": lambda variables: evaluate(variables).slopes[held],
                }
            )
        # Far out no row is near the band, so there is no way back. A blend has its own bounds.
        reach = 1.5 + np.abs(start) / unit
        reach[: size - 1] = np.where(self._is_share, 1 / self._unit, 0.5)[:-1]
        solved = minimize(
            cost,
            np.append(start / unit, 0),
            jac=True,
            method="SLSQP",
            bounds=[*zip(-reach, reach, strict=True), (0, 1)],
            constraints=constraints,
            options={"maxiter": 40, "ftol": max(_PRECISION / self.terms.shape[1], 1e-5)},
        )
        point = solved.x[:-1] * unit if np.isfinite(solved.x).all() else start
        return np.append(self._within(point[:size]), point[size:])

    def _within(self, weights: Floats) -> Floats:
        """The weights, moved inside the family's inequalities.

        The directions rest on those, so the solver's tolerance must not break them.
        """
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
    def _band(self) -> np.float32:
        spread = np.clip(self.terms[0].std(), 0.1, 2)
        return np.float32(_BAND * spread * self.terms.shape[1] ** (-1 / 3))

    @cached_property
    def _unit(self) -> Floats:
        """A scale for each weight, in which the benefit curves about equally, as SLSQP assumes."""
        squares = (self.terms[1:] ** 2).mean(axis=1, dtype=float)
        return np.asarray(STRETCH / np.sqrt(squares.clip(1e-4)))

    def _margins(self, weights: Floats) -> Floats:
        return np.asarray(self.terms[0] + weights.astype(np.float32) @ self.terms[1:])

    def _hard(self, passed: Bools) -> Floats:
        """The values of some decisions at each cut-off."""
        decisions = passed.astype(np.float32)
        benefit, shares = self.totals @ decisions.T
        rates = [self.rates.at(at_cut, self.terms[:0])[0] for at_cut in decisions]
        return np.concatenate([[benefit.mean()], shares, *rates]).astype(float)

    def _soft(self, point: Floats) -> tuple[Floats, Floats]:
        """The values, and their gradient, with softened decisions."""
        size, band = len(self.terms) - 1, self._band
        margins, cuts = self._margins(point[:size]), np.append(point[size:], 0).astype(np.float32)
        values = np.zeros((len(cuts), 2 + len(self.rates.hits)))
        slopes = np.zeros((*values.shape, len(point)))
        for tier, cut in enumerate(cuts):
            bend = np.tanh((margins - cut) / (2 * band))
            decisions, changes = (bend + 1) / 2, self.terms[1:] * ((1 - bend * bend) / (4 * band))
            values[tier, :2], slopes[tier, :2, :size] = (
                self.totals @ decisions,
                self.totals @ changes.T,
            )
            values[tier, 2:], slopes[tier, 2:, :size] = self.rates.at(decisions, changes)
            if tier < len(cuts) - 1:  # a tier's own margin acts as the last weight does
                slopes[tier, :, size + tier] = slopes[tier, :, size - 1]

        def ordered(by_cut: Floats) -> Floats:
            benefit = by_cut[:, :1].mean(axis=0)
            return np.concatenate([benefit, by_cut[:, 1], *by_cut[:, 2:]])

        return ordered(values) + self.offset, ordered(slopes)
