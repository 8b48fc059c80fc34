"""Sampling weights."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..fairness.rates import Floats
from ..model import coerce
from .cells import located, place
from .parsing import ColumnParser


def read_weights(parser: ColumnParser, column: str, option: str = "--weight") -> Floats:
    """A number of 0 or more for every row. The caller leaves out the rows that have 0."""
    with located(parser.table, f" {option} takes a column of numbers."):
        weights = coerce.numbers(parser.plain(column, "number").to_numpy(), column)
    for wrong, problem in ((np.isnan(weights), "has no value"), (weights < 0, "is negative")):
        if wrong.any():
            first = place(parser.table, int(np.argmax(wrong))).lower()
            raise InputError(
                f"{option} {column!r} {problem} in {wrong.sum():,} of {len(wrong):,} rows, first "
                f"on {first}. Give every row a number above 0, or 0 to leave it out."
            )
    return weights
