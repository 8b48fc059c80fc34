"""An audit in words, for the terminal and the pages."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..auditing.breakdown import FOUR_FIFTHS, SMALL, Breakdown, Figure, GroupFigures
from ..auditing.result import Audit
from ..auditing.scores import Cut
from ..evidence.certificate import Certificate
from ..evidence.figures import Figures
from ..evidence.sequential import rests_on_blanks
from ..evidence.wording import blanks_sentence, doubts_in_words
from ..fairness.bounds import Evidence, Part
from ..fairness.counts import Counts
from ..fairness.gaps import Gap, widest
from ..fairness.groups import Groups
from ..fairness.limits import Limit
from ..fairness.rates import (
    BAD,
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    NO_OUTCOME,
    PRECISION,
    SELECTION,
    Rate,
    divide,
)
from ..model.groups import BLANK
from .wording import UNDEFINED, References, counted, decimal, group_name, listed, percent, some

Names = Sequence[Sequence[str]]  # by grouping and group, as a sentence has them


class PartLine(NamedTuple):
    """One stratum and cut-off under one limit."""

    label: str
    part: Part
    rates: str


def rate(value: float) -> str:
    """Two places, so that two rates' difference agrees with a gap that is printed to three."""
    return UNDEFINED if math.isnan(value) else f"{100 * value:.2f}%"


def ratio(value: float) -> str:
    return decimal(value, FOUR_FIFTHS)


def ratio_span(figure: Figure) -> str:
    """An end gets more places where two would hide its side of four fifths."""

    def end(value: float) -> str:
        text = "" if math.isnan(value) else f"{value:.2f}"
        return ratio(value) if text == "0.80" else text

    return f"{end(figure.lower)}\N{EN DASH}{end(figure.upper)}"


def score(value: float) -> str:
    return np.format_float_positional(value, precision=8, fractional=False, trim="-")


def name_of(columns: Sequence[str], values: Sequence[str]) -> str:
    """Quotes keep ("a & b", "c") apart from ("a", "b & c")."""
    quoted = (repr(value) if len(values) > 1 and "&" in value else value for value in values)
    return " & ".join(map(group_name, columns, quoted))


def name(breakdown: Breakdown, group: GroupFigures) -> str:
    return group.values[0] if group.is_pool else name_of(breakdown.columns, group.values)


def references(breakdowns: Sequence[Breakdown]) -> References:
    def named(breakdown: Breakdown) -> str | None:
        membership = breakdown.membership
        if membership.reference is None:
            return None
        return name_of(breakdown.columns, membership.members[membership.reference])

    return {breakdown.name: named(breakdown) for breakdown in breakdowns}


def names_of(groups: Groups | Certificate) -> Names:
    pairs = zip(groups.groupings, groups.names, strict=True)
    return [[group_name(grouping, name) for name in names] for grouping, names in pairs]


def where(stratum: str | None, tier: int | None, within: str | None) -> str:
    """Such as "where job is sales, in tiers 1 to 2"; empty for all rows at the decision."""
    found = [] if stratum is None else [f"where {within} is {stratum}"]
    if tier is not None:
        found.append(f"in {_tiers(tier)}")
    return ", ".join(found)


def _tiers(last: int | None) -> str:
    return "tier 1" if last == 1 else f"tiers 1 to {last}"


def sides(gap: Gap, names: Names, form: str) -> list[str]:
    """Each `rate` and `group` in a format, with a mark where it rests on a few people."""
    found = []
    for side in gap.sides:
        whose = "everyone" if gap.grouping is None else names[gap.grouping][side.group]
        text = form.format(rate=percent(side.value), group=whose)
        if side.rows < SMALL:
            text += f" (only {counted(side.rows, 'row')})" if side.rows else " (too few rows)"
        found.append(text)
    return found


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


def audit_lines(audit: Audit) -> dict[Limit, list[PartLine]]:
    """Each limit in every stratum and tier; empty if there are neither."""
    names = names_of(audit.rows.groups)
    return {each.limit: part_lines(each, audit.figures, names) for each in audit.by_part}


def rates_shown(limits: Sequence[Limit], has_outcomes: bool) -> list[Rate]:
    """With outcomes: the limits' own rates, or else both errors; and the precision."""
    if not has_outcomes:
        return [SELECTION]
    limited = [rate for limit in limits for rate in limit.rates if rate.needs_outcomes]
    errors = limited or [FALSE_NEGATIVE, FALSE_POSITIVE]
    return list(dict.fromkeys([SELECTION, *errors, PRECISION]))


def precision_in_words(counts: Counts) -> Iterator[str]:
    if math.isfinite(precision := float(PRECISION.of(counts.overall))):
        whom = " whose outcome is known" if counts.overall[NO_OUTCOME, 1] else ""
        yield (
            f"Of the favoured{whom}, {percent(precision)} had the favourable outcome (the "
            f"precision), so the bad rate is {percent(float(BAD.of(counts.overall)))}."
        )


def flag(group: GroupFigures) -> str:
    if not group.below_four_fifths:
        return ""
    return "Below" if group.clearly_below else "Below, unsure"


def headline(audit: Audit) -> tuple[str, str]:
    """A tone, and the verdict or else what the four-fifths rule makes of it all."""
    if audit.verdict:
        tones = {"kept": "good", "inconclusive": "open", "violated": "bad"}
        return tones[audit.verdict], audit.verdict.capitalize()
    parts = [part for each in audit.breakdowns for part in each.parts or [each]]
    groups = [group for part in parts for group in part.groups]
    below = [(p.columns, g) for p in parts for g in p.groups if g.below_four_fifths]
    if not audit.selection_rate:
        return "open", "Nobody was selected"
    if clear := {(columns, group.values) for columns, group in below if group.clearly_below}:
        return "bad", f"{counted(len(clear), 'group')} clearly below four fifths"
    if unsure := {(columns, group.values) for columns, group in below}:
        return "open", f"{counted(len(unsure), 'group')} may be below four fifths"
    if audit.doubts or audit.blank_decisions:
        return "open", "These figures may hide a gap"
    if any(group.below_four_fifths is None for group in groups):
        return "open", "A group has no impact ratio"
    return "good", "No group below four fifths"


def findings(audit: Audit) -> Iterator[str]:
    """What follows the headline: each limit's result, or else the groups that it counts."""
    for evidence in audit.evidence:
        yield _limit_finding(audit, evidence)
    if not audit.verdict:
        below = _below(audit.breakdowns, audit.request.within)
        if named := [text for text, is_clear in below if is_clear] or [text for text, _ in below]:
            yield f"The lowest impact ratio{'s are' if named[1:] else ' is'}: {some(named, 5)}."


def _below(breakdowns: Sequence[Breakdown], within: str | None) -> list[tuple[str, bool]]:
    """Each group under four fifths where it is lowest, and whether clearly so, which come first."""
    flagged = [
        (part, group)
        for each in breakdowns
        for part in each.parts or [each]
        for group in part.groups
        if group.below_four_fifths
    ]
    flagged.sort(key=lambda each: (not each[1].clearly_below, each[1].impact_ratio.estimate))
    found: dict[object, tuple[str, bool]] = {}
    for part, group in flagged:
        place = where(part.stratum, part.tier, within)
        remarks = [ratio(group.impact_ratio.estimate), *filter(None, [place])]
        if not group.clearly_below:
            remarks.append("unsure")
        if group.small:
            remarks.append(f"only {counted(group.rows, 'row')}")
        text = f"{name(part, group)} ({', '.join(remarks)})"
        found.setdefault((part.columns, group.values), (text, group.clearly_below))
    return list(found.values())


def _shares_by_tier(audit: Audit) -> list[float]:
    return [audit.figures.overall(SELECTION, cut=cut) for cut in range(audit.counts.cuts)]


def tiers_in_words(audit: Audit) -> str:
    assert audit.sweep
    cut, shares = audit.sweep.cut, _shares_by_tier(audit)
    starts = [
        f"{score(v)} ({rate(s)})" for v, s in zip([*cut.tiers, cut.value], shares, strict=True)
    ]
    return f"From the best, the tiers reach to scores of {listed(starts)}."


def cut_in_words(cut: Cut) -> str:
    side = "below" if cut.lower_is_better else "above"
    if cut.origin == "median":
        return f"strictly {side} the median ({score(cut.value)})"
    return f"of {score(cut.value)} or {side}"


def rows_in_words(audit: Audit) -> Iterator[str]:
    """How the rows became decisions, and what they count for."""
    request, decided = audit.request, counted(audit.counts.rows, "decision")
    if audit.sweep:
        low, high = map(score, audit.sweep.extent)
        cut = cut_in_words(audit.sweep.cut)
        yield f"Scores run from {low} to {high}, and a score {cut} is favourable."
    if audit.selection_rate:
        yield f"Of {decided}, {rate(audit.selection_rate)} were favourable."
    else:
        wanted = repr(request.favourable) if request.decision else "favourable"
        yield f"None of the {decided} is {wanted}, so ratios are undefined."
    if audit.counts.cuts > 1:
        yield tiers_in_words(audit)
    shares = zip(request.approve, _shares_by_tier(audit), strict=False)
    if missed := [f"{100 * wanted:g}%" for wanted, got in shares if abs(got - wanted) >= 0.005]:
        yield f"Equal scores share a decision, so no cut-off is nearer {listed(missed)}."
    yield from precision_in_words(audit.counts)
    if request.weight:
        yield f"Rates are weighted by {request.weight}."
    if request.weight or audit.rows.groups.units is not None:
        yield f"The rows weigh as much as {audit.counts.effective_rows:,.0f} independent people."
    yield from audit.notes


def not_covered(audit: Audit) -> Iterator[str]:
    """The rows and groups that the figures and the verdict say nothing about."""
    if audit.missing_decisions:
        rows = counted(audit.missing_decisions, "row")
        yield f"Left out of every figure: {rows} with no {'score' if audit.sweep else 'decision'}."
    if audit.missing_outcomes:
        rows = counted(audit.missing_outcomes, "row")
        refused = audit.counts.overall[:, 0]
        share = float(divide(refused[NO_OUTCOME], refused.sum()))
        among = f", among them {share:.0%} of the refused" if share >= 0.01 else ""
        if audit.counts.worst_case:
            yield f"The error rates' intervals allow any outcome for {rows} with no outcome{among}."
        else:
            yield f"Left out of the error rates and their limits: {rows} with no outcome{among}."
    for breakdown, limit in audit.blank_decisions:
        yield f"If the blanks are refusals, the groups by {breakdown.name} break '{limit}'."
    advised = {doubt.who.keep for doubt in audit.doubts}
    for each in audit.limited:
        if each.unknown_rows:
            yield unknown_in_words(each)
        # A short code such as NA may be a group's own.
        codes = ["=".join(u) for u in each.membership.unknown if re.fullmatch(r"\w\w", u[1])]
        if codes and codes[0] not in advised:
            example = shlex.quote(codes[0])
            yield f"If a value is a real group, keep it, as in --keep-group {example}."
        if each.pool:
            yield f"By {each.name}, a pool is compared, not its members. {pool_in_words(each)}"
    if audit.doubts:
        yield doubts_in_words(audit.doubts)
        names = names_of(audit.rows.groups.naming_everyone())
        yield gap_in_words(audit.doubts[0].gap, names, audit.request.within)


def unknown_in_words(breakdown: Breakdown) -> str:
    spellings = dict.fromkeys(text for _, text in breakdown.membership.unknown)
    held = some(["blank" if text == BLANK else repr(text) for text in spellings], 12)
    return (
        f"The group by {breakdown.name} is unknown for {counted(breakdown.unknown_rows, 'row')} "
        f"({held}). Of those, {rate(breakdown.unknown_rate)} were favourable, against "
        f"{rate(breakdown.known_rate)} of the others."
    )


def pool_in_words(breakdown: Breakdown) -> str:
    members = [
        f"{group_name(breakdown.name, member.name)} "
        f"({rate(member.rates[SELECTION.name].estimate)} of {counted(member.rows, 'row')})"
        for member in breakdown.pool
    ]
    return f"The pool holds {some(members, 12)}."


def finding(breakdown: Breakdown, within: str | None) -> str:
    """What the four-fifths rule makes of one grouping."""
    reference, below = breakdown.reference, [text for text, _ in _below([breakdown], within)]
    if breakdown.parts:
        if below:
            return f"Below four fifths of the reference's rate: {some(below, 3)}."
        return f"No group is below four fifths in any {within or 'tier'}."
    if reference is None:
        who = "Nobody in the reference group" if breakdown.reference_is_named else "Nobody"
        return f"{who} was selected."
    size = f", of only {counted(reference.rows, 'row')}" if reference.small else ""
    top, level = name(breakdown, reference), f"({rate(reference.selection_rate)}{size})"
    above = [g for g in breakdown.groups if g.selection_rate > reference.selection_rate]
    if breakdown.reference_is_named:
        opening = f"The reference is {top} {level}."
    elif above:
        tiny = [f"{name(breakdown, g)} ({counted(g.rows, 'row')})" for g in above]
        opening = (
            f"{top} has the highest selection rate {level}, apart from {some(tiny, 3)}: too few "
            "to be the reference."
        )
    else:
        opening = f"{top} has the highest selection rate {level}."
    if not below:
        return f"{opening} No group is below four fifths of that rate."
    return f"{opening} Below four fifths of that rate: {some(below, 3)}."


def _limit_finding(audit: Audit, evidence: Evidence) -> str:
    limit, counts, within = evidence.limit, audit.counts, audit.request.within
    level = f"with {100 * audit.request.confidence:g}% confidence"
    names, widest_gap = names_of(audit.rows.groups), widest(audit.figures.gaps(limit.metric))
    rates = gap_in_words(widest_gap, names, within)
    places = [f"within each {within}"] if within else []
    if counts.cuts > 1:
        places.append("in every tier")
    kept = " ".join(["is kept", " and ".join(places)]).strip()
    measure = "worst measure" if places else "measure"
    measured = f"the {measure} is {decimal(evidence.estimate, limit)}"
    if named := [group for group in references(audit.limited).values() if group]:
        measured = f"against {listed(named)}, {measured}"
    side, bound = "least" if limit.higher_is_better else "most", decimal(evidence.bound, limit)
    figures = f"{measured}, and at {side} {bound}"
    if proof := evidence.proof:
        if proof.value != evidence.estimate:
            measured = (
                f"the widest gap that is beyond chance measures {decimal(proof.value, limit)}"
            )
        rates = gap_in_words(proof, names, within)
        return f"These rows show, {level}, that '{limit}' is broken: {measured}. {rates}"
    if not evidence.shown and rests_on_blanks(limit, counts):
        return blanks_sentence(limit, counts)
    if math.isnan(evidence.estimate):
        return f"'{limit}' cannot be tested. {rates}"
    if not evidence.shown:
        reach = f"may be as {'low' if limit.higher_is_better else 'high'} as {bound}"
        return f"These rows cannot tell whether '{limit}' {kept}: {measured}, but {reach}. {rates}"
    if audit.verdict == "kept":
        return f"These rows show, {level}, that '{limit}' {kept}: {figures}. {rates}"
    if audit.doubts or audit.blank_decisions:
        return f"'{limit}' is not shown, for the reason below. Among those compared, {figures}."
    return f"On its own, '{limit}' would pass: {figures}. {rates}"
