"""`fairops audit`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from . import terminal
from .options import DECIMAL_HELP
from .terminal import AsJson

commands = typer.Typer()
LIMIT_NOT_SHOWN = 5

Name = str | None
Names = list[str] | None
Number = float | None


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )


_decisions, _table, _groups, _limits, _pages = (
    partial(_option, panel) for panel in ("Decisions", "Table", "Groups", "Limits", "Pages")
)


@commands.command()
def audit(
    data: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A row for each decision. Default: the pipeline's."),
    ] = None,
    decision: Annotated[Name, _decisions("COL", "The column of decisions.")] = None,
    favourable: Annotated[Name, _decisions("VALUE", "The decision that a person wants.")] = None,
    score: Annotated[Name, _decisions("COL", "A column of scores, in place of decisions.")] = None,
    cutoff: Annotated[
        Number, _decisions("X", "Favourable from this score up. Default: above the median.")
    ] = None,
    approve: Annotated[
        Number, _decisions("SHARE", "Put the cut-off where it favours this share.")
    ] = None,
    lower_is_better: Annotated[
        bool | None,
        _decisions(
            None, "The cut-off and below is favourable.", "--lower-is-better/--no-lower-is-better"
        ),
    ] = None,
    target: Annotated[Name, _decisions("COL", "The true outcomes, for error rates.")] = None,
    target_favourable: Annotated[
        Name, _decisions("VALUE", "The outcome that deserves the favourable decision.")
    ] = None,
    pipeline: Annotated[
        Name, _table("YAML", "A file of options, which can also derive columns and filter rows.")
    ] = None,
    count: Annotated[Name, _table("COL", "Each row stands for that many decisions.")] = None,
    weight: Annotated[Name, _table("COL", "Sampling weights, for the rates.")] = None,
    person: Annotated[Name, _table("COL", "Whose row it is, where people have several.")] = None,
    missing: Annotated[
        Names, _table("[COL=]VALUE", "A code for a missing value. Repeatable.")
    ] = None,
    decimal: Annotated[Name, _table("MARK", DECIMAL_HELP)] = None,
    sensitive: Annotated[Names, _groups("COL", "A column of groups. Repeatable.")] = None,
    reference: Annotated[
        Names, _groups("COL=VALUE", "Compare with this group, not the highest. Repeatable.")
    ] = None,
    merge: Annotated[
        Names, _groups("COL=A=>B", "Read the group or decision A as B. Repeatable.")
    ] = None,
    keep_group: Annotated[
        Names, _groups("COL=VALUE", "A real group, spelt like a non-answer. Repeatable.")
    ] = None,
    pool_below: Annotated[Number, _groups("SHARE", "Pool the groups under it into one.")] = None,
    limit: Annotated[
        Names, _limits("EXPR", "Exit with status 5 unless the rows show it kept. Repeatable.")
    ] = None,
    intersect: Annotated[
        bool | None,
        _limits(None, "Limit the intersections, not each column.", "--intersect/--no-intersect"),
    ] = None,
    confidence: Annotated[
        Number, _limits("LEVEL", "Of intervals and bounds. Default: 0.95.")
    ] = None,
    out: Annotated[Path | None, _pages("HTML", "Also write the audit as a page.")] = None,
    local_law_144: Annotated[
        Path | None, _pages("HTML", "Also write the summary of New York City's Local Law 144.")
    ] = None,
    exclude_small: Annotated[
        bool,
        _pages(None, "Leave categories under 2% out of that summary's ratios.", "--exclude-small"),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Audit any system's decisions or scores: rates, impact ratios and errors for each group."""
    flags = {name: value for name, value in locals().items() if value != []}
    from ..auditing.request import load_request

    request = load_request(pipeline, flags)
    from ..jobs.auditing import run_audit
    from .audit_tables import print_audit

    found = run_audit(request, out=out, local_law_144=local_law_144, exclude_small=exclude_small)
    if as_json:
        terminal.print_json(found.to_json())
    else:
        print_audit(found.audit, terminal.out)
    for title, path in (("Report", out), ("Summary for the auditor to complete", local_law_144)):
        if path:
            terminal.err.print(f"{title}: {path}", soft_wrap=True)
    if found.verdict not in (None, "kept"):
        raise typer.Exit(LIMIT_NOT_SHOWN)
