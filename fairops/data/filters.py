"""The rows that a pipeline keeps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import pandas as pd

from ..config.settings import Derived, Match
from ..fairness.counts import Bools
from ..model import coerce
from ..model.groups import Attribute
from .attributes import band
from .cells import converted, located
from .parsing import ColumnParser


class Filters(Protocol):
    """The part of the settings that chooses rows."""

    @property
    def keep_rows(self) -> Mapping[str, Match]: ...
    @property
    def drop_rows(self) -> Mapping[str, Match]: ...
    @property
    def derive(self) -> Mapping[str, Derived]: ...


def passes_filters(parser: ColumnParser, settings: Filters) -> Bools:
    def matches(column: str, match: Match) -> Bools:
        rule = band("", match)
        cells = parser.table_for([Attribute(column, column, (rule,))])[column]
        with located(cells):
            return converted(cells, lambda values: rule.holds(values, column))

    kept = np.ones(len(parser.table), bool)
    for column, match in settings.keep_rows.items():
        kept &= matches(column, match)
    for column, match in settings.drop_rows.items():
        kept &= ~matches(column, match)
    return kept


def unmatched_values(table: pd.DataFrame, settings: Filters) -> list[str]:
    """A note for each listed value that no row has, since a misspelt one changes the result."""
    lists = [*settings.keep_rows.items(), *settings.drop_rows.items()]
    for derived in settings.derive.values():
        lists += [(derived.column, match) for match in derived.cases.values()]
    notes = []
    for column, match in lists:
        if match.values and column in table:
            present = set(coerce.keys(table[column].drop_duplicates().to_numpy(), column))
            absent = (value for value in match.values if coerce.key(value) not in present)
            notes += [
                f"The pipeline lists {v!r} for {column!r}, and no row has it." for v in absent
            ]
    return notes
