"""The closing summary of `tune`."""

from __future__ import annotations

import math
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..fairness.counts import Counts, rates
from ..fairness.limits import measure
from ..selection.candidates import Candidate
from ..workflow.outcome import Outcome
from .terminal import figure

_FRONT_ROWS = 6  # besides the rungs that decided the verdict
_COLOURS = {"certified": "green", "inconclusive": "yellow", "violated": "red"}


def print_summary(outcome: Outcome, console: Console) -> None:
    certificate = outcome.findings.certificate
    console.print()
    console.print(_front(outcome))
    console.print(_beside_unconstrained(outcome))
    verdict = (f"{outcome.verdict.capitalize()}. ", f"bold {_COLOURS[outcome.verdict]}")
    console.print(Text.assemble(verdict, certificate.in_words()), end="\n\n")
    for sentence in _facts(outcome):
        console.print(sentence)
    console.print(f"\nReport: {outcome.report}\n\nNext:", soft_wrap=True)
    for command in _next_commands(outcome):
        console.print(f"  {command}", soft_wrap=True)


def _table(title: str, first: str, *others: str) -> Table:
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading.replace("_", "\n"), justify="right", overflow="fold")
    return table


def _figures(outcome: Outcome, counts: Counts) -> list[str]:
    certificate = outcome.findings.certificate
    limited = [measure(limit.metric, counts) for limit in certificate.limits]
    return [figure(value) for value in (certificate.objective.value(counts), *limited)]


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
        "ladder",
    )
    deciding = [c for c, mark in marks.items() if mark in ("chosen", "failed")]
    shown = dict.fromkeys([*spread, *(rung.candidate for rung in findings.ladder[:1]), *deciding])
    for candidate in sorted(shown, key=lambda c: c.gap):
        cells = candidate.title, *_figures(outcome, candidate.counts), marks.get(candidate, "")
        table.add_row(*cells, style="bold" if candidate is findings.chosen else None)
    return table


def _beside_unconstrained(outcome: Outcome) -> Table:
    certificate = outcome.findings.certificate
    both = certificate.counts, certificate.unconstrained
    title = f"On the {certificate.counts.rows:,} {certificate.rows_name}"
    table = _table(title, "", "chosen", "bound", "unconstrained")
    names = [certificate.objective.name.replace("_", " "), *map(str, certificate.limits)]
    bounds = ["", *(figure(evidence.bound) for evidence in certificate.evidence)]
    chosen, unconstrained = (_figures(outcome, counts) for counts in both)
    chosen[0] = figure(certificate.objective_value)
    for cells in zip(names, chosen, bounds, unconstrained, strict=True):
        table.add_row(*cells)
    for position, grouping in enumerate(certificate.groupings):
        shares = (rates(counts.tables[position], None) for counts in both)
        for name, after, before in zip(certificate.names[position], *shares, strict=True):
            table.add_row(f"selection rate, {grouping} {name}", figure(after), "", figure(before))
    return table


def _facts(outcome: Outcome) -> Iterator[str]:
    findings, settings, rule = outcome.findings, outcome.settings, outcome.model.rule
    certificate = findings.certificate
    objective = certificate.objective
    name = objective.name.replace("_", " ")
    yield f"Chosen: {findings.chosen.title}. It reads {', '.join(outcome.model.columns)}."
    if rule.reads_group:
        yield "It reads the group when it decides."
    if rule.estimates_group:
        yield "It never reads the group, but estimates it from those features."
    if other := findings.without_estimate:
        value, *gaps = _figures(outcome, other.counts)
        yield (
            f"The best candidate that does not is {other.title}: out of fold, {name} {value} at "
            f"{', '.join(gaps)}. Leave `{findings.chosen.method}` out of --methods to rule it out."
        )
    if settings.objective == "auto" and objective.name == "balanced_accuracy":
        yield "The objective is balanced accuracy, since under 20% of rows have the rarer label."
    if certificate.unknown_share:
        yield f"{certificate.unknown_share:.1%} of the rows have no known group, so no limit."
    if failed := sum(trial.failure is not None for trial in findings.trials):
        yield f"Trials without a result: {failed}. The report gives the reasons."
    risk = "; each further look adds to the risk of a false certificate" * (certificate.looks > 1)
    yield f"This was look {certificate.looks} at this data's {certificate.rows_name}{risk}."
    aliases = f" ({', '.join(outcome.aliases)})" if outcome.aliases else ""
    yield f"Registered as {settings.name}/{outcome.version}{aliases}."
    if outcome.second_chance and outcome.verdict == "certified":
        yield "An earlier look failed the same limit, so only `promote` can make it champion."


def _next_commands(outcome: Outcome) -> Iterator[str]:
    model, flag = outcome.settings.name, ""
    if "champion" not in outcome.aliases:
        model += f"/{outcome.version}"
        flag = "" if outcome.verdict == "certified" else " --allow-uncertified"
        yield f"fairops promote {model}{flag}"
    yield f"fairops predict {model} FILE --out decisions.csv{flag}"
    yield f"fairops serve {model}{flag}"
    yield "fairops ui"
