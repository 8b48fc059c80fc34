"""The groups that are reported but not limited. No gate checks them, so rare ones are pooled."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..config.settings import Settings
from ..fairness.rates import Ints
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import Attribute, Band
from ..tables.cells import located
from ..tables.parsing import ColumnParser
from .attributes import ValueRules
from .grouping import Division, divide_rows

_MIN_SHARE = 0.005
_MAX_NUMBERS = 20  # a number with more values is reported by quarters


def divide_protected(
    parser: ColumnParser, settings: Settings, people: Ints | None = None
) -> list[Division]:
    names = (name for name in settings.protected if name not in settings.sensitive)
    divisions: list[Division] = []
    for rule in map(ValueRules.of(settings).group, names):
        cells = parser.table[rule.column]
        is_varied = cells.nunique() > _MAX_NUMBERS
        if not rule.bands and is_varied and rule.column not in settings.categorical:
            rule = _by_quarters(parser, rule) if parser.kind(rule.column) == "number" else rule
        table = parser.table_for([rule])
        divisions += divide_rows(
            table, [rule], pool_below=_MIN_SHARE, min_people=MIN_ROWS, people=people
        )
    return divisions


def _by_quarters(parser: ColumnParser, rule: Attribute) -> Attribute:
    with located(parser.table, " If it holds codes, name it with --categorical too."):
        numbers = coerce.numbers(parser.plain(rule.column, "number").to_numpy(), rule.column)
    # Rounded, so that no cut is one person's value.
    cuts = sorted({float(f"{cut:.2g}") for cut in np.nanquantile(numbers, [0.25, 0.5, 0.75])})
    bands = [Band(f"up to {cuts[0]:,.15g}", high=cuts[0])]
    bands += [Band(f"over {low:,.15g} to {high:,.15g}", high=high) for low, high in pairwise(cuts)]
    return replace(rule, bands=tuple(bands), otherwise=f"over {cuts[-1]:,.15g}")
