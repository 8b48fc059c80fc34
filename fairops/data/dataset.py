"""A user's table, read, typed, grouped and split."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..fairness.counts import Bools, Groups, Ints, count
from ..model.schema import Schema, Typed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Rows:
    positions: Ints  # in `Dataset.table`, from 0
    typed: Typed  # the feature columns
    labels: Bools  # True is favourable
    groups: Groups  # limited
    protected: Groups  # reported only
    people: Ints | None = None  # a number for each row's person; None if every row is another
    incumbent: Ints | None = None  # the system in use: 1 favourable, 0 not, -1 no decision

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, which: Ints | Bools) -> Rows:
        return Rows(
            self.positions[which],
            {name: values[which] for name, values in self.typed.items()},
            self.labels[which],
            self.groups.take(which),
            self.protected.take(which),
            None if self.people is None else self.people[which],
            None if self.incumbent is None else self.incumbent[which],
        )


@dataclass(frozen=True)
class Reading:
    """How one column was read. `detail` quotes no value that fewer than ten rows share."""

    column: str
    role: Literal["feature", "label", "sensitive", "protected", "person", "time", "left out"]
    detail: str


@dataclass(frozen=True)
class Identifier:
    """A column that was left out because it tells rows apart, and that may name people."""

    column: str
    repeats: int  # development rows that share their value with an earlier one
    is_sure: bool  # its name says so, or each of its values keeps to one group


@dataclass(frozen=True, eq=False)
class Dataset:
    table: pd.DataFrame  # the `total_rows` rows, in the form that `Model.predict` takes
    hash: str  # of the table's content, whatever the file's form and the settings
    schema: Schema
    readings: tuple[Reading, ...]
    notes: tuple[str, ...]  # sentences for the user: rows left out, unknown or pooled groups
    development: Rows
    folds: Ints  # the fold that holds out each development row
    sealed: Rows  # with `--person`, one row for each person
    total_rows: int  # those with a label that pass the filter
    identifiers: tuple[Identifier, ...] = ()
    evidence: Literal["sealed", "cross-fitted"] = "sealed"  # if cross-fitted, no row is sealed
    vouching: Ints | None = None  # if cross-fitted: in `development`, one row of each person

    @cached_property
    def held_out(self) -> Rows:
        """The rows that vouch for the model, one for each person."""
        return self.sealed if self.vouching is None else self.development.take(self.vouching)

    def label_counts(self) -> tuple[Ints, ...]:
        """For each grouping, rows by [side, group, label]; side 0 is development, 1 sealed."""
        sides = (
            count(r.labels, r.labels, r.groups).tables for r in (self.development, self.sealed)
        )
        return tuple(np.sum(tables, axis=-1) for tables in zip(*sides, strict=True))
