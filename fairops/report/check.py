"""A check in words, and its page."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..auditing.check_findings import CheckFindings
from ..auditing.drift import Stability
from ..evidence.figures import Range
from ..fairness.limits import Limit
from ..fairness.rates import BAD, SELECTION
from ..tracking.standing import Standing
from . import audit_wording, wording
from .page import render


class NextStep(NamedTuple):
    advice: str
    command: str | None = None


class ThenAndNow(NamedTuple):
    """A figure when the model was tuned and on these rows, as a page prints them."""

    title: str
    then: str
    now: str
    is_detail: bool  # the terminal leaves it to the page


def headline(found: CheckFindings, standing: str) -> tuple[str, str]:
    """A tone and a few words for what a check found, given the version's verdict after it."""
    verdict = found.verdict
    if "violated" in (verdict, standing):
        return "bad", "Violated" if verdict == "violated" else "Still violated"
    if verdict != "certified":
        return "open", verdict.capitalize()
    if standing != verdict:
        return "open", "Kept, but not certified"
    return "good", "Certified" if found.retest.are_new else "Kept on these rows"


def then_and_now(found: CheckFindings) -> list[ThenAndNow]:
    """The share favoured; and how well the model does, as far as these rows have outcomes."""
    tuned, figures, profile = found.retest.tuned, found.retest.figures, found.profile
    labels, objective = wording.Labels.of(found.schema), tuned.objective
    lines = []

    def add(
        title: str, spell: Callable[[float], str], then: Range, now: Range, is_detail: bool = False
    ) -> None:
        if math.isfinite(now.known):
            cells = wording.cell(then, spell), wording.cell(now, spell)
            lines.append(ThenAndNow(title, *cells, is_detail))

    add(labels.favoured, wording.percent, tuned.range(SELECTION), figures.ranges(SELECTION)[0])
    bad_rates = tuned.range(BAD), figures.ranges(BAD)[0]
    add(f"of them, {labels.bad}", wording.percent, *bad_rates, is_detail=True)
    if objective.needs_outcomes:
        title = wording.objective_title(objective)
        spell = partial(wording.objective_figure, objective=objective)
        add(title, spell, tuned.objective_range, found.retest.objective_range)
    add("AUC", wording.decimal, Range(profile.auc), Range(found.separation.auc))
    errors = Range(profile.calibration_error), Range(found.calibration.error)
    add("probability off by", wording.in_points, *errors, is_detail=True)
    return lines


def figures_in_words(found: CheckFindings) -> str:
    """The terminal's few of `then_and_now`, and the score's stability; empty if all is withheld."""
    figures = [
        f"{line.title} {line.now}" + ("" if line.then == wording.ABSENT else f" (was {line.then})")
        for line in then_and_now(found)
        if not line.is_detail
    ]
    told = [wording.sentence(f"{', '.join(figures)}.")] if figures else []
    if math.isfinite(found.stability.score):
        told.append(f"The score's stability index is {found.stability.score:.3f}.")
    return " ".join(told)


def stability_in_words(stability: Stability) -> str:
    """The score's index, and the largest of the columns'. Empty if there is neither."""
    told = [f"{stability.score:.3f} for the score"] if math.isfinite(stability.score) else []
    for column, index in list(stability.columns.items())[:1]:
        if math.isfinite(index):
            told.append(f"{index:.3f} for {column}, the most of any column")
    return f"The population stability index is {', and '.join(told)}." if told else ""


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
        headline=headline(found, standing.verdict),
        labels=wording.Labels.of(found.schema),
        then_and_now=then_and_now(found),
        stability_in_words=stability_in_words(found.stability),
        by_part=part_lines(found),
        rates=audit_wording.rates_shown(tuned.limits, bool(found.retest.labelled_rows)),
    )
