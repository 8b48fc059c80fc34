"""The closing summary of `tune`."""

from __future__ import annotations

import math
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..fairness.counts import Counts
from ..fairness.limits import measure
from ..jobs.outcome import Outcome
from ..report import coverage, wording
from ..report.changes import Changes
from ..report.directions import directions
from ..report.remedies import NO_REMEDY, remedies
from ..report.scores import Quality
from ..report.wording import decimal, printable
from ..selection.candidates import Candidate
from .comparison import print_incumbent

_FRONT_ROWS = 6  # besides the rungs that decided the verdict
_COLOURS = {"certified": "green", "inconclusive": "yellow", "violated": "red"}


def print_summary(outcome: Outcome, console: Console) -> None:
    certificate, settings = outcome.findings.certificate, outcome.settings
    changes = Changes.of(outcome.findings)
    console.print()
    if not changes.limit_withheld:
        console.print(_front(outcome))
    console.print(_beside_unconstrained(outcome, changes))
    headline = (f"{wording.headline(certificate)}. ", f"bold {_COLOURS[outcome.verdict]}")
    console.print(Text.assemble(headline, printable(certificate.in_words())))
    for remark in coverage.caveats(settings, outcome.dataset, certificate, changes):
        console.print(printable(str(remark)))
    console.print()
    if outcome.incumbent:
        print_incumbent(outcome.incumbent, console)
    for sentence in _facts(outcome):
        console.print(printable(sentence))
    console.print(f"\nReport: {outcome.report}\n\nNext:", soft_wrap=True)
    if outcome.verdict == "certified":
        for command in _next_commands(outcome):
            console.print(f"  {command}", soft_wrap=True)
    else:
        for step in _next_steps(outcome):
            console.print(Padding(printable(step), (0, 0, 0, 2), expand=False))


def _table(title: str, first: str, *others: str) -> Table:
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading.replace("_", "\n"), justify="right", overflow="fold")
    return table


def _figures(outcome: Outcome, counts: Counts) -> list[str]:
    certificate = outcome.findings.certificate
    limited = (decimal(measure(limit.metric, counts), limit) for limit in certificate.limits)
    return [decimal(certificate.objective.value(counts)), *limited]


def _front(outcome: Outcome) -> Table:
    findings = outcome.findings
    certificate, front = findings.certificate, findings.front
    marks: dict[Candidate, str] = {
        rung.candidate: "passed" if rung.passed else "failed" if rung.evidence else "not reached"
        for rung in findings.ladder
    }
    marks[findings.chosen] = "chosen"
    spread = [*front[:: math.ceil(len(front) / _FRONT_ROWS) or 1], *front[-1:]]
    table = _table(
        f"From the front of {len(findings.trials)} trials, out of fold",
        "candidate",
        certificate.objective.name,
        *(limit.metric for limit in certificate.limits),
        "ladder" if findings.ladder else "",
    )
    deciding = [c for c, mark in marks.items() if mark in ("chosen", "failed")]
    shown = dict.fromkeys([*spread, *(rung.candidate for rung in findings.ladder[:1]), *deciding])
    for candidate in sorted(shown, key=lambda c: c.gap):
        cells = candidate.title, *_figures(outcome, candidate.counts), marks.get(candidate, "")
        table.add_row(*cells, style="bold" if candidate is findings.chosen else None)
    return table


def _beside_unconstrained(outcome: Outcome, changes: Changes) -> Table:
    certificate = outcome.findings.certificate
    objective, quality = certificate.objective, Quality.of(outcome.findings.held_out)
    title = f"On the {certificate.counts.rows:,} {certificate.rows_name}"
    table = _table(title, "", "chosen", "bound", "unconstrained")

    def add(name: str, chosen: float, unconstrained: float) -> None:
        table.add_row(printable(name), decimal(chosen), "", decimal(unconstrained))

    baseline = objective.value(certificate.unconstrained)
    add(wording.objective_title(objective), certificate.objective_value, baseline)
    add("AUC of the score", quality.score_auc, quality.probability_auc)
    for evidence in certificate.evidence:
        limit, shift = evidence.limit, changes.shifts[evidence.limit.metric]
        figures = (decimal(v, limit) for v in (evidence.estimate, evidence.bound, shift.before))
        table.add_row(str(limit), *([wording.WITHHELD] * 3 if shift.withheld else figures))
    for comparison in changes.limited:
        selection = comparison.panels[0]
        table.add_row(printable(f"selection rate by {comparison.grouping}"))
        for change in selection.changes:
            name = f"  {change.group}{' (reference)' * change.is_reference}"
            add(name, change.after.estimate, change.before.estimate)
        if selection.withheld:
            table.add_row(f"  {wording.counted(selection.withheld, 'group')} withheld")
    return table


def _facts(outcome: Outcome) -> Iterator[str]:
    findings, settings, model = outcome.findings, outcome.settings, outcome.model
    certificate = findings.certificate
    objective = certificate.objective
    yield f"Chosen: {findings.chosen.title}. It reads {', '.join(model.columns)}."
    yield f"Directions: {', '.join(map(str, directions(model, settings))) or 'none'}."
    yield from map(str, coverage.use_of_group(model, outcome.dataset))
    if other := findings.without_estimate:
        value, *gaps = _figures(outcome, other.counts)
        yield (
            f"The best candidate with no such estimate is {other.title}: out of fold, "
            f"{wording.objective_title(objective)} {value} at {', '.join(gaps)}. "
            f"Leave `{findings.chosen.method}` out of --methods to rule it out."
        )
    if objective.approve:
        yield str(coverage.approval(certificate))
    if settings.objective == "auto" and objective.name == "balanced_accuracy":
        yield "The objective is balanced accuracy, since under 20% of rows have the rarer label."
    if failed := sum(trial.failure is not None for trial in findings.trials):
        yield f"Trials without a result: {failed}. The report gives the reasons."
    aliases = f" ({', '.join(outcome.aliases)})" if outcome.aliases else ""
    yield f"Registered as {settings.name}/{outcome.version}{aliases}."
    if outcome.verdict == "certified":
        yield "The certificate covers the decision, not the score or another cut-off."
        if others := len(findings.certified[1:]):
            yield f"Also certified: {wording.counted(others, 'safer model')}, which `points` lists."
        if outcome.second_chance:
            yield "An earlier look failed the same limit, so only `promote` can make it champion."


def _next_commands(outcome: Outcome) -> Iterator[str]:
    model = outcome.settings.name
    if "champion" not in outcome.aliases:
        model += f"/{outcome.version}"
        yield f"fairops promote {model}"
    if len(outcome.findings.certified) > 1:
        yield f"fairops points {outcome.settings.name}/{outcome.version}"
    yield f"fairops predict {model} FILE --out decisions.csv"
    yield f"fairops serve {model}"
    yield f"fairops check {model} NEW_FILE"
    yield "fairops ui"


def _next_steps(outcome: Outcome) -> Iterator[str]:
    model = f"{outcome.settings.name}/{outcome.version}"
    found = remedies(outcome.settings, outcome.findings, model)
    yield from (f"{number}. {remedy}" for number, remedy in enumerate(found, 1))
    yield NO_REMEDY
    if outcome.verdict == "inconclusive":
        yield f"{model} may well break its limit, so using it takes --allow-uncertified."
