"""The columns that a model reads, and the labels that it answers with."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ..errors import InputError, did_you_mean
from .coerce import Values, by_position, fold
from .column import Column, Kind
from .groups import Attribute, Grouping
from .parts import stored_as

__all__ = ["Column", "Kind", "Label", "Schema", "Table", "Typed", "columns_of", "require_columns"]

Label = str | int | float | bool

# Raw columns by name. A pandas or polars DataFrame serves as one.
Table = Mapping[str, Values]
# Coerced columns by name: keys (None if missing) for a category, else floats (NaN if missing).
Typed = Mapping[str, NDArray[Any]]


@stored_as("schema", "features groupings target favourable unfavourable label person strata traits")
@dataclass(frozen=True)
class Schema:
    """A model's columns, groups and labels, as they were when it was tuned."""

    features: tuple[Column, ...]
    groupings: tuple[Grouping, ...]  # those that the limits hold for
    target: str
    favourable: Label
    unfavourable: Label
    label: Attribute | None = None  # how `target` comes from the table; None in format 1
    person: str | None = None  # the column that names people
    strata: Grouping | None = None  # of one feature, within each value of which the limits hold
    traits: tuple[str, ...] = ()  # allowed features that tell sex, race or the like, or a group

    @property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(column for grouping in self.groupings for column in grouping.columns)
        )

    def coerce(self, table: Table) -> Typed:
        raw = columns_of(table, [column.name for column in self.features])
        return {column.name: column.coerce(raw[column.name]) for column in self.features}


def columns_of(table: Any, needed: Collection[str]) -> dict[str, Values]:
    """These columns, with their rows by position. Case and spacing in a name do not count."""
    return {
        name: by_position(table[header]) for name, header in require_columns(needed, table).items()
    }


def require_columns(needed: Collection[str], table: Any) -> dict[str, Any]:
    """The table's own name for each of the needed columns."""
    present = list(getattr(table, "columns", table))
    exact = set(present)
    if len(exact) == len(present) and exact.issuperset(needed):
        return {name: name for name in needed}
    alike: dict[str, list[Any]] = {}
    for header in present:
        alike.setdefault(fold(str(header)), []).append(header)
    headers = {}
    for name in needed:
        matches = [
            header for header in alike.get(fold(name), []) if header == name or name not in exact
        ]
        if len(matches) > 1:
            raise InputError(f"The rows have {len(matches)} columns {name!r}. Rename all but one.")
        if matches:
            headers[name] = matches[0]
    if absent := [name for name in needed if name not in headers]:
        hint = did_you_mean(absent[0], (str(name) for name in present if name not in needed))
        plural = "s" if len(absent) > 1 else ""
        raise InputError(f"The rows lack the column{plural} {', '.join(map(repr, absent))}.{hint}")
    return headers
