"""`fairops check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from rich.text import Text

from . import terminal
from .comparison import print_comparison, table
from .options import DATE_ORDER_HELP, DECIMAL_HELP
from .terminal import AsJson, figure

if TYPE_CHECKING:
    from ..jobs.checking import Check

commands = typer.Typer()
LIMITS_NOT_SHOWN = 5
_COLOURS = {"certified": "green", "inconclusive": "yellow", "violated": "red"}


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text)


@commands.command()
def check(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="NAME (its champion), NAME@ALIAS or NAME/VERSION."),
    ],
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="New rows with their groups, and any labels.")
    ],
    against: Annotated[str | None, _option("MODEL", "Also compare with this version.")] = None,
    weight: Annotated[
        str | None, _option("COL", "Sampling weights. Default: the column that tune was given.")
    ] = None,
    person: Annotated[
        str | None, _option("COL", "Count a person's rows once. Default: tune's column.")
    ] = None,
    decimal: Annotated[Literal["point", "comma"] | None, _option("MARK", DECIMAL_HELP)] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, _option("ORDER", DATE_ORDER_HELP)] = None,
    out: Annotated[Path | None, _option("HTML", "Also write the check as a page.")] = None,
    as_json: AsJson = False,
) -> None:
    """Test a registered model on new rows. Status 0 if they show its limits kept, else 5."""
    from ..jobs.checking import run_check
    from ..population.new_rows import Request

    request = Request(file, weight, person, decimal, date_order)
    result = run_check(model, request, against=against, out=out)
    if as_json:
        terminal.print_json(result.to_json())
    else:
        print_check(result, terminal.out)
    if out:
        terminal.err.print(f"Report: {out}", soft_wrap=True)
    if result.verdict != "certified":
        raise typer.Exit(LIMITS_NOT_SHOWN)


def print_check(result: Check, console: Console) -> None:
    from ..evidence.comparison import rests_on_few
    from ..report.wording import printable

    found, retest = result.findings, result.findings.retest
    document = found.to_json()
    title = f"Check {retest.number} of {found.title}, on {retest.counts.rows:,} new rows"
    figures = table(title, "", "now", "bound", "when tuned")
    for entry, before in zip(document["limits"], retest.tuned.evidence, strict=True):
        was = None if rests_on_few(before.limit, retest.tuned.counts) else before.estimate
        figures.add_row(entry["limit"], *map(figure, (entry["estimate"], entry["bound"], was)))
    if (objective := document["objective"])["value"] is not None:
        now, was = objective["value"], objective["when_tuned"]
        figures.add_row(objective["name"].replace("_", " "), figure(now), "", figure(was))
    for each in () if found.against else found.groups:
        name = printable(f"selection rate, {each.grouping} = {each.group}")
        figures.add_row(name, figure(each.selection_rate))
    console.print(figures)
    if found.against:
        print_comparison(found.against.comparison, found.against.title, console)
        console.print(found.against.in_words(), end="\n\n")

    verdict = (f"{found.verdict.capitalize()}. ", f"bold {_COLOURS[found.verdict]}")
    console.print(Text.assemble(verdict, retest.in_words()), end="\n\n")
    console.print("Drifted:" if found.drift else "No column is shown to have drifted.")
    for drift in found.drift:
        console.print(printable(f"  {drift.column}: {drift.in_words()}"))
    for sentence in (*found.notes, result.standing_in_words):
        console.print(printable(sentence))
    if result.next_command:
        console.print(f"\nNext:\n  {result.next_command}", soft_wrap=True)
