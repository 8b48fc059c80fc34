"""Which values of a table the model did not know, and how it read them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .encoder import RARE
from .schema import Table, columns_of

if TYPE_CHECKING:
    from .model import Model
    from .rules import Inputs

UNSEEN = "a category that was rare or unseen in training, read as any other rare one"
IMPUTED = "missing, which training hardly saw, and read as the median"


class Unknown(NamedTuple):
    column: str
    rows: NDArray[np.intp]  # positions, from 0
    treatment: str  # UNSEEN or IMPUTED


def unknown_values(model: Model, table: Table, inputs: Inputs) -> list[Unknown]:
    """An entry for each column that holds such values. `inputs` is `model.inputs(table)`."""
    columns = {column.name: column for column in model.schema.features}
    found: dict[str, Unknown] = {}
    for feature, encoded in zip(model.encoder.features, inputs.matrix.T, strict=True):
        name = feature.column
        if feature.levels:
            rows, treatment = np.flatnonzero(encoded == RARE), UNSEEN
        elif feature.fill is not None and feature.form != "order" and feature.fill in encoded:
            values = columns[name].coerce(columns_of(table, [name])[name])
            rows, treatment = np.flatnonzero(np.isnan(values)), IMPUTED
        else:
            continue
        if len(rows):
            found.setdefault(name, Unknown(name, rows, treatment))
    return list(found.values())
