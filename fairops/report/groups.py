"""A run's figures as they may be shown: the model's beside its rivals', overall and by group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..evidence.figures import Figures, Range
from ..fairness.counts import Counts, count
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.rates import (
    FALSE_POSITIVE,
    PRECISION,
    SELECTION,
    TRUE_POSITIVE,
    Bools,
    Rate,
)
from ..population.dataset import Rows
from ..selection.findings import Findings
from . import gap_wording, wording
from .axis import Axis
from .gauges import Gauge, gauges

# Both are conventions. They choose what a sentence mentions, and never move a verdict.
NOTABLE = 0.5  # points; a smaller change in a rate or a gap is called no change
STEADY = 30  # people; a smaller group's rate is too noisy to be called the lowest


class RateEstimate(NamedTuple):
    """A rate with its interval."""

    estimate: float
    lower: float
    upper: float


_NO_RATE = RateEstimate(math.nan, math.nan, math.nan)


class Line(NamedTuple):
    """One group's rate under the model and under its rival, which is NaN if there is none."""

    group: str  # as a sentence names it
    people: int
    model: RateEstimate
    rival: RateEstimate
    is_reference: bool
    range: Range  # the model's rate, as it is to be printed

    @property
    def change(self) -> float:
        return wording.points(self.model.estimate, self.rival.estimate)


@dataclass(frozen=True)
class Panel:
    """One rate in each group of one grouping. `withheld` counts the groups that cannot be shown."""

    grouping: str
    rate: Rate
    lines: tuple[Line, ...]
    withheld: int

    @property
    def axis(self) -> Axis:
        rates = [rate for line in self.lines for rate in (line.model, line.rival)]
        return Axis.from_zero(rate.upper for rate in rates)

    @property
    def extremes(self) -> list[Line]:
        """The lowest and the highest."""
        ranked = sorted(self.lines, key=lambda line: line.model.estimate)
        return ranked if len(ranked) < 2 else [ranked[0], ranked[-1]]

    def moved(self, direction: int) -> list[Line]:
        """The groups whose rate rises (1) or falls (-1), the largest change first."""
        moved = [line for line in self.lines if direction * line.change >= NOTABLE]
        return sorted(moved, key=lambda line: -abs(line.change))


@dataclass(frozen=True, eq=False)
class Side:
    """One way of deciding the held-out rows. Its counts are exact, and are never shown."""

    name: str  # as a sentence names it
    heading: str
    counts: Counts
    rows: Rows
    decisions: Bools
    limits: Sequence[Limit]

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.counts, self.limits)

    def rate(self, rate: Rate) -> float:
        return self.figures.overall(rate)

    def range(self, rate: Rate) -> Range:
        return self.figures.ranges(rate)[0]

    @cached_property
    def with_protected(self) -> Figures:
        """The figures of the limited groupings and then the protected ones.

        They are withheld together, since the rates of one kind could give the other's back.
        """
        limited, protected = self.rows.groups, self.rows.protected
        if not protected.groupings:
            return self.figures
        unnamed = (None,) * len(protected.groupings)
        both = replace(
            limited,
            codes=np.column_stack([limited.codes, protected.codes]),
            groupings=limited.groupings + protected.groupings,
            names=limited.names + protected.names,
            references=limited.references + unnamed if limited.references else (),
        )
        counts = count(self.rows.outcomes, self.decisions, both)
        return Figures(counts, self.limits, unlimited=len(unnamed))


class RunFigures:
    """The held-out figures of a run's model, beside those of its rivals.

    Attributes:
        incumbent: The system in use, if the run was given one.
        baseline: The model with no limit, or the score that was adjusted, if it is worth comparing.
        rival: The first of those two that there is. Gains and losses are against it.
    """

    def __init__(self, findings: Findings) -> None:
        self.certificate, held_out = findings.certificate, findings.held_out
        rows, limits = held_out.rows, self.certificate.limits
        self.labels = wording.Labels.of(findings.model.schema)
        self.objective: Objective = self.certificate.objective
        self.model = Side(
            "this model", "This model", findings.counts, rows, held_out.decisions, limits
        )
        self.adjusts = findings.model.adjusts
        self.incumbent = self.baseline = None
        if rows.incumbent is not None:
            decided = rows.take(rows.incumbent >= 0)
            favoured = np.asarray(decided.incumbent == 1)
            counts = count(decided.outcomes, favoured, decided.groups)
            self.incumbent = Side("the system in use", "In use", counts, decided, favoured, limits)
        # With no limit, the most approvals are everyone's; and a baseline is no rival of its own.
        if self.objective.needs_outcomes and findings.chosen.method != "baseline":
            counts, favoured = findings.unconstrained_counts, held_out.unconstrained_decisions
            names = "a model with no limit", "No limit"
            if self.adjusts:
                names = "the score alone", "Score alone"
            self.baseline = Side(*names, counts, rows, favoured, limits)
        self.rivals = [side for side in (self.incumbent, self.baseline) if side]
        self.rival = self.rivals[0] if self.rivals else None

    def value(self, side: Side) -> Range:
        """The objective's value."""
        if side is self.model:
            return self.certificate.objective_range
        return side.figures.value_range(self.objective)

    def measure(self, rival: Side, limit: Limit) -> float:
        """A rival's measure, or NaN where it rests on the outcomes of a selected few."""
        is_selective = any(self._is_selective(rival, rate) for rate in limit.rates)
        return math.nan if is_selective else rival.figures.measure(limit.metric)

    @property
    def has_ranges(self) -> bool:
        return self.model.range(PRECISION).is_open or self.certificate.objective_range.is_open

    @property
    def lacks_figures(self) -> bool:
        """Whether any figure of the model or of its rivals is withheld, or is of nobody."""
        sides = [self.model, *self.rivals]
        return math.isnan(self.model.rate(PRECISION)) or not all(
            side.with_protected.is_whole for side in sides
        )

    @property
    def limited_rates(self) -> list[Rate]:
        """The rates that a limit holds in each group, and always the selection rate."""
        limits = (
            limit for limit in self.certificate.limits if limit.form not in ("floor", "ceiling")
        )
        return list(dict.fromkeys([*(rate for limit in limits for rate in limit.rates), SELECTION]))

    @property
    def other_rates(self) -> list[Rate]:
        rates = (TRUE_POSITIVE, FALSE_POSITIVE, PRECISION)
        return [rate for rate in rates if rate not in self.limited_rates]

    def gauges(self, position: int) -> list[Gauge]:
        """The gauges of the limit at this position, one for each stratum and tier."""
        return gauges(
            self.certificate.evidence[position],
            self.model.counts,
            self.certificate.confidence,
            self.certificate.limits,
            self.certificate.within,
        )

    def part_lines(self, position: int) -> list[gap_wording.PartLine]:
        """The rates behind those gauges."""
        return gap_wording.part_lines(
            self.certificate.evidence[position],
            self.model.figures,
            gap_wording.names_of(self.certificate),
        )

    def withholds(self, limit: Limit) -> bool:
        return self.model.figures.withholds(limit)

    def panels(self, rate: Rate, stratum: int = 0, cut: int = -1) -> list[Panel]:
        """A panel for each limited grouping, by default for all rows at the decision."""
        side = self._rival_in(rate)
        is_decision = cut in (-1, self.model.counts.cuts - 1)  # a rival has no tiers to compare
        rival = side.figures if side and is_decision else None
        groups, model = self.model.rows.groups, self.model.figures
        return [
            self._panel(name, groups.names[position], position, rate, model, rival, stratum, cut)
            for position, name in enumerate(groups.groupings)
        ]

    def protected(self, rate: Rate) -> list[Panel]:
        """A panel for each protected column, which no limit holds."""
        side = self._rival_in(rate)
        rival = side.with_protected if side else None
        groups, model = self.model.rows.protected, self.model.with_protected
        first = len(self.model.counts.sizes)
        return [
            self._panel(name, groups.names[position], first + position, rate, model, rival)
            for position, name in enumerate(groups.groupings)
        ]

    def unknown(self, grouping: int) -> tuple[int, float]:
        """How many rows are in none of its groups, and the share of them that is favoured."""
        counts = self.model.counts
        rows = counts.rows - int(counts.unweighted.tables[grouping].sum())
        return rows, self.model.figures.outside(SELECTION, grouping)

    def _is_selective(self, side: Side, rate: Rate) -> bool:
        """Whether this rate turns on unknown outcomes, for which the known ones cannot speak."""
        return bool(self.certificate.unlike) and side.range(rate).is_open

    def _rival_in(self, rate: Rate) -> Side | None:
        """The rival, unless unknown outcomes keep this rate from being compared."""
        sides = self.model, *self.rivals[:1]
        return None if any(self._is_selective(side, rate) for side in sides) else self.rival

    def _panel(
        self,
        grouping: str,
        names: Sequence[str],
        position: int,
        rate: Rate,
        model: Figures,
        rival: Figures | None,
        stratum: int = 0,
        cut: int = -1,
    ) -> Panel:
        def estimates(figures: Figures, cut: int) -> list[RateEstimate]:
            intervals = figures.intervals(rate, position, self.certificate.confidence, stratum, cut)
            return [RateEstimate(*interval) for interval in np.transpose(intervals).tolist()]

        people = model.rows(rate, position, stratum, cut).tolist()
        ours = estimates(model, cut)
        theirs = estimates(rival, -1) if rival else [_NO_RATE] * len(names)
        reference = model.counts.reference(position)
        ranges = model.ranges(rate, position, stratum, cut)
        if rate in self.limited_rates and not model.counts.worst_case:
            # The limit is on the known outcomes alone, so its rates are not shown as ranges.
            ranges = [Range(interval.estimate) for interval in ours]
        titles = [wording.group_name(grouping, name) for name in names]
        lines = [
            Line(
                title, people[group], ours[group], theirs[group], group == reference, ranges[group]
            )
            for group, title in enumerate(titles)
        ]
        shown = tuple(line for line in lines if not math.isnan(line.model.estimate))
        return Panel(grouping, rate, shown, len(names) - len(shown))
