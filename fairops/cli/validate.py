"""`fairops validate`: how a table is read, and what the gates make of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .options import with_settings
from .terminal import AsJson, out, print_json, text_table

if TYPE_CHECKING:
    from ..config.settings import Settings
    from ..gates.results import GateReport
    from ..population.dataset import Dataset

commands = typer.Typer()

_STYLES = {"passed": "green", "warning": "yellow", "stopped": "bold red"}
_MOST_SHOWN = 8  # groups, or names on a line, without --verbose
_HEADINGS = {"feature": "Decides from", "protected": "Reported only", "left out": "Left out"}


@commands.command()
@with_settings
def validate(settings: Settings, as_json: AsJson = False) -> None:
    """Show how a table is read and run the gates, without training."""
    from ..population.prepare import prepare

    former = None
    if settings.renew:  # only a renewal needs MLflow
        from ..jobs.renewing import former_schema

        former = former_schema(settings)
    dataset = prepare(settings, former=former)
    # Great Expectations takes seconds to load, which a bad file need not wait for.
    from ..gates.running import run_gates

    gates = run_gates(dataset, settings)
    if as_json:
        from ..jobs.validation import Validated

        print_json(Validated(dataset, gates, settings).to_json())
    else:
        print_checks(dataset, gates, out, settings.verbose)
    gates.require_passed()


def print_checks(
    dataset: Dataset, gates: GateReport, console: Console, verbose: bool = False
) -> None:
    """Print about one screen: the columns, the groups, the notes, the gates and the outlook."""
    rows = f"{dataset.total_rows:,} rows"
    if dataset.unlabelled_rows:
        rows += f", {dataset.unlabelled_rows:,} with no outcome"
    use = "Each will be tested by a model that did not train on it."
    if len(dataset.sealed):
        use = f"{len(dataset.sealed):,} are set aside to test the model."
    console.print(Text.assemble((f"{rows}. ", "bold"), use))
    console.print(_every_column(dataset) if verbose else _columns_by_role(dataset), "")
    console.print(_groups(dataset, None if verbose else _MOST_SHOWN), "")
    for note in dataset.notes:
        console.print(_escaped(note))

    flagged = [gate for gate in gates.gates if gate.status != "passed"]
    console.print(
        f"{len(gates.gates) - len(flagged)} of {len(gates.gates)} gates passed", style="bold"
    )
    findings = Table.grid(padding=(0, 2))
    for gate in gates.gates if verbose else flagged:
        # A stop's message follows as the error, so it is not printed twice.
        finding = gate.name if gate.status == "stopped" else f"{gate.name}: {gate.full_message}"
        findings.add_row(Text(gate.status, _STYLES[gate.status]), _escaped(finding))
    if findings.rows:
        console.print(findings)
    for sentence in gates.outlook:
        console.print(sentence)


def _every_column(dataset: Dataset) -> Table:
    table = text_table("Column", "Role", "Read as")
    for reading in dataset.readings:
        style = "dim" if reading.role == "left out" else None
        table.add_row(_escaped(reading.column), reading.role, _escaped(reading.detail), style=style)
    return table


def _columns_by_role(dataset: Dataset) -> Table:
    table = Table.grid(padding=(0, 2))
    for role, heading in _HEADINGS.items():
        readings = [reading for reading in dataset.readings if reading.role == role]
        names = [
            f"{reading.column} ({reading.detail})" if role == "left out" else reading.column
            for reading in readings
        ]
        most = 3 * _MOST_SHOWN if role == "feature" else _MOST_SHOWN
        if len(names) > most:
            names[most:] = [f"and {len(names) - most:,} more (--verbose lists them)"]
        if names:
            table.add_row(heading, _escaped(", ".join(names)))
    if dataset.schema.strata:
        strata = dataset.schema.strata
        table.add_row(
            "Limits hold",
            _escaped(f"within each {strata.name}, of which there are {len(strata.names)}"),
        )
    return table


def _groups(dataset: Dataset, most: int | None) -> Table:
    table = text_table("Group", "Rows", "Favourable")
    for column in table.columns[1:]:
        column.justify = "right"
    for grouping, sizes in dataset.group_sizes().items():
        for size in sizes[:most]:
            share = f"{size['label_rate']:.1%}" if size["label_rate"] is not None else ""
            table.add_row(_escaped(f"{grouping}: {size['group']}"), f"{size['rows']:,}", share)
        if more := len(sizes) - len(sizes[:most]):
            table.add_row(_escaped(f"{grouping}: {more:,} more"))
    return table


def _escaped(text: str) -> Text:
    """The text with its control characters spelt out, but for line breaks."""
    signs = (sign if sign.isprintable() or sign == "\n" else repr(sign)[1:-1] for sign in text)
    return Text("".join(signs))
