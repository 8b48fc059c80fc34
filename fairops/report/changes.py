"""Each group's rates with no limit and under the chosen model, and who gains or loses."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..evidence.disclosure import disclose
from ..fairness import rates
from ..fairness.bounds import clopper_pearson
from ..fairness.constraints import Event
from ..fairness.counts import Counts
from ..fairness.groups import Groups
from ..fairness.limits import GAPS, METRICS, higher_is_better, measure
from ..fairness.rates import Tally
from ..model.encoder import MIN_ROWS
from ..selection.findings import Findings
from . import wording
from .axis import Axis

NOTABLE = 0.5  # points; a smaller change in a rate or a gap is called no change


class Rate(NamedTuple):
    estimate: float
    lower: float
    upper: float


class Change(NamedTuple):
    group: str  # as a sentence names it
    people: int
    before: Rate
    after: Rate
    is_reference: bool

    @property
    def points(self) -> float:
        return wording.points(self.after.estimate, self.before.estimate)

    @property
    def direction(self) -> int:
        return 0 if abs(self.points) < NOTABLE else int(np.sign(self.points))


@dataclass(frozen=True)
class Panel:
    """One rate in one grouping. The groups whose rate may not be published are only counted."""

    rate: rates.Rate
    changes: tuple[Change, ...]
    small: int  # groups with too few such people
    telling: int  # larger ones, whose rate would give a small one away
    rest: Change | None  # all who are not shown, together, which follows from the rest anyway

    @property
    def withheld(self) -> int:
        return self.small + self.telling

    @property
    def rows(self) -> tuple[Change, ...]:
        return (*self.changes, self.rest) if self.rest else self.changes

    @property
    def axis(self) -> Axis:
        return Axis.from_zero(max(c.before.upper, c.after.upper) for c in self.rows)

    @property
    def gaps(self) -> tuple[float, float]:
        """Highest minus lowest among the groups shown, in points, before and after."""
        before = [change.before.estimate for change in self.changes] or [0]
        after = [change.after.estimate for change in self.changes] or [0]
        return wording.points(max(before), min(before)), wording.points(max(after), min(after))

    @property
    def widened(self) -> bool:
        return self.gaps[1] - self.gaps[0] >= NOTABLE

    def moved(self, direction: int) -> list[Change]:
        """The groups that gain (1) or lose (-1), the largest change first."""
        moved = [change for change in self.changes if change.direction == direction]
        return sorted(moved, key=lambda change: -abs(change.points))


@dataclass(frozen=True)
class Comparison:
    grouping: str
    panels: tuple[Panel, ...]  # in the order of `RATES`
    unknown: int  # people
    unknown_rate: float  # their share of favourable decisions; NaN if it may not be published


class Shift(NamedTuple):
    """One metric, in its worst grouping."""

    metric: str
    limited: bool
    before: float
    after: float
    withheld: bool  # it is a difference or a ratio of rates, and would give one of them away

    @property
    def trend(self) -> str:
        if np.isnan(self.after - self.before):
            return wording.UNDEFINED
        if self.withheld:
            return wording.WITHHELD
        widening = wording.points(self.after, self.before) * (
            -1 if higher_is_better(self.metric) else 1
        )
        return "unchanged" if abs(widening) < NOTABLE else "wider" if widening > 0 else "narrower"


@dataclass(frozen=True)
class Changes:
    """All that may be published about the groups."""

    limited: tuple[Comparison, ...]
    protected: tuple[Comparison, ...]
    shifts: dict[str, Shift]  # by metric

    @classmethod
    def of(cls, findings: Findings) -> Changes:
        certificate, rows = findings.certificate, findings.held_out.rows
        both = disclose(certificate.unconstrained), disclose(certificate.counts)
        level, protected_counts = certificate.confidence, disclose(findings.protected)
        allowed = {
            Event(grouping, int(group), rate)
            for grouping, table in enumerate(both[1].tables + protected_counts.tables)
            for rate in rates.RATES.values()
            for group in np.flatnonzero(rate.tally(table)[1])
        }
        limited = tuple(_compare(rows.groups, *both, level, allowed))
        protected = _compare(
            rows.protected,
            disclose(findings.protected_unconstrained),
            protected_counts,
            level,
            {event._replace(grouping=(event.grouping or 0) - len(limited)) for event in allowed},
        )
        partial = {p.rate for each in limited for p in each.panels if p.withheld}
        shifts = {
            metric: Shift(
                metric,
                any(limit.metric == metric for limit in certificate.limits),
                measure(metric, certificate.unconstrained),
                measure(metric, certificate.counts),
                not partial.isdisjoint(METRICS[metric].rates),
            )
            for metric in (*GAPS, *(limit.metric for limit in certificate.limits))
        }
        return cls(limited, tuple(protected), shifts)

    @property
    def limit_withheld(self) -> bool:
        """Whether a limited measure would give away a rate of a few people."""
        return any(shift.limited and shift.withheld for shift in self.shifts.values())


def _compare(
    groups: Groups, before: Counts, after: Counts, confidence: float, allowed: Collection[Event]
) -> Iterator[Comparison]:
    def change(name: str, event: Event, old: Counts, new: Counts) -> Change:
        grouping, group, given = event.grouping or 0, event.group, event.rate

        def rate(counts: Counts) -> Rate:
            hits, sizes = (each[group] for each in counts.binomial(grouping, given))
            return Rate(*map(float, clopper_pearson(hits, sizes, (1 - confidence) / 2)))

        people = int(given.tally(new.unweighted.tables[grouping][group])[1])
        return Change(name, people, rate(old), rate(new), group == new.reference(grouping))

    def panel(grouping: int, given: rates.Rate) -> Panel:
        names = [wording.group_name(groups.groupings[grouping], n) for n in groups.names[grouping]]
        sizes = given.tally(after.unweighted.tables[grouping])[1]
        shown = [g for g in range(len(names)) if Event(grouping, g, given) in allowed]
        telling = [n for g, n in enumerate(names) if g not in shown and sizes[g] >= MIN_ROWS]
        changes = tuple(change(names[g], Event(grouping, g, given), before, after) for g in shown)
        rest = None
        if telling and shown:
            name = f"Everyone else, including {wording.some(telling, 2)}"
            old, new = (_remainder(counts, grouping, shown) for counts in (before, after))
            rest = change(name, Event(0, 0, given), old, new)
        return Panel(given, changes, int((sizes < MIN_ROWS).sum()), len(telling), rest)

    for grouping, name in enumerate(groups.groupings):
        panels = tuple(panel(grouping, given) for given in rates.RATES.values())
        unknown = after.rows - int(after.unweighted.tables[grouping].sum())
        rest = after.overall - after.tables[grouping].sum(axis=0)
        # With every group's rate shown, this one follows from them and tells nothing more.
        is_shown = unknown >= MIN_ROWS and not panels[0].withheld
        yield Comparison(
            name, panels, unknown, float(rates.SELECTION.of(rest)) if is_shown else np.nan
        )


def _remainder(counts: Counts, grouping: int, shown: list[int]) -> Counts:
    """Everyone outside the groups shown, as one group."""

    def rest(cells: Tally) -> Tally:
        # Sums of weights can round to just under 0.
        left = (cells[-1, 0, 0] - cells[-1, 0, counts.lines(grouping)[shown]].sum(axis=0)).clip(0)
        return np.array([[[cells[-1, 0, 0], left]]])

    plain, squares = (None if own is None else rest(own) for own in (counts.plain, counts.squares))
    return Counts(rest(counts.cells), (1,), plain=plain, squares=squares)
