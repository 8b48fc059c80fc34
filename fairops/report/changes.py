"""What fairness changed: each column's points, and the kinds of people who gain and lose."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.stats import iqr

from ..auditing.bins import even_bins, unfilled
from ..auditing.outcomes import as_grouping
from ..auditing.shared import encoded, once
from ..evidence.figures import Figures
from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.rates import SELECTION, TRUE_POSITIVE, Bools, Rate
from ..model.encoder import Encoder
from ..model.points_table import Row
from ..model.rules import Inputs
from ..population.dataset import Dataset
from ..selection.findings import Findings
from . import wording
from .groups import NOTABLE, RunFigures

_RANGES = 5  # a number is cut into fifths, by convention
_SHOWN = 5  # of those who gain, and of those who lose
# The largest of many changes is mostly luck, unless each is of many people.
# Both floors are conventions.
_LEAST_SHARE = 0.02
_LEAST_ROWS = 100


class Kind(NamedTuple):
    """The people in one bin of a column. Each pair of rates is with no limit, and then with it."""

    column: str
    bin: str
    rows: int
    favoured: tuple[float, float]
    true_positive: tuple[float, float]

    @property
    def change(self) -> float:
        """In percentage points."""
        return wording.points(self.favoured[1], self.favoured[0])


class Effect(NamedTuple):
    """How many points a column's best bin has over its worst, before the adjustment and after."""

    column: str
    before: int
    after: int


class Move(NamedTuple):
    """How far the adjustment moved a bin, in points, against the average person."""

    row: Row
    points: int


class _Division(NamedTuple):
    """The held-out rows, divided by the bins of one column. `words` names each bin."""

    column: str
    words: tuple[str, ...]
    groups: Groups


class Changes:
    """How the model differs from one with no limit, on the held-out rows."""

    def __init__(self, findings: Findings, figures: RunFigures, dataset: Dataset) -> None:
        self._findings, self._figures, self._dataset = findings, figures, dataset

    @cached_property
    def changed(self) -> float:
        """The share of decisions that differ."""
        held = self._findings.held_out
        differs = held.decisions != held.unconstrained_decisions
        everyone = as_grouping(np.zeros(len(differs), np.intp), 1, held.rows.groups)
        return Figures(count(np.zeros_like(differs), differs, everyone)).overall(SELECTION)

    @property
    def outweighs_score(self) -> bool:
        """Whether the points that adjust a score vary more among people than the score's own do."""
        model = self._findings.model
        if not (model.card and model.card.score):
            return False
        inputs = Inputs(encoded(self._findings.held_out.rows, model.encoder))
        added, given = model.card.by_column(inputs).sum(axis=0), model.card.score.of(inputs.matrix)
        return bool(iqr(added) > iqr(given))

    @cached_property
    def effects(self) -> list[Effect]:
        """Each column's effect, in the stratum where it is largest. The largest comes first."""
        by_column = defaultdict(list)
        for row, moved in self._moves:
            by_column[row.column, row.stratum].append((row.points - moved, row.points))
        effects = []
        for (column, _), points in by_column.items():
            before, after = np.ptp(points, axis=0).tolist()
            effects.append(Effect(column, before, after))
        effects.sort(key=lambda effect: (-abs(effect.after - effect.before), -effect.after))
        largest: dict[str, Effect] = {}
        for effect in effects:
            largest.setdefault(effect.column, effect)
        return [effect for effect in largest.values() if effect.before or effect.after]

    @cached_property
    def moves(self) -> list[Move]:
        """The bins that the adjustment moved, the furthest first."""
        moved = [move for move in self._moves if move.points]
        return sorted(moved, key=lambda move: -abs(move.points))

    @property
    def _moves(self) -> list[Move]:
        table = self._findings.adjustment
        return [
            Move(row, row.points - row.plain_points)
            for row in (table.rows if table else ())
            if row.column and row.plain_points is not None
        ]

    @cached_property
    def losses(self) -> list[Kind]:
        """Each column's largest loss, the largest first."""
        return self._largest(-1, [])

    @cached_property
    def gains(self) -> list[Kind]:
        """Each column's largest gain, the largest first.

        Where everyone's rates are withheld, a column that has a loss shows no gain: its two bins
        could add up to those rates.
        """
        sides = filter(None, [self._figures.model, self._figures.baseline])
        totals = [side.rate(rate) for side in sides for rate in (SELECTION, TRUE_POSITIVE)]
        return self._largest(1, self.losses if np.isnan(totals).any() else [])

    def _largest(self, direction: int, taken: list[Kind]) -> list[Kind]:
        """The kinds who gain (1) or lose (-1) most, one to a column, and none of `taken`'s."""
        largest: dict[str, Kind] = {}
        for kind in sorted(self._kinds, key=lambda kind: -direction * kind.change):
            if direction * kind.change >= NOTABLE:
                largest.setdefault(kind.column, kind)
        for kind in taken:
            largest.pop(kind.column, None)
        return list(largest.values())[:_SHOWN]

    @cached_property
    def _kinds(self) -> list[Kind]:
        """Every bin and protected group that holds enough people, and leaves enough outside it."""
        model, baseline = self._figures.model, self._figures.baseline
        if baseline is None:
            return []
        rows = self._findings.held_out.rows
        divisions = once(rows, "divisions", self._divisions)

        def by_division(decisions: Bools) -> list[Figures]:
            counts = (count(rows.outcomes, decisions, division.groups) for division in divisions)
            return list(map(Figures, counts))

        key = ("divided", baseline.decisions.tobytes())
        before = once(rows, key, lambda: by_division(baseline.decisions))
        after = by_division(self._findings.held_out.decisions)
        kinds: list[Kind] = []
        for division, old, new in zip(divisions, before, after, strict=True):
            kinds += _kinds_in(division.column, division.words, 0, old, new)
        first_protected = len(rows.groups.groupings)
        for position, grouping in enumerate(rows.protected.groupings):
            kinds += _kinds_in(
                grouping,
                rows.protected.names[position],
                first_protected + position,
                baseline.with_protected,
                model.with_protected,
            )
        least = max(_LEAST_SHARE * len(rows), _LEAST_ROWS)
        return [kind for kind in kinds if least <= kind.rows <= len(rows) - least]

    def _divisions(self) -> list[_Division]:
        """A division by each column that the model might have read, whether or not it does."""
        rows, schema = self._findings.held_out.rows, self._dataset.schema
        encoder = Encoder.fit(schema.features, rows.typed, rows.people)
        reader = unfilled(replace(self._findings.model, schema=schema, encoder=encoder))
        matrix = encoded(rows, reader.encoder)
        return [
            _Division(column, words, as_grouping(binning.of(matrix), binning.size, rows.groups))
            for column, binning, words in even_bins(reader, matrix, _RANGES)
        ]


def _kinds_in(
    column: str, names: tuple[str, ...], grouping: int, old: Figures, new: Figures
) -> Iterator[Kind]:
    """A kind for each group of one grouping, unless its change is withheld."""

    def old_and_new(rate: Rate) -> Iterator[tuple[float, float]]:
        before, after = old.rates(rate, grouping), new.rates(rate, grouping)
        return zip(before.tolist(), after.tolist(), strict=True)

    sizes = new.rows(SELECTION, grouping).tolist()
    groups = zip(names, sizes, old_and_new(SELECTION), old_and_new(TRUE_POSITIVE), strict=True)
    for name, size, favoured, true_positive in groups:
        kind = Kind(column, name, size, favoured, true_positive)
        if not math.isnan(kind.change):
            yield kind
