"""What a table's counts allow, whatever the model: the rows needed, and the tightest limits.

No decision enters it, so it is the same before a run and after.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..config.settings import Settings
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts, Floats
from ..fairness.limits import Limit
from ..fairness.power import (
    allowed_risk,
    growth_needed,
    people_for,
    round_up,
    supposed_rates,
    tightest_gap,
)
from ..population.dataset import Dataset
from .cross_fitted import CrossFitted

_HALVINGS = 14
_MOST_GROWTH = 5  # powers of ten
# A rule cannot put every gap at exactly 0, so a table needs a little more than the least.
_HEADROOM = 0.9


@dataclass(frozen=True)
class Outlook:
    rows: int  # that the table has
    rows_needed: int | None  # for all the limits; None if a group lacks a label that they need
    tightest: tuple[str | None, ...]  # for each limit, about the tightest that these rows can show
    cross_fitting_helps: bool = False  # the evidence is sealed, and need not be

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings) -> Outlook:
        return cls.of_counts(dataset.held_out.truth, dataset, settings)

    @classmethod
    def of_counts(cls, truth: Counts, dataset: Dataset, settings: Settings) -> Outlook:
        """`truth` counts the held-out rows, by the dataset's groups or by coarser ones."""
        is_sealed, total = dataset.evidence == "sealed", dataset.total_rows
        if not truth.tables or not Constraints.on(settings.limits, truth).tally(truth)[1].all():
            return cls(total, None, (None,) * len(settings.limits))
        power = _SealedPower if is_sealed else _CrossFittedPower
        growth = power(settings.limits, truth, settings).growth()
        needed = growth * total
        if is_sealed:
            sealed, share = growth * truth.rows, settings.sealed_share
            people = sealed / share if share else people_for(sealed)
            # With --person, a sealed row stands for all of that person's rows.
            needed = people * (total - len(dataset.development)) / truth.rows
        gaps = [power([limit], truth, settings).tightest_gap() for limit in settings.limits]
        return cls(
            total,
            round_up(needed) if math.isfinite(needed) else None,
            tuple(map(_as_limit, settings.limits, gaps)),
            is_sealed and not settings.time and growth > 1,
        )

    @property
    def has_enough_rows(self) -> bool:
        return self.rows_needed is not None and self.rows_needed <= round_up(self.rows)

    def in_words(self) -> str:
        if self.rows_needed is None:
            return "A group has too few people with one of the labels for any certificate."
        sentence = (
            f"A certificate takes about {self.rows_needed:,} rows, and the table has {self.rows:,}."
        )
        if all(self.tightest):
            sentence += f" The tightest that it can certify is about {self.tightest_in_words}."
        if self.cross_fitting_helps:
            sentence += " With --evidence cross-fitted, every row would count."
        return sentence

    @property
    def tightest_in_words(self) -> str:
        return " or ".join(f"'{limit}'" for limit in self.tightest)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"tightest": list(self.tightest)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Outlook:
        found = cls(**stored)
        return replace(found, tightest=tuple(found.tightest))


class _SealedPower:
    """For a model with no gap to pass the sealed test with `GOOD_CHANCE`."""

    def __init__(self, limits: Sequence[Limit], truth: Counts, settings: Settings) -> None:
        self.limits, self.truth, self.confidence = limits, truth, settings.confidence
        self.pairs = Constraints.on(limits, truth)
        self.rates = supposed_rates(self.pairs, truth, settings.approve)
        self.sizes = self.pairs.tally(truth)[1]

    def growth(self) -> float:
        return growth_needed(self.pairs, self.rates, self.sizes, self.confidence)

    def tightest_gap(self) -> float:
        return tightest_gap(self.pairs, self.rates, self.sizes, self.confidence)


class _CrossFittedPower(_SealedPower):
    """For a rule whose measured gaps are 0 to be safe."""

    def growth(self) -> float:
        def is_safe(power: float) -> bool:
            return self._test(10**power).risk <= _HEADROOM * allowed_risk(self.confidence)

        return float(10 ** _least(is_safe, -3, _MOST_GROWTH))

    def tightest_gap(self) -> float:
        level = 1 - 2 * _HEADROOM * allowed_risk(self.confidence)
        return self.limits[0].gap(replace(self._test(1), confidence=level).bounds[0])

    def _test(self, growth: float) -> CrossFitted:
        sizes: Floats = growth * self.sizes
        tally = self.rates * sizes, sizes
        return CrossFitted(self.limits, self.pairs, self.truth, self.confidence, supposed=tally)


def _least(holds: Callable[[float], bool], low: float, high: float) -> float:
    if not holds(high):
        return math.inf
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _as_limit(limit: Limit, gap: float) -> str | None:
    if not gap < 0.999:
        return None
    return f"{limit.metric}{limit.sign}{limit.gap(np.ceil(gap * 1000) / 1000):.3f}"
