"""A user's table, read, typed, grouped and split."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..fairness.counts import Counts, count
from ..fairness.groups import Groups
from ..fairness.rates import BASE, NO_OUTCOME, Bools, Floats, Ints
from ..model.schema import Schema, Typed
from ..tables.content import combined
from .names import is_personal

if TYPE_CHECKING:
    import pandas as pd

_GIVEAWAYS_SHOWN = 3
Role = Literal[
    "feature",
    "label",
    "sensitive",
    "protected",
    "person",
    "time",
    "weight",
    "incumbent",
    "left out",
]


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a dataset, with their features, outcomes and groups."""

    positions: Ints  # in `Dataset.table`, from 0
    typed: Typed  # the feature columns
    outcomes: Ints  # 1 is favourable, 0 is not, and NO_OUTCOME is unknown
    groups: Groups  # limited
    protected: Groups  # reported only
    incumbent: Ints | None = None  # the system in use: 1 favourable, 0 not, -1 no decision
    incumbent_scores: Floats | None = None  # its scores or decisions: higher is better, NaN none

    def __repr__(self) -> str:
        return f"Rows({len(self):,} rows, {len(self.typed):,} features)"

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def labels(self) -> Bools:
        """Whether each row is known to have the favourable outcome."""
        return np.asarray(self.outcomes == 1)

    @property
    def is_labelled(self) -> Bools:
        return np.asarray(self.outcomes != NO_OUTCOME)

    @property
    def labelled(self) -> Rows:
        """The rows that have an outcome."""
        return self if self.is_labelled.all() else self.take(self.is_labelled)

    @property
    def people(self) -> Ints | None:
        """A number for each row's sampling unit, or None if no two rows share one."""
        return self.groups.units

    @cached_property
    def truth(self) -> Counts:
        """The outcomes, counted as if they were the decisions."""
        return count(self.outcomes, self.labels, self.groups)

    @cached_property
    def distinct(self) -> Rows:
        """One row for each unit in each of its groups, with an outcome if it has any."""
        if self.people is None:
            return self
        order = np.argsort(~self.is_labelled, kind="stable")
        keys = combined([self.people, *self.groups.codes.T])[order]
        return self.take(np.sort(order[np.unique(keys, return_index=True)[1]]))

    def take(self, which: Ints | Bools) -> Rows:
        return Rows(
            self.positions[which],
            {name: values[which] for name, values in self.typed.items()},
            self.outcomes[which],
            self.groups.take(which),
            self.protected.take(which),
            None if self.incumbent is None else self.incumbent[which],
            None if self.incumbent_scores is None else self.incumbent_scores[which],
        )


@dataclass(frozen=True)
class Reading:
    """How one column was read. `detail` quotes no value that fewer than ten rows share."""

    column: str
    role: Role
    detail: str


@dataclass(frozen=True)
class Identifier:
    """A column that was left out because it tells rows apart, and that may name people."""

    column: str
    repeats: int  # units that share their value with an earlier one
    is_sure: bool  # its name says that it does


@dataclass(frozen=True)
class Giveaway:
    """A feature whose value tells the group of some people, as "Wife" does."""

    column: str
    share: float  # of the people whose group is known


@dataclass(frozen=True)
class Coverage:
    """The people whom a verdict on one grouping does not cover. It names no value of under ten."""

    grouping: str
    rows: int
    unknown_rows: int = 0
    unknown_spellings: tuple[str, ...] = ()
    pool: str | None = None  # the name of the group that stands for the small ones
    pooled: tuple[str, ...] = ()  # its members, as far as they may be named
    pooled_groups: int = 0  # all its members
    pooled_rows: int = 0
    twins: tuple[tuple[str, str, str], ...] = ()  # a column, and two likely spellings of one group
    giveaways: tuple[Giveaway, ...] = ()
    is_proxy: bool = False  # the column holds an estimate of the group, not the group

    @property
    def unknown_share(self) -> float:
        return self.unknown_rows / self.rows

    @property
    def caveats(self) -> tuple[str, ...]:
        """Sentences that belong beside a verdict."""
        sentences = []
        if self.unknown_rows:
            spellings = ", ".join(map(repr, self.unknown_spellings))
            spelt = f" ({spellings})" if spellings else ""
            sentences.append(
                f"The group by {self.grouping} is unknown in {self.unknown_rows:,} of "
                f"{self.rows:,} rows{spelt}. No limit is shown for them."
            )
        sentences += self._pooling("group", "groups")
        sentences += [
            f"The feature {giveaway.column!r} gives away the group by {self.grouping} for "
            f"{giveaway.share:.0%} of people."
            for giveaway in self.giveaways[:_GIVEAWAYS_SHOWN]
        ]
        if more := len(self.giveaways[_GIVEAWAYS_SHOWN:]):
            sentences.append(f"Other features that do so for fewer people: {more:,}.")
        if self.is_proxy:
            sentences.append(
                f"The groups by {self.grouping} are estimates. A certificate by a proxy is not one "
                "by the real groups, whose gap can be much wider."
            )
        return tuple(sentences)

    @property
    def stratum_caveats(self) -> tuple[str, ...]:
        """As `caveats`, where the grouping is that of the strata."""
        blank = (
            f"{self.grouping} is unknown in {self.unknown_rows:,} of {self.rows:,} rows. They are "
            "in no stratum, and no limit is shown for them."
        )
        pooling = self._pooling("stratum", "strata")
        return (blank, *pooling) if self.unknown_rows else pooling

    def _pooling(self, singular: str, plural: str) -> tuple[str, ...]:
        """The sentence that lists the pool's members, if there is a pool."""
        if not self.pool:
            return ()
        members = list(self.pooled[:12])
        unlisted = self.pooled_groups - len(members)
        if unlisted:
            noun = plural if unlisted > 1 else singular
            members.append(f"{unlisted:,} smaller {noun}" if members else f"{unlisted:,} {noun}")
        sentence = (
            f"By {self.grouping}, {self.pool!r} holds {self.pooled_rows:,} rows: "
            f"{', '.join(members)}. A limit is shown for the pool, not its members."
        )
        return (sentence,)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table that is ready to tune on: its schema, its development rows and its sealed rows."""

    table: pd.DataFrame  # the `total_rows` rows, in the form that `Model.predict` takes
    hash: str  # of the table's content, whatever the file's form and the settings
    schema: Schema
    readings: tuple[Reading, ...]
    notes: tuple[str, ...]  # sentences for the user: rows left out, unknown or pooled groups
    development: Rows
    folds: Ints  # the fold that holds out each development row
    sealed: Rows  # empty if the evidence is cross-fitted
    identifiers: tuple[Identifier, ...] = ()
    coverage: tuple[Coverage, ...] = ()  # one for each limited grouping
    strata: Coverage | None = None
    copies: int = 0  # rows that seem to repeat another
    people: Ints | None = None  # as `Rows.people`, for every row of `table`
    unlike: tuple[str, ...] = ()  # columns in which the rows with no outcome differ from the rest

    def __repr__(self) -> str:
        split = f"{len(self.sealed):,} sealed" if self.evidence == "sealed" else self.evidence
        return f"Dataset({self.total_rows:,} rows, {split}, {len(self.schema.features):,} features)"

    @property
    def total_rows(self) -> int:
        """The number of rows that pass the filter, with an outcome or without."""
        return len(self.table)

    @property
    def unlabelled_rows(self) -> int:
        return sum(int((~rows.is_labelled).sum()) for rows in (self.development, self.sealed))

    @property
    def evidence(self) -> Literal["sealed", "cross-fitted"]:
        return "sealed" if len(self.sealed) else "cross-fitted"

    @property
    def held_out(self) -> Rows:
        """The rows that the verdict rests on."""
        return self.sealed if len(self.sealed) else self.development

    @property
    def personal(self) -> tuple[str, ...]:
        """The features that are named for sex, age, origin and the like."""
        return tuple(column.name for column in self.schema.features if is_personal(column.name))

    @property
    def caveats(self) -> tuple[str, ...]:
        """What a verdict on these rows does not cover. They are among the notes too."""
        of_strata = self.strata.stratum_caveats if self.strata else ()
        return (
            *(sentence for coverage in self.coverage for sentence in coverage.caveats),
            *of_strata,
        )

    def group_sizes(self) -> dict[str, list[dict[str, Any]]]:
        """By grouping, each group's rows and label rate. Small cells are in it: never store it."""
        truth = self.development.truth + self.sealed.truth
        sizes = {}
        for position, grouping in enumerate(self.schema.groupings):
            row_counts, weights = truth.unweighted.tables[position], truth.tables[position]
            sizes[grouping.name] = [
                {
                    "group": name,
                    "rows": int(rows.sum()),
                    "favourable_rows": int(rows[1].sum()),
                    "label_rate": float(BASE.of(weighted)) if rows[:NO_OUTCOME].any() else None,
                }
                for name, rows, weighted in zip(grouping.names, row_counts, weights, strict=True)
            ]
        return sizes

    def label_counts(self) -> tuple[Ints, ...]:
        """For each grouping, rows by [side, group, outcome]; side 0 is development, 1 sealed.

        They are unweighted, and side 1 is all zeros if the evidence is cross-fitted.
        """
        sides = (rows.truth.unweighted.tables for rows in (self.development, self.sealed))
        return tuple(np.sum(tables, axis=-1) for tables in zip(*sides, strict=True))
