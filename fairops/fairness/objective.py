"""What "best" means: a pair of weights on the two kinds of mistake, or the most approvals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .counts import Counts
from .rates import BASE, SELECTION, Floats, divide

RARE_LABEL_SHARE = 0.2
# By convention, the share approved may miss that asked for by this and a standard error.
_SHARE_TOLERANCE = 0.01
_DISAGREEMENT = 0.05  # the share of rows on which two good models are supposed to differ


@dataclass(frozen=True)
class Objective:
    """What a search optimises.

    Mistakes are counted among the rows that have an outcome, and approvals among all rows.
    """

    name: Literal["accuracy", "balanced_accuracy", "expected_cost", "selection_rate"] = "accuracy"
    cost_ratio: float = 1.0  # wrong refusals that one wrong favourable decision is worth
    approve: float | None = None  # the share of favourable decisions, if the user fixes it
    tiers: tuple[float, ...] = ()  # the smaller shares that the better tiers take, cumulatively
    # A limit holds a rate itself up or down, or the rows with an outcome are a selected few.
    constant_is_no_rival: bool = False
    by_stratum: bool = False  # each stratum keeps the share that the system in use gave it

    @classmethod
    def choose(cls, name: str, cost_ratio: float | None, favourable_share: float) -> Objective:
        """The objective that the user's options ask for, with "auto" settled by the label."""
        if cost_ratio is not None:
            return cls("expected_cost", cost_ratio)
        if name == "selection_rate":
            return cls("selection_rate")
        # With a rare label, one answer for everyone is nearly the most accurate.
        rare = min(favourable_share, 1 - favourable_share) < RARE_LABEL_SHARE
        if name == "balanced_accuracy" or (name == "auto" and rare):
            return cls("balanced_accuracy")
        return cls("accuracy")

    @property
    def higher_is_better(self) -> bool:
        return self.name != "expected_cost"

    @property
    def needs_outcomes(self) -> bool:
        return self.name != "selection_rate"

    @property
    def shares(self) -> tuple[float, ...]:
        """The share above each cut-off, the strictest first; empty if none is fixed."""
        return () if self.approve is None else (*self.tiers, self.approve)

    def weights(self, favourable_share: float) -> tuple[float, float]:
        """What a mistake costs on an unfavourable row, and on a favourable one."""
        if self.name == "balanced_accuracy":
            shares = np.array([1 - favourable_share, favourable_share])
            unfavourable, favourable = divide(0.5, shares)
            return float(unfavourable), float(favourable)
        return self.cost_ratio, 1.0

    def loss(self, counts: Counts) -> float:
        """The mean cost of a row; lower is better under every objective."""
        if not self.needs_outcomes:
            return 1 - float(SELECTION.of(counts.overall))
        return self._cost(counts)

    def value(self, counts: Counts) -> float:
        """The figure that users read."""
        return 1 - self.loss(counts) if self.higher_is_better else self.loss(counts)

    def gain(self, counts: Counts) -> float:
        """By how much the mistakes cost less than those of the better constant answer.

        Where the share approved is not free, the rival is a lottery that approves as many.
        """
        shares = _shares(counts)
        constants = shares.sum(axis=1) * self._weights_on(counts)
        if self.versus_lottery:
            refused, approved = shares.sum(axis=0)
            return float(constants @ [approved, refused]) - self._cost(counts)
        return float(constants.min()) - self._cost(counts)

    def approves_its_share(self, counts: Counts) -> bool:
        return self.has_its_shares(SELECTION.of(counts.cells[:, 0, 0]), counts.effective_rows)

    def has_its_shares(self, shares: Floats, rows: float) -> bool:
        """Whether these shares of so many rows, one for each cut-off, are those asked for."""
        missed = np.abs(shares - self.shares) if self.shares else 0
        return bool(np.max(missed) <= _SHARE_TOLERANCE + 0.5 / rows**0.5)

    def resolution(self, counts: Counts) -> float:
        """About the standard error of the difference between two good models' losses."""
        square = _shares(counts).sum(axis=1) @ np.square(self._weights_on(counts))
        return float(np.sqrt(divide(_DISAGREEMENT * square, counts.effective_labelled_rows)))

    def beats_constant(self, counts: Counts) -> bool:
        """Whether the decisions beat both constant answers by two paired standard errors."""
        unfavourable, favourable = self._weights_on(counts)
        shares, rows = _shares(counts), max(counts.effective_labelled_rows, 1)
        if self.versus_lottery:
            variance = np.prod([shares.sum(axis=0), shares.sum(axis=1)]) / rows  # a lottery's
            return bool(self.gain(counts) > 2 * (unfavourable + favourable) * variance**0.5)
        gain_if_favoured = np.array([-unfavourable, favourable])
        # A constant answer differs from ours only on the rows where we gave the other one.
        for ours, gain in ((1, gain_if_favoured), (0, -gain_if_favoured)):
            mean = shares[:, ours] @ gain
            if not mean > 2 * np.sqrt(max(shares[:, ours] @ gain**2 - mean**2, 0) / rows):
                return False
        return True

    @property
    def versus_lottery(self) -> bool:
        """Whether a rule must beat a lottery that approves as many, and not a constant answer."""
        return self.approve is not None or self.constant_is_no_rival or not self.needs_outcomes

    def _cost(self, counts: Counts) -> float:
        shares = _shares(counts)
        return float(np.dot(self._weights_on(counts), [shares[0, 1], shares[1, 0]]))

    def _weights_on(self, counts: Counts) -> tuple[float, float]:
        return self.weights(float(BASE.of(counts.overall)))


def _shares(counts: Counts) -> Floats:
    """The shares of the rows that have an outcome, by [outcome, decision]."""
    return divide(counts.labelled, counts.labelled.sum())
