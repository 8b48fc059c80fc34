"""`fairops audit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ..config.auditing import AuditOptions, AuditPages
from . import terminal
from .options import with_options
from .terminal import AsJson

commands = typer.Typer()
NOT_SHOWN = 5  # the exit status when the rows do not show the limits kept

_PAGES = {"out": "Report", "local_law_144": "Summary for the auditor to complete"}


@commands.command()
@with_options(AuditOptions, AuditPages)
def audit(
    data: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A row for each decision. Default: the pipeline's."),
    ] = None,
    pipeline: Annotated[
        str | None,
        typer.Option(metavar="YAML", help="A file of options, which can also derive and filter."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Audit any system's decisions or scores. Status 5 unless they show every limit kept."""
    from ..api import functions

    result = functions.audit(data, pipeline=pipeline, **options)
    from .audit_tables import print_audit

    if as_json:
        terminal.print_json(result.to_json())
    else:
        print_audit(result.audit, terminal.out)
    for name, title in _PAGES.items():
        if options[name]:
            terminal.err.print(f"{title}: {options[name]}", soft_wrap=True)
    if result.verdict not in (None, "kept"):
        raise typer.Exit(NOT_SHOWN)
