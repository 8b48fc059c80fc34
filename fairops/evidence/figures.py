"""The table of figures: rates, intervals and gaps, by group, stratum and tier.

Whatever is stored or shown draws its figures from here. Each is a plain count, or NaN.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..fairness.bounds import Evidence, Interval, clopper_pearson
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts
from ..fairness.gaps import Gap, gaps_by_section
from ..fairness.limits import METRICS, Limit, measure, worst_gap
from ..fairness.objective import Objective
from ..fairness.rates import NO_OUTCOME, RATES, SELECTION, Bools, Fill, Floats, Ints, Rate, divide
from .withholding import Withholding

SHOWN_RATES = tuple(dict.fromkeys(rate for metric in METRICS.values() for rate in metric.rates))

_OPEN_RATES = tuple(rate for rate in SHOWN_RATES if rate.needs_outcomes)


class Range(NamedTuple):
    """A figure, with its least and its most over every way of filling in the unknown outcomes.

    Attributes:
        known: The figure among the rows that have an outcome. NaN if the figure is withheld.
        low: It and `high` are NaN where under ten people lack an outcome, and `known` then stands.
    """

    known: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def from_json(cls, known: float | None, ends: Sequence[float] | None) -> Range:
        return cls(math.nan if known is None else known, *(ends or ()))

    @property
    def is_open(self) -> bool:
        """Whether the unknown outcomes could move it."""
        return self.low < self.high

    def to_json(self) -> list[float] | None:
        return None if math.isnan(self.low) else [self.low, self.high]


@dataclass(frozen=True, eq=False)
class Figures:
    """The figures of one set of decisions. One that is undefined or withheld is NaN.

    Attributes:
        counts: The exact counts. They are never stored or shown themselves.
        limits: Where there is a choice of what to withhold, their figures are kept.
        unlimited: How many groupings, at the end of `counts`, are reported but not limited.
        shows_small_groups: Whether to withhold nothing, as in an audit, which is not stored.
    """

    counts: Counts
    limits: Sequence[Limit] = ()
    unlimited: int = 0
    shows_small_groups: bool = False

    @cached_property
    def _withholding(self) -> Withholding:
        return Withholding.of(self.counts, self.limits, self._limited_counts)

    @cached_property
    def _limited_counts(self) -> Counts:
        sizes = self.counts.sizes
        return replace(self.counts, sizes=sizes[: len(sizes) - self.unlimited])

    @property
    def is_whole(self) -> bool:
        """Whether no figure is withheld."""
        return self.shows_small_groups or not self._withholding.withheld.any()

    def overall(self, rate: Rate, stratum: int = 0, cut: int = -1) -> float:
        """Everyone's rate. Strata count from 1, and 0 is all rows together."""
        return float(self.rates(rate, None, stratum, cut)[0])

    def rates(self, rate: Rate, grouping: int | None, stratum: int = 0, cut: int = -1) -> Floats:
        """The rate of each group in a grouping."""
        lines = self.counts.lines(grouping)
        exact = rate.of(self.counts.cells[cut, stratum, lines])
        return np.where(self._is_withheld(rate, stratum, lines, cut), np.nan, exact)

    def ranges(
        self, rate: Rate, grouping: int | None = None, stratum: int = 0, cut: int = -1
    ) -> list[Range]:
        """The rate of each group in a grouping, with what the unknown outcomes leave open."""
        lines = self.counts.lines(grouping)
        cells = self.counts.cells[cut, stratum, lines]
        known = self.rates(rate, grouping, stratum, cut)
        by_line = np.transpose([known, rate.of(cells, -1), rate.of(cells, 1)]).tolist()
        return [
            self._as_shown(Range(*figures), stratum, line)
            for figures, line in zip(by_line, lines, strict=True)
        ]

    def value_range(self, objective: Objective) -> Range:
        """The objective, between every unknown outcome proving its decision wrong, and right."""
        known = self.counts.labelled
        blanks = np.diag(self.counts.overall[NO_OUTCOME])
        ends = [objective.value(Counts.of(known + filled)) for filled in (blanks, blanks[::-1])]
        return self._as_shown(Range(self.value(objective), *sorted(ends)), 0, 0)

    @property
    def unlabelled_approvals(self) -> float:
        """The share of the favourable decisions that go to rows with no outcome."""
        if self._hides_blanks(0, 0) or math.isnan(self.overall(SELECTION)):
            return math.nan
        favoured = self.counts.overall[:, 1]
        return float(divide(favoured[NO_OUTCOME], favoured.sum()))

    def intervals(
        self, rate: Rate, grouping: int | None, confidence: float, stratum: int = 0, cut: int = -1
    ) -> Interval:
        """The rate of each group in a grouping, with its two-sided confidence interval.

        A rate that needs outcomes is of the rows that have one. Its interval also covers every way
        of filling in the others, unless the user chose to ignore them.
        """
        counts, error = self.counts.part(stratum, cut), (1 - confidence) / 2
        down: Fill = -1 if counts.worst_case else 0
        up: Fill = 1 if counts.worst_case else 0
        lower = clopper_pearson(*counts.binomial(grouping, rate, down), error).lower
        upper = clopper_pearson(*counts.binomial(grouping, rate, up), error).upper
        rates = self.rates(rate, grouping, stratum, cut)
        absent = np.isnan(rates)
        return Interval(rates, np.where(absent, np.nan, lower), np.where(absent, np.nan, upper))

    def rows(self, rate: Rate, grouping: int | None, stratum: int = 0, cut: int = -1) -> Ints:
        """How many rows each group's rate is taken among."""
        cells = self.counts.unweighted.cells[cut, stratum, self.counts.lines(grouping)]
        return np.asarray(rate.tally(cells)[1])

    def outside(self, rate: Rate, grouping: int) -> float:
        """The rate of the people who are in none of a grouping's groups."""
        line = self.counts.cells.shape[2] + grouping
        if not self.shows_small_groups and self._withholding.hides(rate)[-1, 0, line]:
            return math.nan
        rest = self.counts.overall - self.counts.tables[grouping].sum(axis=0)
        return float(rate.of(rest.clip(min=0)))  # sums of weights leave rounding errors

    def value(self, objective: Objective) -> float:
        """The objective's value."""
        if objective.needs_outcomes:
            is_withheld = not self.is_whole and self._withholding.hides_mistakes
        else:
            is_withheld = math.isnan(self.overall(RATES[objective.name]))
        return math.nan if is_withheld else objective.value(self.counts)

    def measure(self, metric: str) -> float:
        """A metric in its worst grouping, stratum and tier."""
        if not self.is_whole and self.withholds(Limit(metric, 0)):
            return math.nan
        return measure(metric, self._limited_counts)

    def gaps(self, metric: str) -> list[Gap]:
        """The comparison that sets a metric in each stratum and tier."""
        withheld = self._withheld_parts(Limit(metric, 0))
        return [
            _without_figures(gap) if withheld[gap.section.position] else gap
            for gap in gaps_by_section(metric, self._limited_counts)
        ]

    @property
    def worst_gap(self) -> float:
        """The gap of the limit that is nearest to being broken, on the first limit's scale."""
        if any(map(self.withholds, self.limits)):
            return math.nan
        return worst_gap(self.limits, self._limited_counts)

    def headline(self, objective: Objective) -> dict[str, float]:
        """The objective and each limit's metric, by name."""
        measures = {limit.metric: self.measure(limit.metric) for limit in self.limits}
        return {objective.name: self.value(objective)} | measures

    def withholds(self, limit: Limit) -> bool:
        """Whether the limit's measure is withheld, in any stratum or tier."""
        return bool(self._withheld_parts(limit).any())

    def evidence(self, exact: Evidence) -> Evidence:
        """A limit's estimates and bounds, without those that are withheld."""
        if exact.proof and not self.is_whole:
            exact = replace(exact, proof=_without_figures(exact.proof))
        withheld = self._withheld_parts(exact.limit)
        if not withheld.any():
            return exact
        parts = tuple(
            part._replace(estimate=math.nan, bound=math.nan) if is_withheld else part
            for part, is_withheld in zip(exact.parts, withheld.T.ravel(), strict=False)
        )
        return replace(
            exact, estimate=math.nan, bound=math.nan, parts=parts, shown_in_private=exact.shown
        )

    def groups_to_json(
        self, groupings: Sequence[str], names: Sequence[Sequence[str]]
    ) -> dict[str, dict[str, dict[str, Any]]]:
        """Each group's rows and rates, by grouping and name."""
        groups: dict[str, dict[str, dict[str, Any]]] = {}
        for position, grouping in enumerate(groupings):
            rates = {rate.name: self.rates(rate, position) for rate in SHOWN_RATES}
            rows = self.counts.unweighted.tables[position].sum(axis=(1, 2)).tolist()
            is_few = self._withholding.is_few_people[0, self.counts.lines(position)]
            groups[grouping] = {
                name: {"rows": None if is_few[group] and not self.is_whole else rows[group]}
                | {rate: defined(values[group]) for rate, values in rates.items()}
                for group, name in enumerate(names[position])
            }
        return groups

    def overall_to_json(self) -> dict[str, float | None]:
        """Everyone's rates."""
        return {rate.name: defined(self.overall(rate)) for rate in SHOWN_RATES}

    def ranges_to_json(
        self, objective: Objective, groupings: Sequence[str], names: Sequence[Sequence[str]]
    ) -> dict[str, Any] | None:
        """The two ends of each figure that needs outcomes; None if every row has one."""
        if not self.counts.unlabelled_rows:
            return None

        def by_line(grouping: int | None) -> list[dict[str, Any]]:
            lines = zip(*(self.ranges(rate, grouping) for rate in _OPEN_RATES), strict=True)
            return [
                {rate.name: span.to_json() for rate, span in zip(_OPEN_RATES, line, strict=True)}
                for line in lines
            ]

        return {
            "unlabelled_approvals": defined(self.unlabelled_approvals),
            "objective": self.value_range(objective).to_json(),
            "overall": by_line(None)[0],
            "groups": {
                grouping: dict(zip(names[position], by_line(position), strict=True))
                for position, grouping in enumerate(groupings)
            },
        }

    def _as_shown(self, exact: Range, stratum: int, line: int) -> Range:
        if math.isnan(exact.known):
            return Range()
        if not (exact.is_open and self._hides_blanks(stratum, line)):
            return exact
        return Range(exact.known) if self._withholding.has_few_blanks[stratum, line] else Range()

    def _hides_blanks(self, stratum: int, line: int) -> bool:
        return not self.shows_small_groups and bool(self._withholding.hides_blanks[stratum, line])

    def _is_withheld(self, rate: Rate, stratum: int, lines: Ints, cut: int) -> Bools:
        if self.shows_small_groups:
            return np.zeros(len(lines), bool)
        return np.asarray(self._withholding.hides(rate)[cut, stratum, lines])

    def _withheld_parts(self, limit: Limit) -> Bools:
        """By [cut-off, stratum]: a rate is of too few people, or the worst pair's is withheld."""
        counts = self._limited_counts
        withheld = np.zeros((counts.cuts, len(counts.strata) or 1), bool)
        if self.is_whole:
            return withheld
        pairs = Constraints.on([limit], counts)
        few = {rate: self._withholding.is_few(rate) for rate in limit.rates}
        for event, line in zip(pairs.events, pairs.lines, strict=True):
            position = counts.section(event.stratum, event.cut).position
            withheld[position] |= few[event.rate][event.cut, event.stratum, line]
        hidden = {rate: self._withholding.hides(rate) for rate in limit.rates}
        for gap in gaps_by_section(limit.metric, counts):
            place = gap.section.cut, gap.section.stratum, [side.line for side in gap.sides]
            withheld[gap.section.position] |= hidden[gap.rate][place].any()
        return withheld


def _without_figures(gap: Gap) -> Gap:
    return gap._replace(sides=(), value=math.nan)


def defined(value: Any) -> float | None:
    """A figure for JSON: None where it is undefined or withheld."""
    return float(value) if math.isfinite(value) else None
