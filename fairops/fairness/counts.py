"""The table of counts that every rate is read from, and the effective sizes behind each rate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .groups import Groups, References
from .rates import NO_OUTCOME, Bools, Fill, Floats, Ints, Rate, Tally, divide

Place = tuple[Any, Any, Any]  # indexes [cut-off, stratum, line] of `Counts.cells`

_CELLS = 6  # three outcomes by two decisions
_LEVEL = 0.025  # the error level at which the correction for few units is worked out


class Section(NamedTuple):
    """One stratum at one cut-off. A limit must hold in every section."""

    stratum: int  # from 1; 0 is all rows together
    cut: int  # the strictest is 0
    stratum_name: str | None  # None if there are no strata
    tier: int | None  # the worst tier that the cut-off admits; None if there is only one

    @property
    def position(self) -> tuple[int, int]:
        """Its place in an array by [cut-off, stratum] that has only the limited strata."""
        return self.cut, max(self.stratum - 1, 0)


class Clustering(NamedTuple):
    """Sums over units, by [cut-off, stratum, line], of products of each unit's own six cells."""

    squares: Floats  # with themselves
    others: Floats  # with the same unit's cells in the grouping's other groups
    rest: Floats  # those other groups' cells, summed over all units
    fourth: Floats  # the unit's whole weight, to the fourth power


@dataclass(frozen=True, eq=False)
class Counts:
    """Decisions against outcomes, for everyone and for each group.

    Attributes:
        cells: The rows' weight by [cut-off, stratum, line, outcome, decision]. The last cut-off is
            the decision, and any before it are the better tiers'. Stratum 0 is all rows together.
            Line 0 is everyone, and each grouping's groups follow.
        sizes: How many groups each grouping has.
        plain: The numbers of rows, if `cells` are weighted.
        squares: The sums of squared weights, likewise.
        clustering: What the variance needs, if rows share units. It is never stored.
    """

    cells: Tally
    sizes: tuple[int, ...]
    references: References = ()
    strata: tuple[str, ...] = ()
    worst_case: bool = True
    plain: Tally | None = None
    squares: Floats | None = None
    clustering: Clustering | None = None

    @classmethod
    def of(
        cls, overall: Tally, tables: Sequence[Tally] = (), references: References = ()
    ) -> Counts:
        """Build counts from an [outcome, decision] table for everyone, and one per grouping."""
        lines = [
            np.pad(table, ((0, 0), (0, 3 - table.shape[1]), (0, 0)))
            for table in map(np.asarray, ([overall], *tables))
        ]
        return cls(np.concatenate(lines)[None, None], tuple(map(len, tables)), references)

    def __add__(self, other: Counts) -> Counts:
        """The counts of both sets of rows, which must share no unit."""

        def added(one: Any, two: Any) -> Any:
            return None if one is None else one + two

        clustering = None
        if self.clustering and other.clustering:
            clustering = Clustering(*map(added, self.clustering, other.clustering))
        return replace(
            self,
            cells=self.cells + other.cells,
            plain=added(self.plain, other.plain),
            squares=added(self.squares, other.squares),
            clustering=clustering,
        )

    @property
    def overall(self) -> Tally:
        """Everyone by [outcome, decision], those of unknown group too."""
        return np.asarray(self.cells[-1, 0, 0])

    @property
    def labelled(self) -> Tally:
        """The part of `overall` that has an outcome."""
        return self.overall[:NO_OUTCOME]

    @cached_property
    def tables(self) -> tuple[Tally, ...]:
        """For each grouping, by [group, outcome, decision]."""
        return tuple(self.cells[-1, 0, self.lines(grouping)] for grouping in range(len(self.sizes)))

    def lines(self, grouping: int | None) -> Ints:
        """The lines of a grouping's groups; for None, everyone's one line."""
        if grouping is None:
            return np.zeros(1, np.intp)
        return np.arange(self.sizes[grouping]) + 1 + sum(self.sizes[:grouping])

    def group_on(self, line: int) -> tuple[int | None, int]:
        """The grouping that a line is in, and its position there. Everyone's has no grouping."""
        position = line - 1
        for grouping, size in enumerate(self.sizes):
            if 0 <= position < size:
                return grouping, position
            position -= size
        return None, 0

    @property
    def sections(self) -> list[Section]:
        """Each stratum at each cut-off. With neither, the one section is all rows together."""
        strata = range(1, len(self.strata) + 1) if self.strata else [0]
        return [self.section(stratum, cut) for stratum in strata for cut in range(self.cuts)]

    def section(self, stratum: int, cut: int) -> Section:
        name = self.strata[stratum - 1] if stratum else None
        return Section(stratum, cut, name, cut + 1 if self.cuts > 1 else None)

    @property
    def cuts(self) -> int:
        """The number of cut-offs: one, or one for each tier."""
        return len(self.cells)

    def part(self, stratum: int = 0, cut: int = -1) -> Counts:
        """The counts of one stratum, numbered from 1, at one cut-off."""
        return replace(self._map(lambda values: values[cut, stratum][None, None]), strata=())

    @property
    def is_weighted(self) -> bool:
        return self.plain is not None

    @cached_property
    def unweighted(self) -> Counts:
        """The numbers of rows. Sizes that are shown, and floors on them, come from here."""
        cells = self.cells if self.plain is None else self.plain
        return replace(self, cells=cells, plain=None, squares=None, clustering=None)

    @property
    def rows(self) -> int:
        return int(self.unweighted.overall.sum())

    @property
    def unlabelled_rows(self) -> int:
        return int(self.unweighted.overall[NO_OUTCOME].sum())

    @property
    def effective_rows(self) -> float:
        """How many unweighted, independent rows would give a mean at least as precisely."""
        return float(self.least_sizes((-1, 0, 0), np.ones((3, 2), bool)))

    @property
    def effective_labelled_rows(self) -> float:
        """As `effective_rows`, among the rows that have an outcome."""
        has_outcome = np.ones((3, 2), bool)
        has_outcome[NO_OUTCOME] = False
        return float(self.least_sizes((-1, 0, 0), has_outcome))

    def reference(self, grouping: int) -> int | None:
        return self.references[grouping] if self.references else None

    def least_sizes(self, place: Place, among: Bools) -> Floats:
        """Kish's effective size of some cells, supposing that each unit's rows all agree."""
        sizes = _total(self.cells[place], among)
        if self.clustering:
            squares = _form(among, self.clustering.squares[place], among)
        else:
            squares = sizes if self.squares is None else _total(self.squares[place], among)
        return np.nan_to_num(divide(sizes**2.0, squares))

    def binomial(self, grouping: int | None, rate: Rate, fill: Fill = 0) -> tuple[Tally, Tally]:
        """The `effective` hits and rows of each of a grouping's groups, at the decision."""
        return self.effective((-1, 0, self.lines(grouping)), *rate.masks(fill))

    def effective(self, place: Place, hit: Bools, among: Bools) -> tuple[Tally, Tally]:
        """The hits and the rows of some rates, as a confidence bound must take them.

        Under weights or units these are Korn and Graubard's effective numbers: the same rate, on
        as many rows as give its variance, and never more than Kish's count of the rows.
        """
        hits, sizes = _total(self.cells[place], hit), _total(self.cells[place], among)
        if self.squares is None and not self.clustering:
            return hits, sizes
        squares = (self.cells if self.squares is None else self.squares)[place]
        rate = divide(hits, sizes)
        residuals = hit - np.nan_to_num(rate)[..., None, None] * among
        # The variance, in units of that of one row: the rate's own is this over `sizes` squared.
        spread = divide(_total(squares, residuals**2), rate * (1 - rate))
        spread = np.fmax(spread, _total(squares, among))
        if self.clustering:
            rows = np.nan_to_num(divide(sizes**2.0, _total(squares, among)))
            sums = Clustering(*(values[place] for values in self.clustering))
            spread = np.fmax(spread, _clustered(sums, hit, among, rate, sizes, rows))
        effective = np.nan_to_num(divide(sizes**2.0, spread))
        return np.nan_to_num(rate) * effective, effective

    def to_json(self) -> dict[str, Any]:
        # The third outcome is written only where some row has it.
        outcomes = 3 if self.cells[..., NO_OUTCOME, :].any() else 2
        stored: dict[str, Any] = {
            "overall": self.overall[:outcomes].tolist(),
            "tables": [table[:, :outcomes].tolist() for table in self.tables],
        }
        if self.references:
            stored["references"] = list(self.references)
        if not self.worst_case:
            stored["unlabelled"] = "ignore"
        if self.strata or self.cuts > 1:
            stored |= {"strata": list(self.strata), "cells": self.cells.tolist()}
        if self.plain is not None and self.squares is not None:
            parts = (replace(self.unweighted, cells=cells) for cells in (self.plain, self.squares))
            stored["weighting"] = [part.to_json() for part in parts]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Counts:
        counts = cls.of(stored["overall"], stored["tables"], tuple(stored.get("references", ())))
        weighting = [cls.from_json(part).cells for part in stored.get("weighting", ())]
        return replace(
            counts,
            cells=np.array(stored.get("cells", counts.cells)),
            strata=tuple(stored.get("strata", ())),
            worst_case=stored.get("unlabelled") != "ignore",
            plain=weighting[0] if weighting else None,
            squares=weighting[1] if weighting else None,
        )

    def _map(self, change: Callable[[Any], Any]) -> Counts:
        """Apply a change to every array of sums."""
        return replace(
            self,
            cells=change(self.cells),
            plain=None if self.plain is None else change(self.plain),
            squares=None if self.squares is None else change(self.squares),
            clustering=self.clustering and Clustering(*map(change, self.clustering)),
        )


def count(outcomes: Ints | Bools, decisions: Bools, groups: Groups) -> Counts:
    """Tabulate every row's decision against its outcome.

    Args:
        outcomes: 1 or True where favourable, 0 where not, and `NO_OUTCOME` where unknown.
        decisions: True where favourable. With tiers, a row of them for each cut-off, the
            strictest first.
        groups: Whom the rows stand for.
    """
    summed = partial(tabulate, outcomes, decisions, groups)
    repeats, weights = groups.repeats, groups.weights
    rows = summed(repeats).astype(np.int64)
    counts = Counts(rows, groups.sizes, groups.references, groups.stratum_names, groups.worst_case)
    if weights is not None:
        mass = weights if repeats is None else repeats * weights
        counts = replace(counts, cells=summed(mass), plain=rows, squares=summed(mass * weights))
    if groups.units is None:
        return counts
    return replace(
        counts, clustering=_clustering(_cells(outcomes, decisions), groups, rows.shape[:3])
    )


def tabulate(
    outcomes: Ints | Bools, decisions: Bools, groups: Groups, amounts: Tally | None
) -> Tally:
    """Sums of an amount for each row, or for each cut-off and row, laid out as `Counts.cells`."""
    by_cut = _cells(outcomes, decisions)
    shape = (len(by_cut), 1 + len(groups.stratum_names), 1 + sum(groups.sizes), 3, 2)
    size = _CELLS * (1 + shape[1] * shape[2])  # the first six collect the rows that have no slot
    amounts_by_cut = (
        [None] * len(by_cut) if amounts is None else np.broadcast_to(amounts, by_cut.shape)
    )
    sums = [
        sum(np.bincount(_CELLS * (slots + 1) + cell, amount, size) for slots in groups.slots)
        for cell, amount in zip(by_cut, amounts_by_cut, strict=True)
    ]
    return np.array(sums)[:, _CELLS:].reshape(shape)


def _cells(outcomes: Ints | Bools, decisions: Bools) -> Ints:
    """Each row's position in the flattened [outcome, decision] table, for each cut-off."""
    return np.asarray(2 * outcomes.astype(np.intp) + np.atleast_2d(decisions))


def _clustering(by_cut: Ints, groups: Groups, shape: tuple[int, ...]) -> Clustering:
    """Gather the sums over units that a cluster-robust variance needs."""
    places = (shape[0], shape[1] * shape[2])
    squares, others = np.zeros((2, *places, _CELLS, _CELLS))
    rest, fourth = np.zeros((*places, _CELLS)), np.zeros(places)
    for cut, cell in enumerate(by_cut):
        for rows, piece, unit, slots, starts in groups.shared:
            weights = None if groups.weights is None else groups.weights[rows]
            pieces, wholes = (
                np.bincount(_CELLS * key + cell[rows], weights, _CELLS * len(unit))
                .reshape(-1, _CELLS)
                .astype(float)
                for key in (piece, unit[piece])
            )
            for slot, start, end in zip(slots, starts, starts[1:], strict=False):
                in_slot = pieces[start:end]
                squares[cut, slot] = in_slot.T @ in_slot
                others[cut, slot] = in_slot.T @ (wholes[unit[start:end]] - in_slot)
                rest[cut, slot] = in_slot.sum(axis=0)
                fourth[cut, slot] = (in_slot.sum(axis=1) ** 4).sum()
            for stratum in np.unique(slots // shape[2]):
                peers = slots[slots // shape[2] == stratum]
                rest[cut, peers] = rest[cut, peers].sum(axis=0) - rest[cut, peers]
    parts = (squares, others, rest, fourth)
    return Clustering(*(part.reshape(*shape, *part.shape[2:]) for part in parts))


def _clustered(
    sums: Clustering, hit: Bools, among: Bools, rate: Floats, sizes: Tally, rows: Floats
) -> Floats:
    """The variance of rates that are linearised by unit, on the scale of `Counts.effective`."""
    from scipy.special import stdtrit

    def residuals(rates: Floats) -> Floats:
        return np.asarray(hit - np.nan_to_num(rates)[..., None, None] * among)

    errors, per_row = residuals(rate), rate * (1 - rate)
    worst = _form(among, sums.squares, among)  # were each unit's rows to agree perfectly
    measured = np.nan_to_num(divide(_form(errors, sums.squares, errors), per_row))
    # Satterthwaite's count of the units that the variance rests on, which a few large ones rule.
    units = np.nan_to_num(divide(sums.squares.sum(axis=(-2, -1)) ** 2, sums.fourth))
    units = np.clip(units, 2, np.maximum(rows, 2))
    # One more unit, whose rows agree, keeps a rate with few hits from looking precise.
    seen = units * np.nan_to_num(np.minimum(rate, 1 - rate))
    spread = (seen * measured * units / (units - 1) + worst) / (seen + 1)
    spread *= (stdtrit(units - 1, _LEVEL) / stdtrit(np.maximum(rows, 2) - 1, _LEVEL)) ** 2

    # Where groups share units and move against each other, their gap varies more than they do.
    rest = sums.rest.reshape(*sums.rest.shape[:-1], 3, 2)
    peers = _total(rest, among)
    between = _form(errors, sums.others, residuals(divide(_total(rest, hit), peers)))
    against = np.nan_to_num(divide(-between * sizes, peers * per_row)).clip(min=0)
    return np.asarray(np.minimum(spread, worst) + against)


def _total(cells: Tally, mask: Tally) -> Tally:
    """Sum the [outcome, decision] cells that the mask picks."""
    return np.asarray((cells * mask).sum(axis=(-2, -1)))


def _form(left: Tally, matrix: Floats, right: Tally) -> Floats:
    """The quadratic form `left @ matrix @ right`, over the six [outcome, decision] cells."""
    left, right = (side.reshape(*side.shape[:-2], _CELLS) for side in (left, right))
    return np.asarray(np.einsum("...i,...ij,...j->...", left, matrix, right))
