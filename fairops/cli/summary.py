"""The closing summary of `tune`: one screen, and the details under `--verbose`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..auditing.quality import Separation
from ..fairness.limits import Limit
from ..fairness.rates import BAD, PRECISION, SELECTION, Rate
from ..gates.results import GateReport
from ..jobs.outcome import Outcome
from ..population.dataset import Dataset
from ..report import summary, wording
from ..report.caveats import caveats
from ..report.changes import Changes
from ..report.front import front_table
from ..report.gauges import Gauge, worst_first
from ..report.groups import RunFigures
from ..report.mechanism import directions
from ..report.remedies import NO_REMEDY, remedies
from ..report.wording import cell, decimal, printable
from ..report.worst import Worst
from .comparison import print_comparison
from .comparison import table as grid

_COLOURS = {"certified": "green", "inconclusive": "yellow", "violated": "red"}
_FEW = 3  # groups, strata or tiers; of more, the first screen has the extremes
_FRONT_ROWS = 8


def print_warnings(dataset: Dataset, gates: GateReport, console: Console) -> None:
    """Before training: how the table was taken, and whatever may call for another command."""
    left_out = [reading.column for reading in dataset.readings if reading.role == "left out"]
    features = wording.counted(len(dataset.schema.features), "column")
    told = [f"{dataset.total_rows:,} rows, with {features} for the model to read."]
    if left_out:
        told.append(f"Left out: {wording.some(left_out, 6)} (--verbose says why).")
    # The summary tells what the verdict does not cover.
    told += [note for note in dataset.notes if note not in dataset.caveats]
    console.print(printable(" ".join(told)))
    for gate in gates.gates:
        if gate.status == "warning":
            message = " ".join(gate.full_message.split())
            console.print(Text.assemble(("Warning: ", "yellow"), printable(message)))
    if not gates.stops:
        console.print(printable(" ".join(gates.outlook)))


def print_summary(outcome: Outcome, console: Console) -> None:
    findings, settings, dataset = outcome.findings, outcome.settings, outcome.dataset
    figures = RunFigures(findings)
    model = f"{settings.name}/{outcome.version}"

    def say(remarks: Iterable[object]) -> None:
        for remark in remarks:
            console.print(printable(str(remark)))

    console.print()
    if settings.verbose:
        _print_details(outcome, console)
    console.print(table := _table(figures, settings.verbose))
    if any(wording.ABSENT in column.cells for column in table.columns):
        console.print(wording.WHY_ABSENT, style="dim")
    if figures.has_ranges:
        console.print(wording.WHY_RANGES, style="dim")
    headline = f"{wording.headline(figures.certificate)}. ", f"bold {_COLOURS[outcome.verdict]}"
    console.print(Text.assemble("\n", headline, printable(figures.certificate.in_words())))
    first, *others = caveats(findings.model, dataset, figures)
    say(filter(None, [first if first.is_weighty else None, summary.price(figures)]))
    changes = Changes(findings, figures, dataset)
    if settings.adjust:
        say([*summary.adjustment(findings.model, changes), *summary.gains_and_losses(figures)])
    if incumbent := findings.incumbent:
        say([incumbent.conclusion, *summary.gains_and_losses(figures)])
    say(summary.shares_by_stratum(figures, None if settings.verbose else _FEW))
    if outcome.verdict == "certified" or settings.verbose:
        say(summary.largest_loss(changes, figures))
    if findings.renewal:
        say([findings.renewal.in_words()])
    shown = others if settings.verbose or len(others) <= _FEW else others[: _FEW - 1]
    say(shown if first.is_weighty else [first, *shown])
    if more := len(others) - len(shown):
        say([f"The report has {more} lesser caveats, and so has --verbose."])
    if settings.verbose:
        say([*summary.widened(figures), *summary.details(settings, findings)])
    say(summary.plainer(findings))

    aliases = f" ({', '.join(outcome.aliases)})" if outcome.aliases else ""
    console.print(f"\nRegistered as {model}{aliases}.")
    if outcome.verdict == "certified" and outcome.second_chance:
        say(["An earlier run on this table failed this limit, so it is not made champion."])
    if "champion" not in outcome.aliases:
        say(filter(None, [summary.why_not_champion(findings)]))
    console.print(f"Report: {outcome.report}\nNext:", soft_wrap=True)
    if outcome.verdict == "certified":
        is_held_back = bool(incumbent and incumbent.less_fair)
        found = summary.next_commands(
            model, findings, is_held_back or "champion" in outcome.aliases
        )
        for command in list(found)[: None if settings.verbose else _FEW]:
            console.print(f"  {command}", soft_wrap=True)
        return
    ways = remedies(settings, outcome.gates, findings, model)[: None if settings.verbose else _FEW]
    for step in (*(f"{n}. {remedy}" for n, remedy in enumerate(ways, 1)), NO_REMEDY):
        console.print(Padding(printable(step), (0, 0, 0, 2), expand=False))


def _table(figures: RunFigures, is_whole: bool) -> Table:
    """Each limit with the rates that it is about, and then everyone's figures."""
    certificate, sides = figures.certificate, [figures.model, *figures.rivals[:1]]
    headings = [side.heading.lower() for side in sides]
    table = grid(
        f"On {certificate.held_out_rows:,} held-out rows", headings[0], "at worst", *headings[1:]
    )

    def add(name: str, cells: Iterable[str]) -> None:
        ours, *others = cells
        table.add_row(printable(name), ours, "", *others[: len(sides) - 1])

    told: set[tuple[Rate, int, int]] = set()
    for position, evidence in enumerate(certificate.evidence):
        limit, gauges = evidence.limit, figures.gauges(position)
        worst = Worst.of(evidence, gauges)
        others = [gauge for gauge in worst_first(limit, gauges) if gauge is not worst.measured]
        if not is_whole:
            is_alone = len(certificate.limits) == 1
            others = others[: _FEW - 1] if is_alone else []
            if not is_alone and worst.least_safe is not worst.measured:
                others = [worst.least_safe]
        if worst.measured.place:
            table.add_row(str(limit), style="bold")
            table.add_row(*_place_cells(worst.measured, limit))
        else:
            measures = (figures.measure(side, limit) for side in sides[1:])
            rivals = [decimal(value, limit) for value in measures if not math.isnan(value)]
            table.add_row(str(limit), *_cells(worst.measured, limit), *rivals, style="bold")
        if limit.form not in ("floor", "ceiling"):
            places = [(rate, worst.measured.stratum, worst.measured.cut) for rate in limit.rates]
            indent = "    " if worst.measured.place else "  "
            for name, cells in _groups(figures, [p for p in places if p not in told], is_whole):
                add(indent + name, cells)
            told |= set(places)
        for gauge in others:
            table.add_row(*_place_cells(gauge, limit))
        if len(others) + 1 < worst.places:
            table.add_row(f"  {worst.shortfall}")

    objective = figures.objective
    if objective.needs_outcomes:
        values = (cell(figures.value(side), decimal) for side in sides)
        add(wording.objective_title(objective), values)
    titles = {SELECTION: SELECTION.title, PRECISION: PRECISION.title}
    titles[BAD] = f"{figures.labels.bad}, if selected"
    for rate, title in titles.items():
        add(title, (cell(side.range(rate), decimal) for side in sides))
    return table


def _cells(gauge: Gauge, limit: Limit) -> list[str]:
    return [cell(value, decimal, limit) for value in (gauge.estimate, gauge.bound)]


def _place_cells(gauge: Gauge, limit: Limit) -> list[str]:
    return [printable(f"  {gauge.place}"), *_cells(gauge, limit)]


def _groups(
    figures: RunFigures, places: Iterable[tuple[Rate, int, int]], is_whole: bool
) -> Iterator[tuple[str, list[str]]]:
    for panel in (panel for place in places for panel in figures.panels(*place)):
        is_all = is_whole or len(panel.lines) <= _FEW
        marks = ["", ""] if is_all else [f" (lowest of {len(panel.lines)})", " (highest)"]
        for at, line in enumerate(panel.lines if is_all else panel.extremes):
            mark = " (reference)" if line.is_reference else marks[min(at, 1)]
            theirs = "" if math.isnan(line.rival.estimate) else decimal(line.rival.estimate)
            yield f"{panel.rate.title}, {line.group}{mark}", [cell(line.range, decimal), theirs]


def _print_details(outcome: Outcome, console: Console) -> None:
    findings, model = outcome.findings, outcome.model
    objective, limits = findings.certificate.objective, findings.certificate.limits
    front = front_table(findings)
    names = [objective.name, *dict.fromkeys(limit.metric for limit in limits)]
    table = grid(
        f"From the front of {len(findings.trials)} trials, out of fold",
        *(name.replace("_", "\n") for name in names),
        "",
    )
    every = math.ceil(len(front) / _FRONT_ROWS)
    for at, row in enumerate(front.to_dict("records")):
        mark = "chosen" if row["chosen"] else "certified" if row["certified"] else ""
        if row["chosen"] or at % every == 0 or at == len(front) - 1:
            table.add_row(row["candidate"], *(cell(row[name], decimal) for name in names), mark)
    console.print(table, "")
    if findings.incumbent:
        print_comparison(findings.incumbent.comparison, "in use", console)
        console.print(printable(" ".join([findings.incumbent.grounds, *findings.incumbent.notes])))
    told = [
        f"Chosen: {findings.chosen.title}. It reads {', '.join(model.columns)}.",
        f"Directions: {', '.join(map(str, directions(model, outcome.settings))) or 'none'}.",
        f"The evidence is {findings.certificate.evidence_kind}.",
    ]
    held = findings.held_out
    if math.isfinite(auc := Separation.of(held.scores, held.rows.outcomes, held.rows.groups).auc):
        told.append(f"The score has an AUC of {decimal(auc)}.")
    if failed := sum(trial.failure is not None for trial in findings.trials):
        told.append(f"Trials without a result: {failed}. The report gives the reasons.")
    console.print(*map(printable, told), "", sep="\n")
