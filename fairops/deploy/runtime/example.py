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
    means = [mean for mean, _ in feature.typical]
    if not means:
        return None
    return means[len(means) // 2] >= 0.5 if kind == "boolean" else _round_middle(means)


def _round_middle(means: list[float]) -> float:
    """From the means of ascending slices. That of a slice which spans two codes is no code."""
    middle, quarter = means[len(means) // 2], len(means) // 4
    inner = means[quarter : len(means) - quarter]
    # A whole mean that repeats is that of a value which many rows share.
    shared = [mean for mean in inner if mean.is_integer() and means.count(mean) > 1]
    if shared:
        return int(min(shared, key=lambda mean: abs(mean - middle)))
    spread = means[-1] - means[0]
    if spread >= 1 and (means[0].is_integer() or spread >= 2):
        return int(round(middle, min(_decimals(spread), 0)))
    rounded = round(middle, _decimals(spread or abs(middle) or 1))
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
