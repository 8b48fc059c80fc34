"""What the adjustment may do with each column.

Fairness may weaken what a column says of the outcome. It never reverses that, and never makes a
column count that says nothing. So a column is one of four kinds:

- *silent*, if it says nothing clear of the outcome. It takes no part.
- *ordered*: an amount, or a choice of two. Its bins keep their order, and may only move closer.
- *listed*: a longer list of categories. It has no order to keep, but may move only within a reach.
- *free*, if the user says so.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..fairness.rates import Floats
from ..learners.features import Features
from ..learners.newton import Basis, LogLoss, minimise
from ..methods.sample import Sample, known_outcomes
from ..model.card import Binning, Card
from ..model.encoder import Matrix
from ..model.rules import Inputs, Rule
from ..model.summaries import count_people

_CLEAR = 2.5  # standard errors of a column's part in the score, out of fold
# On many more rows than these even a trace is clear, and a trace must not be made to count.
_ENOUGH_PEOPLE = 20_000
_PROBED_ROWS = 40  # of each fold
# How far a listed column's bin may move, in spans of its plain values. It stops a column that says
# little from counting for much. Half of it cost up to 0.5 point on the benchmark's jobs.
_REACH = 3.0
_VISIBLE = 0.15  # of log-odds, or four points: a smaller reversal is within a fit's own noise


@dataclass(frozen=True)
class Bounds:
    """The positions in the matrix of each kind of column. Any other is silent."""

    ordered: frozenset[int] = frozenset()
    listed: frozenset[int] = frozenset()
    free: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls, cards: Sequence[Card], held_out: Sequence[Sample], free: Collection[str] = ()
    ) -> Bounds:
        """From each fold's plain card, and the rows that it did not train on."""
        features = held_out[0].features
        speaking = _speaking(cards, held_out)
        ordered, listed, freed = set(), set(), set()
        for column, positions in positions_by_column(features).items():
            if column in free:
                freed.update(positions)
            elif column in speaking and _is_long_list(features, positions[0]):
                listed.update(positions)
            elif column in speaking:
                ordered.update(positions)
        return cls(frozenset(ordered), frozenset(listed), frozenset(freed))

    @property
    def open(self) -> frozenset[int]:
        """The positions whose bins need keep no order."""
        return self.listed | self.free

    def reach(self, column: Binning, values: Floats) -> float:
        """How far a bin of an open column may move from these, its plain values."""
        return np.inf if column.positions[0] in self.free else _REACH * float(np.ptp(values))

    def freeing(self, positions: Collection[int]) -> Bounds:
        """These bounds, with the columns at `positions` made free."""
        freed = frozenset(positions)
        return Bounds(self.ordered - freed, self.listed - freed, self.free | freed)

    def confine(self, sample: Sample, plain: Card | None) -> Sample:
        """The rows as a method that leans by itself may see them: without the silent columns.

        With the `plain` card, an ordered column that only rises or only falls on it has that
        direction too.
        """
        features = sample.features
        silent = set(range(len(features.levels))) - self.ordered - self.open
        directions = list(features.directions or [0] * len(features.levels))
        for column, values in columns_of(plain) if plain else ():
            if column.amount in self.ordered and not directions[column.amount]:
                steps = np.diff(values[: column.ranges])
                directions[column.amount] = int((steps > 0).any()) - int((steps < 0).any())
        features = replace(features, directions=tuple(directions)).without(silent)
        return replace(sample, features=features, everyone=None)

    def is_broken(
        self, plain: Sequence[Rule], leaning: Sequence[Rule], samples: Sequence[Sample], card: Card
    ) -> bool:
        """Whether `leaning` rules, beside `plain` ones, leave the bounds on the `card`'s bins.

        Each sequence has an entry for each fold. The `samples` are the rules' training rows.
        """
        directed = samples[0].features.directed
        for column, values in columns_of(card):
            is_held = column.amount in directed and column.size == column.ranges
            if is_held or column.positions[0] not in self.ordered | self.listed:
                continue
            effects = [
                _effects([plain_rule, leaning_rule], rows.features.matrix, column)
                for plain_rule, leaning_rule, rows in zip(plain, leaning, samples, strict=True)
            ]
            plain_effects, leaning_effects = np.mean(effects, axis=0)
            # By [bin, bin], how much better the first does than the second.
            before = np.subtract.outer(plain_effects, plain_effects)
            after = np.subtract.outer(leaning_effects, leaning_effects)
            if column.positions[0] in self.ordered:
                excess = (after - before.clip(min=0))[np.less.outer(values, values)]
            else:
                excess = after - before - 2 * self.reach(column, values)
            if (excess > _VISIBLE).any():
                return True
        return False


def columns_of(card: Card) -> list[tuple[Binning, Floats]]:
    """Each column's bins, and their values."""
    values = (card.values[span] for span in card.bins.spans)
    return list(zip(card.bins.columns, values, strict=True))


def positions_by_column(features: Features) -> dict[Hashable, list[int]]:
    """The positions that each of the user's columns has. Without an encoder, each is a column."""
    positions: dict[Hashable, list[int]] = {}
    for position in range(len(features.levels)):
        column = features.encoder.features[position].column if features.encoder else position
        positions.setdefault(column, []).append(position)
    return positions


def _is_long_list(features: Features, position: int) -> bool:
    categories = features.levels[position] - 1  # one code stands for the rare ones
    if features.encoder and None in features.encoder.features[position].categories:
        categories -= 1
    return categories > 2


def _speaking(cards: Sequence[Card], held_out: Sequence[Sample]) -> set[Hashable]:
    """The columns whose points clearly tell the outcome of other rows, beside the other columns'.

    This is Wald's test in a logistic regression on each column's points, out of fold. Cuts and
    groups of categories that followed noise tell nothing there.
    """
    columns = positions_by_column(held_out[0].features)
    known, labels, weights = known_outcomes(held_out)
    points = np.vstack(
        [
            _points_by_column(card, rows.features, list(columns.values()))
            for card, rows in zip(cards, held_out, strict=True)
        ]
    )[known]
    read = np.flatnonzero(points.any(axis=0))
    loss = LogLoss(Basis.with_intercept(points[:, read]), labels, weights, penalty=0.1)
    slopes = minimise(loss)
    root = loss.root(loss.basis.scores(slopes))
    people = sum(count_people(rows.is_labelled, rows.features.people) for rows in held_out)
    effective = min(people / np.mean(weights**2), _ENOUGH_PEOPLE)
    errors = np.sqrt(np.linalg.inv(root @ root.T).diagonal() / effective)
    is_clear = (slopes > _CLEAR * errors)[:-1]
    names = list(columns)
    return {names[number] for number in read[is_clear]}


def _points_by_column(card: Card, features: Features, columns: Sequence[list[int]]) -> Floats:
    """By row and column, with a mean of 0, since each fold's card has a base of its own."""
    points = np.zeros((len(features), len(columns)))
    for binning, values in columns_of(card):
        number = next(n for n, positions in enumerate(columns) if binning.positions[0] in positions)
        points[:, number] += values[binning.of(features.matrix)]
    return np.asarray(points - points.mean(axis=0))


def _effects(rules: Sequence[Rule], matrix: Matrix, column: Binning) -> Floats:
    """By rule and bin, the mean margin of the same few rows when they are given that bin's values.

    It is NaN for a bin that has no row.
    """
    bins, rng = column.of(matrix), np.random.default_rng(0)
    probed = matrix[rng.integers(len(matrix), size=_PROBED_ROWS)]
    present = np.unique(bins)
    altered = np.tile(probed, (len(present), 1, 1))
    for rows, number in zip(altered, present, strict=True):
        donors = rng.choice(np.flatnonzero(bins == number), _PROBED_ROWS)
        rows[:, column.positions] = matrix[donors][:, column.positions]
    inputs, effects = Inputs(np.concatenate(altered)), np.full((len(rules), column.size), np.nan)
    effects[:, present] = [rule.margin(inputs).reshape(len(present), -1).mean(1) for rule in rules]
    return effects
