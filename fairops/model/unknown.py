"""Which values of a table the model did not know, and how it read them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .blanks import Lowered, as_encoded
from .encoder import RARE
from .model import Model
from .rules import Inputs
from .schema import Table, columns_of

UNSEEN = "a category that was rare or unseen in training, read as any other rare one"
IMPUTED = "missing, which training hardly saw, and read as the median"  # before format 4
LOWERED = "missing, which training hardly saw, and read as the value that is worst for the row"
UNPLACED = "a label that has no place in the column's order, read as missing"
UNSEEN_CODE = "no amount, and a code that was rare or unseen in training, read as any other such"
UNUSUAL = "a number far outside those of training, read as it is"

Flags = NDArray[np.bool_]


class Unknown(NamedTuple):
    """The rows in which the model did not know one column's value, and how it read them."""

    column: str
    rows: NDArray[np.intp]  # positions, from 0
    treatment: str  # one of the sentences above


def unknown_values(model: Model, table: Table, inputs: Inputs) -> list[Unknown]:
    """An entry for each column and treatment. `inputs` is `model.inputs(table)`."""
    entries: dict[tuple[str, str], Unknown] = {}
    for name, treatment, is_flagged in _flags(model, table, inputs):
        if is_flagged.any():
            entries.setdefault(
                (name, treatment), Unknown(name, np.flatnonzero(is_flagged), treatment)
            )
    return list(entries.values())


def _flags(model: Model, table: Table, inputs: Inputs) -> Iterator[tuple[str, str, Flags]]:
    """A column, a treatment, and whether each row had it."""
    columns = {column.name: column for column in model.schema.features}
    blanks = inputs.blanks if isinstance(inputs, Lowered) else {}
    for position, feature in enumerate(model.encoder.features):
        if feature.form == "unread":
            continue
        name, encoded = feature.column, as_encoded(inputs)[:, position]
        column = columns[name]
        is_lowered = blanks.get(position - 1 if feature.form == "code" else position, np.False_)
        may_be_filled = feature.fill is not None and feature.fill in encoded
        if feature.order and feature.form == "number":
            cells = columns_of(table, [name])[name]
            is_given = replace(column, order=None).coerce(cells).astype(bool)
            yield name, UNPLACED, is_given & np.isnan(column.coerce(cells))
        elif feature.levels:
            treatment = UNSEEN_CODE if feature.form == "code" else UNSEEN
            yield name, treatment, (encoded == RARE) & ~is_lowered
        elif may_be_filled and not (
            model.worst_blanks or feature.codes or column.kind == "category"
        ):
            yield name, IMPUTED, np.isnan(column.coerce(columns_of(table, [name])[name]))
        if feature.form not in ("digits", "order"):  # their category tells a blank from a new code
            yield name, LOWERED, np.asarray(is_lowered)
        if feature.usual:
            yield name, UNUSUAL, (encoded < feature.usual[0]) | (encoded > feature.usual[1])
