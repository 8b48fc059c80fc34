"""An audit in the terminal."""

from __future__ import annotations

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from ..auditing.figures import SMALL, Breakdown, Figure, GroupFigures
from ..auditing.result import Audit
from ..auditing.scores import Sweep
from ..report import audit_wording as words
from ..report.cutoffs import steady_groups
from ..report.wording import UNDEFINED, printable, span

_CUTOFFS_SHOWN = 11  # besides the audited one
_COLOURS = {"good": "green", "open": "yellow", "bad": "red"}


def print_audit(audit: Audit, console: Console) -> None:
    def say(*sentences: str, style: str | None = None) -> None:
        console.print(printable(" ".join(sentences)), style=style)

    say(*words.rows_in_words(audit))
    say(f"Positive means favourable. Brackets hold {100 * audit.request.confidence:g}% intervals.")
    for number, breakdown in enumerate(audit.breakdowns):
        say()
        say(f"By {breakdown.name}", style="bold")
        if not breakdown.membership.limited:  # or these stand beside the verdict
            if breakdown.unknown_rows:
                say(words.unknown_in_words(breakdown))
            if breakdown.membership.pooled:
                say(words.pool_in_words(breakdown))
        say(words.finding(breakdown))
        tables = [_selection(breakdown)]
        if audit.has_outcomes:
            tables.append(_errors(breakdown))
        if audit.sweep and breakdown.membership.limited:
            tables.append(_cutoffs(audit.sweep, number, breakdown))
        for table in tables:
            say()
            console.print(table)
    if any(group.small for breakdown in audit.breakdowns for group in breakdown.groups):
        say()
        say(f"* Small: fewer than {SMALL} people, so chance moves its figures a long way.")
    tone, headline = words.headline(audit)
    say()
    findings = (words.limit_finding(audit, evidence) for evidence in audit.evidence)
    say(f"{headline}.", *findings, style=f"bold {_COLOURS[tone]}")
    for sentence in words.not_covered(audit):
        say(sentence)


def _selection(breakdown: Breakdown) -> Table:
    table = _table("rows", "selection rate %", "impact ratio")
    table.add_column("four fifths")
    for group in breakdown.groups:
        ratio = "reference" if group is breakdown.reference else _ratio(group.impact_ratio)
        cells = f"{group.rows:,}", _rate(group.rates["selection_rate"]), ratio
        table.add_row(_name(breakdown, group), *cells, words.flag(group).lower())
    return table


def _errors(breakdown: Breakdown) -> Table:
    names = ("true_positive_rate", "false_negative_rate", "false_positive_rate")
    table = _table(*(name.removesuffix("rate").replace("_", " ") + "%" for name in names))
    for group in breakdown.groups:
        table.add_row(_name(breakdown, group), *(_rate(group.rates[name]) for name in names))
    return table


def _cutoffs(sweep: Sweep, grouping: int, breakdown: Breakdown) -> Table:
    table = _table("favoured", "lowest ratio", first="cut-off")
    table.add_column("of", overflow="fold")
    groups = steady_groups(breakdown)
    ratios = sweep.impact_ratios[grouping][[group.position for group in groups]]
    spread = np.linspace(0, len(sweep.cutoffs) - 1, _CUTOFFS_SHOWN).round().astype(int)
    for at in sorted({*spread.tolist(), sweep.in_use or 0}):
        lowest = int(np.argmin(np.nan_to_num(ratios[:, at], nan=np.inf)))
        table.add_row(
            words.score(sweep.cutoffs[at]) + " (audited)" * (at == sweep.in_use),
            words.rate(sweep.selection_rates[at]),
            words.ratio(ratios[lowest, at]),
            _name(breakdown, groups[lowest]) if ratios[lowest, at] < 1 else "",
        )
    return table


def _table(*figures: str, first: str = "group") -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _name(breakdown: Breakdown, group: GroupFigures) -> str:
    return printable(words.name(breakdown, group)) + " *" * group.small


def _rate(rate: Figure) -> str:
    estimate, lower, upper = (100 * value for value in rate)
    return f"{estimate:.2f} {f'({span(lower, upper, 1)})':<11}" if estimate >= 0 else UNDEFINED


def _ratio(ratio: Figure) -> str:
    if not ratio.estimate >= 0:
        return UNDEFINED
    return f"{words.ratio(ratio.estimate)} ({words.ratio_span(ratio)})"
