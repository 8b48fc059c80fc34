"""The reasons for each decision, in the user's own columns.

A refusal is compared with a typical person who qualifies, a lower tier with one in the best tier,
and any other favourable decision with one who falls short. A reason's weight is how far the rule's
margin would move towards that person if the row took their value. For a scorecard it is in points.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .card import POINTS_PER_LOG_ODDS
from .column import Column
from .comparison import profiles
from .encoder import Matrix, spelt
from .factors import (
    OTHER,
    Factor,
    factors_of,
    narrowed,
    standings_of,
    strata_of,
    topics_of,
    widened,
)
from .model import Model
from .points_table import spelt_amount, subject_of
from .rules import Inputs
from .schema import Table, Typed, columns_of
from .typical import BEST, LOWER_TIER, REFUSED, Side, Topic

MAX_REASONS = 4  # for one decision; a convention of credit notices
_NEGLIGIBLE = 1e-9  # a weight so small is rounding, and no reason
_ROUNDING = 1e-14  # the same, for a row that is itself that near a cut-off
_CELLS = 2**19  # of altered rows at a time, which bounds the memory
_TYPICAL = {
    REFUSED: "a typical person who qualifies",
    BEST: "a typical person who falls short",
    LOWER_TIER: "a typical person in the best tier",
}

Flags = NDArray[np.bool_]
Value = str | int | float | bool | None


class Reason(NamedTuple):
    """One reason for a decision.

    Attributes:
        code: The pipeline's code, if the reason is adverse and the pipeline words it. Otherwise
            the column's name, followed by "missing" for a blank. For the score that a model
            adjusts, it is "see the reasons for" and that name.
        text: The pipeline's wording, or else a sentence with the value and its side.
        column: Of several that make one reason, the one that weighs most.
        value: The row's own; None if it is missing.
        weight: In the rule's margin, or in points for a scorecard. It is above 0.
    """

    code: str
    text: str
    column: str
    value: Value
    weight: float


class Candidate(NamedTuple):
    """A reason that a model can give: a topic's values, or its blanks."""

    topic: Topic
    members: list[int]  # the numbers of its factors
    is_blank: bool


def explain(
    model: Model, table: Table, inputs: Inputs, checkpoint: Callable[[], None] = lambda: None
) -> list[list[Reason]]:
    """For each row, up to four reasons, heaviest first. Below the best tier they are adverse.

    Args:
        inputs: `model.inputs(table)`.
        checkpoint: It is called between steps, and can raise to abandon the work.
    """
    factors, candidates = plan(model)
    reasons: list[list[Reason]] = [[] for _ in range(len(inputs))]
    if not reasons or not factors:
        return reasons
    trial = _Trial(model, inputs, checkpoint)
    words = _Words(model, factors, table, trial)
    blanks = words.blanks
    candidates = [
        candidate
        for candidate in candidates
        if not candidate.is_blank or blanks[candidate.members].any()
    ]
    alone, weights = _weigh(trial, factors, candidates, blanks)
    if model.card:
        alone = (alone * POINTS_PER_LOG_ODDS).round().astype(int)
        weights = (weights * POINTS_PER_LOG_ODDS).round().astype(int)

    for numbers in np.argsort(-weights, axis=0, kind="stable")[:MAX_REASONS]:
        for number in np.unique(numbers):
            topic, members, is_blank = candidates[number]
            rows = np.flatnonzero((numbers == number) & (weights[number] > trial.negligible))
            cells = np.ix_(np.array(members), rows)
            parts = np.where(blanks[cells] == is_blank, alone[cells], -np.inf)
            leaders = np.array(members)[parts.argmax(axis=0)]
            chosen = zip(
                rows.tolist(), leaders.tolist(), weights[number, rows].tolist(), strict=True
            )
            for row, leader, weight in chosen:
                reasons[row].append(words.reason(topic, leader, row, weight))
    return reasons


@lru_cache(maxsize=1)
def plan(model: Model) -> tuple[list[Factor], list[Candidate]]:
    """The model's factors and its possible reasons. Of equal weights, the earlier comes first."""
    factors = factors_of(model)
    candidates = [
        Candidate(topic, members, is_blank)
        for is_blank in (False, True)
        for topic, members in topics_of(model, factors, blanks=is_blank).items()
    ]
    return factors, candidates


def code_and_wording(
    topic: Topic, factor: Factor, standing: int, value: Any, typical: Any
) -> tuple[str, str | None]:
    """The user's code and words if they are true of the row, or else the plain code and None.

    The user's words are adverse, and say nothing of a special code such as -7 for "never late".
    `value` and `typical` are as `Factor.decode` gives them.
    """
    if factor.is_score:
        return f"see the reasons for {factor.column}", None
    if value is None:
        plain, wording = f"{subject_of(factor.features[0])} missing", topic.missing
    elif factor.form == "category" or factor.is_amount(value):
        plain, wording = factor.column, topic.wording(factor.column, _side(factor, value, typical))
    else:
        plain, wording = factor.column, None
    if standing == BEST or not wording or not topic.code:
        return plain, None
    return topic.code, wording


def _side(factor: Factor, value: Any, typical: Any) -> Side | None:
    if not (factor.is_amount(value) and factor.is_amount(typical)):
        return None
    return "higher" if value > typical else "lower"


def _weigh(
    trial: _Trial, factors: Sequence[Factor], candidates: Sequence[Candidate], blanks: Flags
) -> tuple[Matrix, Matrix]:
    """The weights of each factor alone, by [factor, row], and those by [candidate, row]."""
    places = [factor.positions for factor in factors]
    alone = trial.moves(places)
    weights = _added_up(alone, candidates, blanks)

    # Several columns of one reason are changed together, since their effects need not add up.
    is_blank_cell = np.zeros(trial.rows.shape, bool)
    for positions, is_blank_row in zip(places, blanks, strict=True):
        is_blank_cell[:, positions] = is_blank_row[:, None]
    for is_blank in (False, True):
        joint = {
            number: [position for member in candidate.members for position in places[member]]
            for number, candidate in enumerate(candidates)
            if candidate.is_blank == is_blank and len(candidate.members) > 1
        }
        if joint:
            kept = is_blank_cell != is_blank
            weights[list(joint)] = trial.moves(list(joint.values()), kept=kept)

    # Where no column counts alone, as when a tree needs two, each counts after those before it.
    stuck = np.flatnonzero(weights.max(axis=0) <= trial.negligible)
    if len(stuck):
        alone[:, stuck] = np.diff(trial.moves([*accumulate(places)], stuck), axis=0, prepend=0)
        weights[:, stuck] = _added_up(alone[:, stuck], candidates, blanks[:, stuck])
    return alone, weights


def _added_up(by_factor: Matrix, candidates: Sequence[Candidate], blanks: Flags) -> Matrix:
    """By candidate and row, the sum over those of its factors that are blank, or are not."""
    parts = {False: np.where(blanks, 0, by_factor), True: np.where(blanks, by_factor, 0)}
    return np.array(
        [
            sum(parts[candidate.is_blank][member] for member in candidate.members)
            for candidate in candidates
        ]
    )


class _Trial:
    """Rows, each beside the typical person that it is compared with.

    Attributes:
        negligible: For each row, the greatest weight that is no reason.
    """

    def __init__(self, model: Model, inputs: Inputs, checkpoint: Callable[[], None]) -> None:
        self._model, self._inputs, self._checkpoint = model, inputs, checkpoint
        self._margins, self.rows = model.rule.margin(inputs), widened(model, inputs)
        strata = strata_of(model.rule)
        self.strata = strata.of(inputs) if strata else np.zeros(len(inputs), np.intp)
        self.standings = standings_of(model, self._margins)
        self.profiles = profiles(model)
        # Where a cut-off runs through a tie, a term of almost no weight decides who passes it.
        distances = np.abs(self._margins[:, None] - np.array([0, *model.tiers])).min(axis=1)
        self.negligible = np.where(distances < _NEGLIGIBLE, _ROUNDING, _NEGLIGIBLE)

    def moves(
        self,
        parts: Sequence[list[int]],
        rows: NDArray[np.intp] | None = None,
        kept: Flags | None = None,
    ) -> Matrix:
        """By part and row, how far the margin moves towards the typical person's side.

        The row takes that person's values in the part's positions, but for its `kept` cells.
        """
        rows = np.arange(len(self.rows)) if rows is None else rows
        actual, typical = self.rows[rows], self.profiles[self.strata[rows], self.standings[rows]]
        if kept is not None:
            typical = np.where(kept[rows], actual, typical)
        differs = (actual != typical) & ~(np.isnan(actual) & np.isnan(typical))
        is_taken = np.zeros((len(parts), actual.shape[1]), bool)
        for taken, positions in zip(is_taken, parts, strict=True):
            taken[positions] = True
        pairs = np.argwhere([differs[:, positions].any(axis=1) for positions in parts])
        moves, step = np.zeros((len(parts), len(rows))), max(_CELLS // actual.shape[1], 1)
        for start in range(0, len(pairs), step):
            self._checkpoint()
            part, row = pairs[start : start + step].T
            altered = narrowed(self._model, np.where(is_taken[part], typical[row], actual[row]))
            margins = self._model.rule.margin(_Altered(altered, self._inputs, rows[row]))
            moves[part, row] = margins - self._margins[rows[row]]
        return np.where(self.standings[rows] == BEST, -moves, moves)


class _Altered(Inputs):
    """Some `rows` of the `source`, with other values in a few columns."""

    def __init__(self, new: Inputs, source: Inputs, rows: NDArray[np.intp]) -> None:
        super().__init__(new.matrix, new.groups)
        self._source, self._rows = source, rows

    def draws(self, ignored: tuple[int, ...] = ()) -> Matrix:
        # Drawing a lottery again would pass chance off as a column's doing.
        return self._source.draws(ignored)[self._rows]


class _Words:
    """The rows' own values, and the sentences about them. Many rows share a sentence.

    Attributes:
        blanks: By factor and row, whether the value is missing.
    """

    def __init__(
        self, model: Model, factors: Sequence[Factor], table: Table, trial: _Trial
    ) -> None:
        self._factors, self._trial = factors, trial
        self._table = columns_of(table, model.columns)
        self._columns = {column.name: column for column in model.schema.features}
        self._width = len(model.encoder.features)
        self._comparisons = list(zip(trial.strata.tolist(), trial.standings.tolist(), strict=True))
        # The matrix will not do, since it has lost rare categories and filled blanks.
        typed = model.schema.coerce(self._table)
        self._values = [self._read(factor, typed) for factor in factors]
        self.blanks = np.array([_is_missing(values) for values in self._values])
        self._cells: dict[int, list[Any]] = {}
        self._said: dict[tuple[int, tuple[int, int], Any], tuple[str, str, str, Value]] = {}

    def reason(self, topic: Topic, factor: int, row: int, weight: float) -> Reason:
        if factor not in self._cells:
            self._cells[factor] = self._as_written(factor)
        comparison, value = self._comparisons[row], self._cells[factor][row]
        key = factor, comparison, value
        if key not in self._said:
            self._said[key] = self._say(topic, self._factors[factor], *comparison, value)
        return Reason(*self._said[key], weight)

    def _is_group(self, factor: Factor) -> bool:
        return factor.positions[0] >= self._width

    def _read(self, factor: Factor, typed: Typed) -> NDArray[Any]:
        if self._is_group(factor):
            return np.array([factor.decode(row) for row in self._trial.rows], object)
        if factor.form == "category":
            return typed[factor.column]
        return replace(factor.features[0], fill=None, codes=None).encode(typed)

    def _as_written(self, number: int) -> list[Any]:
        factor, values = self._factors[number], self._values[number]
        if (factor.form == "category" or factor.features[0].order) and not self._is_group(factor):
            # A code is given as its label.
            cells = self._columns[factor.column].plain(self._table[factor.column])
            cells = cells.to_numpy() if hasattr(cells, "to_numpy") else cells
            values = np.array([" ".join(str(cell).split()) for cell in cells], object)
        return np.where(self.blanks[number], None, values).tolist()  # type: ignore[call-overload]

    def _say(
        self, topic: Topic, factor: Factor, stratum: int, standing: int, value: Any
    ) -> tuple[str, str, str, Value]:
        typical = factor.decode(self._trial.profiles[stratum, standing])
        column = self._columns.get(factor.column) or Column(factor.column, "category")
        # An ordered category is compared by its rank, and shown by its label.
        compared = float(column.coerce([value])[0]) if column.order and value else value
        code, wording = code_and_wording(topic, factor, standing, compared, typical)
        side = _side(factor, compared, typical)
        text = wording or _sentence(factor, column, standing, side, value, typical)
        if factor.is_score:
            text += " A score is no cause: the model that made it must give the reasons for it."
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = bool(value) if column.kind == "boolean" else int(value)
        return code, text, factor.column, value


def _is_missing(values: NDArray[Any]) -> Flags:
    if values.dtype == object:
        return np.array([value is None for value in values.tolist()])
    return np.asarray(np.isnan(values))


def _sentence(
    factor: Factor, column: Column, standing: int, side: Side | None, value: Any, typical: Any
) -> str:
    """Such as "income is 21,900, which is lower than the 34,000 of a typical person who ..."."""
    feature = factor.features[0]
    if side and (column.kind in ("number", "ordered") or feature.origin):
        verb = f"is {side}"
    else:
        verb = "scores higher" if standing == BEST else "scores lower"
    if typical is None:
        theirs = "the blank"
    elif typical == OTHER:
        theirs = "that"
    elif column.order:
        theirs = f"the '{column.order.label(typical)}'"
    elif isinstance(typical, str):
        theirs = f"the '{column.as_written(typical)}'"
    else:
        theirs = f"the {_spelt(factor, column, typical)}"
    return (
        f"{subject_of(feature)} is {_spelt(factor, column, value)}, which {verb} than {theirs} of "
        f"{_TYPICAL[standing]}."
    )


def _spelt(factor: Factor, column: Column, value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, str):
        return f"'{value}'"
    if factor.is_amount(value):
        return spelt_amount(factor.features[0], column, value)
    return f"code {spelt(value)}"
