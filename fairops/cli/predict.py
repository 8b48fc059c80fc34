"""`fairops predict`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..config.settings import DATE_ORDER_HELP, DECIMAL_HELP
from .terminal import AsJson, err, print_json

commands = typer.Typer()


@commands.command()
def predict(
    model: Annotated[str, typer.Argument(help="NAME (its champion), NAME@ALIAS or NAME/VERSION.")],
    file: Annotated[Path, typer.Argument(help="The rows to decide, in any form that tune reads.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Ends in .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    ],
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Copy this column to the output. Repeatable."),
    ] = None,
    reasons: Annotated[
        bool, typer.Option("--reasons", help="Add up to four reasons for each decision.")
    ] = False,
    allow_uncertified: Annotated[
        bool, typer.Option("--allow-uncertified", help="Use a version that is not certified.")
    ] = False,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(metavar="MARK", help=DECIMAL_HELP)
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(metavar="ORDER", help=DATE_ORDER_HELP)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a decision, a score and a probability for each row of a file, in order.

    A model with tiers adds each row's tier, and a scorecard its points.
    """
    from ..tables.deciding import DecidedFile
    from ..tables.writing import check_destination, write_table

    file, out = file.expanduser(), out.expanduser()
    check_destination(out, file)
    from ..tracking.registry import resolve

    version = resolve(model, allow_uncertified=allow_uncertified)
    decided = DecidedFile(
        version.load(), file, keep or (), decimal, date_order, with_reasons=reasons
    )
    write_table(decided, out)
    rows, favoured = decided.rows, decided.favoured
    for note in decided.notes:
        err.print(note, markup=False, soft_wrap=True)
    err.print(f"{version} decided {rows:,} rows, {favoured:,} favourably: {out}", soft_wrap=True)
    if as_json:
        about = {"model": version.name, "version": version.version, "out": str(out)}
        print_json(about | {"rows": rows, "favourable_rows": favoured, "notes": decided.notes})
