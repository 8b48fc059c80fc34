"""The rules that put a row in a group."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import CellError
from . import coerce
from .coerce import Values
from .column import Column
from .non_answers import resembles_non_answer, words_of
from .parts import stored_as

UNKNOWN = -1  # the row does not say
UNSEEN = -2  # the row names a group that training never met
BLANK = "(blank)"  # the spelling of an empty cell


def spelling(value: Any) -> str:
    """A value as `coerce.key` gives it, except that "NA" and the like stay apart from a blank."""
    if (key := coerce.key(value)) is not None:
        return key
    text = " ".join(str(value).split()).casefold()
    return BLANK if value is None or text in ("", "nan", "nat", "<na>") else text


@stored_as("band", "name values low high")
@dataclass(frozen=True)
class Band:
    """A named set of a column's values: those listed (as keys, "" for missing), or a range."""

    name: str
    values: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None

    def holds(self, values: Values, column: str) -> NDArray[np.bool_]:
        if self.values:
            return coerce.array_of(
                lambda value: (coerce.key(value) or "") in self.values, values, column, bool
            )
        numbers = coerce.numbers(values, column)
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return (low <= numbers) & (numbers <= high)


@stored_as(
    "attribute", "name column bands otherwise merged kept non_answers source phrases keeps_blank"
)
@dataclass(frozen=True)
class Attribute:
    """A column's values as they are, or the name of the first band that holds each."""

    name: str
    column: str
    bands: tuple[Band, ...] = ()
    otherwise: str | None = None  # for a value in no band; None leaves it unknown
    merged: tuple[tuple[str, str], ...] = ()  # a spelling, and the value that it is read as
    kept: tuple[str, ...] = ()  # spellings that name a real group, though they look like none
    guesses_non_answers: bool = False  # as models before format 4 do
    source: Column | None = None  # how the numbers that the ranges take were written
    non_answers: tuple[str, ...] = ()  # whole phrases that leave the value unknown
    keeps_blank: bool = False  # whether all that would be unknown is the one value BLANK

    @property
    def reads_numbers(self) -> bool:
        return any(not band.values for band in self.bands)

    @property
    def names(self) -> dict[str, str]:
        """The names that the bands can give, in order, by key."""
        names = (*(band.name for band in self.bands), self.otherwise)
        by_key = {key: name for name in names if name and (key := coerce.key(name))}
        return by_key | {BLANK: BLANK} if self.keeps_blank else by_key

    def merge(self, values: Values) -> Values:
        """The values, with each merged spelling replaced."""
        if not self.merged:
            return values
        read_as = dict(self.merged)
        return coerce.array_of(
            lambda value: read_as.get(spelling(value), value), values, self.column, object
        )

    @cached_property
    def _non_answers(self) -> frozenset[str]:
        return frozenset(map(words_of, self.non_answers))

    def _key(self, value: Any) -> str | None:
        spelt = spelling(value)
        if spelt in self.kept:
            return spelt
        if spelt in coerce.UNSAID or (self.guesses_non_answers and resembles_non_answer(spelt)):
            return None
        return None if self.non_answers and words_of(spelt) in self._non_answers else spelt

    def keys(self, values: Values) -> NDArray[np.object_]:
        """Each row's value of the attribute, as a key; None where it is unknown."""
        keys = self._known_keys(values)
        return np.where(keys.astype(bool), keys, BLANK) if self.keeps_blank else keys

    def _known_keys(self, values: Values) -> NDArray[np.object_]:
        plain = coerce.by_position if self.source is None else self.source.plain
        values = self.merge(plain(values))
        keys = coerce.array_of(self._key, values, self.column, object)
        if not self.bands:
            return keys
        present = keys.astype(bool)  # no key is empty
        if self.reads_numbers:
            present = ~np.isnan(coerce.numbers(values, self.column))
        named = np.full(len(keys), None, dtype=object)
        named[present] = coerce.key(self.otherwise)
        for band in reversed(self.bands):
            named[band.holds(values, self.column)] = coerce.key(band.name)
        return named


@stored_as("grouping", "name attributes names members pooled reference pool_names pool_members")
@dataclass(frozen=True)
class Grouping:
    """A division of people by one attribute, or by the intersection of several.

    `members[g]` holds the attributes' keys for the group `names[g]`. With `pooled`, one more name
    follows, for every other combination, so that a rare value need not be stored. `pool_names` and
    `pool_members` give those in the pool that ten people or more had.
    """

    name: str
    attributes: tuple[Attribute, ...]
    names: tuple[str, ...]
    members: tuple[tuple[str, ...], ...]
    pooled: bool = False
    reference: int | None = None  # the position of the group that no other may fall below
    pool_names: tuple[str, ...] = ()
    pool_members: tuple[tuple[str, ...], ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(attribute.column for attribute in self.attributes)

    @cached_property
    def _codes(self) -> dict[tuple[str, ...], int]:
        return {member: code for code, member in enumerate(self.members)}

    @cached_property
    def _codes_with_pool(self) -> dict[tuple[str, ...], int]:
        after_names = enumerate(self.pool_members, len(self.names))
        return self._codes | {member: code for code, member in after_names}

    def assign(
        self, table: Mapping[str, Values], *, splits_pool: bool = False
    ) -> NDArray[np.int16]:
        """Each row's position in `names`, or UNKNOWN or UNSEEN.

        With `splits_pool`, the positions of `pool_names` follow those of `names`.
        """
        keys = [attribute.keys(table[attribute.column]) for attribute in self.attributes]
        known = self._codes_with_pool if splits_pool else self._codes
        other = len(self.members) if self.pooled else UNSEEN
        rows = list(zip(*(column.tolist() for column in keys), strict=True))
        codes = {row: UNKNOWN if None in row else known.get(row, other) for row in set(rows)}
        return np.fromiter(map(codes.__getitem__, rows), np.int16, len(rows))

    def assign_known(self, table: Mapping[str, Values]) -> NDArray[np.int16]:
        """As `assign`, for a model that decides by group and so cannot serve an unseen one."""
        codes = self.assign(table)
        if (codes == UNSEEN).any():
            row = int(np.argmax(codes == UNSEEN))
            cells = (coerce.by_position(table[column])[row] for column in self.columns)
            group = " & ".join(map(coerce.quote, cells))
            raise CellError(
                row,
                " & ".join(self.columns),
                f"this model reads the group, and was not trained on {group}. "
                f"It knows: {', '.join(self.names)}",
            )
        return codes
