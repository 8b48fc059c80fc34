"""Each group's rates with no limit and under the chosen model, and who gains or loses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..certify.certificate import Certificate
from ..fairness.bounds import clopper_pearson
from ..fairness.counts import Condition, Counts, Groups, selected
from ..fairness.limits import METRICS, is_ratio, measure
from ..fairness.metrics import RATES
from ..model.encoder import MIN_ROWS
from . import wording
from .axis import Axis

NOTABLE = 0.005  # a smaller change in a rate or a gap is called no change


class Rate(NamedTuple):
    estimate: float
    lower: float
    upper: float


class Change(NamedTuple):
    group: str
    rows: int
    before: Rate
    after: Rate

    @property
    def size(self) -> float:
        """Of the rates as printed, so that a reader's subtraction agrees."""
        return round(round(self.after.estimate, 3) - round(self.before.estimate, 3), 3)

    @property
    def direction(self) -> int:
        return 0 if abs(self.size) < NOTABLE else int(np.sign(self.size))


@dataclass(frozen=True)
class Panel:
    """One rate in one grouping. A rate of under `MIN_ROWS` people would describe them, so such
    groups are only counted, in `withheld`."""

    condition: Condition
    changes: tuple[Change, ...]
    withheld: int

    @property
    def axis(self) -> Axis:
        return Axis.from_zero(max(c.before.upper, c.after.upper) for c in self.changes)

    @property
    def gaps(self) -> tuple[float, float]:
        """Highest minus lowest among the groups shown, before and after."""
        rates = [(c.before.estimate, c.after.estimate) for c in self.changes] or [(0, 0)]
        before, after = np.ptp(rates, axis=0)
        return float(before), float(after)

    @property
    def widened(self) -> bool:
        return self.gaps[1] - self.gaps[0] >= NOTABLE

    def moved(self, direction: int) -> list[Change]:
        """The groups that gain (1) or lose (-1), the largest change first."""
        moved = [change for change in self.changes if change.direction == direction]
        return sorted(moved, key=lambda change: -abs(change.size))


@dataclass(frozen=True)
class Comparison:
    grouping: str
    panels: tuple[Panel, ...]  # in the order of `RATES`
    unknown_rows: int


class Shift(NamedTuple):
    """One metric, in its worst grouping."""

    metric: str
    limited: bool
    before: float
    after: float

    @property
    def trend(self) -> str:
        widening = self.before - self.after if is_ratio(self.metric) else self.after - self.before
        if np.isnan(widening):
            return wording.UNDEFINED
        return "unchanged" if abs(widening) < NOTABLE else "wider" if widening > 0 else "narrower"


def compare(groups: Groups, before: Counts, after: Counts, confidence: float) -> list[Comparison]:
    return [
        Comparison(
            grouping,
            tuple(_panel(names, position, before, after, c, confidence) for c in RATES.values()),
            after.rows - int(after.unweighted.tables[position].sum()),
        )
        for position, (grouping, names) in enumerate(
            zip(groups.groupings, groups.names, strict=True)
        )
    ]


def shifts(certificate: Certificate) -> list[Shift]:
    limited = {limit.metric for limit in certificate.limits}
    counts = certificate.unconstrained, certificate.counts
    return [Shift(m, m in limited, *(measure(m, each) for each in counts)) for m in METRICS]


def _panel(
    names: Sequence[str],
    grouping: int,
    before: Counts,
    after: Counts,
    given: Condition,
    confidence: float,
) -> Panel:
    old, new = (
        np.column_stack(
            clopper_pearson(*counts.binomial(grouping, given), (1 - confidence) / 2)
        ).tolist()
        for counts in (before, after)
    )
    sizes = selected(after.unweighted.tables[grouping], given)[1].tolist()
    changes = tuple(
        Change(name, size, Rate(*was), Rate(*now))
        for name, size, was, now in zip(names, sizes, old, new, strict=True)
        if size >= MIN_ROWS
    )
    return Panel(given, changes, len(names) - len(changes))
