"""The names under which a model file stores its parts, which no renaming of the code may change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T", bound=type)


class StoredPart(NamedTuple):
    """How a model file names one class and its fields."""

    name: str
    kind: type[Any]
    keys: dict[str, str]  # each field's key in the file


BY_NAME: dict[str, StoredPart] = {}
BY_KIND: dict[type, StoredPart] = {}


def stored_as(name: str, keys: str) -> Callable[[T], T]:
    """Make a dataclass storable. `keys` gives the file's key for each field, in their order.

    A field that is added later needs a default, which the older files then take.
    """

    def register(kind: T) -> T:
        names = (field.name for field in fields(kind))
        part = StoredPart(name, kind, dict(zip(names, keys.split(), strict=True)))
        BY_NAME[name] = BY_KIND[kind] = part
        return kind

    return register
