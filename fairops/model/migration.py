"""What a model of format 1 needs in order to read a row as a later one does."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .model import Model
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
                (learned if int(kind) >> 2 & 3 else as_zero).add(int(position))
    filled = as_zero - learned
    features = tuple(
        replace(feature, fill=feature.median) if position in filled else feature
        for position, feature in enumerate(model.encoder.features)
    )
    return replace(model, encoder=replace(model.encoder, features=features))
