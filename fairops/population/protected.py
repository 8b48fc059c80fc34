"""Protected columns: finding them by name, and dividing the rows by them for the report."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ..config.settings import Settings
from ..errors import InputError
from ..fairness.rates import Ints
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import Attribute, Band
from ..tables.cells import located
from ..tables.kinds import guess_kind
from ..tables.parsing import ColumnParser
from . import names
from .attributes import ValueRules
from .filters import require_no_gaps
from .grouping import Division, divide_rows
from .orders import find_order
from .roles import dropped, roles

# Both limits are conventions.
_MIN_SHARE = 0.005  # of the rows; smaller groups are pooled
_MAX_NUMBERS = 20  # a number with more values is reported by quarters


def protected_by_name(table: pd.DataFrame) -> list[str]:
    """The columns that are plainly named for a person's sex, race, age, origin and the like.

    A date of birth makes no groups, so it is left out as a feature instead.
    """
    return [
        name
        for name in table
        if is_trait(names.PROTECTED, table[name])
        or is_trait(names.MARITAL_OR_ORIGIN, table[name])
        or (names.is_age(name) and guess_kind(table[name]) != "date")
    ]


def is_trait(pattern: re.Pattern[str], cells: pd.Series) -> bool:
    """Whether the column is named so, and is no quantity such as a district's share of a race."""
    if not names.suggests(pattern, str(cells.name)):
        return False
    return cells.nunique() <= _MAX_NUMBERS or guess_kind(cells) == "category"


def with_default_protected(settings: Settings, table: pd.DataFrame, notes: list[str]) -> Settings:
    """Protect each column whose name calls for it, unless the user gives it another role."""
    spoken_for = {*dropped(settings, list(table)), *roles(settings), *settings.allow_feature}
    spoken_for.update(filter(None, [settings.adjust]))
    protected = [name for name in protected_by_name(table) if name not in spoken_for]
    within = settings.within
    if within in protected:
        raise InputError(
            f"With --within {within!r}, the model would read {within} and set its cut-offs by it, "
            f"and that column is protected by its name. To allow that, add --allow-feature "
            f"{shlex.quote(str(within))}. To limit the gaps by {within} without reading it, name "
            "it with --sensitive, and add --intersect to cross it with the other groups."
        )
    if protected:
        notes.append(
            f"Protected by name, so reported and not read by the model: "
            f"{', '.join(map(repr, protected))}. To let it read one, add --allow-feature "
            f"{shlex.quote(protected[0])}."
        )
    return settings.model_copy(update={"protected": (*settings.protected, *protected)})


def divide_protected(
    parser: ColumnParser, settings: Settings, people: Ints | None = None
) -> list[Division]:
    """Groups that are reported but not limited. No gate checks them, so rare ones are pooled."""
    reported = (name for name in settings.protected if name not in settings.sensitive)
    divisions: list[Division] = []
    for rule in map(ValueRules.of(settings).group, reported):
        cells = parser.table[rule.column]
        is_varied = cells.nunique() > _MAX_NUMBERS
        if not rule.bands and is_varied and rule.column not in settings.categorical:
            is_number = parser.kind(rule.column) == "number" and not find_order(cells, people)
            rule = _by_quarters(parser, rule) if is_number else rule
        require_no_gaps(parser, [rule])
        table = parser.table_for([rule])
        divisions += divide_rows(
            table, [rule], pool_below=_MIN_SHARE, min_people=MIN_ROWS, people=people
        )
    return divisions


def _by_quarters(parser: ColumnParser, rule: Attribute) -> Attribute:
    """Give a rule for a quantity, such as age, one band for each quarter of the rows."""
    with located(parser.table, " If it holds codes, name it with --categorical too."):
        numbers = coerce.numbers(parser.plain(rule.column, "number").to_numpy(), rule.column)
    # Rounded, so that no cut is one person's value.
    cuts = sorted({float(f"{cut:.2g}") for cut in np.nanquantile(numbers, [0.25, 0.5, 0.75])})
    bands = [Band(f"up to {cuts[0]:,.15g}", high=cuts[0])]
    bands += [Band(f"over {low:,.15g} to {high:,.15g}", high=high) for low, high in pairwise(cuts)]
    return replace(rule, bands=tuple(bands), otherwise=f"over {cuts[-1]:,.15g}")
