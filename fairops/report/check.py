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
from . import gap_wording, wording
from .page import render


class NextStep(NamedTuple):
    """What the user should do after a check, with any command that does it."""

    advice: str
    command: str | None = None


class ThenAndNow(NamedTuple):
    """A figure when the model was tuned and on these rows, as a page prints them."""

    title: str
    then: str
    now: str
    is_detail: bool  # the terminal leaves it to the page


def headline(findings: CheckFindings, standing: str) -> tuple[str, str]:
    """A tone and a few words for what a check found, given the version's verdict after it."""
    verdict = findings.verdict
    if "violated" in (verdict, standing):
        return "bad", "Violated" if verdict == "violated" else "Still violated"
    if verdict != "certified":
        return "open", verdict.capitalize()
    if standing != verdict:
        return "open", "Kept, but not certified"
    return "good", "Certified" if findings.retest.are_new else "Kept on these rows"


def then_and_now(findings: CheckFindings) -> list[ThenAndNow]:
    """The share favoured; and how well the model does, as far as these rows have outcomes."""
    tuned, figures, profile = findings.retest.tuned, findings.retest.figures, findings.profile
    labels, objective = wording.Labels.of(findings.schema), tuned.objective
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
        add(title, spell, tuned.objective_range, findings.retest.objective_range)
    add("AUC", wording.decimal, Range(profile.auc), Range(findings.separation.auc))
    errors = Range(profile.calibration_error), Range(findings.calibration.error)
    add("probability off by", wording.in_points, *errors, is_detail=True)
    return lines


def figures_in_words(findings: CheckFindings) -> str:
    """The terminal's few of `then_and_now`, and the score's stability; empty if all is withheld."""
    figures = []
    for line in then_and_now(findings):
        if not line.is_detail:
            was = "" if line.then == wording.ABSENT else f" (was {line.then})"
            figures.append(f"{line.title} {line.now}{was}")
    sentences = [wording.sentence(f"{', '.join(figures)}.")] if figures else []
    if math.isfinite(findings.stability.score):
        sentences.append(f"The score's stability index is {findings.stability.score:.3f}.")
    return " ".join(sentences)


def stability_in_words(stability: Stability) -> str:
    """The score's index, and the largest of the columns'. Empty if there is neither."""
    phrases = [f"{stability.score:.3f} for the score"] if math.isfinite(stability.score) else []
    for column, index in list(stability.columns.items())[:1]:
        if math.isfinite(index):
            phrases.append(f"{index:.3f} for {column}, the most of any column")
    return f"The population stability index is {', and '.join(phrases)}." if phrases else ""


def part_lines(findings: CheckFindings) -> dict[Limit, list[gap_wording.PartLine]]:
    """Each limit in every stratum and tier; empty if the model has neither."""
    names = gap_wording.names_of(findings.retest.tuned)
    return {
        evidence.limit: gap_wording.part_lines(evidence, findings.retest.figures, names)
        for evidence in findings.evidence
        if evidence.parts
    }


def render_check(run_id: str, findings: CheckFindings, standing: Standing, step: NextStep) -> str:
    tuned = findings.retest.tuned
    return render(
        "check.html",
        run_id=run_id,
        found=findings,
        retest=findings.retest,
        tuned=tuned,
        references=wording.references_of(tuned.groupings, tuned.names, tuned.references),
        standing=standing,
        step=step,
        headline=headline(findings, standing.verdict),
        labels=wording.Labels.of(findings.schema),
        then_and_now=then_and_now(findings),
        stability_in_words=stability_in_words(findings.stability),
        by_part=part_lines(findings),
        rates=gap_wording.rates_shown(tuned.limits, bool(findings.retest.labelled_rows)),
    )
