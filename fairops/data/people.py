"""Which rows are one person's."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..fairness.counts import Ints
from ..model.groups import Attribute
from .cells import by_value


def read_people(cells: pd.Series, notes: list[str]) -> Ints:
    """A number from 0 for each row's person, by a column that names them."""
    codes, keys = by_value(cells, Attribute("person", str(cells.name)).keys)
    people = pd.factorize(keys)[0][codes]
    nameless = people < 0
    if nameless.any():
        notes.append(f"{nameless.sum():,} rows have no {cells.name}. Each counts as one person.")
        people[nameless] = people.max() + 1 + np.arange(nameless.sum())
    return people
