"""`fairops audit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..output.atomic import atomic_write
from . import terminal
from .terminal import AsJson

commands = typer.Typer()
LIMIT_NOT_SHOWN = 5


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text)


@commands.command()
def audit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A row for each decision.")],
    decision: Annotated[str, _option("COL", "The column of decisions.")],
    favourable: Annotated[str, _option("VALUE", "The decision that a person would want.")],
    sensitive: Annotated[list[str], _option("COL", "A column of groups. Repeatable.")],
    target: Annotated[str | None, _option("COL", "The true outcomes, for error rates.")] = None,
    target_favourable: Annotated[
        str | None, _option("VALUE", "The outcome that deserves the favourable decision.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        _option("EXPR", "Exit with status 5 unless the rows show it kept. Repeatable."),
    ] = None,
    intersect: Annotated[
        bool, typer.Option("--intersect", help="Limit the intersections, not each column.")
    ] = False,
    pool_below: Annotated[float | None, _option("SHARE", "Pool the groups under it.")] = None,
    confidence: Annotated[float, _option("LEVEL", "Of intervals and bounds.")] = 0.95,
    out: Annotated[Path | None, _option("HTML", "Also write the audit as a page.")] = None,
    as_json: AsJson = False,
) -> None:
    """Audit any system's decisions: rates, impact ratios and errors for each group."""
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out writes a page, so end its name in .html, not {out.name!r}.")
    from ..auditing.request import Request, audit_file
    from ..report.audit import render_audit
    from .audit_tables import print_audit

    request = Request(
        file=file,
        decision=decision,
        favourable=favourable,
        sensitive=tuple(dict.fromkeys(sensitive)),
        target=target,
        target_favourable=target_favourable,
        limit=tuple(limit or ()),
        intersect=intersect,
        pool_below=pool_below,
        confidence=confidence,
    )
    found = audit_file(request)
    if out:
        _write(out.expanduser(), render_audit(request, found), file.expanduser())
    if as_json:
        terminal.print_json(found.to_json())
    else:
        print_audit(request, found, terminal.out)
    if out:
        terminal.err.print(f"Report: {out}", soft_wrap=True)
    if found.verdict not in (None, "kept"):
        raise typer.Exit(LIMIT_NOT_SHOWN)


def _write(path: Path, page: str, source: Path) -> None:
    if path.exists() and path.samefile(source):
        raise InputError(f"--out would overwrite {source}. Choose another name.")
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
