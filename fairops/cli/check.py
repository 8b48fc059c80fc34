"""`fairops check`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ..config.auditing import CheckOptions
from . import terminal
from .audit import NOT_SHOWN
from .options import with_options
from .terminal import AsJson

commands = typer.Typer()


@commands.command()
@with_options(CheckOptions)
def check(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="NAME (its champion), NAME@ALIAS or NAME/VERSION."),
    ],
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="New rows with their groups, and any labels.")
    ],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Test a registered model on new rows. Status 0 if they show its limits kept, else 5."""
    from ..api import functions

    result = functions.check(model, file, **options)
    from .check_tables import print_check

    if as_json:
        terminal.print_json(result.to_json())
    else:
        print_check(result, terminal.out)
    if options["out"]:
        terminal.err.print(f"Report: {options['out']}", soft_wrap=True)
    if result.verdict != "certified" or result.standing == "violated":
        raise typer.Exit(NOT_SHOWN)
