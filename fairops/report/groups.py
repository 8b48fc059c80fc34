"""A run's figures as they may be shown: the model's beside its rivals', overall and by group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..evidence.disclosure import (
    disclose,
    disclose_measure,
    disclose_rates,
    disclose_value,
    is_exact,
    overall_of,
    rests_on_few,
)
from ..fairness.bounds import clopper_pearson
from ..fairness.counts import Counts, count
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.rates import (
    FALSE_POSITIVE,
    NO_OUTCOME,
    PRECISION,
    SELECTION,
    TRUE_POSITIVE,
    Bools,
    Rate,
    divide,
)
from ..population.dataset import Rows
from ..selection.findings import Findings
from . import audit_wording, wording
from .axis import Axis
from .gauges import Gauge, gauges

NOTABLE = 0.5  # points; a smaller change in a rate or a gap is called no change


class RateEstimate(NamedTuple):
    estimate: float
    lower: float
    upper: float


class Line(NamedTuple):
    """One group's rate. `rival` is NaN if there is none to compare with."""

    group: str  # as a sentence names it
    people: int
    model: RateEstimate
    rival: RateEstimate
    is_reference: bool

    @property
    def change(self) -> float:
        return wording.points(self.model.estimate, self.rival.estimate)


@dataclass(frozen=True)
class Panel:
    """One rate in one grouping. The groups that have under ten such people are only counted."""

    grouping: str
    rate: Rate
    lines: tuple[Line, ...]
    withheld: int

    @property
    def axis(self) -> Axis:
        return Axis.from_zero(s.upper for line in self.lines for s in (line.model, line.rival))

    @property
    def extremes(self) -> list[Line]:
        """The lowest and the highest."""
        ranked = sorted(self.lines, key=lambda line: line.model.estimate)
        return [*ranked[:1], *ranked[1:][-1:]]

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
    chose_outcomes: bool = False  # who has an outcome follows its decisions, so none can judge it

    def has(self, measure: Rate | Limit | Objective) -> bool:
        return not (self.chose_outcomes and measure.needs_outcomes)

    @cached_property
    def overall(self) -> Counts:
        return disclose(overall_of(self.counts))

    def rate(self, rate: Rate) -> float:
        return float(rate.of(self.overall.overall)) if self.has(rate) else math.nan

    def measure(self, limit: Limit) -> float:
        return disclose_measure(limit, self.counts) if self.has(limit) else math.nan

    @cached_property
    def with_protected(self) -> Counts:
        """Both kinds of grouping in one table, so that the filter sees where they overlap."""
        own, more = self.rows.groups, self.rows.protected
        both = replace(
            own,
            codes=np.column_stack([own.codes, more.codes]),
            groupings=own.groupings + more.groupings,
            names=own.names + more.names,
            references=(),
            strata=None,
            stratum_names=(),
        )
        return count(self.rows.outcomes, self.decisions, both)


class Figures:
    """Gains and losses are against `rival`: the system in use, or else a model with no limit."""

    def __init__(self, findings: Findings) -> None:
        exact, held = findings.certificate, findings.held_out
        rows, self._exact, self.certificate = held.rows, exact, exact.disclosed
        self.objective: Objective = exact.objective
        self.model = Side("this model", "This model", exact.counts, rows, held.decisions)
        self.incumbent = self.baseline = None
        if rows.incumbent is not None:
            decided = rows.take(rows.incumbent >= 0)
            favoured = np.asarray(decided.incumbent == 1)
            counts = count(decided.outcomes, favoured, decided.groups)
            refused, approved = 1 - divide(counts.overall[NO_OUTCOME], counts.overall.sum(axis=0))
            own = counts, decided, favoured, bool(refused < approved / 2)
            self.incumbent = Side("the system in use", "In use", *own)
        # With no limit, the most approvals are everyone's; and a baseline is no rival of its own.
        if exact.objective.needs_outcomes and findings.chosen.method != "baseline":
            free = exact.unconstrained, rows, held.unconstrained_decisions
            self.baseline = Side("a model with no limit", "No limit", *free)
        self.rivals = [side for side in (self.incumbent, self.baseline) if side]
        self.rival = self.rivals[0] if self.rivals else None
        self._views: dict[tuple[Counts, Rate], tuple[Counts, bool]] = {}

    def value(self, side: Side) -> float:
        """Of the objective."""
        if side is self.model:
            return self.certificate.objective_value
        return disclose_value(self.objective, side.counts) if side.has(self.objective) else math.nan

    @property
    def compares_objective(self) -> bool:
        return bool(self.rival and self.rival.has(self.objective))

    @property
    def limited_rates(self) -> list[Rate]:
        """The rates that a limit holds in each group, and always the selection rate."""
        limits = (each for each in self.certificate.limits if each.form not in ("floor", "ceiling"))
        return list(dict.fromkeys([*(rate for each in limits for rate in each.rates), SELECTION]))

    @property
    def other_rates(self) -> list[Rate]:
        rates = (TRUE_POSITIVE, FALSE_POSITIVE, PRECISION)
        return [rate for rate in rates if rate not in self.limited_rates]

    def gauges(self, position: int) -> list[Gauge]:
        """For one limit, in each stratum and tier."""
        return gauges(
            self.certificate.evidence[position],
            self._exact.counts,
            self._exact.confidence,
            self._exact.limits,
            self._exact.within,
        )

    def part_lines(self, position: int) -> list[audit_wording.PartLine]:
        """The rates behind those gauges."""
        return audit_wording.part_lines(
            self.certificate.evidence[position],
            lambda rate: self._view(self.model.counts, rate)[0],
            audit_wording.names_of(self.certificate),
        )

    def withholds(self, limit: Limit) -> bool:
        return rests_on_few(limit, self.model.counts)

    @property
    def is_rounded(self) -> bool:
        return not all(is_exact(side.counts) for side in (self.model, *self.rivals[:1])) or (
            bool(self.model.rows.protected.groupings) and not is_exact(self.model.with_protected)
        )

    def panels(self, rate: Rate, stratum: int = 0, cut: int = -1) -> list[Panel]:
        """For each limited grouping."""
        rival = self.rival.counts if self.rival and self.rival.has(rate) else None
        if rival and cut not in (-1, self.model.counts.cuts - 1):
            rival = None  # it has no tiers to compare
        groups = self.model.rows.groups
        return [
            self._panel(name, groups.names[at], at, rate, self.model.counts, rival, stratum, cut)
            for at, name in enumerate(groups.groupings)
        ]

    def protected(self, rate: Rate) -> list[Panel]:
        groups, first = self.model.rows.protected, len(self.model.counts.sizes)
        rival = None
        if self.rival and self.rival.has(rate) and groups.groupings:
            rival = self.rival.with_protected
        return [
            self._panel(name, groups.names[at], first + at, rate, self.model.with_protected, rival)
            for at, name in enumerate(groups.groupings)
        ]

    def unknown(self, grouping: int) -> tuple[int, float]:
        """How many people are in none of its groups, and the share of them who are favoured."""
        shown = self._view(self.model.counts, SELECTION)[0]
        people = shown.rows - int(shown.unweighted.tables[grouping].sum())
        rest = shown.overall - shown.tables[grouping].sum(axis=0)
        return people, float(SELECTION.of(rest)) if people else math.nan

    def _view(self, counts: Counts, rate: Rate) -> tuple[Counts, bool]:
        if (counts, rate) not in self._views:
            exact = is_exact(counts, by_outcome=rate.needs_outcomes)
            self._views[counts, rate] = disclose_rates(counts, rate), exact
        return self._views[counts, rate]

    def _panel(
        self,
        grouping: str,
        names: Sequence[str],
        at: int,
        rate: Rate,
        model: Counts,
        rival: Counts | None,
        stratum: int = 0,
        cut: int = -1,
    ) -> Panel:
        def shares(counts: Counts, cut: int) -> tuple[list[RateEstimate], list[int]]:
            (shown, exact), own = self._view(counts, rate), counts.part(stratum, cut)
            shown = shown.part(stratum, cut)
            # What a row is worth under weights and units, too coarsely to count the rows again.
            worth = divide(own.binomial(at, rate)[1], rate.tally(own.unweighted.tables[at])[1])
            people = rate.tally(shown.unweighted.tables[at])[1]
            sizes = np.nan_to_num(people * (worth if exact else worth.round(2)))
            hits = np.nan_to_num(rate.of(shown.tables[at])) * sizes
            found = clopper_pearson(hits, sizes, (1 - self.certificate.confidence) / 2)
            return [RateEstimate(*each) for each in np.transpose(found).tolist()], people.tolist()

        ours, people = shares(model, cut)
        theirs = shares(rival, -1)[0] if rival else [RateEstimate(*[math.nan] * 3)] * len(names)
        reference = model.reference(at)
        lines = [
            Line(wording.group_name(grouping, name), people[n], ours[n], theirs[n], n == reference)
            for n, name in enumerate(names)
        ]
        shown = tuple(line for line in lines if not math.isnan(line.model.estimate))
        return Panel(grouping, rate, shown, len(names) - len(shown))
