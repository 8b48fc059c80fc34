"""What a table's counts allow, whatever the model: the rows needed and the tightest limits.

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
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.power import (
    Supposed,
    allowed_risk,
    growth_needed,
    people_for,
    round_up,
    standard_errors,
    tightest_gap,
)
from ..fairness.rates import Floats
from ..model.summaries import MIN_PEOPLE
from ..population.dataset import Dataset
from .cross_fitted import joint_risk, true_gaps, true_rates

_HALVINGS = 14  # of the bisection for the rows needed, which leaves about 0.1%
_MOST_GROWTH = 5  # powers of ten
# A rule cannot put every gap at exactly 0, so a table needs a little more than the least.
_HEADROOM = 0.9
_USELESS_GAP = 0.5  # a limit that allows so much promises nothing


@dataclass(frozen=True)
class Outlook:
    """What a table of this size could certify, whatever the model."""

    rows: int  # that the table has
    rows_needed: int | None  # for all the limits; None if a group lacks a label that they need
    tightest: tuple[str | None, ...]  # for each limit, about the tightest that these rows can show
    cross_fitting_helps: bool = False  # the evidence is sealed, and need not be
    undecidable: tuple[str, ...] = ()  # limits that the unknown outcomes alone could break
    binding: str | None = None  # a sentence on the limit, group, stratum and tier that need most
    is_hopeless: bool = False  # some limit could be shown only if it were too loose to matter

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
        if len(lost) or not truth.tables:
            undecidable = tuple(str(limits[number]) for number in np.unique(lost))
            return cls(total, None, (None,) * len(limits), undecidable=undecidable)
        binding = _binding(supposed, truth, dataset, limits)
        # The rows needed would tell how many of a few people have some outcome.
        if not supposed.sizes.all() or _rests_on_few(pairs, truth):
            return cls(total, None, (None,) * len(limits), binding=binding)
        power = _SealedPower if is_sealed else _CrossFittedPower
        growth = power(supposed, settings.confidence).growth()
        needed = growth * total
        if is_sealed:
            sealed, share = growth * truth.rows, settings.sealed_share
            needed = sealed / share if share else people_for(sealed)

        def tightest(limit: Limit) -> str | None:
            if not limit.compares_groups:  # how high a rate can be made is up to the model
                return None
            alone = Supposed.of([limit], truth, shares)
            gap = power(alone, settings.confidence).tightest_gap() + alone.doubt.max()
            return _as_limit(limit, gap)

        tightest_limits = tuple(map(tightest, limits))
        has_no_useful_limit = any(
            limit.compares_groups and not text
            for limit, text in zip(limits, tightest_limits, strict=True)
        )
        return cls(
            total,
            round_up(needed) if math.isfinite(needed) else None,
            tightest_limits,
            cross_fitting_helps=is_sealed and not settings.time and growth > 1,
            binding=binding,
            is_hopeless=growth > 1 and has_no_useful_limit,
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
        binding = f" {self.binding}" if self.binding and not self.has_enough_rows else ""
        if self.rows_needed is None:
            return f"Too few rows have the outcomes that a certificate needs.{binding}"
        sentence = (
            f"A certificate takes about {self.rows_needed:,} rows, and the table has {self.rows:,}."
            + binding
        )
        if self.is_hopeless:
            sentence += " So few rows can certify nothing useful."
        elif all(self.tightest):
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
        outlook = cls(**stored)
        return replace(
            outlook, tightest=tuple(outlook.tightest), undecidable=tuple(outlook.undecidable)
        )


def _binding(supposed: Supposed, truth: Counts, dataset: Dataset, limits: Sequence[Limit]) -> str:
    """Name the inequality whose sampling error is largest beside its room."""
    pairs, rates, sizes, doubt = supposed
    room = np.maximum(-pairs.excess(rates), 1e-9)
    worst = int(np.argmax(np.nan_to_num(standard_errors(pairs, rates, sizes) / room, nan=np.inf)))
    event = pairs.events[min(pairs.high[worst], pairs.low[worst], key=sizes.__getitem__)]
    words = [f"Hardest to show is '{limits[pairs.limit[worst]]}'"]
    if event.grouping is not None:
        grouping = dataset.schema.groupings[event.grouping]
        may_be_named = truth.unweighted.tables[event.grouping][event.group].sum() >= MIN_PEOPLE
        group = f"the group {grouping.names[event.group]!r}" if may_be_named else "a small group"
        words.append(f"for {group} of {grouping.name!r}")
    if event.stratum:
        words.append(f"in the stratum {truth.strata[event.stratum - 1]!r}")
    if pairs.place[0].any():
        words.append(f"at the cut-off of tier {event.cut + 1}")
    sentence = f"{' '.join(words)}."
    if doubt[worst] > pairs.allowed[worst] / 4:
        used = doubt[worst] / limits[pairs.limit[worst]].allowed
        sentence += (
            f" The rows with no outcome use up {'all' if used >= 1 else f'about {used:.0%}'} of "
            "what it allows: fill them in, or add --unlabelled ignore to speak only of the others."
        )
    return sentence


def _rests_on_few(pairs: Constraints, truth: Counts) -> bool:
    """Whether some rate is taken among under ten people who have a given outcome."""
    outcomes = pairs.masks()[1].any(axis=2)
    people = (truth.unweighted.cells[-1][pairs.place[1:]].sum(axis=2) * outcomes).sum(axis=1)
    return bool((people < MIN_PEOPLE)[outcomes.sum(axis=1) == 1].any())


class _SealedPower:
    """The rows, or the limit, that give a rule with no gap a `GOOD_CHANCE` on sealed rows."""

    def __init__(self, supposed: Supposed, confidence: float) -> None:
        self.pairs, self.rates, self.sizes, _ = supposed
        self.confidence = confidence

    def growth(self) -> float:
        return growth_needed(self.pairs, self.rates, self.sizes, self.confidence)

    def tightest_gap(self) -> float:
        return tightest_gap(self.pairs, self.rates, self.sizes, self.confidence)


class _CrossFittedPower(_SealedPower):
    """The rows, or the limit, at which a rule whose measured gaps are 0 is safe."""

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
    """The least number in a range at which a condition holds, by bisection; else infinity."""
    if not holds(high):
        return math.inf
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _as_limit(limit: Limit, gap: float) -> str | None:
    if not gap <= _USELESS_GAP:
        return None
    return f"{limit.metric}{limit.sign}{limit.gap(np.ceil(gap * 1000) / 1000):.3f}"
