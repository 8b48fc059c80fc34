"""Whom each row stands for: its groups, its stratum, its weight and its sampling unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from .rates import Bools, Floats, Ints

# For each grouping, the group that no other may fall below, or None to compare all pairs.
# Empty if no grouping has one.
References = tuple[int | None, ...]

_BY_ROW = ("codes", "weights", "units", "repeats", "strata", "unnamed_codes")


class Unnamed(NamedTuple):
    """Some people whom a limit does not name, taken as one group or one stratum.

    Attributes:
        columns: Those that give the grouping, or the strata.
        kind: Their value is "unknown", or "pooled" with others, or "unseen" in training.
        value: Their value. None if it is unknown, or for all the rarest values together.
        keep: For unknown values, the COL=VALUE that `--keep-group` would name them by.
    """

    columns: tuple[str, ...]
    is_stratum: bool
    kind: Literal["unknown", "pooled", "unseen"]
    value: str | None = None
    keep: str | None = None

    @property
    def grouping(self) -> str:
        return " & ".join(self.columns)

    @property
    def is_of_unknown_group(self) -> bool:
        return self.kind == "unknown" and not self.is_stratum

    @property
    def name(self) -> str:
        """Their value, or a word that stands for it."""
        nameless = {"unknown": "unknown", "pooled": "rare or new", "unseen": "new to the model"}
        return self.value or nameless[self.kind]

    @property
    def whom(self) -> str:
        """A phrase for these people, such as "those whose job is 'legal'"."""
        return f"those whose {self.grouping} is {repr(self.value) if self.value else self.name}"


class Shared(NamedTuple):
    """The rows of one grouping, gathered by unit. A piece is a unit's rows in one slot."""

    rows: Ints
    piece: Ints  # of each of those rows
    unit: Ints  # of each piece: a number for its unit within its stratum
    slots: Ints
    starts: Ints  # the first piece of each of `slots`, and then the number of pieces


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's group in each grouping, such as sex and race, and how the row counts.

    Attributes:
        codes: `codes[i, p]` indexes `names[p]`, and is negative where row i's group is unknown.
        weights: Sampling weights above 0, on any scale.
        units: A number that a person's rows, a survey's cluster or suspected copies share. They
            widen a bound, and never move a rate. None if each row is its own unit.
        repeats: How many decisions each row stands for, in a table of counts.
        strata: Each row's position in `stratum_names`; negative if it is in none.
        worst_case: Whether bounds cover every way of filling in the unknown outcomes.
        unnamed: The people whom limits do not name: for each grouping, and then for the strata.
        unnamed_codes: `unnamed_codes[i, p]` indexes `unnamed[p]`, and is negative where row i is
            named. None if everyone is.
    """

    codes: Ints
    groupings: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]
    references: References = ()
    weights: Floats | None = None
    units: Ints | None = None
    repeats: Ints | None = None
    strata: Ints | None = None
    stratum_names: tuple[str, ...] = ()
    worst_case: bool = True
    unnamed: tuple[tuple[Unnamed, ...], ...] = ()
    unnamed_codes: Ints | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints | Bools) -> Groups:
        return replace(self, **{name: values[rows] for name, values in self._by_row().items()})

    def followed_by(self, others: Sequence[Groups]) -> Groups:
        """These rows, and then those of `others`, which must have the same groupings."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(groups, name) for groups in (self, *others)])
            for name in self._by_row()
        }
        return replace(self, **joined)

    def divided_as(self, other: Groups) -> Groups:
        """The same rows, counted alike, in the groupings of `other` and in no strata."""
        return replace(
            other,
            weights=self.weights,
            units=self.units,
            repeats=self.repeats,
            worst_case=self.worst_case,
        )

    def naming_everyone(self) -> Groups:
        """The same rows, with the unnamed as further groups and strata after the named ones."""
        if self.unnamed_codes is None:
            return self
        *added, added_strata = (tuple(who.name for who in people) for people in self.unnamed)
        codes, strata = self.unnamed_codes[:, :-1], self.unnamed_codes[:, -1]
        if self.strata is not None:
            strata = np.where(strata < 0, self.strata, strata + len(self.stratum_names))
        return replace(
            self,
            codes=np.where(codes < 0, self.codes, codes + self.sizes),
            names=tuple(named + more for named, more in zip(self.names, added, strict=True)),
            strata=None if self.strata is None else strata,
            stratum_names=self.stratum_names + added_strata,
            unnamed=(),
            unnamed_codes=None,
        )

    def resample(self, rng: np.random.Generator) -> tuple[Ints, Groups]:
        """A bootstrap sample of the units: its rows, and their groups with each draw a new unit."""
        if self.units is None:
            rows = rng.integers(len(self), size=len(self))
            return rows, self.take(rows)
        order = np.argsort(self.units, kind="stable")
        starts, sizes = np.unique(self.units[order], return_index=True, return_counts=True)[1:]
        drawn = rng.integers(len(starts), size=len(starts))
        units = np.repeat(np.arange(len(drawn)), sizes[drawn])
        within = np.arange(len(units)) - (np.cumsum(sizes[drawn]) - sizes[drawn])[units]
        rows = order[starts[drawn][units] + within]
        return rows, replace(self.take(rows), units=units)

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many groups each grouping has."""
        return tuple(map(len, self.names))

    @cached_property
    def slots(self) -> list[Ints]:
        """Each row's place in the flattened [stratum, line] of `Counts.cells`; -1 if it has none.

        There is an array for everyone and for each grouping, and then the same within strata.
        """
        starts = 1 + np.cumsum([0, *self.sizes])
        lines: list[Ints] = [np.zeros(len(self), np.intp)]
        for codes, start in zip(self.codes.T, starts, strict=False):
            lines.append(np.where(codes < 0, -1, codes + start))
        if self.strata is None:
            return lines
        offset = (self.strata.astype(np.intp) + 1) * starts[-1]
        return lines + [np.where((line < 0) | (offset <= 0), -1, line + offset) for line in lines]

    @cached_property
    def shared(self) -> list[Shared]:
        """The rows gathered by unit, once for each array of `slots`."""
        assert self.units is not None
        span = int(self.units.max(initial=0)) + 1
        lines = 1 + sum(self.sizes)
        gathered = []
        for slots in self.slots:
            rows = np.flatnonzero(slots >= 0)
            keys, piece = np.unique(slots[rows] * span + self.units[rows], return_inverse=True)
            piece_slots, piece_units = np.divmod(keys, span)
            piece_strata = piece_slots // lines
            unit = np.unique(piece_strata * span + piece_units, return_inverse=True)[1]
            used, starts = np.unique(piece_slots, return_index=True)
            gathered.append(Shared(rows, piece, unit, used, np.append(starts, len(keys))))
        return gathered

    def _by_row(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in _BY_ROW}
        return {name: values for name, values in fields.items() if values is not None}
