"""A model's decisions on a file, read just as the table that it was tuned on."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..model.blanks import as_encoded
from ..model.column import Column
from ..model.encoder import Feature, Matrix
from ..model.factors import factors_of
from ..model.model import Decisions, Model
from ..model.reasons import MAX_REASONS, explain
from ..model.unknown import unknown_values
from .cells import located, place
from .dates import Order
from .labelled import in_terms_of
from .numerals import Mark
from .parsing import ColumnParser
from .provenance import provenance
from .reading import find_blank_rows, read_source, read_table, require_named

_BATCH = 16_384  # rows at a time, and half as many with reasons, which bounds the memory
_SAMPLE = 10_000  # rows, evenly spaced, whose columns are compared with training's
# Shifts, as shares of the rows, that by convention are worth a note once chance is allowed for.
_FAR_RATE, _FAR_COLUMN = 0.1, 0.2
# Each column of reasons in the output, with the reason's field and rank that it holds.
_REASONS = {
    f"reason_{rank + 1}{suffix}": (part, rank)
    for part, suffix in (("code", ""), ("text", "_text"))
    for rank in range(MAX_REASONS)
}


def read_for(
    model: Model,
    source: Any,
    needed: Collection[str] = (),
    optional: Collection[str] = (),
    decimal: Mark | None = None,
    date_order: Order | None = None,
    *,
    blank_rows: bool = False,
) -> pd.DataFrame:
    """A file or a frame, with numbers and dates read as the model keeps them and spelt plainly.

    That covers the model's columns, and those of its groups and label that are `needed` or
    `optional`. Other columns stay as they are, and the index says where each row is in the file.
    `blank_rows` is as in `read_table`.
    """
    named = (*model.columns, *needed, *optional)
    table = in_terms_of(model, read_source(source, named, blank_rows=blank_rows))
    require_named(table, (*model.columns, *needed))
    schema = model.schema
    rules = [rule for grouping in schema.groupings for rule in grouping.attributes]
    ranges = (rule for rule in (*rules, schema.label) if rule and rule.reads_numbers)
    sources = [rule.source or Column(rule.column, "number") for rule in ranges]
    columns = {
        column.name: column for column in (*sources, *schema.features) if column.name in table
    }
    wanted = [column for name, column in columns.items() if name in named]
    return ColumnParser(table, decimal, date_order).table_as(wanted)


class DecidedFile:
    """A row of answers for each row of a file, in its order, worked out a block at a time.

    A block has the kept columns as they were written, and then the answers.

    Attributes:
        favoured: How many rows are decided favourably, once all blocks have been taken.
        notes: Likewise, sentences on skipped lines, unknown values, and shifts from training.
    """

    def __init__(
        self,
        model: Model,
        path: Path,
        keep: Sequence[str] = (),
        decimal: Mark | None = None,
        date_order: Order | None = None,
        *,
        with_reasons: bool = False,
    ) -> None:
        keep = list(dict.fromkeys(keep))
        self._reasons = _REASONS if with_reasons else {}
        answers = {*Decisions._fields, *self._reasons}
        if model.tiers:
            answers.add("tier")
        if model.card:
            answers.add("points")
        if clash := answers.intersection(keep):
            raise InputError(
                f"The output has its own {min(clash)!r}. Rename that column to keep it."
            )
        # Reading respells some cells, such as 12,0, so those to be copied get a pass of their own.
        self._kept = _as_written(path, model.columns, keep) if keep else None
        self._model = model
        self._table = read_for(model, path, (), (), decimal, date_order, blank_rows=True)
        self.rows = len(self._table)
        self.favoured = 0
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[pd.DataFrame]:
        model, table = self._model, self._table
        favoured = 0
        sample = []
        unknown: dict[tuple[str, str], list[int]] = {}  # the first such row, and how many
        step = _BATCH // 2 if self._reasons else _BATCH
        for start in range(0, max(self.rows, 1), step):
            batch = table.iloc[start : start + step]
            with located(batch):
                inputs = model.inputs(batch)
            answer = pd.DataFrame(model.answer(inputs)._asdict(), batch.index)
            if model.tiers:
                answer["tier"] = answer["tier"].astype("Int64")
            reasons = explain(model, batch, inputs) if self._reasons else []
            for name, (part, rank) in self._reasons.items():
                cells = [getattr(row[rank], part) if rank < len(row) else None for row in reasons]
                answer[name] = pd.array(cells, dtype="str")
            favoured += int((answer["score"] >= 0.5).sum())
            sample.append(as_encoded(inputs)[:: self.rows // _SAMPLE + 1].copy())
            for column, rows, treatment in unknown_values(model, batch, inputs):
                unknown.setdefault((column, treatment), [start + rows[0], 0])[1] += len(rows)
            kept = None if self._kept is None else self._kept.iloc[start : start + step]
            yield pd.concat([kept, answer], axis="columns")
        notes = [
            f"In {rows:,} of {self.rows:,} rows, first on {place(table, first).lower()}, "
            f"{column!r} is {treatment}."
            for (column, treatment), (first, rows) in unknown.items()
        ]
        blanks = find_blank_rows(table)
        if len(blanks):
            notes.append(
                f"In {len(blanks):,} of {self.rows:,} rows, first on "
                f"{place(table, blanks[0]).lower()}, every cell is blank. Each keeps its place, "
                "and is decided as a person of whom nothing is known."
            )
        shifts = _shifts(model, favoured, self.rows, np.concatenate(sample)) if self.rows else ()
        self.favoured, self.notes = favoured, [*provenance(table).notes, *notes, *shifts]


def _as_written(path: Path, columns: Sequence[str], keep: list[str]) -> pd.DataFrame:
    table = read_table(path, (*columns, *keep), verbatim=True, blank_rows=True)
    require_named(table, (*columns, *keep))
    return table[keep]


def _shifts(model: Model, favoured: int, rows: int, sample: Matrix) -> Iterator[str]:
    """Notes on where the file is far from the rows that the model was tuned on."""
    before = model.comparison.approved if model.comparison else None
    if before is not None and abs(favoured / rows - before) > _FAR_RATE + _chance(rows):
        yield (
            f"{favoured / rows:.0%} of these rows are decided favourably, against {before:.0%} of "
            "those that the model was tuned on. Its certificate holds for people like those."
        )
    distances = {
        factor.column: _distance(factor.features[0], sample[:, factor.positions[0]])
        for factor in factors_of(model)
        if factor.form in ("number", "category", "days_after")
        and factor.positions[0] < sample.shape[1]
    }
    far = [name for name, distance in distances.items() if distance > _FAR_COLUMN]
    far.sort(key=lambda name: distances[name], reverse=True)
    if far:
        more = f" and {len(far) - 5} more" if len(far) > 5 else ""
        yield (
            f"The values of {', '.join(map(repr, far[:5]))}{more} are far from those that the "
            "model was tuned on. Check that they mean the same, and were known at the same time."
        )


def _distance(feature: Feature, values: Matrix) -> float:
    """The largest shift in a category's share, or in the share below a quantile, beyond chance."""
    typical, shares = np.reshape(feature.typical, (-1, 2)).T
    values = values[np.isin(values, typical) if feature.levels else ~np.isnan(values)]
    if not len(values) or not len(typical):
        return 0.0
    if feature.levels:
        shifts = np.abs((values[:, None] == typical).mean(axis=0) - shares)
    else:
        middles = shares.cumsum() - shares / 2
        below = (values[:, None] < typical).mean(axis=0)
        upto = (values[:, None] <= typical).mean(axis=0)
        shifts = np.maximum(below - middles, middles - upto)
    return float(shifts.max()) - _chance(len(values))


def _chance(rows: int) -> float:
    """Three standard errors of a share, at the most."""
    return float(1.5 / np.sqrt(rows))
