"""Models of formats 1 and 2 that stored a spelling which `coerce.key` now takes for another.

Such a model may know ".00" beside 0, or a group in wide letters beside its plain twin. Each column
that stored one goes on comparing its values as it did.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import coerce
from .coerce import Values
from .column import Column
from .groups import Attribute, Grouping
from .model import Model
from .parts import BY_KIND, stored_as


@stored_as("former_column", " ".join(BY_KIND[Column].keys.values()))
class _FormerColumn(Column):
    def coerce(self, values: Values) -> NDArray[Any]:
        with coerce.keys_as_before():
            return super().coerce(values)


@stored_as("former_attribute", " ".join(BY_KIND[Attribute].keys.values()))
class _FormerAttribute(Attribute):
    def merge(self, values: Values) -> Values:
        with coerce.keys_as_before():
            return super().merge(values)

    def keys(self, values: Values) -> NDArray[np.object_]:
        with coerce.keys_as_before():
            return super().keys(values)


def with_former_keys(model: Model) -> Model:
    """The model, reading every spelling that it stored as it did when it was tuned."""
    schema = model.schema
    moved = {f.column for f in model.encoder.features if _has_moved(f.categories)}
    features = tuple(_as(_FormerColumn, c) if c.name in moved else c for c in schema.features)
    groupings = tuple(map(_grouping, schema.groupings))
    label = schema.label and _attribute(schema.label, ())
    schema = replace(schema, features=features, groupings=groupings, label=label)
    return replace(model, schema=schema)


def _grouping(grouping: Grouping) -> Grouping:
    attributes = (
        _attribute(attribute, (member[position] for member in grouping.members))
        for position, attribute in enumerate(grouping.attributes)
    )
    return replace(grouping, attributes=tuple(attributes))


def _attribute(rule: Attribute, members: Iterable[str]) -> Attribute:
    listed = (value for band in rule.bands for value in band.values)
    stored = (*members, *listed, *dict(rule.merged), *rule.kept)
    return _as(_FormerAttribute, rule) if _has_moved(stored) else rule


def _has_moved(stored: Iterable[str | None]) -> bool:
    spellings = list(stored)
    with coerce.keys_as_before():
        before = list(map(coerce.key, spellings))
    return before != list(map(coerce.key, spellings))


def _as(kind: type[Any], part: Any) -> Any:
    return kind(**{field: getattr(part, field) for field in BY_KIND[kind].keys})
