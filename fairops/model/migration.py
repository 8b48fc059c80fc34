"""What a model of an earlier format needs in order to read a row as it should."""

from __future__ import annotations

import re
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
from .scorers import Trees

_SPLITS = re.compile(r"(?m)^split_feature=(.*)\n(?:.*\n)*?decision_type=(.*)$")


def with_fills(model: Model, parts: Iterable[Any]) -> Model:
    """The model, with the median for a missing number that its trees would read as 0.

    Format 1 does not say which columns had missing values, but each of LightGBM's splits does.
    Linear models and networks already take the mean, and are left as they were.
    """
    as_zero: set[int] = set()
    learned: set[int] = set()
    for trees in (part for part in parts if isinstance(part, Trees)):
        for positions, kinds in _SPLITS.findall(trees.text):
            for position, kind in zip(positions.split(), kinds.split(), strict=True):
                # The third and fourth bits give the kind of missing value that training met.
                if int(kind) >> 2 & 3:
                    learned.add(int(position))
                else:
                    as_zero.add(int(position))
    filled = as_zero - learned
    features = tuple(
        replace(feature, fill=feature.median) if position in filled else feature
        for position, feature in enumerate(model.encoder.features)
    )
    return replace(model, encoder=replace(model.encoder, features=features))


@stored_as("former_column", " ".join(BY_KIND[Column].keys.values()))
class _FormerColumn(Column):
    """A column that makes its keys as releases before format 3 did."""

    def coerce(self, values: Values) -> NDArray[Any]:
        with coerce.keys_as_before():
            return super().coerce(values)


@stored_as("former_attribute", " ".join(BY_KIND[Attribute].keys.values()))
class _FormerAttribute(Attribute):
    """An attribute that makes its keys as releases before format 3 did."""

    def merge(self, values: Values) -> Values:
        with coerce.keys_as_before():
            return super().merge(values)

    def keys(self, values: Values) -> NDArray[np.object_]:
        with coerce.keys_as_before():
            return super().keys(values)


def with_former_keys(model: Model) -> Model:
    """The model, reading every spelling that it stored as it did when it was tuned.

    Before format 3, it may know ".00" beside 0, or a group in wide letters beside its plain twin.
    """
    schema = model.schema
    moved = {
        feature.column for feature in model.encoder.features if _has_changed_key(feature.categories)
    }
    features = tuple(
        _copied_as(_FormerColumn, column) if column.name in moved else column
        for column in schema.features
    )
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
    return _copied_as(_FormerAttribute, rule) if _has_changed_key(stored) else rule


def _has_changed_key(stored: Iterable[str | None]) -> bool:
    """Whether any stored spelling has another key today than it had before format 3."""
    spellings = list(stored)
    with coerce.keys_as_before():
        before = list(map(coerce.key, spellings))
    return before != list(map(coerce.key, spellings))


def _copied_as(kind: type[Any], part: Any) -> Any:
    """A copy of the part, as an instance of the subclass `kind`."""
    return kind(**{field: getattr(part, field) for field in BY_KIND[kind].keys})
