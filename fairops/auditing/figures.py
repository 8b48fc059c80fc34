"""What a set of decisions shows about each group. "Positive" always means favourable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..certify.certificate import defined
from ..fairness.bounds import Evidence, Interval, bound_limits, clopper_pearson, ratio_lower
from ..fairness.counts import Bools, Counts, Groups, Ints, count, divide, rates, selected
from ..fairness.limits import METRICS, Limit, measure
from ..fairness.metrics import RATES

FOUR_FIFTHS = Limit("demographic_parity_ratio", 0.8)
SMALL = 30  # with fewer rows, one person moves a rate by over three points
MISSING = -1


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


@dataclass(frozen=True, eq=False)
class Membership:
    """People divided by one column, or by the intersection of several."""

    columns: tuple[str, ...]
    names: tuple[str, ...]
    members: tuple[tuple[str, ...], ...]  # each group's value in each column
    codes: Ints  # each row's position in `members`; negative if unknown
    limited: bool
    pooled: tuple[str, ...] = ()  # the groups that the last one stands for


@dataclass(frozen=True)
class GroupFigures:
    name: str
    values: tuple[str, ...]
    rows: int
    selected: int
    outcomes: tuple[int, int]  # rows whose outcome was unfavourable, and favourable
    rates: dict[str, Figure]  # those in `RATES`, and the false negative rate
    impact_ratio: Figure

    @property
    def small(self) -> bool:
        return self.rows < SMALL

    @property
    def below_four_fifths(self) -> bool | None:
        ratio = self.impact_ratio.estimate
        return None if np.isnan(ratio) else not FOUR_FIFTHS.admits(ratio)

    @property
    def clearly_below(self) -> bool:
        """Whether the ratio's whole interval is under four fifths."""
        return self.impact_ratio.upper < FOUR_FIFTHS.value


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One grouping's figures."""

    columns: tuple[str, ...]
    limited: bool
    pooled: tuple[str, ...]
    groups: tuple[GroupFigures, ...]  # highest selection rate first
    counts: Counts

    @property
    def name(self) -> str:
        return " & ".join(self.columns)

    @property
    def unknown_rows(self) -> int:
        return self.counts.rows - sum(group.rows for group in self.groups)

    @property
    def reference(self) -> GroupFigures | None:
        """The group that impact ratios are taken against; None if nobody was selected."""
        return self.groups[0] if self.groups[0].selected else None

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": list(self.columns),
            "limited": self.limited,
            "pooled": list(self.pooled),
            "reference": self.reference and self._named(self.reference),
            "unknown_rows": self.unknown_rows,
            "metrics": _metrics(self.counts),
        }

    def groups_to_json(self) -> list[dict[str, Any]]:
        entries = []
        for group in self.groups:
            entry = {"group": self._named(group), "rows": group.rows, "selected": group.selected}
            for name, figure in {**group.rates, "impact_ratio": group.impact_ratio}.items():
                entry |= figure.to_json(name)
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

    def _named(self, group: GroupFigures) -> dict[str, str]:
        return dict(zip(self.columns, group.values, strict=True))


@dataclass(frozen=True, eq=False)
class Audit:
    """Rows with no decision enter no figure, and rows with no outcome enter no error rate."""

    breakdowns: tuple[Breakdown, ...]
    limits: tuple[Limit, ...]
    confidence: float
    has_outcomes: bool
    missing_decisions: int
    unknown_rows: int  # decided rows whose group is unknown in any column

    @cached_property
    def counts(self) -> Counts:
        """Of the groupings that limits apply to."""
        tables = tuple(each.counts.tables[0] for each in self.breakdowns if each.limited)
        return Counts(self.breakdowns[0].counts.overall, tables)

    @property
    def missing_outcomes(self) -> int:
        return int(self.counts.overall[MISSING].sum()) if self.has_outcomes else 0

    @property
    def selection_rate(self) -> float:
        return float(rates(self.counts.overall, None))

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return bound_limits(self.limits, self.counts, self.confidence) if self.limits else ()

    @property
    def verdict(self) -> str | None:
        if not self.limits:
            return None
        if all(evidence.shown for evidence in self.evidence):
            return "kept"
        return "violated" if any(e.refuted for e in self.evidence) else "inconclusive"

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.counts.rows + self.missing_decisions,
            "missing_decisions": self.missing_decisions,
            "missing_outcomes": self.missing_outcomes if self.has_outcomes else None,
            "unknown_rows": self.unknown_rows,
            "confidence": self.confidence,
            "verdict": self.verdict,
            "limits": [
                {
                    "limit": str(e.limit),
                    "estimate": defined(e.estimate),
                    "bound": defined(e.bound),
                    "shown": e.shown,
                    "refuted": e.refuted,
                }
                for e in self.evidence
            ],
            "metrics": {"selection_rate": self.selection_rate} | _metrics(self.counts),
            "groupings": [each.to_json() for each in self.breakdowns],
            "groups": [entry for each in self.breakdowns for entry in each.groups_to_json()],
        }


def audit(
    decisions: Ints,
    outcomes: Ints | None,
    groupings: Sequence[Membership],
    limits: Sequence[Limit] = (),
    confidence: float = 0.95,
) -> Audit:
    """Decisions and outcomes are 1 where favourable, 0 where not, and `MISSING` otherwise."""
    decided = decisions != MISSING
    truth = np.full(len(decisions), MISSING) if outcomes is None else outcomes
    unknown = np.any([grouping.codes < 0 for grouping in groupings], axis=0)
    return Audit(
        breakdowns=tuple(
            _break_down(each, _count(decisions, truth, each, decided), confidence)
            for each in groupings
        ),
        limits=tuple(limits),
        confidence=confidence,
        has_outcomes=outcomes is not None,
        missing_decisions=int((~decided).sum()),
        unknown_rows=int((unknown & decided).sum()),
    )


def _count(decisions: Ints, outcomes: Ints, grouping: Membership, decided: Bools) -> Counts:
    """The usual table with a third label, for no outcome, which only selection rates take in."""
    groups = Groups(grouping.codes[:, None], ("",), (grouping.names,))
    judged, unjudged = (
        count(outcomes[rows] == 1, decisions[rows] == 1, groups.take(rows))
        for rows in (decided & (outcomes != MISSING), decided & (outcomes == MISSING))
    )
    return Counts(
        np.concatenate([judged.overall, unjudged.overall[:1]]),
        (np.concatenate([judged.tables[0], unjudged.tables[0][:, :1]], axis=1),),
    )


def _break_down(grouping: Membership, counts: Counts, confidence: float) -> Breakdown:
    table, error = counts.tables[0], (1 - confidence) / 2
    found = {name: clopper_pearson(*selected(table, given), error) for name, given in RATES.items()}
    found["false_negative_rate"] = clopper_pearson(*selected(table[..., ::-1], 1), error)
    hits, sizes = selected(table, None)
    selection = found["selection_rate"]
    # Of groups that tie for the highest rate, the largest makes the steadiest reference.
    order = np.lexsort((-sizes, -selection.estimate))
    ratios = _impact_ratios(selection, order[0])

    def figure(interval: Interval, group: int) -> Figure:
        return Figure(*(float(values[group]) for values in interval))

    groups = tuple(
        GroupFigures(
            name=grouping.names[group],
            values=grouping.members[group],
            rows=int(sizes[group]),
            selected=int(hits[group]),
            outcomes=(int(table[group, 0].sum()), int(table[group, 1].sum())),
            rates={name: figure(interval, group) for name, interval in found.items()},
            impact_ratio=figure(ratios, group),
        )
        for group in order
    )
    return Breakdown(grouping.columns, grouping.limited, grouping.pooled, groups, counts)


def _impact_ratios(selection: Interval, highest: int) -> Interval:
    reference = selection.take(np.full(len(selection.estimate), highest))
    estimate = divide(selection.estimate, reference.estimate)
    lower, upper = ratio_lower(selection, reference), divide(1, ratio_lower(reference, selection))
    lower[highest] = upper[highest] = 1
    return Interval(estimate, *(np.where(np.isnan(estimate), np.nan, e) for e in (lower, upper)))


def _metrics(counts: Counts) -> dict[str, float | None]:
    return {metric: defined(measure(metric, counts)) for metric in METRICS}
