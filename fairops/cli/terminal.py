"""The terminal. Results go to standard output, and progress and errors to standard error."""

from __future__ import annotations

import json
import math
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

# Markup and emoji are off, so that users' text stays text. Style with `rich.text.Text`.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

COLOURS = {"good": "green", "open": "yellow", "bad": "red"}  # by a headline's tone

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def figure(value: float | None) -> str:
    return "undefined" if value is None or math.isnan(value) else f"{value:.3f}"


def figures_table(first: str, *others: str, title: str | None = None) -> Table:
    """An empty table with a column of names, and then right-aligned columns of figures."""
    table = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        min_width=len(title or ""),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def text_table(*headings: str) -> Table:
    """An empty table with left-aligned columns and no rules."""
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
