"""Before any training: how tight a limit the sealed rows can certify, and the rows it needs."""

from __future__ import annotations

import math

import numpy as np

from ..config.settings import Settings
from ..data.dataset import Dataset
from ..fairness.constraints import Constraints
from ..fairness.counts import Ints
from ..fairness.limits import Limit
from ..fairness.power import GOOD_CHANCE, growth_needed, people_for, round_up, tightest_gap
from .regrouping import poolings

# No model exists yet. We suppose one that selects as many people as have the favourable label,
# and that is wrong about this share of those with the rarer label.
_MISSED = 0.3


def outlook(dataset: Dataset, settings: Settings) -> tuple[str, ...]:
    limits = (limit for limit in settings.limits if limit.allowed < 1)
    return tuple(_outlook(limit, dataset, settings) for limit in limits)


def _outlook(limit: Limit, dataset: Dataset, settings: Settings) -> str:
    counts, sealed = dataset.label_counts(), len(dataset.sealed)
    share = float(dataset.development.labels.mean())
    gap, growth = _power(limit, [table[1] for table in counts], share, settings.confidence)
    if math.isinf(growth):
        return f"The {sealed:,} sealed rows cannot certify '{limit}': a group has too few."
    reach = "can hardly certify any limit"
    if gap < 0.999:
        reach = f"can be expected to certify {_as_limit(limit, gap)}"
    needed = growth * sealed
    people = needed / settings.sealed_share if settings.sealed_share else people_for(needed)
    # With --person, a sealed row stands for all of that person's rows.
    rows = people * (dataset.total_rows - len(dataset.development)) / sealed
    sentence = (
        f"The {sealed:,} sealed rows {reach}. An {GOOD_CHANCE:.0%} chance at '{limit}' takes "
        f"at least {round_up(rows):,} rows in all"
    )
    if growth <= 1:
        return f"{sentence}, which the table has."
    sentence += ", so the verdict may well be inconclusive."

    options: dict[float, list[Ints]] = {}
    for table in counts:
        for below, codes in poolings(table.sum(axis=(0, 2)), settings):
            pooled = np.column_stack([np.bincount(codes, rows) for rows in table[1].T])
            options.setdefault(below, []).append(pooled)
    gaps = {
        below: _power(limit, tables, share, settings.confidence)[0]
        for below, tables in options.items()
        if len(tables) == len(counts)
    }
    # The least pooling that reaches the limit, else the one that comes nearest.
    best = min(gaps, key=lambda below: max(gaps[below], limit.allowed), default=None)
    if best is not None and gaps[best] < 0.8 * min(gap, 1):
        sentence += (
            f" With --pool-below {best:g} they could certify {_as_limit(limit, gaps[best])}, for "
            "the pool and not its members."
        )
    return sentence


def _power(
    limit: Limit, tables: list[Ints], share: float, confidence: float
) -> tuple[float, float]:
    """The tightest gap that sealed rows by [group, label] can show, and the growth for `limit`."""
    pairs = Constraints.of([limit], [len(table) for table in tables])
    cells = [(tables[grouping][group], given) for grouping, group, given in pairs.events]
    sizes = np.array([cell.sum() if given is None else cell[given] for cell, given in cells])
    if not sizes.all() or share in (0, 1):
        return math.inf, math.inf
    wrong = _MISSED * min(share, 1 - share)
    supposed = {None: share, 1: 1 - wrong / share, 0: wrong / (1 - share)}
    rates = np.array([supposed[event.condition] for event in pairs.events])
    return (
        tightest_gap(pairs, rates, sizes, confidence),
        growth_needed(pairs, rates, sizes, confidence),
    )


def _as_limit(limit: Limit, gap: float) -> str:
    return f"about '{limit.metric}{limit.sign}{limit.gap(math.ceil(gap * 1000) / 1000):.3f}'"
