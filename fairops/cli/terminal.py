"""The terminal. Results go to standard output, and progress and errors to standard error."""

from __future__ import annotations

import json
import math
from typing import Annotated, Any

import typer
from rich.console import Console

# Markup and emoji are off, so that users' text stays text. Style with `rich.text.Text`.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def figure(value: float | None, places: int = 3) -> str:
    return "undefined" if value is None or math.isnan(value) else f"{value:.{places}f}"
