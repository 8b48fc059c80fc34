"""The columns that a model reads, and the labels that it answers with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from ..errors import InputError, did_you_mean
from . import coerce
from .coerce import Values
from .groups import Grouping
from .parts import stored_as

Kind = Literal["number", "category", "boolean", "date"]
Label = str | int | float | bool

# Coerced columns by name: keys (None if missing) for a category, else floats (NaN if missing).
Typed = Mapping[str, NDArray[Any]]

_COERCE: dict[Kind, Callable[[Values, str], NDArray[Any]]] = {
    "number": coerce.numbers,
    "category": coerce.keys,
    "boolean": coerce.booleans,
    "date": coerce.days,
}


@stored_as("column", "name kind")
@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind

    def coerce(self, values: Values) -> NDArray[Any]:
        return _COERCE[self.kind](values, self.name)


@stored_as("schema", "features groupings target favourable unfavourable")
@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    groupings: tuple[Grouping, ...]  # those that the limits hold for
    target: str
    favourable: Label
    unfavourable: Label

    @property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(c for grouping in self.groupings for c in grouping.columns))

    def coerce(self, table: Mapping[str, Values]) -> Typed:
        return {column.name: column.coerce(table[column.name]) for column in self.features}


def require_columns(needed: Collection[str], present: Collection[str]) -> None:
    absent = [name for name in needed if name not in present]
    if absent:
        hint = did_you_mean(absent[0], (str(name) for name in present if name not in needed))
        plural = "s" if len(absent) > 1 else ""
        raise InputError(f"The rows lack the column{plural} {', '.join(map(repr, absent))}.{hint}")
