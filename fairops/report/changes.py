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
from ..fairness.rates import SELECTION, TRUE_POSITIVE, Bools
from ..model.encoder import Encoder
from ..model.points_table import Row
from ..model.rules import Inputs
from ..population.dataset import Dataset
from ..selection.findings import Findings
from . import wording
from .groups import NOTABLE, RunFigures

_RANGES = 5
_SHOWN = 5  # of those who gain, and of those who lose
# The largest of many changes is mostly luck, unless each is of many people.
_LEAST_SHARE, _LEAST_ROWS = 0.02, 100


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
    column: str
    words: tuple[str, ...]
    groups: Groups


class Changes:
    """The model against one with no limit, on the held-out rows."""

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
        """Each column's, in the stratum where it changed most. The largest change comes first."""
        by_column = defaultdict(list)
        for row, moved in self._moves:
            by_column[row.column, row.stratum].append((row.points - moved, row.points))
        found = [
            Effect(column, *np.ptp(points, axis=0).tolist())
            for (column, _), points in by_column.items()
        ]
        largest: dict[str, Effect] = {}
        for each in sorted(found, key=lambda each: (-abs(each.after - each.before), -each.after)):
            largest.setdefault(each.column, each)
        return [each for each in largest.values() if each.before or each.after]

    @cached_property
    def moves(self) -> list[Move]:
        """The bins that the adjustment moved, the furthest first."""
        return sorted((m for m in self._moves if m.points), key=lambda move: -abs(move.points))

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
        """Likewise. Where everyone's rates are withheld, no column's two bins add up to them."""
        sides = filter(None, [self._figures.model, self._figures.baseline])
        totals = [side.rate(rate) for side in sides for rate in (SELECTION, TRUE_POSITIVE)]
        return self._largest(1, self.losses if np.isnan(totals).any() else [])

    def _largest(self, direction: int, taken: list[Kind]) -> list[Kind]:
        largest: dict[str, Kind] = {}
        for kind in sorted(self._kinds, key=lambda kind: -direction * kind.change):
            if direction * kind.change >= NOTABLE:
                largest.setdefault(kind.column, kind)
        for kind in taken:
            largest.pop(kind.column, None)
        return list(largest.values())[:_SHOWN]

    @cached_property
    def _kinds(self) -> list[Kind]:
        held, model, baseline = self._findings.held_out, self._figures.model, self._figures.baseline
        if baseline is None:
            return []
        rows, found = held.rows, list[Kind]()
        divisions = once(rows, "divisions", self._divisions)

        def figures(decisions: Bools) -> list[Figures]:
            return [Figures(count(rows.outcomes, decisions, each.groups)) for each in divisions]

        before = baseline.decisions
        old = once(rows, ("divided", before.tobytes()), lambda: figures(before))
        for division, *sides in zip(divisions, old, figures(held.decisions), strict=True):
            found += _kinds_in(division.column, division.words, 0, *sides)
        first, protected = len(rows.groups.groupings), rows.protected
        for position, grouping in enumerate(protected.groupings):
            names, both = protected.names[position], (baseline.with_protected, model.with_protected)
            found += _kinds_in(grouping, names, first + position, *both)
        least = max(_LEAST_SHARE * len(rows), _LEAST_ROWS)
        return [kind for kind in found if least <= kind.rows <= len(rows) - least]

    def _divisions(self) -> list[_Division]:
        """By every column that the model might have read, whether or not it does."""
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
    favoured, true_positive = (
        zip(old.rates(rate, grouping).tolist(), new.rates(rate, grouping).tolist(), strict=True)
        for rate in (SELECTION, TRUE_POSITIVE)
    )
    rows = new.rows(SELECTION, grouping).tolist()
    for name, size, *rates in zip(names, rows, favoured, true_positive, strict=True):
        kind = Kind(column, name, size, *rates)
        if not math.isnan(kind.change):
            yield kind
