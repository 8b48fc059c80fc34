"""One grouping of an audit: its figures by group, with their impact ratios."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..evidence.figures import SHOWN_RATES, Figures, defined
from ..fairness.bounds import Interval, ratio_lower
from ..fairness.counts import Counts
from ..fairness.limits import METRICS, Limit
from ..fairness.rates import PRECISION, SELECTION, Bools, Ints, divide
from ..model.encoder import MIN_ROWS
from .mantel_haenszel import mantel_haenszel
from .tally import Decided, Partition

FOUR_FIFTHS = Limit("demographic_parity_ratio", 0.8)
SMALL = 30  # with fewer people, one of them moves a rate by over three points
RARE_SHARE = 0.02  # the share under which US hiring rules let a group go uncompared


class Figure(NamedTuple):
    """A rate or ratio with its two-sided interval; NaN where undefined."""

    estimate: float
    lower: float
    upper: float

    def to_json(self, name: str) -> dict[str, Any]:
        known = defined(self.estimate) is not None
        return {
            name: defined(self.estimate),
            f"{name}_interval": [defined(self.lower), defined(self.upper)] if known else None,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Membership:
    """People divided by one column, or by the intersection of several."""

    columns: tuple[str, ...]
    members: tuple[tuple[str, ...], ...]  # each group's value in each column
    codes: Ints  # each row's position in `members`; negative if unknown
    limited: bool
    pooled: tuple[str, ...]  # the groups that the last one stands for
    pool_codes: Ints  # each row's position in `pooled`; negative outside the pool
    reference: int | None = None  # the group that the user named
    unknown: tuple[tuple[str, str], ...] = ()  # each column and spelling that was taken as unknown

    @property
    def partition(self) -> Partition:
        return Partition(self.codes, len(self.members), self.reference)


@dataclass(frozen=True)
class GroupFigures:
    """One group's counts, rates and impact ratio."""

    position: int  # among the grouping's members
    values: tuple[str, ...]
    is_pool: bool
    rows: int
    people: int
    selected: int
    outcomes: tuple[int, int]  # rows whose outcome was unfavourable, and favourable
    favoured_outcomes: int  # selected rows that have an outcome
    rates: dict[str, Figure]
    impact_ratio: Figure
    tiny: bool  # too few people to be the reference merely by having the highest rate
    across_strata: Figure | None = None  # the Mantel-Haenszel ratio of selection rates

    @property
    def small(self) -> bool:
        return self.people < SMALL

    @property
    def selection_rate(self) -> float:
        return self.rates["selection_rate"].estimate

    @property
    def below_four_fifths(self) -> bool | None:
        ratio = self.impact_ratio.estimate
        return None if np.isnan(ratio) else not FOUR_FIFTHS.admits(ratio)

    @property
    def clearly_below(self) -> bool:
        """Whether the ratio's whole interval is under four fifths."""
        return self.impact_ratio.upper < FOUR_FIFTHS.value


class PoolMember(NamedTuple):
    """One of the small groups that a pool stands for."""

    name: str
    rows: int
    rates: dict[str, Figure]

    def to_json(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"group": self.name, "rows": self.rows}
        for name, figure in self.rates.items():
            entry |= figure.to_json(name)
        return entry


@dataclass(frozen=True, eq=False, repr=False)
class Breakdown:
    """One grouping's figures, on all rows at the decision, or else in one of its `parts`."""

    membership: Membership
    groups: tuple[GroupFigures, ...]  # highest selection rate first
    reference: GroupFigures | None  # of the impact ratios; None if none of it was selected
    figures: Figures
    parts: tuple[Breakdown, ...] = ()  # for each stratum and cut-off, if there are several
    stratum: str | None = None
    tier: int | None = None
    reference_across_strata: GroupFigures | None = None
    pool: tuple[PoolMember, ...] = ()  # the largest first

    @property
    def counts(self) -> Counts:
        return self.figures.counts

    @property
    def columns(self) -> tuple[str, ...]:
        return self.membership.columns

    @property
    def name(self) -> str:
        return " & ".join(self.columns)

    @property
    def reference_is_named(self) -> bool:
        return self.membership.reference is not None

    @property
    def unknown_rows(self) -> int:
        return self.counts.rows - sum(group.rows for group in self.groups)

    @property
    def unknown_rate(self) -> float:
        """The selection rate of the rows whose group is unknown."""
        return self.figures.outside(SELECTION, 0) if self.unknown_rows else np.nan

    @property
    def known_rate(self) -> float:
        return float(SELECTION.of(self.counts.tables[0].sum(axis=0)))

    def named(self, group: GroupFigures) -> dict[str, str]:
        return dict(zip(self.columns, group.values, strict=True))

    def to_json(self) -> dict[str, Any]:
        across = self.reference_across_strata
        return {
            "columns": list(self.columns),
            "limited": self.membership.limited,
            "pooled": list(self.membership.pooled),
            "pool_members": [member.to_json() for member in self.pool],
            "reference": self.reference and self.named(self.reference),
            "reference_is_named": self.reference_is_named,
            "unknown_rows": self.unknown_rows,
            "unknown_values": list(dict.fromkeys(text for _, text in self.membership.unknown)),
            "unknown_selection_rate": defined(self.unknown_rate),
            "metrics": every_metric(self.figures),
            "mantel_haenszel_reference": across and self.named(across),
            "parts": [
                {
                    "stratum": part.stratum,
                    "tier": part.tier,
                    "reference": part.reference and self.named(part.reference),
                    "metrics": every_metric(part.figures),
                    "groups": part.groups_to_json(),
                }
                for part in self.parts
            ],
        }

    def groups_to_json(self) -> list[dict[str, Any]]:
        entries = []
        for group in self.groups:
            entry = {
                "group": self.named(group),
                "rows": group.rows,
                "people": group.people,
                "selected": group.selected,
            }
            for name, figure in {**group.rates, "impact_ratio": group.impact_ratio}.items():
                entry |= figure.to_json(name)
            if group.across_strata:
                entry |= group.across_strata.to_json("mantel_haenszel_ratio")
            entries.append(
                entry
                | {
                    "below_four_fifths": group.below_four_fifths,
                    "small": group.small,
                    "favourable_outcomes": group.outcomes[1],
                    "unfavourable_outcomes": group.outcomes[0],
                }
            )
        return entries


def break_down(rows: Decided, membership: Membership, confidence: float) -> Breakdown:
    """One grouping's figures, on all rows and in each stratum and tier."""
    counts, people = rows.count([membership.partition]), rows.people_in(membership.partition)
    whole = _breakdown(membership, counts, people[0], confidence)
    if membership.pooled:
        whole = replace(whole, pool=_pool(rows, membership, confidence))
    if not counts.strata and counts.cuts == 1:
        return whole
    parts = []
    for stratum, cut, name, tier in counts.sections:
        part = _breakdown(membership, counts.part(stratum, cut), people[stratum], confidence)
        parts.append(replace(part, stratum=name, tier=tier))
    if counts.strata:
        whole = _across_strata(whole, confidence)
    return replace(whole, parts=tuple(parts))


def _pool(rows: Decided, membership: Membership, confidence: float) -> tuple[PoolMember, ...]:
    counts = rows.count([Partition(membership.pool_codes, len(membership.pooled))])
    figures = Figures(counts, shows_small_groups=True)
    intervals = {rate.name: figures.intervals(rate, 0, confidence) for rate in SHOWN_RATES}
    sizes = figures.rows(SELECTION, 0).tolist()
    members = []
    for position, name in enumerate(membership.pooled):
        rates = {rate: _figure(interval, position) for rate, interval in intervals.items()}
        members.append(PoolMember(name, sizes[position], rates))
    return tuple(members)


def _across_strata(whole: Breakdown, confidence: float) -> Breakdown:
    """Add Mantel-Haenszel ratios: to the named reference, or the highest group within strata."""
    reference = whole.membership.reference
    if reference is None:
        steady = [group for group in whole.groups if not group.tiny] or whole.groups
        rough = mantel_haenszel(whole.counts, steady[0].position, confidence).estimate
        rough = np.nan_to_num(rough)
        reference = max(steady, key=lambda group: rough[group.position]).position
    ratios = mantel_haenszel(whole.counts, reference, confidence)
    groups = {
        group.position: replace(group, across_strata=_figure(ratios, group.position))
        for group in whole.groups
    }
    return replace(
        whole,
        groups=tuple(groups.values()),
        reference=whole.reference and groups[whole.reference.position],
        reference_across_strata=groups[reference],
    )


def _figure(interval: Interval, group: int) -> Figure:
    return Figure(*(float(values[group]) for values in interval))


def _breakdown(
    membership: Membership, counts: Counts, people: Ints, confidence: float
) -> Breakdown:
    """The figures of one table of counts. `people` has the number in each group."""
    figures = Figures(counts, shows_small_groups=True)
    intervals = {rate.name: figures.intervals(rate, 0, confidence) for rate in SHOWN_RATES}
    favoured_outcomes = figures.rows(PRECISION, 0)
    selection, table = intervals["selection_rate"], counts.unweighted.tables[0]
    hits, sizes = SELECTION.tally(table)
    tiny = people < np.clip(RARE_SHARE * people.sum(), MIN_ROWS, SMALL)

    # Of groups that tie for the highest rate, the largest makes the steadiest reference.
    order = np.lexsort((-people, -selection.estimate))
    reference = membership.reference
    if reference is None:
        reference = _highest(selection, order, tiny)
    ratios = _impact_ratios(selection, reference, is_named=membership.reference is not None)

    groups = {
        group: GroupFigures(
            position=group,
            values=membership.members[group],
            is_pool=bool(membership.pooled) and group == len(order) - 1,
            rows=int(sizes[group]),
            people=int(people[group]),
            selected=int(hits[group]),
            outcomes=(int(table[group, 0].sum()), int(table[group, 1].sum())),
            favoured_outcomes=int(favoured_outcomes[group]),
            rates={name: _figure(interval, group) for name, interval in intervals.items()},
            impact_ratio=_figure(ratios, group),
            tiny=bool(tiny[group]),
        )
        for group in order.tolist()
    }
    chosen = groups[reference] if hits[reference] else None
    return Breakdown(membership, tuple(groups.values()), chosen, figures)


def _highest(selection: Interval, order: Ints, tiny: Bools) -> int:
    """The group with the highest rate. A tiny one counts only if its whole interval is highest."""
    others = order[~tiny[order]]
    if not len(others) or not selection.estimate[others[0]]:
        return int(order[0])
    is_eligible = ~tiny | (selection.lower > selection.estimate[others[0]])
    return int(order[is_eligible[order]][0])


def _impact_ratios(selection: Interval, reference: int, is_named: bool) -> Interval:
    """Each group's selection rate over the reference's, with its interval."""

    def against(group: int) -> Interval:
        other = selection.take(np.full(len(selection.estimate), group))
        return Interval(
            divide(selection.estimate, other.estimate),
            ratio_lower(selection, other),
            divide(1, ratio_lower(other, selection)),
        )

    estimate, lower, upper = against(reference)
    if not is_named:
        # The highest rate is no lower than any group's. So the group that is most surely high
        # also bounds each ratio, and a reference of few people cannot hide a clear gap.
        surest = int(np.argmax(np.nan_to_num(selection.lower)))
        tighter = np.fmax(np.fmin(upper, against(surest).upper), estimate)
        upper = np.where(np.isnan(upper), upper, tighter)
    lower[reference] = upper[reference] = 1
    is_undefined = np.isnan(estimate)
    lower, upper = np.where(is_undefined, np.nan, lower), np.where(is_undefined, np.nan, upper)
    return Interval(estimate, lower, upper)


def every_metric(figures: Figures) -> dict[str, float | None]:
    """Each metric that a limit can name, for JSON."""
    return {metric: defined(figures.measure(metric)) for metric in METRICS}
