"""A gap in words: whose rates, and in which stratum and tier. Runs, checks and audits share it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..auditing.breakdown import SMALL
from ..evidence.certificate import Certificate
from ..evidence.figures import Figures
from ..fairness.bounds import Evidence, Part
from ..fairness.gaps import Gap
from ..fairness.groups import Groups
from ..fairness.limits import Limit
from ..fairness.rates import (
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    PRECISION,
    SELECTION,
    Rate,
)
from .wording import counted, group_name, listed, percent

Names = Sequence[Sequence[str]]  # by grouping and group, as a sentence has them


class PartLine(NamedTuple):
    """One stratum and cut-off under one limit."""

    label: str
    part: Part
    rates: str


def names_of(groups: Groups | Certificate) -> Names:
    pairs = zip(groups.groupings, groups.names, strict=True)
    return [[group_name(grouping, name) for name in names] for grouping, names in pairs]


def where(stratum: str | None, tier: int | None, within: str | None) -> str:
    """Such as "where job is sales, in tiers 1 to 2"; empty for all rows at the decision."""
    phrases = [] if stratum is None else [f"where {within} is {stratum}"]
    if tier is not None:
        phrases.append(f"in {_tiers(tier)}")
    return ", ".join(phrases)


def _tiers(last: int | None) -> str:
    return "tier 1" if last == 1 else f"tiers 1 to {last}"


def sides(gap: Gap, names: Names, form: str) -> list[str]:
    """A phrase for each side of a gap, marked where it rests on a few people.

    `form` is a format with the fields `rate` and `group`.
    """
    phrases = []
    for side in gap.sides:
        whose = "everyone" if gap.grouping is None else names[gap.grouping][side.group]
        text = form.format(rate=percent(side.value), group=whose)
        if side.rows < SMALL:
            text += f" (only {counted(side.rows, 'row')})" if side.rows else " (too few rows)"
        phrases.append(text)
    return phrases


def gap_in_words(gap: Gap, names: Names, within: str | None) -> str:
    """A sentence that gives the rates of one comparison, and says where it is."""
    rates = listed(sides(gap, names, "{rate} for {group}"))
    place = where(gap.section.stratum_name, gap.section.tier, within)
    return f"The {gap.rate.title} is {rates} {place}".strip() + "."


def part_lines(evidence: Evidence, figures: Figures, names: Names) -> list[PartLine]:
    """The rates behind each part of some evidence, unless that part is withheld."""
    lines, limit = [], evidence.limit
    for part, gap in zip(evidence.parts, figures.gaps(limit.metric), strict=True):
        label = ", ".join(filter(None, [part.stratum, _tiers(part.tier) if part.tier else ""]))
        title = f"{gap.rate.title}: " if len(limit.rates) > 1 else ""
        rates = title + ", ".join(sides(gap, names, "{group} {rate}"))
        lines.append(PartLine(label, part, rates if gap.sides else "too few rows"))
    return lines


def rates_shown(limits: Sequence[Limit], has_outcomes: bool) -> list[Rate]:
    """The rates that a table of groups has columns for.

    With outcomes, it adds the limits' error rates, or else both errors, and the precision.
    """
    if not has_outcomes:
        return [SELECTION]
    limited = [rate for limit in limits for rate in limit.rates if rate.needs_outcomes]
    errors = limited or [FALSE_NEGATIVE, FALSE_POSITIVE]
    return list(dict.fromkeys([SELECTION, *errors, PRECISION]))
