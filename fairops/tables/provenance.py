"""What a table's source says of it beyond its cells. It travels in the table's `attrs`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from .codebook import Codebook


@dataclass(frozen=True, eq=False)
class Provenance:
    """What a table's file says beyond its cells."""

    nominal: frozenset[str] = frozenset()  # columns that the source declares to be categories
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the user's codes
    codebooks: Mapping[str, Codebook] = field(default_factory=dict)  # by column
    shows_comma: bool = False  # cells such as 1,0 were respelt
    notes: tuple[str, ...] = ()  # sentences for the user on what was skipped or replaced

    def __deepcopy__(self, memo: Any) -> Provenance:
        return self  # pandas copies `attrs` for every column that it hands out


def provenance(table: pd.DataFrame | pd.Series) -> Provenance:
    return table.attrs.get("provenance") or Provenance()


def record(table: pd.DataFrame, **facts: Any) -> None:
    """Add these fields of `Provenance` to the table, in place."""
    table.attrs["provenance"] = replace(provenance(table), **facts)
