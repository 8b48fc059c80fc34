"""Before any training: how tight a limit the sealed rows can certify, and the rows it needs."""

from __future__ import annotations

import math

import numpy as np

from ..data.dataset import Dataset
from ..data.split import SEALED_ROWS, SHARES
from ..fairness.constraints import Constraints
from ..fairness.counts import count
from ..fairness.limits import Limit
from ..fairness.power import GOOD_CHANCE, growth_needed, tightest_gap
from ..settings import Settings

# No model exists yet. We suppose one that selects as many people as have the favourable label,
# and that is wrong about this share of those with the rarer label.
_MISSED = 0.3


def outlook(dataset: Dataset, settings: Settings) -> tuple[str, ...]:
    return tuple(
        _outlook(limit, dataset, settings) for limit in settings.limits if limit.allowed < 1
    )


def _outlook(limit: Limit, dataset: Dataset, settings: Settings) -> str:
    sealed, share = dataset.sealed, float(dataset.development.labels.mean())
    pairs = Constraints.of([limit], [len(names) for names in sealed.groups.names])
    sizes = pairs.tally(count(sealed.labels, sealed.labels, sealed.groups))[1]
    if not sizes.all() or share in (0, 1):
        return f"The sealed rows cannot certify '{limit}': a group has none of the rows it needs."
    wrong = _MISSED * min(share, 1 - share)
    supposed = {None: share, 1: 1 - wrong / share, 0: wrong / (1 - share)}
    rates = np.array([supposed[event.condition] for event in pairs.events])

    gap = tightest_gap(pairs, rates, sizes, settings.confidence)
    reach = "can hardly certify any limit on this metric"
    if gap < 0.999:
        value = limit.gap(math.ceil(gap * 1000) / 1000)
        reach = f"can certify about {limit.metric}{limit.sign}{value:.3f} at best"
    growth = growth_needed(pairs, rates, sizes, settings.confidence)
    if math.isinf(growth):
        return f"The {len(sealed):,} sealed rows {reach}. '{limit}' is out of reach."
    needed = growth * len(sealed)
    people = needed / (settings.sealed_share or SHARES[int(needed <= SEALED_ROWS)])
    # With --person, a sealed row stands for all of that person's rows.
    rows_each = (dataset.total_rows - len(dataset.development)) / len(sealed)
    verdict = "so expect an inconclusive verdict" if growth > 1 else "which the table has"
    return (
        f"The {len(sealed):,} sealed rows {reach}. An {GOOD_CHANCE:.0%} chance at '{limit}' takes "
        f"at least {_round_up(people * rows_each):,} rows in all, {verdict}."
    )


def _round_up(rows: float) -> int:
    unit = 10 ** max(0, math.floor(math.log10(max(rows, 1))) - 1)
    return int(math.ceil(rows / unit) * unit)
