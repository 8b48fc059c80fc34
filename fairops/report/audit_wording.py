"""An audit in words, for the terminal and the pages."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from ..auditing.breakdown import FOUR_FIFTHS, Breakdown, Figure, GroupFigures
from ..auditing.result import Audit
from ..auditing.scores import Cut
from ..evidence.sequential import rests_on_blanks
from ..evidence.wording import blanks_sentence, doubts_in_words
from ..fairness.bounds import Evidence
from ..fairness.counts import Counts
from ..fairness.gaps import widest
from ..fairness.limits import Limit
from ..fairness.rates import (
    BAD,
    NO_OUTCOME,
    PRECISION,
    SELECTION,
    divide,
)
from ..model.groups import BLANK
from .gap_wording import PartLine, gap_in_words, names_of, part_lines, where
from .wording import UNDEFINED, References, counted, decimal, group_name, listed, percent, some

_MISSED_SHARE = 0.005  # half a point: a smaller miss of --approve is lost in a whole percentage


def rate(value: float) -> str:
    """A rate to two places, so that two rates' difference agrees with a gap printed to three."""
    return UNDEFINED if math.isnan(value) else f"{100 * value:.2f}%"


def ratio(value: float) -> str:
    return decimal(value, FOUR_FIFTHS)


def ratio_span(figure: Figure) -> str:
    """A ratio's interval. An end gets more places where two would hide its side of 0.8."""

    def end(value: float) -> str:
        text = "" if math.isnan(value) else f"{value:.2f}"
        return ratio(value) if text == "0.80" else text

    return f"{end(figure.lower)}\N{EN DASH}{end(figure.upper)}"


def score(value: float) -> str:
    return np.format_float_positional(value, precision=8, fractional=False, trim="-")


def name_of(columns: Sequence[str], values: Sequence[str]) -> str:
    """A group's name from its columns' values. Quotes keep ("a & b", "c") from ("a", "b & c")."""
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


def audit_lines(audit: Audit) -> dict[Limit, list[PartLine]]:
    """Each limit in every stratum and tier; empty if there are neither."""
    names = names_of(audit.rows.groups)
    return {
        evidence.limit: part_lines(evidence, audit.figures, names) for evidence in audit.by_part
    }


def precision_in_words(counts: Counts) -> Iterator[str]:
    if math.isfinite(precision := float(PRECISION.of(counts.overall))):
        whom = " whose outcome is known" if counts.overall[NO_OUTCOME, 1] else ""
        yield (
            f"Of the favoured{whom}, {percent(precision)} had the favourable outcome (the "
            f"precision), so the bad rate is {percent(float(BAD.of(counts.overall)))}."
        )


def flag(group: GroupFigures) -> str:
    """What the column for the four-fifths rule says of a group."""
    if not group.below_four_fifths:
        return ""
    return "Below" if group.clearly_below else "Below, unsure"


def headline(audit: Audit) -> tuple[str, str]:
    """A tone, and the verdict or else what the four-fifths rule makes of it all."""
    if audit.verdict:
        tones = {"kept": "good", "inconclusive": "open", "violated": "bad"}
        return tones[audit.verdict], audit.verdict.capitalize()
    if not audit.selection_rate:
        return "open", "Nobody was selected"
    groups = _groups_by_part(audit.breakdowns)
    # A group counts once, in however many strata and tiers it is below.
    below, clearly_below = set(), set()
    for part, group in groups:
        if group.below_four_fifths:
            below.add((part.columns, group.values))
            if group.clearly_below:
                clearly_below.add((part.columns, group.values))
    if clearly_below:
        return "bad", f"{counted(len(clearly_below), 'group')} clearly below four fifths"
    if below:
        return "open", f"{counted(len(below), 'group')} may be below four fifths"
    if audit.doubts or audit.blank_decisions:
        return "open", "These figures may hide a gap"
    if any(group.below_four_fifths is None for _, group in groups):
        return "open", "A group has no impact ratio"
    return "good", "No group below four fifths"


def _groups_by_part(breakdowns: Sequence[Breakdown]) -> list[tuple[Breakdown, GroupFigures]]:
    """Every group in every stratum and tier, or among all rows if there are neither."""
    parts = [part for breakdown in breakdowns for part in breakdown.parts or [breakdown]]
    return [(part, group) for part in parts for group in part.groups]


def findings(audit: Audit) -> Iterator[str]:
    """What follows the headline: each limit's result, or else the groups that it counts."""
    for evidence in audit.evidence:
        yield _limit_finding(audit, evidence)
    if audit.verdict:
        return
    below = _below(audit.breakdowns, audit.request.within)
    clearly_below = [text for text, is_clear in below if is_clear]
    named = clearly_below or [text for text, _ in below]
    if named:
        subject = "ratios are" if len(named) > 1 else "ratio is"
        yield f"The lowest impact {subject}: {some(named, 5)}."


def _below(breakdowns: Sequence[Breakdown], within: str | None) -> list[tuple[str, bool]]:
    """A phrase for each group that is below four fifths, and whether it clearly is.

    A group is named once, where it is lowest. Those that are clearly below come first.
    """
    flagged = [pair for pair in _groups_by_part(breakdowns) if pair[1].below_four_fifths]
    flagged.sort(key=lambda pair: (not pair[1].clearly_below, pair[1].impact_ratio.estimate))
    by_group: dict[object, tuple[str, bool]] = {}
    for part, group in flagged:
        place = where(part.stratum, part.tier, within)
        remarks = [ratio(group.impact_ratio.estimate)]
        if place:
            remarks.append(place)
        if not group.clearly_below:
            remarks.append("unsure")
        if group.small:
            remarks.append(f"only {counted(group.rows, 'row')}")
        text = f"{name(part, group)} ({', '.join(remarks)})"
        by_group.setdefault((part.columns, group.values), (text, group.clearly_below))
    return list(by_group.values())


def _shares_by_tier(audit: Audit) -> list[float]:
    return [audit.figures.overall(SELECTION, cut=cut) for cut in range(audit.counts.cuts)]


def tiers_in_words(audit: Audit) -> str:
    assert audit.sweep
    cut, shares = audit.sweep.cut, _shares_by_tier(audit)
    starts = [
        f"{score(cutoff)} ({rate(share)})"
        for cutoff, share in zip([*cut.tiers, cut.value], shares, strict=True)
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
    missed = [f"{100 * wanted:g}%" for wanted, got in shares if abs(got - wanted) >= _MISSED_SHARE]
    if missed:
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
    for breakdown in audit.limited:
        if breakdown.unknown_rows:
            yield unknown_in_words(breakdown)
        # A short code such as NA may be a group's own.
        codes = [
            f"{column}={value}"
            for column, value in breakdown.membership.unknown
            if re.fullmatch(r"\w\w", value)
        ]
        if codes and codes[0] not in advised:
            example = shlex.quote(codes[0])
            yield f"If a value is a real group, keep it, as in --keep-group {example}."
        if breakdown.pool:
            members = pool_in_words(breakdown)
            yield f"By {breakdown.name}, a pool is compared, not its members. {members}"
    if audit.doubts:
        yield doubts_in_words(audit.doubts)
        names = names_of(audit.rows.groups.naming_everyone())
        yield gap_in_words(audit.doubts[0].gap, names, audit.request.within)


def unknown_in_words(breakdown: Breakdown) -> str:
    spellings = dict.fromkeys(text for _, text in breakdown.membership.unknown)
    spelt = some(["blank" if text == BLANK else repr(text) for text in spellings], 12)
    return (
        f"The group by {breakdown.name} is unknown for {counted(breakdown.unknown_rows, 'row')} "
        f"({spelt}). Of those, {rate(breakdown.unknown_rate)} were favourable, against "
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
    reference = breakdown.reference
    below = [text for text, _ in _below([breakdown], within)]
    if breakdown.parts:
        if below:
            return f"Below four fifths of the reference's rate: {some(below, 3)}."
        return f"No group is below four fifths in any {within or 'tier'}."
    if reference is None:
        who = "Nobody in the reference group" if breakdown.reference_is_named else "Nobody"
        return f"{who} was selected."
    size = f", of only {counted(reference.rows, 'row')}" if reference.small else ""
    top, level = name(breakdown, reference), f"({rate(reference.selection_rate)}{size})"
    above = [group for group in breakdown.groups if group.selection_rate > reference.selection_rate]
    if breakdown.reference_is_named:
        opening = f"The reference is {top} {level}."
    elif above:
        tiny = [f"{name(breakdown, group)} ({counted(group.rows, 'row')})" for group in above]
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
    """What the rows show of one limit, with the rates behind it."""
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
