"""What a table's counts allow, whatever the model: the rows needed, and the tightest limits.

No decision enters it, so it is the same before a run and after.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..config.settings import Settings
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.power import (
    Supposed,
    allowed_risk,
    growth_needed,
    people_for,
    round_up,
    tightest_gap,
)
from ..fairness.rates import Floats
from ..population.dataset import Dataset
from .cross_fitted import joint_risk, true_gaps, true_rates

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
    undecidable: tuple[str, ...] = ()  # limits that the unknown outcomes alone could break

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings) -> Outlook:
        return cls.of_counts(dataset.held_out.truth, dataset, settings)

    @classmethod
    def of_counts(cls, truth: Counts, dataset: Dataset, settings: Settings) -> Outlook:
        """`truth` counts the held-out rows, by the dataset's groups or by coarser ones."""
        is_sealed, total = dataset.evidence == "sealed", dataset.total_rows
        limits, shares = settings.limits, settings.approve
        supposed = Supposed.of(limits, truth, shares)
        pairs = supposed.pairs
        lost = pairs.limit[pairs.is_pair & (supposed.doubt > 0) & (pairs.allowed == 0)]
        if len(lost) or not truth.tables or not supposed.sizes.all():
            undecidable = tuple(str(limits[at]) for at in np.unique(lost))
            return cls(total, None, (None,) * len(limits), undecidable=undecidable)
        power = _SealedPower if is_sealed else _CrossFittedPower
        growth = power(supposed, settings.confidence).growth()
        needed = growth * total
        if is_sealed:
            sealed, share = growth * truth.rows, settings.sealed_share
            needed = sealed / share if share else people_for(sealed)

        def tightest(limit: Limit) -> str | None:
            if not limit.compares_groups:  # how high a rate can be made is up to the model
                return None
            own = Supposed.of([limit], truth, shares)
            gap = power(own, settings.confidence).tightest_gap() + own.doubt.max()
            return _as_limit(limit, gap)

        return cls(
            total,
            round_up(needed) if math.isfinite(needed) else None,
            tuple(map(tightest, limits)),
            is_sealed and not settings.time and growth > 1,
        )

    @property
    def has_enough_rows(self) -> bool:
        return self.rows_needed is not None and self.rows_needed <= round_up(self.rows)

    def in_words(self) -> str:
        if self.undecidable:
            limits = " and ".join(f"'{limit}'" for limit in self.undecidable)
            return (
                f"So many rows have no outcome that {limits} could be kept or broken, whatever "
                "the model. Limit demographic parity, which needs no outcomes; or fill them in; or "
                "add --unlabelled ignore, to certify it only for people like those who have one."
            )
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
        return vars(self) | {"tightest": list(self.tightest), "undecidable": list(self.undecidable)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Outlook:
        found = cls(**stored)
        return replace(found, tightest=tuple(found.tightest), undecidable=tuple(found.undecidable))


class _SealedPower:
    """For a model with no gap to pass the sealed test with `GOOD_CHANCE`."""

    def __init__(self, supposed: Supposed, confidence: float) -> None:
        (self.pairs, self.rates, self.sizes, _), self.confidence = supposed, confidence

    def growth(self) -> float:
        return growth_needed(self.pairs, self.rates, self.sizes, self.confidence)

    def tightest_gap(self) -> float:
        return tightest_gap(self.pairs, self.rates, self.sizes, self.confidence)


class _CrossFittedPower(_SealedPower):
    """For a rule whose measured gaps are 0 to be safe."""

    def growth(self) -> float:
        def is_safe(power: float) -> bool:
            return joint_risk(self.pairs, self._gaps(10**power)) <= self._risk

        return float(10 ** _least(is_safe, -3, _MOST_GROWTH))

    def tightest_gap(self) -> float:
        widest = self._gaps(1).max(axis=0)
        return float(np.quantile(widest, 1 - self._risk, method="inverted_cdf"))

    @property
    def _risk(self) -> float:
        return _HEADROOM * allowed_risk(self.confidence)

    def _gaps(self, growth: float) -> Floats:
        tally = self.rates * growth * self.sizes, growth * self.sizes
        return true_gaps(self.pairs, *true_rates(tally, tally))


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
