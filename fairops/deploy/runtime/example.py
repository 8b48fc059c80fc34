"""A row to try the service with, put together from typical values, and so nobody's."""

from __future__ import annotations

import math
from typing import Any

from ...model.coerce import key
from ...model.encoder import Feature
from ...model.groups import Attribute
from ...model.model import Model


def example(model: Model) -> dict[str, Any]:
    features = {feature.column: feature for feature in model.encoder.features}
    row = {c.name: _typical(features[c.name], c.kind) for c in model.schema.features}
    for grouping in model.schema.groupings:
        for attribute, member in zip(grouping.attributes, grouping.members[0], strict=True):
            row.setdefault(attribute.column, _value_in(attribute, member))
    return row


def _typical(feature: Feature, kind: str) -> Any:
    if kind == "category":
        return next((category for category in feature.categories if category is not None), None)
    if kind == "date":
        return "2024-12-31"
    values = [value for value, _ in feature.typical]
    if not values:
        return None
    return values[len(values) // 2] >= 0.5 if kind == "boolean" else _round_middle(values)


def _round_middle(values: list[float]) -> float:
    """A whole number where the column has them. Format 1 has means, such as 1.1 among codes."""
    middle, quarter = values[len(values) // 2], len(values) // 4
    whole = [value for value in values[quarter : len(values) - quarter] if value.is_integer()]
    if whole:
        return int(min(whole, key=lambda value: abs(value - middle)))
    rounded = round(middle, _decimals(values[-1] - values[0] or abs(middle)))
    return int(rounded) if rounded.is_integer() else rounded


def _decimals(spread: float) -> int:
    """As few as leave four steps or more across the spread."""
    return -math.floor(math.log10(spread / 4))


def _value_in(attribute: Attribute, member: str) -> Any:
    if not attribute.bands:
        return member
    band = next((band for band in attribute.bands if key(band.name) == member), None)
    choices = (*band.values, band.low, band.high) if band else ()
    return next((choice for choice in choices if choice is not None), None)
