"""A model's decisions on a file, read just as the table that it was tuned on."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..model.column import Column
from ..model.model import Decisions, Model
from ..model.reasons import MAX_REASONS, explain
from ..model.unknown import unknown_values
from .cells import located, place
from .dates import Order
from .numerals import Mark
from .parsing import ColumnParser
from .provenance import provenance
from .reading import read_source, read_table, require_named

_Unknowns = dict[tuple[str, str], list[np.ndarray]]  # rows, by column and treatment

_BATCH = 50_000  # bounds the memory of a wide design
_REASONS = {
    f"reason_{place + 1}{suffix}": (part, place)
    for part, suffix in (("code", ""), ("text", "_text"))
    for place in range(MAX_REASONS)
}


@dataclass(frozen=True, eq=False)
class Decided:
    table: pd.DataFrame  # the kept columns as they were written, then the answers
    notes: tuple[str, ...]  # sentences on skipped lines, and on values the model did not know


def read_for(
    model: Model,
    source: Any,
    needed: Collection[str] = (),
    optional: Collection[str] = (),
    decimal: Mark | None = None,
    date_order: Order | None = None,
) -> pd.DataFrame:
    """A file or a frame, with numbers and dates read as the model keeps them and spelt plainly.

    That covers the model's columns, and those of its groups and label that are `needed` or
    `optional`. Other columns stay as they are, and the index says where each row is in the file.
    """
    named = (*model.columns, *needed, *optional)
    table = read_source(source, named)
    require_named(table, (*model.columns, *needed))
    schema = model.schema
    rules = [rule for grouping in schema.groupings for rule in grouping.attributes]
    ranges = (rule for rule in (*rules, schema.label) if rule and rule.reads_numbers)
    sources = [rule.source or Column(rule.column, "number") for rule in ranges]
    columns = {c.name: c for c in (*sources, *schema.features) if c.name in table}
    wanted = [column for name, column in columns.items() if name in named]
    return ColumnParser(table, decimal, date_order).table_as(wanted)


def decide_file(
    model: Model,
    path: Path,
    keep: Sequence[str] = (),
    decimal: Mark | None = None,
    date_order: Order | None = None,
    *,
    with_reasons: bool = False,
) -> Decided:
    """A row of answers for each row of the file, in its order."""
    keep = list(dict.fromkeys(keep))
    if clash := {*Decisions._fields, *(_REASONS if with_reasons else ())}.intersection(keep):
        raise InputError(f"The output has its own {min(clash)!r}. Rename that column to keep it.")
    # Reading respells some cells, such as 12,0, so those to be copied get a pass of their own.
    kept = _as_written(path, model.columns, keep) if keep else None
    table = read_for(model, path, decimal=decimal, date_order=date_order)
    answers, unknown = [], _Unknowns()
    for start in range(0, max(len(table), 1), _BATCH):
        batch = table.iloc[start : start + _BATCH]
        values = {name: batch[name].to_numpy() for name in model.columns}
        with located(batch):
            inputs = model.inputs(values)
        answer = pd.DataFrame(model.answer(inputs)._asdict(), batch.index)
        if with_reasons:
            found = explain(model, values, inputs)
            for name, (part, rank) in _REASONS.items():
                cells = [getattr(own[rank], part) if rank < len(own) else None for own in found]
                answer[name] = pd.array(cells, dtype="str")
        answers.append(answer)
        for column, positions, treatment in unknown_values(model, values, inputs):
            unknown.setdefault((column, treatment), []).append(start + positions)
    decided = pd.concat([kept, pd.concat(answers)], axis="columns")
    return Decided(decided, (*provenance(table).notes, *_notes(table, unknown)))


def _as_written(path: Path, columns: Sequence[str], keep: list[str]) -> pd.DataFrame:
    table = read_table(path, (*columns, *keep), verbatim=True)
    require_named(table, (*columns, *keep))
    return table[keep]


def _notes(table: pd.DataFrame, unknown: _Unknowns) -> Iterator[str]:
    for (column, treatment), batches in unknown.items():
        rows = np.concatenate(batches)
        yield (
            f"In {len(rows):,} of {len(table):,} rows, first on {place(table, rows[0]).lower()}, "
            f"{column!r} is {treatment}."
        )
