"""`fairops export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import InputError
from .registry import AllowUncertified, Reference
from .terminal import err

commands = typer.Typer()


@commands.command()
def export(
    model: Reference,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The query, or a table that ends in .csv or .xlsx.")
    ],
    form: Annotated[
        Literal["sql", "table"] | None,
        typer.Option("--format", help="Default: sql if --out ends in .sql, and else table."),
    ] = None,
    dialect: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="sqlite, duckdb, postgres, mysql, or an untested one of SQLGlot's."
        ),
    ] = "sqlite",
    table: Annotated[
        str, typer.Option(metavar="NAME", help="The table that the query reads.")
    ] = "applicants",
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Have the query give this column too. Repeatable."),
    ] = None,
    allow_uncertified: AllowUncertified = False,
) -> None:
    """Write a scorecard as one SQL query, or as a table of points."""
    from ..jobs.exporting import export_sql, export_table
    from ..tracking.registry import resolve

    out = out.expanduser()
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: name a file in a folder that exists.")
    version = resolve(model, allow_uncertified=allow_uncertified)
    if form == "sql" or (form is None and out.suffix.lower() == ".sql"):
        export_sql(version, out, dialect, table, keep or ())
        err.print(f"{version} as a query for {dialect} over {table}: {out}", soft_wrap=True)
        if not keep:
            err.print("The query gives no key to match its rows by. Add one with --keep COL.")
    else:
        export_table(version, out)
        err.print(f"{version} as a table of points: {out}", soft_wrap=True)
