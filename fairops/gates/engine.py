"""Running expectations, so that one which is misspelt or broken is an error and never a pass."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import list_registered_expectation_implementations

from ..config.settings import Settings
from ..errors import CellError, did_you_mean
from ..model import coerce
from ..tables.cells import folded
from ..tables.kinds import as_text
from ..tables.parsing import ColumnParser
from .suites import GateRule
from .summaries import ROWS

_ON_TEXT = ("regex", "length", "like_pattern", "strftime", "parseable", "json")
_NAMING_COLUMNS = ("column", "column_A", "column_B", "column_list")


@dataclass(frozen=True)
class Result:
    """Whether an expectation held on its table."""

    success: bool
    failed: Sequence[int] = ()  # positions in the table, if the expectation is about each row


def evaluate(checks: Sequence[tuple[GateRule, pd.DataFrame | None]]) -> dict[str, Result]:
    """Each rule's result on its table, by name. A rule that has no table is only checked."""
    expectations = [_expectation(rule) for rule, _ in checks]
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("fairops").add_dataframe_asset("summary")
    definition = asset.add_batch_definition_whole_dataframe("whole")
    results: dict[str, Result] = {}
    loaded = batch = None
    for (rule, table), expectation in zip(checks, expectations, strict=True):
        if table is None:
            continue
        _require_column(rule, table)
        if table.empty:
            results[rule.name] = Result(True)
            continue
        if batch is None or table is not loaded:
            loaded, batch = table, definition.get_batch({"dataframe": table})
        with _quiet():
            outcome = batch.validate(expectation, result_format="COMPLETE")
        results[rule.name] = _result(rule, outcome)
    return results


def _expectation(rule: GateRule) -> Any:
    """The rule as an expectation. One that is misspelt or lacks its bounds is an error."""
    known = list_registered_expectation_implementations()
    if rule.type not in known:
        raise rule.broken(f"there is no expectation {rule.type!r}.{did_you_mean(rule.type, known)}")
    bounds = ("min_value", "max_value", "quantile_ranges")
    if rule.type.endswith("_between") and all(rule.kwargs.get(bound) is None for bound in bounds):
        raise rule.broken("it needs a min_value or a max_value.")
    try:
        configuration = ExpectationConfiguration(
            type=rule.type, kwargs=dict(rule.kwargs), severity=rule.severity
        )
        return configuration.to_domain_obj()
    except Exception as error:  # it raises pydantic's errors and several families of its own
        raise rule.broken(" ".join(str(error).split())) from None


def _require_column(rule: GateRule, table: pd.DataFrame) -> None:
    column = rule.kwargs.get("column")
    if column is not None and column not in table and rule.type != "expect_column_to_exist":
        hint = did_you_mean(str(column), table.columns)
        raise rule.broken(f"the table {rule.suite!r} has no column {column!r}.{hint}")


def _result(rule: GateRule, outcome: Any) -> Result:
    # The information is flat if all went well, and by metric if one failed.
    about = outcome.exception_info or {}
    for entry in (about, *about.values()):
        if hasattr(entry, "get") and entry.get("raised_exception"):
            raise rule.broken(str(entry.get("exception_message")))
    details = outcome.result
    if rule.suite == ROWS and details.get("missing_count", -1) == details.get("element_count"):
        raise rule.broken("its column has no value to check.")
    return Result(bool(outcome.success), details.get("unexpected_index_list") or ())


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Great Expectations' log, which has values in it, for errors that we report."""
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def for_rows(
    rule: GateRule, rows: pd.DataFrame, settings: Settings
) -> tuple[GateRule, pd.DataFrame]:
    """The rule and the rows, with the columns that it names and its own values in one type."""
    listed: list[Any] = []
    for given in map(rule.kwargs.get, _NAMING_COLUMNS):
        listed += given if isinstance(given, list) else [given]
    named = [name for name in listed if isinstance(name, str) and name in rows]
    parser = ColumnParser(rows, settings.decimal, settings.date_order)
    typed = rows.copy(deep=False)
    for name in named:
        typed[name] = _typed(parser, name, any(word in rule.type for word in _ON_TEXT))
    value_set = rule.kwargs.get("value_set")
    if len(named) == 1 and isinstance(value_set, list):
        # 2 and "2" are one value, as they are everywhere else in a pipeline.
        values = [_like(value, typed[named[0]]) for value in value_set]
        rule = replace(rule, kwargs={**rule.kwargs, "value_set": values})
    return rule, typed


def _typed(parser: ColumnParser, name: str, as_written: bool) -> pd.Series:
    """A column as numbers, dates or text, with every spelling of a missing value made null."""
    cells = parser.table[name]
    if as_written:
        cells = as_text(cells)
    elif parser.kind(name) in ("number", "date"):
        with suppress(CellError):  # a column that is no feature may hold anything
            cells = parser.plain(name, parser.kind(name))
    return cells.mask(folded(cells).isin(coerce.MISSING)) if cells.dtype == "str" else cells


def _like(value: Any, cells: pd.Series) -> Any:
    """The value in the type of the cells, where it has such a form."""
    if cells.dtype.kind in "iuf" and isinstance(value, str):
        with suppress(ValueError):
            return coerce.number(value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return coerce.key(value) if cells.dtype == "str" and is_number else value
