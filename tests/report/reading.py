"""Rows with awkward names, and ways to read a page as a person does."""

import re
from dataclasses import replace
from html import unescape
from io import StringIO

import numpy as np
from rich.console import Console

from fairops.cli.summary import print_summary
from fairops.fairness.counts import Counts, count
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
    frame.loc[:8, ["origin", "job"]] = RARE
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
    return render_run(
        outcome.run_id, outcome.settings, outcome.dataset, outcome.gates, outcome.findings
    )


def rendered(outcome, **changes):
    return report_of(changed(outcome, **changes))


def summary_of(outcome):
    console = Console(file=StringIO(), width=200, markup=False)
    print_summary(outcome, console)
    return " ".join(console.file.getvalue().split())


def counts(*groups):
    """Each group as (true positives, favourable rows, false positives, unfavourable rows)."""
    table = np.array([[[n - fp, fp], [p - tp, tp]] for tp, p, fp, n in groups])
    return Counts.of(table.sum(axis=0), (table,))


def regrouped(outcome, groups, kept=None, **changes):
    """As if the tested people were those `kept`, in these `groups`, and no column protected."""
    held = outcome.findings.held_out
    kept = np.ones(len(held.rows), bool) if kept is None else kept
    nobody = Groups(np.empty((len(held.rows), 0), int), (), ())
    rows = replace(held.rows, groups=groups, protected=nobody).take(kept)
    held = HeldOut(**{k: rows if k == "rows" else v[kept] for k, v in vars(held).items()})
    schema = outcome.dataset.schema
    grouping = replace(schema.groupings[0], name=groups.groupings[0], names=groups.names[0])
    return changed(
        outcome,
        findings={"held_out": held, **changes.pop("findings", {})},
        dataset={"schema": replace(schema, groupings=(grouping,)), **changes.pop("dataset", {})},
        groupings=groups.groupings,
        names=groups.names,
        counts=count(rows.labels, held.decisions, rows.groups),
        unconstrained=count(rows.labels, held.unconstrained_decisions, rows.groups),
        **changes,
    )


def uncertified(outcome, verdict="inconclusive", **changes):
    """As if the first rung had failed."""
    first = outcome.findings.ladder[0]
    failed = replace(first, evidence=tuple(replace(e, bound=0.5) for e in first.evidence))
    found = {"ladder": (failed,), "certified": (), **changes.pop("findings", {})}
    return changed(outcome, verdict=verdict, findings=found, **changes)


def cross_fitted(outcome):
    """As if every row had vouched for an average of trials."""
    average = replace(outcome.findings.chosen, method="average")
    return changed(
        outcome,
        evidence_kind="cross-fitted",
        findings={"ladder": (), "chosen": average, "certified": ()},
    )
