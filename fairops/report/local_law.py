"""The summary of a bias audit that New York City's Local Law 144 has employers publish.

The rule (6 RCNY 5-300 to 5-303) takes every ratio against the highest category, however small,
and has no pass mark. So its tables are not the audit's own. The page is for publication, so advice
to the auditor stays out of it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import NamedTuple

from ..auditing.breakdown import RARE_SHARE, Breakdown, break_down
from ..auditing.request import Request
from ..auditing.result import Audit
from ..errors import InputError
from ..model.encoder import MIN_ROWS
from . import audit_wording
from .gap_wording import where
from .page import render


class Category(NamedTuple):
    """One row of the summary: a sex, a race or ethnicity, or a pair of them."""

    name: str
    assessed: int
    selected: int
    rate: float
    ratio: float  # NaN if undefined or left out
    is_rare: bool


@dataclass(frozen=True)
class CategoryTable:
    """One table of the summary. `unknown` counts the people who are in none of its categories."""

    title: str
    categories: list[Category]
    unknown: int


def require_summable(request: Request) -> None:
    """Refuse the options that the rule's summary has no place for."""
    if request.weight or request.pool_below:
        raise InputError(
            "The Local Law 144 summary counts the people in each category as they are, so it "
            "takes neither --weight nor --pool-below. To leave categories of under 2% out of its "
            "ratios, add --exclude-small."
        )
    if len(request.sensitive) > 2:
        raise InputError(
            "The Local Law 144 summary is by sex, by race or ethnicity, and by both. Name only "
            "those two columns with --sensitive."
        )


def render_summary(audit: Audit, exclude_small: bool) -> str:
    return render(
        "local_law.html",
        audit=audit,
        tables=_tables(audit, exclude_small),
        is_scoring=bool(audit.sweep and audit.sweep.cut.origin == "median"),
        exclude_small=exclude_small,
        without_stratum=_without_stratum(audit),
        words=audit_wording,
    )


def advice(audit: Audit, exclude_small: bool) -> Iterator[str]:
    """What the auditor should know before publishing the summary."""
    categories = [
        category for table in _tables(audit, exclude_small) for category in table.categories
    ]
    yield "Check the summary's categories against the rule's: two of sex, and seven of race."
    if not exclude_small and any(category.is_rare for category in categories):
        yield "With your reason, --exclude-small leaves categories under 2% out of its ratios."
    if any(0 < category.assessed < MIN_ROWS for category in categories):
        yield f"A category of fewer than {MIN_ROWS} can reveal one person's result."


def _tables(audit: Audit, exclude_small: bool) -> list[CategoryTable]:
    """The tables for all rows together, and then for each stratum and tier."""
    breakdowns = audit.breakdowns
    if values := audit.stratum_values:
        # The audit pools its smallest strata, and the summary names each.
        names = values.grouping.names
        groups = replace(audit.rows.groups, strata=values.codes, stratum_names=names)
        rows, confidence = replace(audit.rows, groups=groups), audit.request.confidence
        memberships = [breakdown.membership for breakdown in breakdowns]
        breakdowns = tuple(break_down(rows, membership, confidence) for membership in memberships)
    by_part = zip(*(breakdown.parts for breakdown in breakdowns), strict=True)
    return [_table(audit, part, exclude_small) for part in chain(breakdowns, *by_part)]


def _without_stratum(audit: Audit) -> int:
    """How many of those assessed are in no stratum's table."""
    if audit.stratum_values is None:
        return 0
    return audit.rows.total(audit.rows.is_decided & (audit.stratum_values.codes < 0))


def _table(audit: Audit, breakdown: Breakdown, exclude_small: bool) -> CategoryTable:
    """A table with a row for every combination of the columns' values, even an empty one."""
    groups = {group.values: group for group in breakdown.groups}
    fewest = RARE_SHARE * breakdown.counts.rows
    rare = {values for values, group in groups.items() if group.rows < fewest}
    compared = {values for values, group in groups.items() if group.rows}
    if exclude_small:
        compared -= rare
    highest = max((groups[values].selection_rate for values in compared), default=0)

    def category(values: tuple[str, ...]) -> Category:
        name, group = audit_wording.name_of(breakdown.columns, values), groups.get(values)
        if group is None or not group.rows:
            return Category(name, 0, 0, math.nan, math.nan, False)
        ratio = group.selection_rate / highest if highest and values in compared else math.nan
        return Category(
            name, group.rows, group.selected, group.selection_rate, ratio, values in rare
        )

    members = {other.columns: other.membership.members for other in audit.breakdowns}
    values_by_column = [[value for (value,) in members[(column,)]] for column in breakdown.columns]
    categories = [category(combination) for combination in product(*values_by_column)]
    place = where(breakdown.stratum, breakdown.tier, audit.request.within)
    title = ", ".join(filter(None, [" and ".join(breakdown.columns), place]))
    return CategoryTable(title, categories, breakdown.unknown_rows)
