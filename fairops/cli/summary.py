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
from ..report.wording import Remark, cell, decimal, printable
from ..report.worst import Worst
from .comparison import print_comparison
from .terminal import figures_table

_COLOURS = {"certified": "green", "inconclusive": "yellow", "violated": "red"}
_FEW = 3  # groups, strata or tiers; of more, the first screen has the extremes
_FRONT_ROWS = 8  # about as many candidates as --verbose samples from the front

_Place = tuple[Rate, int, int]  # a rate, in one stratum and at one cut-off


def print_warnings(dataset: Dataset, gates: GateReport, console: Console) -> None:
    """Print, before training, how the table was read and what the gates warn of."""
    left_out = [reading.column for reading in dataset.readings if reading.role == "left out"]
    features = wording.counted(len(dataset.schema.features), "column")
    sentences = [f"{dataset.total_rows:,} rows, with {features} for the model to read."]
    if left_out:
        sentences.append(f"Left out: {wording.some(left_out, 6)} (--verbose says why).")
    # The summary tells what the verdict does not cover.
    sentences += [note for note in dataset.notes if note not in dataset.caveats]
    console.print(printable(" ".join(sentences)))
    for gate in gates.gates:
        if gate.status == "warning":
            message = " ".join(gate.full_message.split())
            console.print(Text.assemble(("Warning: ", "yellow"), printable(message)))
    if not gates.stops:
        console.print(printable(" ".join(gates.outlook)))


def print_summary(outcome: Outcome, console: Console) -> None:
    """Print the figures, the verdict, what stands beside it, and what to do next."""
    verbose = outcome.settings.verbose
    figures = RunFigures(outcome.findings)
    console.print()
    if verbose:
        _print_details(outcome, console)
    table = _table(figures, verbose)
    console.print(table)
    if any(wording.ABSENT in column.cells for column in table.columns):
        console.print(wording.WHY_ABSENT, style="dim")
    if figures.has_ranges:
        console.print(wording.WHY_RANGES, style="dim")
    headline = f"{wording.headline(figures.certificate)}. ", f"bold {_COLOURS[outcome.verdict]}"
    console.print(Text.assemble("\n", headline, printable(figures.certificate.in_words())))
    for remark in _remarks(outcome, figures):
        console.print(printable(str(remark)))
    _print_closing(outcome, console)


def _remarks(outcome: Outcome, figures: RunFigures) -> Iterator[Remark | str]:
    """What follows the verdict. The first caveat leads if it is weighty, and the rest come last."""
    findings, settings, dataset = outcome.findings, outcome.settings, outcome.dataset
    first_caveat, *other_caveats = caveats(findings.model, dataset, figures)
    if first_caveat.is_weighty:
        yield first_caveat
    if price := summary.price(figures):
        yield price

    changes = Changes(findings, figures, dataset)
    if settings.adjust:
        yield from summary.adjustment(findings.model, changes)
        yield from summary.gains_and_losses(figures)
    if findings.incumbent:
        yield findings.incumbent.conclusion
        yield from summary.gains_and_losses(figures)
    yield from summary.shares_by_stratum(figures, None if settings.verbose else _FEW)
    if outcome.verdict == "certified" or settings.verbose:
        yield from summary.largest_loss(changes, figures)
    if findings.renewal:
        yield findings.renewal.in_words()

    if not first_caveat.is_weighty:
        yield first_caveat
    if settings.verbose or len(other_caveats) <= _FEW:
        yield from other_caveats
    else:
        shown = other_caveats[: _FEW - 1]
        yield from shown
        hidden = len(other_caveats) - len(shown)
        yield f"The report has {hidden} lesser caveats, and so has --verbose."
    if settings.verbose:
        yield from summary.widened(figures)
        yield from summary.details(settings, findings)
    yield from summary.plainer(findings)


def _print_closing(outcome: Outcome, console: Console) -> None:
    """Print where the model is registered, and then the next commands or else the remedies."""
    findings, settings = outcome.findings, outcome.settings
    model = f"{settings.name}/{outcome.version}"
    is_certified = outcome.verdict == "certified"
    is_champion = "champion" in outcome.aliases
    aliases = f" ({', '.join(outcome.aliases)})" if outcome.aliases else ""
    console.print(f"\nRegistered as {model}{aliases}.")
    if is_certified and outcome.second_chance:
        console.print("An earlier run on this table failed this limit, so it is not made champion.")
    reason = summary.why_not_champion(findings)
    if reason and not is_champion:
        console.print(reason)
    console.print(f"Report: {outcome.report}\nNext:", soft_wrap=True)

    most = None if settings.verbose else _FEW
    if is_certified:
        is_less_fair = bool(findings.incumbent and findings.incumbent.less_fair)
        commands = summary.next_commands(model, findings, is_champion or is_less_fair)
        for command in list(commands)[:most]:
            console.print(f"  {command}", soft_wrap=True)
        return
    ways = remedies(settings, outcome.gates, findings, model)[:most]
    steps = [f"{number}. {remedy}" for number, remedy in enumerate(ways, 1)]
    for step in [*steps, NO_REMEDY]:
        console.print(Padding(printable(step), (0, 0, 0, 2), expand=False))


def _table(figures: RunFigures, verbose: bool) -> Table:
    """Each limit with the rates that it is about, and then everyone's figures."""
    certificate, sides = figures.certificate, [figures.model, *figures.rivals[:1]]
    headings = [side.heading.lower() for side in sides]
    table = figures_table(
        f"On {certificate.held_out_rows:,} held-out rows", headings[0], "at worst", *headings[1:]
    )

    def add_rate(name: str, cells: Iterable[str]) -> None:
        ours, *others = cells
        table.add_row(printable(name), ours, "", *others[: len(sides) - 1])

    places_shown: set[_Place] = set()
    for position, evidence in enumerate(certificate.evidence):
        limit, gauges = evidence.limit, figures.gauges(position)
        worst = Worst.of(evidence, gauges)
        others = _other_gauges(limit, gauges, worst, verbose, len(certificate.limits) == 1)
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
            new_places = [place for place in places if place not in places_shown]
            for name, cells in _group_rows(figures, new_places, verbose):
                add_rate(indent + name, cells)
            places_shown |= set(places)
        for gauge in others:
            table.add_row(*_place_cells(gauge, limit))
        if len(others) + 1 < worst.places:
            table.add_row(f"  {worst.shortfall}")

    objective = figures.objective
    if objective.needs_outcomes:
        values = (cell(figures.value(side), decimal) for side in sides)
        add_rate(wording.objective_title(objective), values)
    titles = {SELECTION: SELECTION.title, PRECISION: PRECISION.title}
    titles[BAD] = f"{figures.labels.bad}, if selected"
    for rate, title in titles.items():
        add_rate(title, (cell(side.range(rate), decimal) for side in sides))
    return table


def _other_gauges(
    limit: Limit, gauges: list[Gauge], worst: Worst, verbose: bool, is_only_limit: bool
) -> list[Gauge]:
    """The strata and tiers to list under the one with the worst measure, as room allows."""
    others = [gauge for gauge in worst_first(limit, gauges) if gauge is not worst.measured]
    if verbose:
        return others
    if is_only_limit:
        return others[: _FEW - 1]
    return [] if worst.least_safe is worst.measured else [worst.least_safe]


def _cells(gauge: Gauge, limit: Limit) -> list[str]:
    return [cell(value, decimal, limit) for value in (gauge.estimate, gauge.bound)]


def _place_cells(gauge: Gauge, limit: Limit) -> list[str]:
    return [printable(f"  {gauge.place}"), *_cells(gauge, limit)]


def _group_rows(
    figures: RunFigures, places: Iterable[_Place], verbose: bool
) -> Iterator[tuple[str, list[str]]]:
    """Each group's title, with its rate under the model and the rival. Of many, the extremes."""
    panels = [panel for place in places for panel in figures.panels(*place)]
    for panel in panels:
        if verbose or len(panel.lines) <= _FEW:
            marked = [(line, "") for line in panel.lines]
        else:
            lowest, highest = panel.extremes
            marked = [(lowest, f" (lowest of {len(panel.lines)})"), (highest, " (highest)")]
        for line, rank in marked:
            mark = " (reference)" if line.is_reference else rank
            theirs = "" if math.isnan(line.rival.estimate) else decimal(line.rival.estimate)
            yield f"{panel.rate.title}, {line.group}{mark}", [cell(line.range, decimal), theirs]


def _print_details(outcome: Outcome, console: Console) -> None:
    """Print what --verbose adds: the front, the incumbent, and what the model reads."""
    findings, model = outcome.findings, outcome.model
    objective, limits = findings.certificate.objective, findings.certificate.limits
    front = front_table(findings)
    names = [objective.name, *dict.fromkeys(limit.metric for limit in limits)]
    table = figures_table(
        f"From the front of {len(findings.trials)} trials, out of fold",
        *(name.replace("_", "\n") for name in names),
        "",
    )
    stride = math.ceil(len(front) / _FRONT_ROWS)
    for position, row in enumerate(front.to_dict("records")):
        mark = "certified" if row["certified"] else ""
        if row["chosen"]:
            mark = "chosen"
        if row["chosen"] or position % stride == 0 or position == len(front) - 1:
            table.add_row(row["candidate"], *(cell(row[name], decimal) for name in names), mark)
    console.print(table, "")
    if findings.incumbent:
        print_comparison(findings.incumbent.comparison, "in use", console)
        console.print(printable(" ".join([findings.incumbent.grounds, *findings.incumbent.notes])))
    sentences = [
        f"Chosen: {findings.chosen.title}. It reads {', '.join(model.columns)}.",
        f"Directions: {', '.join(map(str, directions(model, outcome.settings))) or 'none'}.",
        f"The evidence is {findings.certificate.evidence_kind}.",
    ]
    held_out = findings.held_out
    auc = Separation.of(held_out.scores, held_out.rows.outcomes, held_out.rows.groups).auc
    if math.isfinite(auc):
        sentences.append(f"The score has an AUC of {decimal(auc)}.")
    if failed := sum(trial.failure is not None for trial in findings.trials):
        sentences.append(f"Trials without a result: {failed}. The report gives the reasons.")
    console.print(*map(printable, sentences), "", sep="\n")
