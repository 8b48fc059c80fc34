"""Decision rules: how scorers' outputs become a margin, favourable at 0 or more."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .card import POINTS_PER_LOG_ODDS, Bins
from .encoder import Matrix
from .parts import stored_as
from .scorers import Scorer, rowwise, sigmoid

# Stretches a margin between probabilities, which spans about 1, over most of the score's range.
STRETCH = 6.0
_MOST_POINTS = 1e15  # of a score, which whole numbers of 64 bits and doubles both hold


class Inputs:
    """Encoded rows, with their group codes (a column for each grouping) if a rule may read them.

    Remembers each scorer's output, since many candidates share their scorers.
    """

    def __init__(self, matrix: Matrix, groups: NDArray[np.integer[Any]] | None = None) -> None:
        self.matrix = matrix
        self.groups = np.empty((len(matrix), 0), np.int16) if groups is None else groups
        self._outputs: WeakKeyDictionary[Scorer, dict[int | None, Matrix]] = WeakKeyDictionary()
        self.totals: WeakKeyDictionary[Points, NDArray[np.int64]] = WeakKeyDictionary()
        self._draws: dict[tuple[int, ...], Matrix] = {}

    def __len__(self) -> int:
        return len(self.groups)

    def raw(self, scorer: Scorer, label: int | None = None) -> Matrix:
        """The scorer's output; `label` is appended for one that takes it as its last feature."""
        outputs = self._outputs.setdefault(scorer, {})
        if label not in outputs:
            matrix = self.matrix
            if label is not None:
                matrix = np.column_stack([matrix, np.full(len(matrix), float(label))])
            outputs[label] = scorer.raw(matrix)
        return outputs[label]

    def log_odds(self, scorer: Scorer) -> Matrix:
        return self.raw(scorer)[:, 0]

    def draws(self, ignored: tuple[int, ...] = ()) -> Matrix:
        """A number in [0, 1) for each row, from a hash of its features but the `ignored`."""
        if ignored not in self._draws:
            self._draws[ignored] = _hashed(np.delete(self.matrix, ignored, axis=1))
        return self._draws[ignored]


def _hashed(matrix: Matrix) -> Matrix:
    # Adding 0 turns -0.0 into 0.0, and NaN has many bit patterns.
    rows = np.where(np.isnan(matrix), np.inf, matrix + 0.0).astype("<f8")
    digests = b"".join(blake2b(row.tobytes(), digest_size=4).digest() for row in rows)
    return np.frombuffer(digests, "<u4") / 2**32


class Rule:
    """A decision rule, which gives each row a margin. A margin of 0 or more is favourable.

    A rule says whether it reads each row's group, estimates it from the features, or draws lots.
    """

    reads_group = False
    estimates_group = False
    randomised = False

    def margin(self, inputs: Inputs) -> Matrix:
        raise NotImplementedError


@stored_as("threshold", "scorer threshold")
@dataclass(frozen=True, eq=False)
class Threshold(Rule):
    """One scorer against one threshold."""

    scorer: Scorer
    threshold: float = 0.0

    def margin(self, inputs: Inputs) -> Matrix:
        return inputs.log_odds(self.scorer) - self.threshold


@stored_as("curve", "position knots margins")
@dataclass(frozen=True, eq=False)
class Curve(Rule):
    """A margin that follows one column: straight between its `knots`, and flat beyond them."""

    position: int
    knots: Matrix
    margins: Matrix

    def margin(self, inputs: Inputs) -> Matrix:
        return np.asarray(np.interp(inputs.matrix[:, self.position], self.knots, self.margins))


@stored_as("mixture", "members weights threshold")
@dataclass(frozen=True, eq=False)
class Mixture(Rule):
    """The weighted mean of the members' probabilities, against `threshold`."""

    members: tuple[Scorer, ...]
    weights: tuple[float, ...]
    threshold: float = 0.5

    def margin(self, inputs: Inputs) -> Matrix:
        mean = np.zeros(len(inputs))
        for member, weight in zip(self.members, self.weights, strict=True):
            mean += weight * sigmoid(inputs.log_odds(member))
        return STRETCH * (mean - self.threshold)


@stored_as("lottery", "members weights ignored")
@dataclass(frozen=True, eq=False)
class Lottery(Rule):
    """One member for each row, drawn by a hash of its features so that the draw repeats."""

    members: tuple[Scorer, ...]
    weights: tuple[float, ...]
    ignored: tuple[int, ...] = ()  # directed columns: moving one must not draw again
    randomised = True

    def margin(self, inputs: Inputs) -> Matrix:
        draws = inputs.draws(self.ignored)
        drawn = np.searchsorted(np.cumsum(self.weights)[:-1], draws, side="right")
        margins = np.stack([inputs.log_odds(member) for member in self.members])
        return np.asarray(margins[drawn, np.arange(len(drawn))])


class _OfRules(Rule):
    """A rule that is made of other rules, and uses the group if any of them does."""

    members: tuple[Rule, ...]

    @property
    def reads_group(self) -> bool:  # type: ignore[override]
        return any(member.reads_group for member in self.members)

    @property
    def estimates_group(self) -> bool:  # type: ignore[override]
        return any(member.estimates_group for member in self.members)


@stored_as("blend", "members weights threshold")
@dataclass(frozen=True, eq=False)
class Blend(_OfRules):
    """A weighted sum of other rules' margins. With no weight below 0 it keeps their directions."""

    members: tuple[Rule, ...]
    weights: tuple[float, ...]
    threshold: float = 0.0

    def margin(self, inputs: Inputs) -> Matrix:
        total = np.zeros(len(inputs))
        for member, weight in zip(self.members, self.weights, strict=True):
            total += weight * member.margin(inputs)
        return total - self.threshold


@stored_as("strata", "position by_code")
@dataclass(frozen=True)
class Strata:
    """Each row's stratum, from the category at one position of the matrix."""

    position: int
    by_code: tuple[int, ...]  # a category in no stratum has the number after the last

    def of(self, inputs: Inputs) -> NDArray[np.intp]:
        return np.array(self.by_code, np.intp)[inputs.matrix[:, self.position].astype(np.intp)]


@stored_as("stratified", "strata members weights thresholds")
@dataclass(frozen=True, eq=False)
class Stratified(_OfRules):
    """A blend whose weights and threshold depend on the row's stratum."""

    strata: Strata
    members: tuple[Rule, ...]
    weights: Matrix  # (members, strata + 1)
    thresholds: Matrix

    def margin(self, inputs: Inputs) -> Matrix:
        strata = self.strata.of(inputs)
        total = np.zeros(len(inputs))
        for member, weights in zip(self.members, self.weights, strict=True):
            total += weights[strata] * member.margin(inputs)
        return np.asarray(total - self.thresholds[strata])


@stored_as("score points", "position rate origin")
@dataclass(frozen=True)
class ScorePoints:
    """The points for the user's own score: `rate` for each 1 above `origin`, rounded down."""

    position: int
    rate: int  # below 0 if a lower score is better
    origin: float = 0.0

    @property
    def slack(self) -> float:
        """The points that single precision can lose, for each unit of the score's size."""
        return abs(self.rate) * 6 / 10**8

    def of(self, matrix: Matrix) -> NDArray[np.int64]:
        scores = matrix[:, self.position]
        points = self.rate * (scores - self.origin) + self.slack * np.abs(scores)
        return np.floor(points.clip(-_MOST_POINTS, _MOST_POINTS)).astype(np.int64)


@stored_as("points", "bins points base cut_off strata plain score")
@dataclass(frozen=True, eq=False)
class Points(Rule):
    """A table of whole points. A row is favoured if its total is `cut_off` or more.

    The margin is on the scale of log-odds, and is 0 half a point below the cut-off. So no total
    lies near a threshold, and rounding has no say.
    """

    bins: Bins
    points: NDArray[np.int64]  # by stratum and bin
    base: NDArray[np.int64]  # by stratum
    cut_off: int
    strata: Strata | None = None  # None if there is one set of points
    plain: NDArray[np.int64] | None = None  # the points before the adjustment, if they are known
    score: ScorePoints | None = None  # the user's own, if the table only adjusts it

    def stratum(self, inputs: Inputs) -> NDArray[np.intp]:
        return self.strata.of(inputs) if self.strata else np.zeros(len(inputs), np.intp)

    def by_column(self, inputs: Inputs) -> NDArray[np.int64]:
        """By column and row, the points of the row's bin."""
        return self.points.take(self.bins.of(inputs.matrix) + self.stratum(inputs) * self.bins.size)

    def total(self, inputs: Inputs) -> NDArray[np.int64]:
        if self not in inputs.totals:
            total = self.base[self.stratum(inputs)] + self.by_column(inputs).sum(0)
            if self.score:
                total = total + self.score.of(inputs.matrix)
            inputs.totals[self] = total
        return inputs.totals[self]

    def margin(self, inputs: Inputs) -> Matrix:
        return (self.total(inputs) - self.cut_off + 0.5) / POINTS_PER_LOG_ODDS

    def cut_offs(self, tiers: Sequence[float] = ()) -> tuple[int, ...]:
        """The least total of each tier, from `Model.tiers`. The last is the decision's."""
        return tuple(self.cut_off + round(tier * POINTS_PER_LOG_ODDS) for tier in (*tiers, 0))


@stored_as("shares", "events scorers given_label")
@dataclass(frozen=True, eq=False)
class Shares:
    """A row's share in each event (grouping, group, label or None): P(group, label | row).

    With `scorers`, one for each grouping, the group is estimated from the features, and from the
    label too if `given_label`. Without them it is read, and an unknown one is in no event.
    """

    events: tuple[tuple[int, int, int | None], ...]
    scorers: tuple[Scorer, ...] = ()
    given_label: bool = False

    def of(self, inputs: Inputs, favourable: Matrix) -> Matrix:
        chances = {0: 1 - favourable, 1: favourable}
        labels = (0, 1) if self.given_label else (None,)
        estimates = {
            (grouping, label): _probabilities(inputs.raw(scorer, label))
            for grouping, scorer in enumerate(self.scorers)
            for label in labels
        }
        shares = np.zeros((len(favourable), len(self.events)))
        for position, (grouping, group, condition) in enumerate(self.events):
            for label in (0, 1) if condition is None else (condition,):
                if self.scorers:
                    member = estimates[grouping, label if self.given_label else None][:, group]
                else:
                    member = inputs.groups[:, grouping] == group
                shares[:, position] += member * chances[label]
        return shares


@stored_as("priced", "scorer threshold shares prices cells experts")
@dataclass(frozen=True, eq=False)
class Priced(Rule):
    """P(favourable) against a threshold that rises by a price on the row's share in each event.

    Rows whose group codes are `cells[i]` are scored by `experts[i]`, and all others by `scorer`.
    """

    scorer: Scorer
    threshold: float
    shares: Shares
    prices: Matrix
    cells: tuple[tuple[int, ...], ...] = ()
    experts: tuple[Scorer, ...] = ()

    @property
    def reads_group(self) -> bool:  # type: ignore[override]
        return not self.shares.scorers

    @property
    def estimates_group(self) -> bool:  # type: ignore[override]
        return bool(self.shares.scorers)

    def favourable(self, inputs: Inputs) -> Matrix:
        log_odds = inputs.log_odds(self.scorer)
        for cell, expert in zip(self.cells, self.experts, strict=True):
            inside = (inputs.groups == cell).all(axis=1)
            log_odds = np.where(inside, inputs.log_odds(expert), log_odds)
        return sigmoid(np.ascontiguousarray(log_odds))

    def margin(self, inputs: Inputs) -> Matrix:
        favourable = self.favourable(inputs)
        price = rowwise(self.shares.of(inputs, favourable), self.prices[:, None])[:, 0]
        return STRETCH * (favourable - self.threshold - price)


def _probabilities(raw: Matrix) -> Matrix:
    if raw.shape[1] == 1:
        second = sigmoid(raw)
        return np.concatenate([1 - second, second], axis=1)
    odds = np.exp(raw - raw.max(axis=1, keepdims=True))
    return np.asarray(odds / rowwise(odds, np.ones((raw.shape[1], 1))))
