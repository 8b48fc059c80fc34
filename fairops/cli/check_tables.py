"""A check in the terminal, on one screen. The page and the JSON have the rest."""

from __future__ import annotations

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..auditing.check_findings import CheckFindings
from ..jobs.checking import Check
from ..report import check as words
from ..report.audit_wording import rates_shown
from ..report.wording import WHY_ABSENT, WHY_RANGES, cell, decimal, group_name, printable, some
from .audit_tables import COLOURS, heading, print_parts
from .comparison import table

_MOST_GROUPS, _MOST_DRIFT = 6, 3


def print_check(result: Check, console: Console) -> None:
    def say(*sentences: str) -> None:
        console.print(printable(" ".join(sentences)))

    found = result.findings
    console.print(_limits(found))
    say()
    console.print(_groups(found))
    print_parts(words.part_lines(found), console)
    if not found.retest.figures.is_whole:
        console.print(WHY_ABSENT, style="dim")
    if found.retest.objective_range.is_open:
        console.print(WHY_RANGES, style="dim")
    say()
    if figures := words.figures_in_words(found):
        say(figures)
    for drift in found.drift[:_MOST_DRIFT]:
        say(f"Drift in {drift.column}: {drift.in_words()} (index {drift.index:.3f}).")
    if more := [drift.column for drift in found.drift[_MOST_DRIFT:]]:
        say(f"Also drifted: {some(more, 5)}.")
    rest = [
        None if found.drift else "No column is shown to have drifted.",
        *found.notes,
        found.against.in_words() if found.against else None,
    ]
    if any(rest):
        say(*filter(None, rest))
    tone, headline = words.headline(found, result.standing)
    sentences = printable(f" {found.retest.in_words()} {result.standing_in_words}")
    console.print(Text.assemble("\n", (f"{headline}.", f"bold {COLOURS[tone]}"), sentences))
    say(f"Next: {result.advice}")
    if result.next_command:
        console.print(f"  {printable(result.next_command)}", soft_wrap=True)


def _limits(found: CheckFindings) -> Table:
    against = found.against
    theirs = {limit: change.old for limit, change in against.comparison.limits} if against else {}
    other = [printable(against.title)] if against else []
    title = printable(f"Check {found.retest.number} of {found.title}")
    shown = table(title, "measured", "at worst", "when tuned", *other)
    for now, before in zip(found.evidence, found.retest.tuned.evidence, strict=True):
        values = [now.estimate, now.bound, before.estimate]
        values += [theirs[now.limit]] if now.limit in theirs else []
        shown.add_row(str(now.limit), *(cell(value, decimal, now.limit) for value in values))
    return shown


def _groups(found: CheckFindings) -> Table:
    """Of many groups, those with the lowest and the highest rates under the first limit."""
    limits, groups = found.retest.tuned.limits, found.groups
    rates = rates_shown(limits, bool(found.retest.labelled_rows))
    ranked = sorted(groups, key=lambda each: each.rates[limits[0].rates[0].name])
    hidden = ranked[_MOST_GROUPS // 2 : -_MOST_GROUPS // 2]
    first = f"{_MOST_GROUPS} of {len(groups)} groups" if hidden else "group"
    shown = table(first, "rows", *map(heading, rates))
    for each in (group for group in groups if group not in hidden):
        name = printable(group_name(each.grouping, each.group))
        shown.add_row(name, f"{each.rows:,}", *(cell(each.ranges[r.name]) for r in rates))
    return shown
