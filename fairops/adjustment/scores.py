"""Setting a family's weights on held-out rows, so that its rule keeps the limits there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..fairness.constraints import Constraints
from ..fairness.counts import Counts, count
from ..fairness.groups import Groups
from ..fairness.rates import Floats, Ints
from ..learners.calibration import platt
from ..methods.goal import Goal
from ..methods.sample import Sample, known_outcomes
from ..model.model import passes
from ..model.rules import STRETCH
from ..model.scorers import sigmoid
from .families import Family, Prices, combine
from .programme import Programme

# What an approval is worth where approvals are the objective: about what accuracy gains from one.
_APPROVAL = 0.1


def cuts_at(margins: Floats, weights: Floats | None, shares: Sequence[float]) -> Floats:
    """The margins above which these shares of the rows lie, as nearly as ties allow."""
    if weights is None:
        values, mass = np.unique(margins, return_counts=True)
    else:
        values, which = np.unique(margins, return_inverse=True)
        mass = np.bincount(which, weights)
    below = np.cumsum(mass)[:-1] / mass.sum()
    if not len(below):
        return np.zeros(len(shares))
    # Between two scores, so that no row lies exactly at a cut-off.
    nearest = np.array([np.abs(below - (1 - share)).argmin() for share in shares])
    return np.asarray((values[nearest] + values[nearest + 1]) / 2)


def at_stratum_shares(
    weights: Floats, terms: Floats, blocks: Ints, mass: Floats | None, shares: Sequence[float]
) -> Floats:
    """A family's weights, with each stratum's cut-off moved to favour its own share of the rows."""
    margins, moved = combine(terms, weights, blocks), weights.copy()
    present, sizes = np.unique(blocks, return_counts=True)
    for block in present:
        rows = blocks == block
        counted = None if mass is None else mass[rows]
        if not np.isclose(np.average(margins[rows] >= 0, weights=counted), shares[block]):
            moved[block, -1] += cuts_at(margins[rows], counted, [shares[block]])[0]
    if len(moved) - 1 not in present:  # a stratum that is new to the model gets the usual rule
        moved[-1] = np.average(moved[present], axis=0, weights=sizes)
    return moved


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """A family's terms on held-out rows, each from the fold that did not train on it.

    Its weights are a vector or, with strata, a row for each stratum and one for any other row.
    """

    terms: Floats  # (1 + weights, rows)
    benefit: Floats  # of favouring each row: its P(favourable) less the goal's threshold
    outcomes: Ints
    groups: Groups
    blocks: Ints | None  # with strata, which row of the weights decides each row
    allowed: tuple[Floats, Floats]
    goal: Goal
    inferred: Ints | None = None  # as `Sample.inferred`

    @classmethod
    def of(
        cls, families: Sequence[Sequence[Family]], held_out: Sequence[Sample], goal: Goal
    ) -> HeldOutScores:
        """The terms of some trials, averaged. `families` is by trial, and then by fold."""
        by_trial = [
            np.hstack([f.terms(rows.inputs) for f, rows in zip(by_fold, held_out, strict=True)])
            for by_fold in families
        ]
        terms, first = np.mean(by_trial, axis=0), families[0][0]
        outcomes = np.concatenate([rows.outcomes for rows in held_out])
        groups = held_out[0].groups.followed_by([rows.groups for rows in held_out[1:]])
        if not goal.objective.needs_outcomes:
            benefit = np.full(len(outcomes), _APPROVAL)
        elif isinstance(first, Prices):
            benefit = terms[0] / STRETCH
        else:
            known, labels, weights = known_outcomes(held_out)
            slope, intercept = platt(terms[0, known], labels, weights)
            benefit = sigmoid(slope * terms[0] + intercept) - goal.threshold
        blocks = np.hstack([goal.strata.of(r.inputs) for r in held_out]) if goal.strata else None
        inferred = None
        if held_out[0].inferred is not None:
            inferred = np.concatenate([rows.taught.outcomes for rows in held_out])
        return cls(terms, benefit, outcomes, groups, blocks, first.allowed, goal, inferred)

    def take(self, rows: Ints, groups: Groups | None = None) -> HeldOutScores:
        return replace(
            self,
            terms=self.terms.take(rows, 1),
            benefit=self.benefit[rows],
            outcomes=self.outcomes[rows],
            groups=self.groups.take(rows) if groups is None else groups,
            blocks=None if self.blocks is None else self.blocks[rows],
            inferred=None if self.inferred is None else self.inferred[rows],
        )

    def margins(self, weights: Floats) -> Floats:
        return combine(self.terms, weights, self.blocks)

    def tiers(self, weights: Floats) -> tuple[float, ...]:
        """The margins at which the better tiers begin."""
        shares = self.goal.objective.tiers
        return tuple(np.maximum(self._cuts(weights, shares), 0).tolist()) if shares else ()

    def counts(self, weights: Floats) -> Counts:
        return count(self.outcomes, passes(self.margins(weights), self.tiers(weights)), self.groups)

    def taught_counts(self, weights: Floats) -> Counts | None:
        """The counts with the inferred labels, which serve only to choose; None if it has none."""
        if self.inferred is None:
            return None
        return count(self.inferred, self.margins(weights) >= 0, self.groups)

    def changed(self, weights: Floats) -> float:
        """The share of decisions that are not those of the fit as it is."""
        differs = (self.margins(weights) >= 0) != (self.terms[0] >= 0)
        return float(np.average(differs, weights=self.groups.weights))

    def unadjusted(self) -> Floats:
        """The weights that leave the fit as it is, but for a cut-off at the share to approve."""
        blocks = () if self.blocks is None else (len(self.groups.stratum_names) + 1,)
        return self._at_asked_share(np.zeros((*blocks, len(self.terms) - 1)))

    def solve(self, aim: Constraints, start: Floats, shift: Floats | None = None) -> Floats:
        """The weights with the most expected benefit whose rates keep `aim`, else the nearest.

        With a `shift` for each rate, it is the rates plus that shift which must keep the aim.
        Strata share no inequality, so each is solved alone, at the shares that it has at `start`.
        """
        tiers = self.tiers(start)
        passed = passes(self.margins(start), tiers)
        if self.blocks is None:
            point = np.append(start, tiers)
            return self._at_asked_share(self._programmes[0].solve(aim, point, passed, shift))
        weights = start.copy()
        shifts = np.zeros(len(aim.events)) if shift is None else shift
        for stratum, part_shift in enumerate(np.split(shifts, len(self._programmes))):
            programme, part, rows = (
                self._programmes[stratum],
                aim.in_stratum(stratum),
                self._rows[stratum],
            )
            if len(rows) and not programme.settles(part, passed[:, rows], part_shift):
                point = np.append(start[stratum], tiers)
                weights[stratum] = programme.solve(part, point, passed[:, rows], part_shift)
        weights[-1] = np.average(weights[:-1], axis=0, weights=list(map(len, self._rows)))
        return self._at_asked_share(weights)

    def at_share(self, weights: Floats, share: float) -> Floats:
        """The same weights, with a cut-off that favours this share of the rows."""
        moved = weights.copy()
        moved[..., -1] += self._cuts(weights, [share])[0]
        return moved

    def _at_asked_share(self, weights: Floats) -> Floats:
        """The weights with the cut-offs that favour the goal's shares, if it has any."""
        approve, by_stratum = self.goal.objective.approve, self.goal.stratum_shares
        if by_stratum and self.blocks is not None:
            mass = self.groups.weights
            return at_stratum_shares(weights, self.terms, self.blocks, mass, by_stratum)
        return weights if approve is None else self.at_share(weights, approve)

    def _cuts(self, weights: Floats, shares: Sequence[float]) -> Floats:
        return cuts_at(self.margins(weights), self.groups.weights, shares)

    @cached_property
    def _rows(self) -> list[Ints]:
        return [
            np.flatnonzero(self.blocks == stratum)
            for stratum in range(len(self.groups.stratum_names))
        ]

    @cached_property
    def _programmes(self) -> list[Programme]:
        parts = [self] if self.blocks is None else map(self.take, self._rows)
        events, objective = self.goal.within_a_stratum, self.goal.objective
        return [
            Programme.of(p.terms, p.benefit, p.outcomes, p.groups, events, self.allowed, objective)
            for p in parts
        ]
