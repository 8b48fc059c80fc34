"""What "best" means. Every objective is a pair of weights on the two kinds of mistake."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .counts import Counts, divide, rates

RARE_LABEL_SHARE = 0.2
_SHARE_TOLERANCE = 0.01  # beyond a standard error, between the share approved and that asked for
_DISAGREEMENT = 0.05  # about the share of rows on which two good models differ


@dataclass(frozen=True)
class Objective:
    name: Literal["accuracy", "balanced_accuracy", "expected_cost"] = "accuracy"
    cost_ratio: float = 1.0  # wrong refusals that one wrong favourable decision is worth
    approve: float | None = None  # the share of favourable decisions, if the user fixes it

    @classmethod
    def choose(cls, name: str, cost_ratio: float | None, favourable_share: float) -> Objective:
        if cost_ratio is not None:
            return cls("expected_cost", cost_ratio)
        # With a rare label, one answer for everyone is nearly the most accurate.
        rare = min(favourable_share, 1 - favourable_share) < RARE_LABEL_SHARE
        if name == "balanced_accuracy" or (name == "auto" and rare):
            return cls("balanced_accuracy")
        return cls("accuracy")

    @property
    def higher_is_better(self) -> bool:
        return self.name != "expected_cost"

    def weights(self, favourable_share: float) -> tuple[float, float]:
        """What a mistake costs on an unfavourable row, and on a favourable one."""
        if self.name == "balanced_accuracy":
            shares = np.array([1 - favourable_share, favourable_share])
            unfavourable, favourable = divide(0.5, shares)
            return float(unfavourable), float(favourable)
        return self.cost_ratio, 1.0

    def loss(self, counts: Counts) -> float:
        """The mean cost of a row; lower is better under every objective."""
        unfavourable, favourable = self._weights_on(counts)
        mistakes = unfavourable * counts.overall[0, 1] + favourable * counts.overall[1, 0]
        return float(mistakes / counts.overall.sum())

    def value(self, counts: Counts) -> float:
        """The figure that users read."""
        return 1 - self.loss(counts) if self.higher_is_better else self.loss(counts)

    def gain(self, counts: Counts) -> float:
        """By how much the loss is under that of the better constant answer.

        With a share to approve, the rival is a lottery that approves as many.
        """
        constants = counts.overall.sum(axis=1) * self._weights_on(counts) / counts.overall.sum()
        if self.approve is not None:
            share = float(rates(counts.overall, None))
            return float(constants @ [share, 1 - share]) - self.loss(counts)
        return float(constants.min()) - self.loss(counts)

    def approves_its_share(self, counts: Counts) -> bool:
        missed = 0 if self.approve is None else rates(counts.overall, None) - self.approve
        return bool(abs(missed) <= _SHARE_TOLERANCE + 0.5 / counts.rows**0.5)

    def resolution(self, counts: Counts) -> float:
        """About the standard error of the difference between two good models' losses."""
        shares = counts.overall.sum(axis=1) / counts.overall.sum()
        square = shares @ np.square(self._weights_on(counts))
        return float(np.sqrt(_DISAGREEMENT * square / counts.effective_rows))

    def beats_constant(self, counts: Counts) -> bool:
        """Whether the decisions beat both constant answers by two paired standard errors."""
        unfavourable, favourable = self._weights_on(counts)
        if self.approve is not None:
            shares = (counts.overall.sum(axis=axis) / counts.overall.sum() for axis in (0, 1))
            variance = np.prod(list(shares)) / counts.effective_rows  # of a lottery's covariance
            return bool(self.gain(counts) > 2 * (unfavourable + favourable) * np.sqrt(variance))
        gain_if_favoured = np.array([-unfavourable, favourable])
        # A constant answer differs from ours only on the rows where we gave the other one.
        for ours, gain in ((1, gain_if_favoured), (0, -gain_if_favoured)):
            share = counts.overall[:, ours] / counts.overall.sum()
            mean = share @ gain
            if not mean > 2 * np.sqrt(max(share @ gain**2 - mean**2, 0) / counts.effective_rows):
                return False
        return True

    def _weights_on(self, counts: Counts) -> tuple[float, float]:
        return self.weights(counts.overall[1].sum() / counts.overall.sum())
