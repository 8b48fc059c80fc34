"""An audit in words, for the terminal and the pages."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from ..auditing.figures import FOUR_FIFTHS, Breakdown, Figure, GroupFigures
from ..auditing.result import Audit
from ..auditing.scores import Cut
from ..evidence.wording import blanks_sentence
from ..fairness.bounds import Evidence
from ..fairness.constraints import Constraints
from ..model.groups import BLANK
from .wording import UNDEFINED, References, counted, decimal, group_name, listed, some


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


def flag(group: GroupFigures) -> str:
    if not group.below_four_fifths:
        return ""
    return "Below" if group.clearly_below else "Below, unsure"


def headline(audit: Audit) -> tuple[str, str]:
    """A tone, and the verdict or else what the four-fifths rule makes of it all."""
    if audit.verdict:
        tones = {"kept": "good", "inconclusive": "open", "violated": "bad"}
        return tones[audit.verdict], audit.verdict.capitalize()
    groups = [group for breakdown in audit.breakdowns for group in breakdown.groups]
    below = [group for group in groups if group.below_four_fifths]
    if not audit.selection_rate:
        return "open", "Nobody was selected"
    if clear := sum(group.clearly_below for group in below):
        return "bad", f"{counted(clear, 'group')} clearly below four fifths"
    if below:
        return "open", f"{counted(len(below), 'group')} may be below four fifths"
    if audit.doubts:
        return "open", "These figures may hide a gap"
    if any(group.below_four_fifths is None for group in groups):
        return "open", "A group has no impact ratio"
    return "good", "No group below four fifths"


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
    if request.approve and abs(audit.selection_rate - request.approve) >= 0.005:
        yield f"Equal scores share a decision, so no cut-off is nearer {100 * request.approve:g}%."
    if request.weight:
        yield f"Rates are weighted by {request.weight}."
    if request.weight or audit.rows.groups.units is not None:
        yield f"The rows weigh as much as {audit.counts.effective_rows:,.0f} independent people."
    yield from audit.notes


def not_covered(audit: Audit) -> Iterator[str]:
    """The rows and groups that the figures and the verdict say nothing about."""
    doubts = {(doubt.cause, doubt.breakdown): doubt.limit for doubt in audit.doubts}
    if audit.missing_decisions:
        rows = counted(audit.missing_decisions, "row")
        yield f"Left out of every figure: {rows} with no {'score' if audit.sweep else 'decision'}."
    if audit.missing_outcomes:
        rows = counted(audit.missing_outcomes, "row")
        yield f"Left out of the error rates: {rows} with no outcome."
    for each in audit.limited:
        if limit := doubts.get(("missing_decision", each)):
            yield f"If the blanks are refusals, the groups by {each.name} break '{limit}'."
        if each.unknown_rows:
            yield unknown_in_words(each)
        if limit := doubts.get(("unknown_group", each)):
            yield f"They fare far worse: as a group they would break '{limit}'."
        # A short code such as NA may be a group's own, and any value may be if its rows fare badly.
        if spelt := [u for u in each.membership.unknown if limit or re.fullmatch(r"\w\w", u[1])]:
            example = shlex.quote("=".join(spelt[0]))
            yield f"If a value is a real group, keep it, as in --keep-group {example}."
        if each.membership.pooled:
            yield f"By {each.name}, a pool is compared, not its members. {pool_in_words(each)}"


def unknown_in_words(breakdown: Breakdown) -> str:
    spellings = dict.fromkeys(text for _, text in breakdown.membership.unknown)
    held = some(["blank" if text == BLANK else repr(text) for text in spellings], 12)
    return (
        f"The group by {breakdown.name} is unknown for {counted(breakdown.unknown_rows, 'row')} "
        f"({held}). Of those, {rate(breakdown.unknown_rate)} were favourable, against "
        f"{rate(breakdown.known_rate)} of the others."
    )


def pool_in_words(breakdown: Breakdown) -> str:
    names = [group_name(breakdown.name, name) for name in breakdown.membership.pooled]
    return f"The pool holds {some(names, 12)}."


def finding(breakdown: Breakdown) -> str:
    """What the four-fifths rule makes of one grouping."""
    reference = breakdown.reference
    if reference is None:
        return f"Nobody{' in the reference group' * breakdown.reference_is_named} was selected."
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
    below = [group for group in reversed(breakdown.groups) if group.below_four_fifths]
    if not below:
        return f"{opening} No group is below four fifths of that rate."
    below.sort(key=lambda group: not group.clearly_below)
    named = [
        f"{name(breakdown, g)} ({ratio(g.impact_ratio.estimate)}"
        + (")" if g.clearly_below else ", unsure)")
        for g in below
    ]
    return f"{opening} Below four fifths of that rate: {some(named, 3)}."


def limit_finding(audit: Audit, evidence: Evidence) -> str:
    limit = evidence.limit
    level = f"with {100 * audit.request.confidence:g}% confidence"
    if math.isnan(evidence.estimate):
        if evidence.refuted:
            return f"These rows show, {level}, that '{limit}' is broken."
        return f"'{limit}' cannot be tested: a rate or ratio that it needs is undefined."
    measured = f"the measure is {decimal(evidence.estimate, limit)}"
    if named := [group for group in references(audit.limited).values() if group]:
        measured = f"against {listed(named)}, {measured}"
    if evidence.refuted:
        return f"These rows show, {level}, that '{limit}' is broken: {measured}."
    bound = decimal(evidence.bound, limit)
    if not evidence.shown:
        reach = f"as {'low' if limit.higher_is_better else 'high'} as {bound}"
        sentence = (
            f"These rows can neither show nor refute '{limit}': {measured}, but may be {reach}."
        )
        has_doubt = Constraints.on([limit], audit.counts).doubt(audit.counts).any()
        return f"{sentence} {blanks_sentence(limit, audit.counts)}" if has_doubt else sentence
    figures = f"{measured}, and at {'least' if limit.higher_is_better else 'most'} {bound}"
    if audit.verdict == "kept":
        return f"These rows show, {level}, that '{limit}' is kept: {figures}."
    if audit.doubts:
        return f"'{limit}' is in doubt, for the reason below. As the rows were counted, {figures}."
    return f"The bound of '{limit}' is inside it: {figures}."
