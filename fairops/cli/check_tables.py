"""A check, in the terminal."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from ..evidence.comparison import rests_on_few
from ..jobs.checking import Check
from ..report.wording import printable
from .comparison import print_comparison, table
from .terminal import figure

_COLOURS = {"certified": "green", "inconclusive": "yellow", "violated": "red"}


def print_check(result: Check, console: Console) -> None:
    found, retest = result.findings, result.findings.retest
    document = found.to_json()
    title = f"Check {retest.number} of {found.title}, on {retest.counts.rows:,} new rows"
    figures = table(title, "", "now", "bound", "when tuned")
    for entry, before in zip(document["limits"], retest.tuned.evidence, strict=True):
        was = None if rests_on_few(before.limit, retest.tuned.counts) else before.estimate
        figures.add_row(entry["limit"], *map(figure, (entry["estimate"], entry["bound"], was)))
    if (objective := document["objective"])["value"] is not None:
        now, was = objective["value"], objective["when_tuned"]
        figures.add_row(objective["name"].replace("_", " "), figure(now), "", figure(was))
    for each in () if found.against else found.groups:
        name = printable(f"selection rate, {each.grouping} = {each.group}")
        figures.add_row(name, figure(each.selection_rate))
    console.print(figures)
    if found.against:
        print_comparison(found.against.comparison, found.against.title, console)
        console.print(found.against.in_words(), end="\n\n")

    verdict = (f"{found.verdict.capitalize()}. ", f"bold {_COLOURS[found.verdict]}")
    console.print(Text.assemble(verdict, retest.in_words()), end="\n\n")
    console.print("Drifted:" if found.drift else "No column is shown to have drifted.")
    for drift in found.drift:
        console.print(printable(f"  {drift.column}: {drift.in_words()}"))
    for sentence in (*found.notes, result.standing_in_words):
        console.print(printable(sentence))
    if result.next_command:
        console.print(f"\nNext:\n  {result.next_command}", soft_wrap=True)
