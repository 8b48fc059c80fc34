"""The axis of a plot that a template draws."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_SHORTEST = 0.02  # so that an axis of values that are all 0 still has a length


@dataclass(frozen=True)
class Axis:
    """A linear scale with round ticks, about `steps` apart.

    Calling it maps `low` to `start` and `high` to `end`: by default, percentages of the width.
    """

    low: float
    high: float
    start: float = 0.0
    end: float = 100.0
    steps: int = 5

    @classmethod
    def from_zero(cls, values: Iterable[float], most: float = 1.0) -> Axis:
        """From 0 to the first round figure that holds every defined value."""
        largest = max([_SHORTEST, *(value for value in values if math.isfinite(value))])
        step = cls(0, largest, steps=4).step
        return cls(0, min(most, math.ceil(largest / step) * step), steps=4)

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(float(self.start + share * (self.end - self.start)), 1)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    @property
    def step(self) -> float:
        rough = (self.high - self.low) / self.steps
        unit = 10.0 ** math.floor(math.log10(rough))
        return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= 0.75 * rough)

    @property
    def ticks(self) -> list[float]:
        first, last = math.ceil(self.low / self.step - 1e-9), int(self.high / self.step + 1e-9)
        return [round(float(n * self.step), 10) for n in np.arange(first, last + 1)]

    def label(self, value: float, as_percent: bool = False) -> str:
        """A tick's text, with the places that its neighbours need too."""
        factor = 100 if as_percent else 1
        places = max(0, -math.floor(math.log10(self.step * factor) + 1e-9))
        return f"{value * factor:.{places}f}{'%' if as_percent else ''}"
