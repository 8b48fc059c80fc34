"""What a table's counts allow, whatever the model: the rows needed, the tightest limits, and
whether the limits can all hold.

No decision enters it, so it is the same before a run and after.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import lil_array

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
from ..fairness.rates import BASE, Floats
from ..model.summaries import MIN_PEOPLE
from ..population.dataset import Dataset
from .cross_fitted import joint_risk, true_gaps, true_rates

_HALVINGS = 14
_MOST_GROWTH = 5  # powers of ten
# A rule cannot put every gap at exactly 0, so a table needs a little more than the least.
_HEADROOM = 0.9
_USELESS_GAP = 0.5  # a limit that allows so much promises nothing
_SHARE_SLACK = 0.01  # held-out rows are approved at about the share asked for, not exactly


@dataclass(frozen=True)
class Outlook:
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
            undecidable = tuple(str(limits[at]) for at in np.unique(lost))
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
            own = Supposed.of([limit], truth, shares)
            gap = power(own, settings.confidence).tightest_gap() + own.doubt.max()
            return _as_limit(limit, gap)

        found = tuple(map(tightest, limits))
        return cls(
            total,
            round_up(needed) if math.isfinite(needed) else None,
            found,
            is_sealed and not settings.time and growth > 1,
            binding=binding,
            is_hopeless=growth > 1
            and any(
                each.compares_groups and not own for each, own in zip(limits, found, strict=True)
            ),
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
        found = cls(**stored)
        return replace(found, tightest=tuple(found.tightest), undecidable=tuple(found.undecidable))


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


def contradiction(truth: Counts, settings: Settings) -> str | None:
    """A sentence on limits that no decisions can keep together, even with every outcome known."""
    limits = list(settings.limits)
    if all(limit.compares_groups for limit in limits):
        return None  # a lottery keeps them all
    shares: Sequence[float | None] = settings.approve or [None]
    for share in shares:
        if _can_hold(limits, truth, share):
            continue
        share = share if _can_hold(limits, truth, None) else None
        for limit in settings.limits:
            if not _can_hold(others := [each for each in limits if each != limit], truth, share):
                limits = others
        named = " and ".join(f"'{limit}'" for limit in limits)
        named += " together" * (len(limits) > 1) + " in every stratum" * bool(truth.strata)
        approving = f" while it approves {100 * share:g}%" if share else ""
        return (
            f"No model can keep {named}{approving}, not even one that knew every outcome, with "
            f"these groups' label rates (about {BASE.of(truth.overall):.0%} are favourable). "
            f"Loosen a limit{', or change --approve' * bool(share)}."
        )
    return None


def _can_hold(limits: Sequence[Limit], truth: Counts, share: float | None) -> bool:
    """A linear programme in the share approved of each [stratum, line, outcome].

    What is not linear in them, a gap in precision, is left out. So a no is certain, and a yes not.
    """
    mass = truth.cells[-1].sum(axis=-1) / truth.overall.sum()
    places = np.arange(mass.size).reshape(mass.shape)
    # Each row is `factors @ x[where] <= bound`, as the places, the factors and the bound.
    rows: list[tuple[Any, Any, float]] = []
    parts: list[tuple[int, int, Any, Any]]
    parts = [(s, 0, s, truth.lines(g)) for s in range(len(mass)) for g in range(len(truth.sizes))]
    parts += [(0, 0, np.arange(1, len(mass)), 0)] * bool(truth.strata)
    for (*whole, strata, lines), outcome in product(parts, range(3)):
        at, within = (*whole, outcome), (strata, lines, outcome)
        where, factors = np.append(places[at], places[within]), np.append(-mass[at], mass[within])
        # The parts hold no more of the approved than their whole does, nor of the refused.
        rows += [(where, factors, 0), (where, -factors, -factors.sum())]
    if share:
        rows += [(places[0, 0], s * mass[0, 0], s * share + _SHARE_SLACK) for s in (1, -1)]

    pairs = Constraints.of(limits, truth.sizes, truth.references, len(truth.strata))
    where, own = places[pairs.place[1:]], mass[pairs.place[1:]][..., None]
    # By [event, outcome, decision]. A sum is its value with all refused, plus what approving adds.
    hits, among = (own * mask for mask in pairs.masks())
    for k, (high, low) in enumerate(zip(pairs.high, pairs.low, strict=True)):
        scales = {high: pairs.scale[k], low: -pairs.low_scale[k]}
        if not pairs.is_pair[k]:
            terms = (pairs.scale[k] - pairs.low_scale[k]) * hits[low] - pairs.bound[k] * among[low]
            rows.append((where[low], terms @ [-1, 1], -terms[:, 0].sum()))
        elif all(among[e].any() and not (among[e] @ [-1, 1]).any() for e in scales):
            terms = np.vstack([s * hits[e] / among[e, :, 0].sum() for e, s in scales.items()])
            bound = pairs.bound[k] - terms[:, 0].sum()
            rows.append((where[[high, low]].ravel(), terms @ [-1, 1], bound))
    matrix = lil_array((len(rows), mass.size))
    for at_row, (columns, factors, _) in enumerate(rows):
        matrix[at_row, columns] = factors
    bounds = [bound + 1e-9 for *_, bound in rows]
    return bool(linprog(np.zeros(mass.size), matrix, bounds, bounds=(0, 1)).status != 2)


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
    if not gap <= _USELESS_GAP:
        return None
    return f"{limit.metric}{limit.sign}{limit.gap(np.ceil(gap * 1000) / 1000):.3f}"
