"""The rates of a pool's members, as they may be stored and shown."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..fairness.rates import SELECTION, Bools, Floats, Rate
from ..fairness.unnamed import UnnamedCounts
from ..model.encoder import MIN_ROWS
from .figures import Figures

_IN_A_SENTENCE = 5


class Pool(NamedTuple):
    """One rate of each member that may be shown, the lowest first."""

    grouping: str
    rate: Rate
    members: dict[str, float]

    def in_words(self) -> str:
        rates = [f"{value:.1%} for {name}" for name, value in self.members.items()]
        if more := len(rates[_IN_A_SENTENCE:]):
            rates[_IN_A_SENTENCE:] = [f"no lower for {more:,} more"]
        return f"In the pool by {self.grouping}, the {self.rate.title} is {', '.join(rates)}."

    def to_json(self) -> dict[str, Any]:
        return {"grouping": self.grouping, "rate": self.rate.name, "members": self.members}


def pools_of(figures: Figures, unnamed: UnnamedCounts | None) -> Iterator[Pool]:
    """Each pool's members, by the first rate that a limit compares.

    Only one rate is shown, so the pool's own is the only total to subtract from.
    """
    if unnamed is None:
        return
    compared = [limit for limit in figures.limits if limit.form not in ("floor", "ceiling")]
    rate, counts = compared[0].rates[0] if compared else SELECTION, unnamed.counts
    for grouping, people in enumerate(unnamed.unnamed[:-1]):
        members = [who for who in people if who.kind == "pooled"]
        if not members or math.isnan(figures.rates(rate, grouping)[-1]):
            continue
        place = -1, 0, unnamed.lines(grouping)[[who.kind == "pooled" for who in people]]
        is_shown = _may_be_shown(
            counts.least_sizes(place, rate.masks()[1]),
            np.array([who.value is not None for who in members]),
        )
        values = rate.of(counts.cells[place])
        shown = {
            str(members[member].value): float(values[member])
            for member in values.argsort()
            if is_shown[member]
        }
        if shown:
            yield Pool(members[0].grouping, rate, shown)


def _may_be_shown(people: Floats, has_name: Bools) -> Bools:
    """Rates of ten people or more, as long as they leave nobody over, or ten people."""
    is_shown = has_name & (people >= MIN_ROWS)
    if 0 < people[~is_shown].sum() < MIN_ROWS and is_shown.any():
        is_shown[np.where(is_shown, people, np.inf).argmin()] = False
    return is_shown
