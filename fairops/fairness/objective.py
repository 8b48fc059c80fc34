"""What "best" means. Every objective is a pair of weights on the two kinds of mistake."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .counts import Counts, divide

RARE_LABEL_SHARE = 0.2


@dataclass(frozen=True)
class Objective:
    name: Literal["accuracy", "balanced_accuracy", "expected_cost"] = "accuracy"
    cost_ratio: float = 1.0  # wrong refusals that one wrong favourable decision is worth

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
        """By how much the loss is under that of the better constant answer."""
        constants = counts.overall.sum(axis=1) * self._weights_on(counts) / counts.overall.sum()
        return float(constants.min()) - self.loss(counts)

    def beats_constant(self, counts: Counts) -> bool:
        """Whether the decisions beat both constant answers by two paired standard errors."""
        unfavourable, favourable = self._weights_on(counts)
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
