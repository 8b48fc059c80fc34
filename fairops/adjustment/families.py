"""A fit's rules as a family: margins that are linear in a few weights, the last a cut-off."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from ..fairness.rates import Floats, Ints
from ..model.rules import STRETCH, Blend, Inputs, Priced, Rule, Strata, Stratified


def combine(terms: Floats, weights: Floats, blocks: Ints | None) -> Floats:
    """The margins that a family's terms give. `blocks` says which row of weights each takes."""
    if blocks is None:
        return np.asarray(terms[0] + weights @ terms[1:])
    return np.asarray(terms[0] + (weights.T.take(blocks, 1) * terms[1:]).sum(axis=0))


class Family(ABC):
    """The rules that one fit can be adjusted to, each given by a vector of weights.

    Weights of 0 give the fit as it is. All the `allowed` weights keep the directions.
    """

    @abstractmethod
    def terms(self, inputs: Inputs) -> Floats:
        """Row 0 is the margin as fitted, and row j + 1 what a unit of weight j adds to it."""

    @abstractmethod
    def rule(self, weights: Floats) -> Rule:
        """The rule whose margins are those that the terms give at these weights."""

    def rule_in(self, strata: Strata | None, weights: Floats) -> Rule:
        """With `strata`, the rule that has a row of the `weights` for each."""
        if strata is None:
            return self.rule(weights)
        corners = np.eye(weights.shape[1] - 1, weights.shape[1])
        shares = np.vstack([1 - weights[:, :-1].sum(axis=1), weights[:, :-1].T])
        used = np.abs(shares).max(axis=1) > 1e-12
        members = map(self.rule, np.vstack([np.zeros(weights.shape[1]), corners])[used])
        return Stratified(strata, tuple(members), shares[used], weights[:, -1].astype(float))

    @property
    @abstractmethod
    def allowed(self) -> tuple[Floats, Floats]:
        """(A, b), with b at least 0: the weights w must keep `A @ w <= b`."""

    @property
    @abstractmethod
    def shape(self) -> Hashable:
        """Equal in families whose weights mean the same, so that they can be averaged."""


@dataclass(frozen=True, eq=False)
class Blends(Family):
    """Blends of a `base` rule with some `others`, by weights of 0 or more that sum to at most 1."""

    base: Rule
    others: tuple[Rule, ...] = ()

    def terms(self, inputs: Inputs) -> Floats:
        base = self.base.margin(inputs)
        towards = (other.margin(inputs) - base for other in self.others)
        return np.array([base, *towards, np.full(len(base), -1.0)])

    def rule(self, weights: Floats) -> Rule:
        shares = [1 - float(weights[:-1].sum()), *weights[:-1].tolist()]
        rules = self.base, *self.others
        used = [(rule, share) for rule, share in zip(rules, shares, strict=True) if share > 0]
        members, member_shares = zip(*used, strict=True)
        return Blend(members, member_shares, float(weights[-1]))

    @property
    def allowed(self) -> tuple[Floats, Floats]:
        shares = np.eye(len(self.others), len(self.others) + 1)
        return np.vstack([-shares, shares.sum(axis=0)]), np.append(np.zeros(len(shares)), 1)

    @property
    def shape(self) -> Hashable:
        return "blends", len(self.others)


@dataclass(frozen=True, eq=False)
class Prices(Family):
    """A price on the row's share in each event: the Lagrange multipliers of the limits."""

    base: Priced
    directed: bool

    def terms(self, inputs: Inputs) -> Floats:
        favourable = self.base.favourable(inputs)
        shares = self.base.shares.of(inputs, favourable).T
        cut_off = np.full(len(favourable), -1 / STRETCH)
        return STRETCH * np.vstack([favourable - self.base.threshold, -shares, cut_off])

    def rule(self, weights: Floats) -> Rule:
        threshold = self.base.threshold + float(weights[-1]) / STRETCH
        return replace(self.base, prices=np.array(weights[:-1], np.float64), threshold=threshold)

    @property
    def allowed(self) -> tuple[Floats, Floats]:
        # A price on a group's favourable rows lowers the margin's slope in P(favourable), and one
        # on its unfavourable rows raises it. The directions hold while that slope is 0 or more.
        events = self.base.shares.events
        groups = sorted(
            {
                (grouping, group)
                for grouping, group, label in events
                if self.directed and label is not None
            }
        )
        matrix = np.zeros((len(groups), len(events) + 1))
        for position, (grouping, group, label) in enumerate(events if groups else ()):
            if label is not None:
                matrix[groups.index((grouping, group)), position] = 2 * label - 1
        return matrix, np.full(len(groups), 1 / max(len({event[0] for event in events}), 1))

    @property
    def shape(self) -> Hashable:
        return "prices"
