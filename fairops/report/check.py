"""A check in words, and its page."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..auditing.check import CheckFindings
from ..fairness.limits import Limit
from ..fairness.rates import PRECISION, SELECTION
from ..tracking.standing import Standing
from . import audit_wording, wording
from .page import render


class NextStep(NamedTuple):
    advice: str
    command: str | None = None


def headline(found: str, standing: str) -> tuple[str, str]:
    """A tone and a few words for what a check found, given the version's verdict after it."""
    if "violated" in (found, standing):
        return "bad", "Violated" if found == "violated" else "Still violated"
    if found == "certified":
        return ("good", "Certified") if standing == found else ("open", "Kept, but not certified")
    return "open", found.capitalize()


def figures_in_words(found: CheckFindings) -> Iterator[str]:
    """The share approved; and the objective, the precision and the bad rate, if outcomes allow."""
    tuned, value = found.retest.tuned, found.retest.objective_value
    figures = found.retest.figures
    if math.isfinite(approved := figures.overall(SELECTION)):
        before = tuned.rate(SELECTION)
        then = (
            "" if math.isnan(before) else f", against {wording.percent(before)} when it was tuned"
        )
        yield f"It approves {wording.percent(approved)}{then}."
    if math.isfinite(value) and tuned.objective.needs_outcomes:
        now, was = (
            wording.objective_figure(v, tuned.objective) for v in (value, tuned.objective_value)
        )
        title = wording.objective_title(tuned.objective).capitalize()
        yield f"{title} is {now}, against {was} then."
    if math.isfinite(figures.overall(PRECISION)):
        yield from audit_wording.precision_in_words(figures.counts)


def part_lines(found: CheckFindings) -> dict[Limit, list[audit_wording.PartLine]]:
    """Each limit in every stratum and tier; empty if the model has neither."""
    names = audit_wording.names_of(found.retest.tuned)
    return {
        each.limit: audit_wording.part_lines(each, found.retest.figures, names)
        for each in found.evidence
        if each.parts
    }


def render_check(run_id: str, found: CheckFindings, standing: Standing, step: NextStep) -> str:
    tuned = found.retest.tuned
    return render(
        "check.html",
        run_id=run_id,
        found=found,
        retest=found.retest,
        tuned=tuned,
        references=wording.references_of(tuned.groupings, tuned.names, tuned.references),
        standing=standing,
        step=step,
        headline=headline,
        figures=list(figures_in_words(found)),
        by_part=part_lines(found),
        rates=audit_wording.rates_shown(tuned.limits, bool(found.retest.labelled_rows)),
    )
