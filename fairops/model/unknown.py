"""Which values of a table the model did not know, and how it read them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .encoder import RARE
from .model import Model
from .rules import Inputs
from .schema import Table, columns_of

UNSEEN = "a category that was rare or unseen in training, read as any other rare one"
IMPUTED = "missing, which training hardly saw, and read as the median"
UNSEEN_CODE = "no amount, and a code that was rare or unseen in training, read as any other such"
UNUSUAL = "a number far outside those of training, read as it is"


class Unknown(NamedTuple):
    column: str
    rows: NDArray[np.intp]  # positions, from 0
    treatment: str  # one of the sentences above


def unknown_values(model: Model, table: Table, inputs: Inputs) -> list[Unknown]:
    """An entry for each column and treatment. `inputs` is `model.inputs(table)`."""
    columns = {column.name: column for column in model.schema.features}
    found: dict[tuple[str, str], Unknown] = {}
    for feature, encoded in zip(model.encoder.features, inputs.matrix.T, strict=True):
        name, flags = feature.column, {}
        if feature.levels:
            flags[UNSEEN_CODE if feature.form == "code" else UNSEEN] = encoded == RARE
        elif (
            feature.fill is not None
            and columns[name].kind != "category"
            and feature.fill in encoded
        ):
            is_blank = np.isnan(columns[name].coerce(columns_of(table, [name])[name]))
            flags[IMPUTED] = is_blank & (feature.codes is None)
        if feature.usual:
            flags[UNUSUAL] = (encoded < feature.usual[0]) | (encoded > feature.usual[1])
        for treatment, is_flagged in flags.items():
            if is_flagged.any():
                entry = Unknown(name, np.flatnonzero(is_flagged), treatment)
                found.setdefault((name, treatment), entry)
    return list(found.values())
