"""Running expectations, so that one which is misspelt or broken is an error and never a pass."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import list_registered_expectation_implementations

from ..errors import did_you_mean
from .suites import Rule
from .summaries import ROWS


@dataclass(frozen=True)
class Result:
    success: bool
    failed: Sequence[int] = ()  # positions in the table, if the expectation is about each row


def evaluate(checks: Sequence[tuple[Rule, pd.DataFrame | None]]) -> dict[str, Result]:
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


def _expectation(rule: Rule) -> Any:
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


def _require_column(rule: Rule, table: pd.DataFrame) -> None:
    column = rule.kwargs.get("column")
    if column is not None and column not in table and rule.type != "expect_column_to_exist":
        hint = did_you_mean(str(column), table.columns)
        raise rule.broken(f"the table {rule.suite!r} has no column {column!r}.{hint}")


def _result(rule: Rule, outcome: Any) -> Result:
    # The information is flat if all went well, and by metric if one failed.
    about = outcome.exception_info or {}
    for each in (about, *about.values()):
        if hasattr(each, "get") and each.get("raised_exception"):
            raise rule.broken(str(each.get("exception_message")))
    found = outcome.result
    if rule.suite == ROWS and found.get("missing_count", -1) == found.get("element_count"):
        raise rule.broken("its column has no value to check.")
    return Result(bool(outcome.success), found.get("unexpected_index_list") or ())


@contextmanager
def _quiet() -> Iterator[None]:
    """Great Expectations logs a traceback, with values, for an error that we report ourselves."""
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
