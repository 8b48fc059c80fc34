"""Two rules on the same people, in the terminal."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from ..evidence.comparison import Comparison


def print_comparison(comparison: Comparison, old: str, console: Console) -> None:
    """`old` names the rule that the model is compared with."""
    from ..report.wording import ABSENT, printable

    def figure(value: float | None, form: str = ".3f") -> str:
        return ABSENT if value is None or math.isnan(value) else format(value + 0.0, form)

    found = comparison.to_json("old")
    title = f"Both on the same {comparison.rows:,} rows"
    changes = table("", old, "model", "change", "bounds", title=title)
    names = [limit.metric for limit, _ in comparison.limits] + [comparison.objective.name]
    for name, each in zip(names, [*found["limits"], found["objective"]], strict=True):
        if each["change"] is not None:
            bounds = f"{figure(each['lower'], '+.3f')} to {figure(each['upper'], '+.3f')}"
            values = figure(each["old"]), figure(each["model"]), figure(each["change"], "+.3f")
            changes.add_row(name.replace("_", " "), *values, bounds)
    changes.add_row("selection rate", *map(figure, comparison.selection_rates))
    console.print(changes)
    console.print()

    title = "Who gains and loses a favourable decision"
    groups = table("selection rate", "people", old, "model", "gain", "lose", title=title)
    for each in comparison.movements:
        moved = (ABSENT if rows is None else f"{rows:,}" for rows in (each.gain, each.lose))
        rates = figure(each.old), figure(each.new)
        groups.add_row(
            printable(f"{each.grouping} = {each.group}"), f"{each.rows:,}", *rates, *moved
        )
    console.print(groups)
    console.print()


def table(first: str, *others: str, title: str | None = None) -> Table:
    """A column of names, and then columns of figures."""
    made = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        min_width=len(title or ""),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    made.add_column(first, overflow="fold")
    for heading in others:
        made.add_column(heading, justify="right", overflow="fold")
    return made
