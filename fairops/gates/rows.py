"""The user's own columns as a gate sees them: typed as a feature would be, whatever their role."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from ..config.settings import Settings
from ..errors import CellError
from ..model import coerce
from ..tables.cells import folded
from ..tables.parsing import ColumnParser, as_text
from .suites import Rule

_ON_TEXT = ("regex", "length", "like_pattern", "strftime", "parseable", "json")
_NAMING_COLUMNS = ("column", "column_A", "column_B", "column_list")


def for_rows(rule: Rule, rows: pd.DataFrame, settings: Settings) -> tuple[Rule, pd.DataFrame]:
    """The rule and the rows, with the columns that it names and its own values in one type."""
    given = (rule.kwargs.get(key) for key in _NAMING_COLUMNS)
    listed = [name for each in given for name in (each if isinstance(each, list) else [each])]
    named = [name for name in listed if isinstance(name, str) and name in rows]
    parser, typed = ColumnParser(rows, settings.decimal, settings.date_order), rows.copy(deep=False)
    for name in named:
        typed[name] = _typed(parser, name, any(word in rule.type for word in _ON_TEXT))
    value_set = rule.kwargs.get("value_set")
    if len(named) == 1 and isinstance(value_set, list):
        # 2 and "2" are one value, as they are everywhere else in a pipeline.
        values = [_like(value, typed[named[0]]) for value in value_set]
        rule = replace(rule, kwargs={**rule.kwargs, "value_set": values})
    return rule, typed


def _typed(parser: ColumnParser, name: str, as_written: bool) -> pd.Series:
    cells = parser.table[name]
    if as_written:
        cells = as_text(cells)
    elif parser.kind(name) in ("number", "date"):
        with suppress(CellError):  # a column that is no feature may hold anything
            cells = parser.plain(name, parser.kind(name))
    return cells.mask(folded(cells).isin(coerce.MISSING)) if cells.dtype == "str" else cells


def _like(value: Any, cells: pd.Series) -> Any:
    if cells.dtype.kind in "iuf" and isinstance(value, str):
        with suppress(ValueError):
            return coerce.number(value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return coerce.key(value) if cells.dtype == "str" and is_number else value
