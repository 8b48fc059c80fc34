"""A model's decisions on a file, read just as the table that it was tuned on."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..model.model import Model
from ..model.schema import Kind
from .cells import located
from .dates import Order
from .numerals import Mark
from .parsing import ColumnParser
from .reading import read_table, require_named

_BATCH = 50_000  # bounds the memory of a wide design


def decide_file(
    model: Model,
    path: Path,
    keep: Sequence[str] = (),
    decimal: Mark | None = None,
    date_order: Order | None = None,
) -> pd.DataFrame:
    """The kept columns as they were written, then `decision` and `score`, in the file's order."""
    keep = list(dict.fromkeys(keep))
    if clash := {"decision", "score"}.intersection(keep):
        raise InputError(f"The output has its own {min(clash)!r}. Rename that column to keep it.")
    table = read_table(path, (*model.columns, *keep))
    require_named(table, (*model.columns, *keep))
    kinds: dict[str, Kind] = {column.name: column.kind for column in model.schema.features}
    for grouping in model.schema.groupings:
        kinds |= {each.column: "number" for each in grouping.attributes if each.reads_numbers}
    parser = ColumnParser(table, decimal, date_order)
    with located(table):
        plain = {name: parser.plain(name, kinds.get(name, "category")) for name in model.columns}
    scores = np.empty(len(table))
    for start in range(0, len(table), _BATCH):
        batch = slice(start, start + _BATCH)
        with located(table.iloc[batch]):
            values = {name: cells.iloc[batch].to_numpy() for name, cells in plain.items()}
            scores[batch] = model.score(model.inputs(values))
    return table[keep].assign(decision=model.decide(scores), score=scores)
