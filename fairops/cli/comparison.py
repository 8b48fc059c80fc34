"""The terminal's tables that set a model beside another rule, on the same people."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from rich.console import Console

from .terminal import figures_table

if TYPE_CHECKING:
    from ..evidence.comparison import Comparison


def print_comparison(comparison: Comparison, old: str, console: Console) -> None:
    """Print what changed, overall and by group. `old` heads the other rule's column."""
    from ..report.wording import ABSENT, printable

    def figure(value: float | None, form: str = ".3f") -> str:
        if value is None or math.isnan(value):
            return ABSENT
        return format(value + 0.0, form)  # adding 0.0 turns -0.0 into 0.0

    document = comparison.to_json("old")
    title = f"Both on the same {comparison.rows:,} rows"
    changes = figures_table("", old, "model", "change", "bounds", title=title)
    names = [limit.metric for limit, _ in comparison.limits] + [comparison.objective.name]
    for name, entry in zip(names, [*document["limits"], document["objective"]], strict=True):
        if entry["change"] is None:
            continue
        changes.add_row(
            name.replace("_", " "),
            figure(entry["old"]),
            figure(entry["model"]),
            figure(entry["change"], "+.3f"),
            f"{figure(entry['lower'], '+.3f')} to {figure(entry['upper'], '+.3f')}",
        )
    changes.add_row("selection rate", *map(figure, comparison.selection_rates))
    console.print(changes)
    console.print()

    title = "Who gains and loses a favourable decision"
    groups = figures_table("selection rate", "people", old, "model", "gain", "lose", title=title)
    for movement in comparison.movements:
        moved = (ABSENT if rows is None else f"{rows:,}" for rows in (movement.gain, movement.lose))
        rates = figure(movement.old), figure(movement.new)
        groups.add_row(
            printable(f"{movement.grouping} = {movement.group}"),
            f"{movement.rows:,}",
            *rates,
            *moved,
        )
    console.print(groups)
    console.print()
