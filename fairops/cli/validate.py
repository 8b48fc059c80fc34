"""`fairops validate`: how a table is read, and what the gates make of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .options import with_settings
from .terminal import AsJson, out, print_json

if TYPE_CHECKING:
    from ..config.settings import Settings
    from ..gates.results import GateReport
    from ..population.dataset import Dataset

commands = typer.Typer()

_STYLES = {"warning": "yellow", "stopped": "bold red"}
_GROUPS_SHOWN = 12


@commands.command()
@with_settings
def validate(settings: Settings, as_json: AsJson = False) -> None:
    """Show how a table is read and run the gates, without training."""
    from ..population.prepare import prepare

    dataset = prepare(settings)
    # Great Expectations takes seconds to load, which a bad file need not wait for.
    from ..gates.check import run_gates
    from ..gates.validation import Validation

    gates = run_gates(dataset, settings)
    if as_json:
        print_json(Validation(dataset, gates).to_json())
    else:
        print_checks(dataset, gates, out)
    gates.require_passed()


def print_checks(dataset: Dataset, gates: GateReport, console: Console) -> None:
    """How each column was read, the groups, the notes, the gates and the outlook."""
    from ..gates.validation import Validation

    split = f"{len(dataset.development):,} for development, {len(dataset.sealed):,} sealed"
    if dataset.evidence == "cross-fitted":
        split = "cross-fitted, so each trains some folds' models and tests another's"
    console.print(f"{dataset.total_rows:,} rows: {split}", style="bold")
    columns = _table("Column", "Role", "Read as")
    for reading in dataset.readings:
        style = "dim" if reading.role == "left out" else None
        columns.add_row(_shown(reading.column), reading.role, _shown(reading.detail), style=style)
    console.print(columns, "")

    groups = _table("Group", "Rows", "Favourable")
    for column in groups.columns[1:]:
        column.justify = "right"
    for grouping, sizes in Validation(dataset, gates).groups.items():
        for size in sizes[:_GROUPS_SHOWN]:
            share = f"{size['label_rate']:.1%}" if size["label_rate"] is not None else ""
            groups.add_row(_shown(f"{grouping}: {size['group']}"), f"{size['rows']:,}", share)
        if more := len(sizes[_GROUPS_SHOWN:]):
            groups.add_row(_shown(f"{grouping}: {more:,} more"))
    console.print(groups, "")
    for note in dataset.notes:
        console.print(_shown(note))

    flagged = [gate for gate in gates.gates if gate.status != "passed"]
    console.print(
        f"{len(gates.gates) - len(flagged)} of {len(gates.gates)} gates passed", style="bold"
    )
    findings = Table.grid(padding=(0, 2))
    for gate in flagged:
        # A stop's message follows as the error, so it is not printed twice.
        finding = gate.name if gate.status == "stopped" else f"{gate.name}: {gate.full_message}"
        findings.add_row(Text(gate.status, _STYLES[gate.status]), _shown(finding))
    if flagged:
        console.print(findings)
    for sentence in gates.outlook:
        console.print(sentence)


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _shown(text: str) -> Text:
    """A cell's control characters must not reach the terminal."""
    return Text("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text))
