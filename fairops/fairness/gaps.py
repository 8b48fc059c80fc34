"""The comparison behind a metric's figure: which groups it is between, and where."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from .constraints import Constraints
from .counts import Counts, Section
from .limits import METRICS, Limit, compare, widest_gaps
from .rates import Bools, Rate


class Side(NamedTuple):
    """One group's rate in a comparison."""

    line: int  # in `Counts.cells`
    group: int  # its position in the grouping
    value: float
    rows: int  # that the rate is of


class Gap(NamedTuple):
    """One comparison of a rate, in one stratum and at one cut-off.

    Attributes:
        grouping: None if the metric is for everyone together.
        sides: The lower group and the higher, or the one group that meets a floor or has no rate.
            There are none if the figures are withheld.
        value: What the metric makes of them; NaN where it is undefined.
    """

    metric: str
    section: Section
    rate: Rate
    grouping: int | None
    sides: tuple[Side, ...]
    value: float

    @classmethod
    def between(
        cls, metric: str, counts: Counts, section: Section, rate: Rate, low: int, high: int
    ) -> Gap:
        """Compare two lines of the counts. For a floor or a ceiling they are the same line."""

        def side(line: int) -> Side:
            place = section.cut, section.stratum, line
            rows = rate.tally(counts.unweighted.cells[place])[1]
            group = counts.group_on(line)[1]
            return Side(line, group, float(rate.of(counts.cells[place])), int(rows))

        sides = [side(line) for line in dict.fromkeys([low, high])]
        value = float(compare(metric, rate, sides[0].value, sides[-1].value))
        undefined = [compared for compared in sides if math.isnan(compared.value)]
        grouping = counts.group_on(low)[0]
        return cls(metric, section, rate, grouping, tuple(undefined[:1] or sides), value)

    @property
    def width(self) -> float:
        """The metric's distance from its best; infinite where it is undefined."""
        return math.inf if math.isnan(self.value) else Limit(self.metric, 0).gap(self.value)

    @property
    def fewest(self) -> int:
        """The rows of its smaller side."""
        return min((side.rows for side in self.sides), default=0)


def gaps_by_section(metric: str, counts: Counts) -> list[Gap]:
    """The comparison that sets the metric in each of `counts.sections`."""
    worst, gaps = widest_gaps(metric, counts), []
    for section in counts.sections:
        value, position, low, high = (values[section.position].item() for values in worst)
        gap = Gap.between(metric, counts, section, METRICS[metric].rates[position], low, high)
        gaps.append(gap._replace(value=value))  # a lone group's is undefined
    return gaps


def widest_among(limit: Limit, counts: Counts, pairs: Constraints, chosen: Bools) -> Gap | None:
    """The widest comparison that some of one limit's inequalities make; None if there are none."""
    if not chosen.any():
        return None
    lows, highs, rates = pairs.low[chosen], pairs.high[chosen], pairs.rates(counts)
    values = compare(limit.metric, limit.rates[0], rates[lows], rates[highs])
    widest = values.argmin() if limit.higher_is_better else values.argmax()
    event = pairs.events[lows[widest]]
    section = counts.section(event.stratum, event.cut)
    lines = int(pairs.lines[lows[widest]]), int(pairs.lines[highs[widest]])
    return Gap.between(limit.metric, counts, section, event.rate, *lines)


def widest(gaps: Iterable[Gap]) -> Gap:
    """The gap that is furthest from its best. An undefined one comes first."""
    return max(gaps, key=lambda gap: gap.width)
