"""A check's page, and the list of a version's checks in the report of the run that tuned it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..auditing.check import CheckFindings
from . import wording
from .page import render

Record = Mapping[str, Any]  # a check's JSON, with its time as "at"


def render_check(
    run_id: str, found: CheckFindings, verdict: str, standing: str, history: Sequence[Record]
) -> str:
    """`verdict` is the version's after this check, and `standing` says it in a sentence."""
    tuned = found.retest.tuned
    return render(
        "check.html",
        run_id=run_id,
        found=found,
        retest=found.retest,
        tuned=tuned,
        references=wording.references_of(tuned.groupings, tuned.names, tuned.counts),
        verdict=verdict,
        standing=standing,
        history=history,
    )


def with_checks(
    report: str, version: int, verdict: str, standing: str, history: Sequence[Record]
) -> str:
    """A run's report with one version's checks above its own verdict, in place of an older list.

    The report cannot be rendered again, since the rows that it came from are not stored.
    """
    start, end = f"<!-- checks of version {version} -->", f"<!-- end of version {version} -->"
    section = render(
        "checks.html", number=version, verdict=verdict, standing=standing, history=history
    )
    before, found, rest = report.partition(start)
    if found:
        return f"{before}{start}{section}{end}{rest.partition(end)[2]}"
    return report.replace("</header>", f"</header>{start}{section}{end}", 1)
