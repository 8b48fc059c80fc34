"""Which figures are withheld: rates of under ten people, and what would give them back.

This is cell suppression, as statistical offices do it. A *cell* is the people of one stratum, group
and outcome, or a total of such cells. Each total is the sum of its parts, so one withheld cell
could be found by subtraction. More are withheld until no sum gives one back.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from ..fairness.constraints import Constraints
from ..fairness.counts import Counts
from ..fairness.gaps import gaps_by_section
from ..fairness.limits import Limit
from ..fairness.rates import (
    NO_OUTCOME,
    PRECISION,
    SELECTION,
    Bools,
    Floats,
    Ints,
    Rate,
    Tally,
    divide,
)
from ..model.encoder import MIN_ROWS

_ANY_OUTCOME = 3  # after the two outcomes and `NO_OUTCOME`, on a cell's last axis
_OUTCOME_MASKS = np.vstack([np.eye(3), np.ones(3)]).astype(bool)[:, :, None].repeat(2, axis=2)

# What it costs the reader to lose a cell.
_NEVER_SHOWN, _SHOWN, _LIMITED, _WORST_PAIR = range(4)


@dataclass(frozen=True, eq=False)
class Withholding:
    """The cells of one table of counts that may not be read.

    Cells are indexed [stratum, line, outcome], as in `Counts.cells`. The people in no stratum
    follow the strata, and those in no group of each grouping follow the lines.

    Attributes:
        hides_mistakes: Whether the accuracy, and any other count of mistakes, is withheld too.
    """

    counts: Counts
    withheld: Bools
    is_few_people: Bools  # by [stratum, line], whatever their outcome
    hides_mistakes: bool = False

    @classmethod
    def of(cls, counts: Counts, limits: Sequence[Limit], limited: Counts) -> Withholding:
        """`limited` is `counts` with only the groupings that the limits hold for."""
        people = np.stack([_people(counts, mask)[-1] for mask in _OUTCOME_MASKS], axis=-1)
        is_few_people = _is_few(people[..., _ANY_OUTCOME])
        # To treat one of their cells as empty would tell that a few all have the other outcome.
        people[is_few_people, :NO_OUTCOME] = people[is_few_people, :NO_OUTCOME].clip(min=1)
        is_few = _is_few(people)
        is_few[..., NO_OUTCOME] = False  # no rate is of those with no outcome alone
        is_few[_near_copies(counts)] = True
        # Other rates of a line would give back the outcomes of its few approved people.
        few_approved = _is_few(_people(counts, PRECISION.masks()[1]))
        is_few[0, :, :NO_OUTCOME] |= few_approved[-1, 0, :, None]
        limited_rates = {rate for limit in limits for rate in limit.rates}
        if any(rate.among.decision is not None for rate in limited_rates):
            is_few[..., :NO_OUTCOME] |= np.asarray(few_approved.any(axis=0))[..., None]
        is_few &= people > 0
        if not is_few.any():
            return cls(counts, is_few, is_few_people)

        costs = _costs(people.shape, counts, limits, limited)
        withheld = _with_complements(is_few, people, costs, list(_sums(people, counts)))
        hides_mistakes = False
        if withheld[0, 0, :NO_OUTCOME].any():
            # With the groups' whole tables, the number of mistakes would give those cells back.
            # So it is shown only in place of the rates that no limit reads.
            is_read = np.zeros(people.shape[-1], bool)
            for rate in limited_rates or [SELECTION]:
                is_read[_outcomes_in(rate)] = True
            hides_mistakes = bool(is_few[0, 0].any() or is_read.sum() > 1)
            if not hides_mistakes:
                withheld[..., ~is_read] = True
        return cls(counts, withheld, is_few_people, hides_mistakes)

    def is_few(self, rate: Rate) -> Bools:
        """By [cut-off, stratum, line]: whether the rate is of under ten people."""
        return _is_few(_people(self.counts, rate.masks()[1]))

    def hides(self, rate: Rate) -> Bools:
        """By [cut-off, stratum, line]: whether the rate is withheld."""
        return np.asarray(self.is_few(rate) | self.withheld[..., _outcomes_in(rate)].any(axis=-1))

    @cached_property
    def has_few_blanks(self) -> Bools:
        """By [stratum, line]: whether some rows have no outcome, but under ten people's."""
        return _is_few(self._blanks[..., 0])

    @cached_property
    def hides_blanks(self) -> Bools:
        """By [stratum, line]: whether the decisions on the rows with no outcome are withheld.

        A range would tell them. They are if they are few, or would give such a few back.
        """
        people, is_few = self._blanks, self.has_few_blanks[..., None]
        if is_few.any():
            sums = [cells for cells in _sums(people, self.counts) if len(cells) > 1]
            is_few = _with_complements(is_few, people, np.full(people.shape, _SHOWN), sums)
        return np.asarray(is_few[..., 0] | self.withheld[..., NO_OUTCOME])

    @cached_property
    def _blanks(self) -> Floats:
        return _people(self.counts, _OUTCOME_MASKS[NO_OUTCOME])[-1, ..., None]


def has_small_cell(counts: Counts) -> bool:
    """Whether the counts themselves, or their differences, hold any number of under ten people."""
    cells = counts.unweighted.cells
    between_tiers = np.diff(cells[..., 1], axis=0)
    sizes = [_with_rests(cells, counts), _with_rests(between_tiers, counts)]
    sizes += [_people(counts, mask) for mask in _OUTCOME_MASKS]
    return any(_is_few(size).any() for size in sizes) or bool(_near_copies(counts).any())


def _outcomes_in(rate: Rate) -> list[int]:
    """The cells of a line that a rate is read from."""
    if not rate.needs_outcomes:
        return [_ANY_OUTCOME]
    return [0, 1] if rate.among.outcome is None else [rate.among.outcome]


def _is_few(people: Tally) -> Bools:
    # With weights and units a number of people is a float.
    return np.asarray((people > 1e-6) & (people < MIN_ROWS - 1e-6))


def _with_rests(table: Tally, counts: Counts) -> Tally:
    """A table by [cut-off, stratum, line], with the people in no stratum and in no group added."""
    if counts.strata:
        rest = table[:, :1] - table[:, 1:].sum(axis=1, keepdims=True)
        table = np.concatenate([table, rest], axis=1)
    rests = [
        table[:, :, :1] - table[:, :, counts.lines(grouping)].sum(axis=2, keepdims=True)
        for grouping in range(len(counts.sizes))
    ]
    return np.concatenate([table, *rests], axis=2)


def _people(counts: Counts, among: Bools) -> Floats:
    """At least so many people are in each place. Kish's count is never above that of the units."""
    rows = _with_rests((counts.unweighted.cells * among).sum(axis=(-2, -1)), counts)
    if not counts.clustering:
        return rows.astype(float)
    inside = among.ravel().astype(float)
    squares, shared = (sums @ inside @ inside for sums in counts.clustering[:2])
    shared[:, :, 0] = 0
    squares, shared = _with_rests(squares, counts), _with_rests(shared, counts)
    # A unit that spans two groups is no part of the rest.
    lines = counts.cells.shape[2]
    squares[:, :, lines:] += shared[:, :, lines:]
    weight = _with_rests((counts.cells * among).sum(axis=(-2, -1)), counts)
    kish = np.nan_to_num(divide(weight**2.0, squares))
    return np.clip(kish, np.minimum(rows, 1), rows)


def _near_copies(counts: Counts) -> Bools:
    """By [stratum, line]: a group that may be one of an earlier grouping, but for a few people."""
    cells = _with_rests(counts.unweighted.cells[-1:], counts)[0]
    is_copy = np.zeros(cells.shape[:2], bool)
    for one, other in permutations(range(len(counts.sizes)), 2):
        larger, smaller = counts.lines(one), counts.lines(other)
        extra = cells[0, larger, None] - cells[0, smaller]
        is_near = _is_few(extra.sum(axis=(2, 3))) & (extra >= 0).all(axis=(2, 3))
        later = larger[is_near.any(axis=1)] if one > other else smaller[is_near.any(axis=0)]
        is_copy[:, later] = True
    return is_copy


def _sums(people: Floats, counts: Counts) -> Iterator[Ints]:
    """Each total with its parts, as positions among the flattened cells. Empty cells are known."""
    # The cells of any outcome come first, so that the outcomes' follow the choice made for them.
    position = np.arange(people.size).reshape(people.shape)[..., ::-1]
    sums: list[Ints] = []
    for grouping in range(len(counts.sizes)):
        lines = [0, *counts.lines(grouping), counts.cells.shape[2] + grouping]
        sums += list(position[:, lines].transpose(2, 0, 1).reshape(-1, len(lines)))
    if counts.strata:
        sums += list(position.T.reshape(-1, len(position)))
    sums += list(position.reshape(-1, position.shape[-1]))
    for cells in sums:
        if len(filled := cells[people.ravel()[cells] > 0]):
            yield filled


def _costs(
    shape: tuple[int, ...], counts: Counts, limits: Sequence[Limit], limited: Counts
) -> Ints:
    """What it costs the reader to lose each cell."""
    costs = np.full(shape, _NEVER_SHOWN)
    strata, lines = counts.cells.shape[1:3]
    costs[:strata, :lines, _ANY_OUTCOME] = costs[0, :lines, :NO_OUTCOME] = _SHOWN
    pairs = Constraints.on(limits, limited)
    for event, line in zip(pairs.events, pairs.lines, strict=True):
        costs[event.stratum, line, _outcomes_in(event.rate)] = _LIMITED
    for limit in limits:
        for gap in gaps_by_section(limit.metric, limited):
            for side in gap.sides:
                costs[gap.section.stratum, side.line, _outcomes_in(gap.rate)] = _WORST_PAIR
    return costs


def _with_complements(is_few: Bools, people: Floats, costs: Ints, sums: Sequence[Ints]) -> Bools:
    """Withhold more cells, until in each sum the withheld ones are several, and of ten people."""
    withheld = is_few.copy()
    is_withheld, sizes = withheld.ravel(), people.ravel()  # `is_withheld` is a view
    sums_of: list[list[Ints]] = [[] for _ in sizes]
    for cells in sums:
        for cell in cells:
            sums_of[cell].append(cells)

    def harm(cell: int) -> tuple[float, ...]:
        stratum, line, _ = np.unravel_index(cell, people.shape)
        cost = costs.ravel()[cell]
        # Each sum that has nothing withheld yet would cost another cell.
        new_sums = sum(not is_withheld[cells].any() for cells in sums_of[cell])
        is_new_line = not withheld[stratum, line].any()
        return max(cost, _SHOWN), is_new_line, new_sums, cost, sizes[cell]

    # Two sums can give back a cell that neither does alone. They cannot once each cell's total over
    # the strata is withheld with it.
    is_shown_by_stratum = (costs[1:] > _NEVER_SHOWN).any(axis=(0, 1))
    is_settled = False
    while not is_settled:
        is_settled = True
        withheld[0] |= withheld[1:].any(axis=0) & is_shown_by_stratum
        for cells in sums:
            hidden, others = cells[is_withheld[cells]], cells[~is_withheld[cells]]
            gives_back = len(hidden) == 1 or _is_few(sizes[hidden].sum())
            if gives_back and len(others):
                is_withheld[min(others, key=harm)] = True
                is_settled = False
    return withheld
