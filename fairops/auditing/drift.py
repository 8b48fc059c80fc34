"""How far new rows have moved from those that a model was tested on, and in which group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..evidence.figures import defined
from ..fairness.groups import Groups
from ..fairness.rates import Floats
from ..model.encoder import MIN_ROWS
from .stability import Distribution, Observed, Spread, Tally, stability_terms

# These limits are conventions.
FALSE_ALARMS = 0.01  # the chance that like rows have any column named
LEAST_MOVED = 0.05  # on very many rows, fewer people changing bins is real but of no account
LEAST_FACTOR = 2  # unless a bin's share changes by this factor, as a rare flag's can


@dataclass(frozen=True)
class Drift:
    """A column that has drifted, with the bin that adds most to its index.

    Attributes:
        grouping: With `group`, where it drifted; None if the groups shifted alike.
        share: The bin, in words that complete "the share ...".
        before: The bin's share when the model was tuned; NaN if that was of under ten people.
        after: Its share now, likewise.
        index: The population stability index, among those people.
    """

    column: str
    grouping: str | None
    group: str | None
    share: str
    before: float
    after: float
    index: float

    def in_words(self) -> str:
        among = f"where {self.grouping} is {self.group}, " if self.grouping else ""
        verb = "rose" if math.isnan(self.before) or self.after > self.before else "fell"
        before, after = (
            f"under {MIN_ROWS} people" if math.isnan(share) else f"{share:.1%}"
            for share in (self.before, self.after)
        )
        return f"{among}the share {self.share} {verb} from {before} to {after}"

    def to_json(self) -> dict[str, Any]:
        figures = {"before": defined(self.before), "after": defined(self.after)}
        return vars(self) | figures | {"explanation": f"{self.column}: {self.in_words()}."}


class Band(NamedTuple):
    """A band of score, and its share of people. That of under ten is NaN."""

    words: str
    before: float
    after: float


@dataclass(frozen=True)
class Stability:
    """The population stability index of the score and of each column, and what has drifted.

    An index is NaN where either side has too few rows, or the run kept nothing to compare with.
    """

    score: float
    bands: tuple[Band, ...]
    columns: dict[str, float]  # the largest first
    drift: tuple[Drift, ...]  # likewise

    @classmethod
    def of(cls, distributions: Sequence[Distribution], people: Observed) -> Stability:
        """Compare the people with each distribution that was stored when the model was tuned."""
        compared = [(stored, _shifts(stored, people)) for stored in distributions]
        level = FALSE_ALARMS / max(sum(len(shifts) for _, shifts in compared), 1)
        score = math.nan
        bands: list[Band] = []
        columns: dict[str, float] = {}
        drift: dict[str, Drift] = {}
        for distribution, shifts in compared:
            name = distribution.name
            everyone = next((shift for shift in shifts if shift.then.grouping is None), None)
            if distribution.subject == "score":
                if everyone:
                    score, before = everyone.index, everyone.then.shares
                    bands = list(map(Band, distribution.words, before, everyone.now.shown.tolist()))
                continue
            if distribution.subject == "column":
                index = everyone.index if everyone else math.nan
                # A card may bin one column twice, as categories and by range of codes.
                columns[name] = float(np.fmax(columns.get(name, math.nan), index))
            if shift := _shift_to_report(shifts, level):
                drift.setdefault(name, shift.as_drift(distribution, people.groups))
        return cls(
            score=score,
            bands=tuple(bands),
            columns=dict(sorted(columns.items(), key=lambda item: -np.nan_to_num(item[1]))),
            drift=tuple(sorted(drift.values(), key=lambda column: -column.index)),
        )

    def to_json(self) -> dict[str, Any]:
        columns = {column: defined(index) for column, index in self.columns.items()}
        return {"score": defined(self.score), "columns": columns}


class _Shift:
    """One distribution, then and now, among everyone or in one group."""

    def __init__(self, then: Spread, now: Tally) -> None:
        self.then, self.now = then, now
        before = then.beside(now.shares)
        terms = stability_terms(before, now.shares, now.rows)
        self.index, self._furthest = float(terms.sum()), int(terms.argmax())
        # Whether it has drifted is judged on the part of the shift that the slack leaves over.
        moved = _moved(before, now.shares)
        excused = min(then.slack / moved, 1) if moved else 0
        self._before = before + excused * (now.shares - before)

    @property
    def chance(self) -> float:
        """The chance of so large a shift, if the rows were drawn as before.

        The index times the rows is chi-squared only if every bin is well filled. Freeman and
        Tukey's form of it, in roots of counts with Anscombe's 3/8, holds for a rare bin too.
        """
        rows = 1 / (1 / self.then.rows + 1 / self.now.rows)
        before, after = (
            np.sqrt(rows * shares + 3 / 8) for shares in (self._before, self.now.shares)
        )
        freedom = max(np.count_nonzero(before != after) - 1, 1)
        return float(chdtrc(freedom, 4 * ((after - before) ** 2).sum()))

    @property
    def is_large(self) -> bool:
        low, high = sorted(shares[self._furthest] for shares in (self._before, self.now.shares))
        return bool(
            _moved(self._before, self.now.shares) >= LEAST_MOVED or high >= LEAST_FACTOR * low
        )

    def as_drift(self, distribution: Distribution, groups: Groups) -> Drift:
        grouping, group, number = self.then.grouping, self.then.group, self._furthest
        names: tuple[str | None, str | None] = None, None
        if grouping is not None and group is not None:
            names = groups.groupings[grouping], groups.names[grouping][group]
        shares = self.then.shares[number], float(self.now.shown[number])
        return Drift(distribution.name, *names, distribution.words[number], *shares, self.index)


def _moved(before: Floats, after: Floats) -> float:
    """The least share of people who would have to change bins."""
    return float(np.abs(after - before).sum() / 2)


def _shifts(distribution: Distribution, people: Observed) -> list[_Shift]:
    """The distribution's shift among everyone and in each group, wherever there are enough rows."""
    bins, groups = distribution.bins_of(people), people.groups
    shifts = []
    for then in distribution.spreads:
        among = np.ones(len(bins), bool)
        if then.grouping is not None:
            among = groups.codes[:, then.grouping] == then.group
        if now := Tally.of(bins, len(distribution.words), groups, among):
            shifts.append(_Shift(then, now))
    return shifts


def _shift_to_report(shifts: list[_Shift], level: float) -> _Shift | None:
    """The shift that says most, if any is large and beyond chance."""
    drifted = [shift for shift in shifts if shift.is_large and shift.chance < level]
    everyone = next((shift for shift in drifted if shift.then.grouping is None), None)
    furthest = max(drifted, key=lambda shift: shift.index, default=None)
    if everyone is None or furthest is None:
        return furthest
    # A group is singled out only if another moved under half as far. An index is a square.
    peers = [shift for shift in shifts if shift.then.grouping == furthest.then.grouping]
    return furthest if any(peer.index < furthest.index / 4 for peer in peers) else everyone
