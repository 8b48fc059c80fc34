"""The closing summary of `tune`: one screen, and the details under `--verbose`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..fairness.rates import BAD, PRECISION, SELECTION, Rate
from ..gates.results import GateReport
from ..jobs.outcome import Outcome
from ..population.dataset import Dataset
from ..report import summary, wording
from ..report.front import front_table
from ..report.gauges import worst_first
from ..report.groups import RunFigures
from ..report.mechanism import directions
from ..report.remedies import NO_REMEDY, remedies
from ..report.scores import Quality
from ..report.wording import decimal, printable
from .comparison import print_comparison

_COLOURS = {"certified": "green", "inconclusive": "yellow", "violated": "red"}
_FEW = 3  # groups, strata or tiers; of more, the first screen has the extremes
_FRONT_ROWS = 8


def print_warnings(dataset: Dataset, gates: GateReport, console: Console) -> None:
    """Before training: how the table was taken, and whatever may call for another command."""
    left_out = [reading.column for reading in dataset.readings if reading.role == "left out"]
    features = wording.counted(len(dataset.schema.features), "column")
    told = [f"{dataset.total_rows:,} rows, with {features} for the model to read."]
    told += [f"Left out: {wording.some(left_out, 6)} (--verbose says why)."] * bool(left_out)
    # The summary tells what the verdict does not cover.
    told += [note for note in dataset.notes if note not in dataset.caveats]
    console.print(printable(" ".join(told)))
    for gate in gates.gates:
        if gate.status == "warning":
            message = " ".join(gate.full_message.split())
            console.print(Text.assemble((f"Warning ({gate.name}): ", "yellow"), printable(message)))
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
    console.print(_table(figures, settings.verbose))
    if math.isnan(figures.model.rate(SELECTION) + figures.model.rate(PRECISION)):
        console.print("A blank figure would describe under ten people.", style="dim")
    headline = f"{wording.headline(figures.certificate)}. ", f"bold {_COLOURS[outcome.verdict]}"
    console.print(Text.assemble("\n", headline, printable(figures.certificate.in_words())))
    say([summary.price(figures)])
    if incumbent := findings.incumbent:
        say([summary.conclusion(incumbent, figures), *summary.gains_and_losses(figures)])
    if findings.renewal:
        say([findings.renewal.in_words()])
    say(summary.not_covered(dataset, figures))
    say(summary.unlimited_groups(figures))
    say(summary.use_of_group(findings.model, dataset))
    if settings.verbose:
        say([*summary.widened(figures), *summary.details(settings, findings)])
    say(summary.plainer(findings))

    aliases = f" ({', '.join(outcome.aliases)})" if outcome.aliases else ""
    console.print(f"\nRegistered as {model}{aliases}.")
    if outcome.verdict == "certified" and outcome.second_chance:
        say(["An earlier run on this table failed this limit, so it is not made champion."])
    if is_held_back := bool(incumbent and incumbent.less_fair):
        say(["It is less fair than the system in use, so it is not made champion."])
    console.print(f"Report: {outcome.report}\nNext:", soft_wrap=True)
    if outcome.verdict == "certified":
        found = summary.next_commands(
            model, findings, is_held_back or "champion" in outcome.aliases
        )
        for command in list(found)[: None if settings.verbose else _FEW]:
            console.print(f"  {command}", soft_wrap=True)
        return
    ways = remedies(settings, outcome.gates, findings, model)[: None if settings.verbose else _FEW]
    for step in (*(f"{n}. {remedy}" for n, remedy in enumerate(ways, 1)), NO_REMEDY):
        console.print(Padding(printable(step), (0, 0, 0, 2), expand=False))


def _grid(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _table(figures: RunFigures, is_whole: bool) -> Table:
    """Each limit with the rates that it is about, and then everyone's figures."""
    certificate, sides = figures.certificate, [figures.model, *figures.rivals[:1]]
    headings = [side.heading.lower() for side in sides]
    table = _grid(
        f"On {certificate.held_out_rows:,} held-out rows", headings[0], "at worst", *headings[1:]
    )

    def add(name: str, values: Iterable[float], bound: str = "") -> None:
        own, *others = ("" if math.isnan(value) else decimal(value) for value in values)
        table.add_row(printable(name), own, bound, *others[: len(sides) - 1])

    told: set[tuple[Rate, int, int]] = set()
    for position, limit in enumerate(certificate.limits):
        ranked = worst_first(limit, figures.gauges(position))
        shown = ranked[: None if is_whole else _FEW if len(certificate.limits) == 1 else 1]
        for gauge in shown:
            if gauge.place and gauge is ranked[0]:
                table.add_row(str(limit), style="bold")
            cells = [decimal(value, limit) for value in (gauge.estimate, gauge.bound)]
            if gauge.place:
                cells = ["too few", ""] if math.isnan(gauge.bound) else cells
                table.add_row(printable(f"  {gauge.place}"), *cells)
            else:
                cells += [decimal(s.measure(limit), limit) for s in sides[1:] if s.has(limit)]
                cells = [wording.WITHHELD] if figures.withholds(limit) else cells
                table.add_row(str(limit), *cells, style="bold")
            if gauge is ranked[0] and limit.form not in ("floor", "ceiling"):
                places = [(rate, gauge.stratum, gauge.cut) for rate in limit.rates]
                for name, values in _groups(
                    figures, [p for p in places if p not in told], is_whole
                ):
                    add("  " * (1 + bool(gauge.place)) + name, values)
                told |= set(places)
        if more := len(ranked) - len(shown):
            table.add_row(f"  and {more:,} more")
    if figures.objective.needs_outcomes:
        add(wording.objective_title(figures.objective), map(figures.value, sides))
    for rate in (SELECTION, PRECISION, BAD):
        add(rate.title, (side.rate(rate) for side in sides))
    return table


def _groups(
    figures: RunFigures, places: Iterable[tuple[Rate, int, int]], is_whole: bool
) -> Iterator[tuple[str, tuple[float, float]]]:
    for panel in (panel for place in places for panel in figures.panels(*place)):
        is_all = is_whole or len(panel.lines) <= _FEW
        marks = ["", ""] if is_all else [f" (lowest of {len(panel.lines)})", " (highest)"]
        for at, line in enumerate(panel.lines if is_all else panel.extremes):
            mark = " (reference)" if line.is_reference else marks[min(at, 1)]
            yield f"{panel.rate.title}, {line.group}{mark}", (line.model[0], line.rival[0])


def _print_details(outcome: Outcome, console: Console) -> None:
    findings, model = outcome.findings, outcome.model
    objective, limits = findings.certificate.objective, findings.certificate.limits
    front = front_table(findings)
    names = [objective.name, *dict.fromkeys(limit.metric for limit in limits)]
    table = _grid(
        f"From the front of {len(findings.trials)} trials, out of fold",
        *(name.replace("_", "\n") for name in names),
        "",
    )
    every = math.ceil(len(front) / _FRONT_ROWS)
    for at, row in enumerate(front.to_dict("records")):
        mark = "chosen" if row["chosen"] else "certified" * row["certified"]
        if row["chosen"] or at % every == 0 or at == len(front) - 1:
            table.add_row(row["candidate"], *(decimal(row[name]) for name in names), mark)
    console.print(table, "")
    if findings.incumbent:
        print_comparison(findings.incumbent.comparison, "in use", console)
        console.print(printable(" ".join([findings.incumbent.grounds, *findings.incumbent.notes])))
    told = [
        f"Chosen: {findings.chosen.title}. It reads {', '.join(model.columns)}.",
        f"Directions: {', '.join(map(str, directions(model, outcome.settings))) or 'none'}.",
        f"The score has an AUC of {decimal(Quality.of(findings.held_out).score_auc)}.",
        f"The evidence is {findings.certificate.evidence_kind}.",
    ]
    if other := findings.without_estimate:
        told.append(f"The best that does not estimate the group is {other.title}.")
    if failed := sum(trial.failure is not None for trial in findings.trials):
        told.append(f"Trials without a result: {failed}. The report gives the reasons.")
    console.print(*map(printable, told), "", sep="\n")
