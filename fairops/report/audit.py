"""An audit in words, for the terminal and the page, and the page itself."""

from __future__ import annotations

from ..auditing.figures import SMALL, Audit, Breakdown, GroupFigures
from ..auditing.request import Request
from ..fairness.bounds import Evidence
from ..fairness.limits import METRICS, measure
from .page import render
from .wording import counted, decimal, file_name, listed, percent


def render_audit(request: Request, audit: Audit) -> str:
    return render(
        "audit.html",
        request=request,
        audit=audit,
        source=file_name(str(request.file)),
        metrics=[m for m in METRICS if audit.has_outcomes or m.startswith("demographic_parity")],
        finding=finding,
        flag=flag,
        limit_finding=limit_finding,
        measure=measure,
        pool_in_words=pool_in_words,
        rows_in_words=rows_in_words,
        SMALL=SMALL,
    )


def rows_in_words(request: Request, audit: Audit) -> list[str]:
    """Where every row went."""
    decided = counted(audit.counts.rows, "decision")
    if audit.selection_rate:
        sentences = [f"Of {decided}, {percent(audit.selection_rate)} were favourable."]
    else:
        sentences = [f"None of the {decided} is {request.favourable!r}, so ratios are undefined."]
    if audit.missing_decisions:
        rows = counted(audit.missing_decisions, "row")
        sentences.append(f"Left out of every figure: {rows} with no decision.")
    if audit.missing_outcomes:
        rows = counted(audit.missing_outcomes, "row")
        sentences.append(f"Left out of the error rates: {rows} with no outcome.")
    if audit.unknown_rows:
        rows = counted(audit.unknown_rows, "row")
        sentences.append(f"The group is unknown in at least one column for {rows}.")
    if request.pool_below:
        sentences.append(f"Groups under {100 * request.pool_below:g}% of the rows are pooled.")
    return sentences


def pool_in_words(breakdown: Breakdown) -> str:
    return f"The pool holds {_some(list(breakdown.pooled), 12)}."


def flag(group: GroupFigures) -> str:
    if not group.below_four_fifths:
        return ""
    return "Below" if group.clearly_below else "Below, unsure"


def finding(breakdown: Breakdown) -> str:
    """What the four-fifths rule makes of one grouping."""
    reference = breakdown.reference
    if reference is None:
        return "Nobody was selected."
    rate = percent(reference.rates["selection_rate"].estimate)
    size = f", of only {counted(reference.rows, 'row')}" if reference.small else ""
    highest = f"{reference.name} has the highest selection rate ({rate}{size})."
    below = [group for group in reversed(breakdown.groups) if group.below_four_fifths]
    if not below:
        return f"{highest} No group is below four fifths of it."
    named = [f"{group.name} ({decimal(group.impact_ratio.estimate)})" for group in below]
    steadier = " For a steadier reference, use --pool-below." * reference.small
    return f"{highest} Below four fifths of it: {_some(named, 3)}.{steadier}"


def limit_finding(evidence: Evidence, confidence: float) -> str:
    limit = evidence.limit
    if not evidence.estimate >= 0:
        return f"'{limit}' is not shown to be kept: a rate or ratio that it needs is undefined."
    level = f"with {100 * confidence:g}% confidence"
    measured = f"the measure is {decimal(evidence.estimate, limit)}"
    if evidence.refuted:
        return f"These rows show, {level}, that '{limit}' is broken: {measured}."
    bound = decimal(evidence.bound, limit)
    if evidence.shown:
        reach = f"at {'least' if limit.is_ratio else 'most'} {bound}"
        return f"These rows show, {level}, that '{limit}' is kept: {measured}, and {reach}."
    reach = f"as {'low' if limit.is_ratio else 'high'} as {bound}"
    return f"These rows can neither show nor refute '{limit}': {measured}, but may be {reach}."


def _some(names: list[str], most: int) -> str:
    return listed(names if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"])
