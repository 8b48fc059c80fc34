"""An audit in the terminal."""

from __future__ import annotations

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..auditing.figures import SMALL, Audit, Breakdown, Figure, GroupFigures
from ..auditing.request import Request
from ..report.audit import finding, flag, limit_finding, pool_in_words, rows_in_words
from ..report.wording import UNDEFINED, counted, span


def print_audit(request: Request, audit: Audit, console: Console) -> None:
    console.print(_plain(" ".join(rows_in_words(request, audit))))
    console.print(
        f"Positive means favourable. Brackets hold {100 * audit.confidence:g}% intervals."
    )
    for breakdown in audit.breakdowns:
        heading = f"By {breakdown.name}"
        unknown = f" (unknown for {counted(breakdown.unknown_rows, 'row')})"
        console.print()
        console.print(
            Text.assemble((_plain(heading), "bold"), unknown * bool(breakdown.unknown_rows))
        )
        if breakdown.pooled:
            console.print(_plain(pool_in_words(breakdown)))
        console.print(_plain(finding(breakdown)), end="\n\n")
        console.print(_selection(breakdown))
        if audit.has_outcomes:
            console.print()
            console.print(_errors(breakdown))
    if any(group.small for breakdown in audit.breakdowns for group in breakdown.groups):
        console.print(
            f"\n* Small: fewer than {SMALL} rows, so chance moves its figures a long way."
        )
    for evidence in audit.evidence:
        style = "green" if evidence.shown else "red" if evidence.refuted else "yellow"
        console.print(f"\n{limit_finding(evidence, audit.confidence)}", style=f"bold {style}")


def _selection(breakdown: Breakdown) -> Table:
    table = _table("rows", "selection rate %", "impact ratio")
    table.add_column("four fifths")
    for group in breakdown.groups:
        ratio = "highest" if group is breakdown.reference else _ratio(group.impact_ratio)
        rate = _rate(group.rates["selection_rate"])
        table.add_row(_name(group), f"{group.rows:,}", rate, ratio, flag(group).lower())
    return table


def _errors(breakdown: Breakdown) -> Table:
    names = ("true_positive_rate", "false_negative_rate", "false_positive_rate")
    table = _table(*(name.removesuffix("rate").replace("_", " ") + "%" for name in names))
    for group in breakdown.groups:
        table.add_row(_name(group), *(_rate(group.rates[name]) for name in names))
    return table


def _table(*figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("group", overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _name(group: GroupFigures) -> str:
    return _plain(group.name) + " *" * group.small


def _rate(rate: Figure) -> str:
    estimate, lower, upper = (100 * value for value in rate)
    return f"{estimate:.2f} {f'({span(lower, upper, 1)})':<11}" if estimate >= 0 else UNDEFINED


def _ratio(ratio: Figure) -> str:
    estimate, lower, upper = ratio
    return f"{estimate:.3f} ({span(lower, upper, 2)})" if estimate >= 0 else UNDEFINED


def _plain(text: str) -> str:
    """A file's control characters must not steer the terminal."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
