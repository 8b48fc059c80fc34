"""The groups that are reported but not limited. No gate checks them, so rare ones are pooled."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..config.settings import Settings
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import Attribute, Band
from .cells import located
from .grouping import Division, attribute, divide_rows
from .parsing import ColumnParser, guess_kind

_MIN_SHARE = 0.005
_MAX_NUMBERS = 20  # a number with more values is reported by quarters


def divide_protected(parser: ColumnParser, settings: Settings) -> list[Division]:
    names = (name for name in settings.protected if name not in settings.sensitive)
    rules = [attribute(name, settings.derive.get(name)) for name in names]
    divisions: list[Division] = []
    for rule in rules:
        cells = parser.table[rule.column]
        is_varied = cells.nunique() > _MAX_NUMBERS
        if not rule.bands and is_varied and rule.column not in settings.categorical:
            rule = _by_quarters(parser, rule) if guess_kind(cells) == "number" else rule
        table = parser.table_for([rule])
        known = int((divide_rows(table, [rule])[0].codes >= 0).sum())
        share = max(_MIN_SHARE, (MIN_ROWS - 0.5) / max(known, 1))
        divisions += divide_rows(table, [rule], pool_below=share)
    return divisions


def _by_quarters(parser: ColumnParser, rule: Attribute) -> Attribute:
    with located(parser.table, " If it holds codes, name it with --categorical too."):
        numbers = coerce.numbers(parser.plain(rule.column, "number").to_numpy(), rule.column)
    # Rounded, so that no cut is one person's value.
    cuts = sorted({float(f"{cut:.2g}") for cut in np.nanquantile(numbers, [0.25, 0.5, 0.75])})
    bands = [Band(f"up to {cuts[0]:,.15g}", high=cuts[0])]
    bands += [Band(f"over {low:,.15g} to {high:,.15g}", high=high) for low, high in pairwise(cuts)]
    return Attribute(rule.name, rule.column, tuple(bands), f"over {cuts[-1]:,.15g}")
