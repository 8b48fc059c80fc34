"""Rows with awkward names, and ways to read a page as a person does."""

import re
from dataclasses import fields, replace
from html import unescape
from io import StringIO

import numpy as np
from rich.console import Console

from fairops.cli.summary import print_summary
from fairops.evidence.assessment import Assessment
from fairops.evidence.certificate import Certificate, Scope
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.report.run import render_run
from fairops.selection.findings import HeldOut
from tests.support import loans

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(2)>'
RARE = "Atlantis"


def applicants():
    frame = loans(4000, groups=("Female & Black", SCRIPT)).rename(columns={"hours": IMAGE})
    frame["origin"] = np.where(frame.index % 3, "=1+1", "{{ 6 * 7 }}")
    frame.loc[:8, "job"] = RARE
    return frame


def text_of(page, section=None):
    if section:
        page = re.search(f'<section id="{section}".*?</section>', page, re.DOTALL)[0]
    page = re.sub(r"<style>.*?</style>|</?(b|a)\b[^>]*>", "", page, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())


def changed(outcome, *, settings=None, findings=None, dataset=None, **certificate):
    """The outcome, with some of what it found changed."""
    found = replace(outcome.findings.certificate, **certificate)
    return replace(
        outcome,
        settings=outcome.settings.model_copy(update=settings),
        dataset=replace(outcome.dataset, **(dataset or {})),
        findings=replace(outcome.findings, certificate=found, **(findings or {})),
    )


def report_of(outcome):
    run = outcome.run_id, outcome.settings, outcome.dataset, outcome.gates
    return render_run(*run, outcome.findings, version=outcome.version, picture=b"-")


def terminal_of(outcome, width=80):
    console = Console(file=StringIO(), width=width, markup=False)
    print_summary(outcome, console)
    return console.file.getvalue()


def summary_of(outcome):
    return " ".join(terminal_of(outcome, 200).split())


def both(outcome):
    """The first screen of the report, and the terminal's."""
    return text_of(report_of(outcome), "summary"), summary_of(outcome)


def decided(outcome, *sizes, before=None, in_use=None, **changes):
    """As if each group had (true positives, favourable rows, false positives, other rows).

    `before` and `in_use` have each group's true and false positives with no limit, and under the
    incumbent.
    """
    spans = np.ravel([(p, n) for _, p, _, n in sizes])
    cell = np.repeat(np.arange(len(spans)), spans)
    rank = np.arange(len(cell)) - (np.cumsum(spans) - spans)[cell]

    def favoured(positives):
        return rank < np.ravel(positives)[cell]

    own = [(tp, fp) for tp, _, fp, _ in sizes]
    groups = Groups(cell[:, None] // 2, ("sex",), (("Female", "Male", *"CDEFG")[: len(sizes)],))
    rows = outcome.findings.held_out.rows.take(np.zeros(len(cell), int))
    rows = replace(rows, outcomes=1 - cell % 2, incumbent=in_use and 1 * favoured(in_use))
    scores = favoured(own) / 2 + 0.25
    held = HeldOut(rows, favoured(own), scores, scores, favoured(before or own))
    return regrouped(changed(outcome, findings={"held_out": held}), groups, **changes)


def regrouped(outcome, groups, limits=None, passes=None, protected=None, **changes):
    """As if the tested people were in these groups, with the verdict that they then give."""
    held, certificate = outcome.findings.held_out, outcome.findings.certificate
    protected = protected or Groups(np.empty((len(held.rows), 0), int), (), ())
    rows = replace(held.rows, groups=groups, protected=protected)
    counts = count(rows.outcomes, held.decisions if passes is None else passes, groups)
    test = Assessment(limits or certificate.limits, counts, certificate.confidence)
    found = {"held_out": replace(held, rows=rows), **changes.pop("findings", {})}
    if test.verdict != "certified":
        found |= {"ladder": (), "certified": ()}
    unconstrained = count(rows.outcomes, held.unconstrained_decisions, groups)
    found |= {"counts": counts, "unconstrained_counts": unconstrained}
    others = {name: changes.pop(name, None) for name in ("settings", "dataset")}
    verdict = changes.pop("verdict", test.verdict)
    about = {field.name: getattr(certificate, field.name) for field in fields(Scope)}
    scope = Scope(**about | {"groupings": groups.groupings, "names": groups.names} | changes)
    issued = Certificate.issue(scope, verdict, test.evidence, counts, unconstrained)
    return changed(outcome, findings=found, **others, **vars(issued))


def cross_fitted(outcome):
    """As if every row had vouched for an average of trials."""
    groups, verdict = outcome.findings.held_out.rows.groups, outcome.verdict
    changes = {"evidence_kind": "cross-fitted", "findings": {"ladder": ()}}
    return regrouped(outcome, groups, verdict=verdict, **changes)
