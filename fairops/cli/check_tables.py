"""A check in the terminal, on one screen. The page and the JSON have the rest."""

from __future__ import annotations

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..auditing.check_findings import CheckFindings
from ..jobs.checking import Check
from ..report import check as words
from ..report.gap_wording import rates_shown
from ..report.wording import WHY_ABSENT, WHY_RANGES, cell, decimal, group_name, printable, some
from .audit_tables import heading, print_parts
from .terminal import COLOURS, figures_table

# What fits one screen.
_MOST_GROUPS = 6
_MOST_DRIFT = 3  # columns that get a sentence each


def print_check(result: Check, console: Console) -> None:
    def say(*sentences: str) -> None:
        console.print(printable(" ".join(sentences)))

    findings = result.findings
    console.print(_limits(findings))
    say()
    if findings.groups:
        console.print(_groups(findings))
    print_parts(words.part_lines(findings), console)
    if not findings.retest.figures.is_whole:
        console.print(WHY_ABSENT, style="dim")
    if findings.retest.objective_range.is_open:
        console.print(WHY_RANGES, style="dim")
    say()
    if figures := words.figures_in_words(findings):
        say(figures)
    for drift in findings.drift[:_MOST_DRIFT]:
        say(f"Drift in {drift.column}: {drift.in_words()} (index {drift.index:.3f}).")
    if also_drifted := [drift.column for drift in findings.drift[_MOST_DRIFT:]]:
        say(f"Also drifted: {some(also_drifted, 5)}.")
    remarks = [
        None if findings.drift else "No column is shown to have drifted.",
        *findings.notes,
        findings.against.in_words() if findings.against else None,
    ]
    if any(remarks):
        say(*filter(None, remarks))
    tone, headline = words.headline(findings, result.standing)
    sentences = printable(f" {findings.retest.in_words()} {result.standing_in_words}")
    console.print(Text.assemble("\n", (f"{headline}.", f"bold {COLOURS[tone]}"), sentences))
    say(f"Next: {result.advice}")
    if result.next_command:
        console.print(f"  {printable(result.next_command)}", soft_wrap=True)


def _limits(findings: CheckFindings) -> Table:
    """Each limit's measure on these rows, beside that at tuning and the other version's."""
    against = findings.against
    headings = ["measured", "at worst", "when tuned"]
    other_measures = {}
    if against:
        headings.append(printable(against.title))
        other_measures = {limit: change.old for limit, change in against.comparison.limits}
    title = printable(f"Check {findings.retest.number} of {findings.title}")
    table = figures_table(title, *headings)
    for now, before in zip(findings.evidence, findings.retest.tuned.evidence, strict=True):
        values = [now.estimate, now.bound, before.estimate]
        if now.limit in other_measures:
            values.append(other_measures[now.limit])
        table.add_row(str(now.limit), *(cell(value, decimal, now.limit) for value in values))
    return table


def _groups(findings: CheckFindings) -> Table:
    """The groups' rates. Of many, only the lowest and the highest under the first limit."""
    limits, groups = findings.retest.tuned.limits, findings.groups
    rates = rates_shown(limits, bool(findings.retest.labelled_rows))
    first_rate = limits[0].rates[0]
    ranked = sorted(groups, key=lambda group: group.rates[first_rate.name])
    hidden = ranked[_MOST_GROUPS // 2 : -_MOST_GROUPS // 2]
    first = f"{_MOST_GROUPS} of {len(groups)} groups" if hidden else "group"
    table = figures_table(first, "rows", *map(heading, rates))
    for group in groups:
        if group not in hidden:
            name = printable(group_name(group.grouping, group.group))
            cells = [cell(group.ranges[rate.name]) for rate in rates]
            table.add_row(name, f"{group.rows:,}", *cells)
    return table
