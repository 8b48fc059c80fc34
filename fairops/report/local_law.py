"""The summary of a bias audit that New York City's Local Law 144 has employers publish.

The rule (6 RCNY 5-300 to 5-303) takes every ratio against the highest category, however small,
and has no pass mark. So its tables are not the audit's own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from ..auditing.figures import RARE_SHARE, Breakdown
from ..auditing.request import Request
from ..auditing.result import Audit
from ..errors import InputError
from . import audit_wording
from .page import render


class Category(NamedTuple):
    name: str
    assessed: int
    selected: int
    rate: float
    ratio: float  # NaN if undefined or left out
    is_rare: bool


@dataclass(frozen=True)
class CategoryTable:
    title: str
    categories: list[Category]
    unknown: int


def require_summable(request: Request) -> None:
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
        tables=[category_table(audit, each, exclude_small) for each in audit.breakdowns],
        is_scoring=bool(audit.sweep and audit.sweep.cut.origin == "median"),
        exclude_small=exclude_small,
        words=audit_wording,
    )


def category_table(audit: Audit, breakdown: Breakdown, exclude_small: bool) -> CategoryTable:
    """Every combination of the columns' values has a row, though nobody may be in it."""
    found = {group.values: group for group in breakdown.groups}
    rare = {values for values, g in found.items() if g.rows < RARE_SHARE * audit.counts.rows}
    compared = {values for values, g in found.items() if g.rows} - (
        rare if exclude_small else set()
    )
    highest = max((found[values].selection_rate for values in compared), default=0)

    def category(values: tuple[str, ...]) -> Category:
        name, group = audit_wording.name_of(breakdown.columns, values), found.get(values)
        if group is None or not group.rows:
            return Category(name, 0, 0, math.nan, math.nan, False)
        ratio = group.selection_rate / highest if highest and values in compared else math.nan
        return Category(
            name, group.rows, group.selected, group.selection_rate, ratio, values in rare
        )

    singles = {each.columns: each.membership.members for each in audit.breakdowns}
    values = ([value for (value,) in singles[(column,)]] for column in breakdown.columns)
    categories = [category(combination) for combination in product(*values)]
    return CategoryTable(" and ".join(breakdown.columns), categories, breakdown.unknown_rows)
