"""A check in words, its page, and its place in the report of the run that tuned the version."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from markupsafe import escape

from ..auditing.check import CheckFindings
from ..fairness.limits import Limit
from ..fairness.rates import SELECTION
from . import audit_wording, wording
from .page import render

Record = Mapping[str, Any]  # a check's JSON, with its time as "at"


class Standing(NamedTuple):
    """Where a check leaves a version."""

    verdict: str
    in_words: str
    history: Sequence[Record]  # oldest first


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
    both = found.by_rate[SELECTION.name], tuned.counts
    now, was = (wording.percent(float(SELECTION.of(counts.overall))) for counts in both)
    yield f"It approves {now}, against {was} when it was tuned."
    if math.isfinite(value) and tuned.objective.needs_outcomes:
        now, was = (
            wording.objective_figure(v, tuned.objective) for v in (value, tuned.objective_value)
        )
        title = wording.objective_title(tuned.objective).capitalize()
        yield f"{title} is {now}, against {was} then."
    yield from audit_wording.precision_in_words(found.by_rate["precision"])


def part_lines(found: CheckFindings) -> dict[Limit, list[audit_wording.PartLine]]:
    """Each limit in every stratum and tier; empty if the model has neither."""
    names = audit_wording.names_of(found.retest.tuned)
    return {
        each.limit: audit_wording.part_lines(each, lambda rate: found.by_rate[rate.name], names)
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
        references=wording.references_of(tuned.groupings, tuned.names, tuned.counts),
        standing=standing,
        step=step,
        headline=headline,
        figures=list(figures_in_words(found)),
        by_part=part_lines(found),
        rates=audit_wording.rates_shown(tuned.limits, bool(found.retest.labelled_rows)),
    )


def with_checks(report: str, name: str, version: int, standing: Standing) -> str:
    """A run's report, titled and headed by one version's latest check, in place of an older one.

    The report cannot be rendered again, since the rows that it came from are not stored.
    """
    start, end = f"<!-- checks of version {version} -->", f"<!-- end of version {version} -->"
    section = render("checks.html", number=version, standing=standing, headline=headline)
    found = headline(standing.history[-1]["verdict"], standing.verdict)[1].lower()
    title = f"<title>{escape(name)}/{version}: {found} at its latest check</title>"
    report = re.sub("<title>.*?</title>", lambda _: title, report, count=1, flags=re.DOTALL)
    before, is_there, rest = report.partition(start)
    if is_there:
        return f"{before}{start}{section}{end}{rest.partition(end)[2]}"
    return report.replace("</header>", f"</header>{start}{section}{end}", 1)
