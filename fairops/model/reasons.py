"""The reasons for each decision, in the user's own columns.

A refusal is set beside a typical person who just qualifies, and a favourable decision beside one
who just falls short. A reason's weight is how far the rule's margin would move towards the other
decision if the row took that person's value. For a scorecard it is in whole points.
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
from .comparison import (
    OTHER,
    Factor,
    Topic,
    factors_of,
    narrowed,
    profiles_of,
    strata_of,
    topics_of,
    widened,
)
from .encoder import Matrix, spelt
from .model import Model
from .points_table import spelt_amount, subject_of
from .rules import Inputs
from .schema import Table, columns_of

MAX_REASONS = 4
_NEGLIGIBLE = 1e-9
_CELLS = 2**19  # of altered rows at a time, which bounds the memory
_OTHERS = ("a typical person who qualifies", "a typical person who falls short")

Value = str | int | float | bool | None


class Reason(NamedTuple):
    """One reason for a decision.

    Attributes:
        code: The pipeline's code for it, or else the column's name.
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


def explain(
    model: Model, table: Table, inputs: Inputs, checkpoint: Callable[[], None] = lambda: None
) -> list[list[Reason]]:
    """For each row, up to four reasons for the decision that it got, heaviest first.

    Args:
        inputs: `model.inputs(table)`.
        checkpoint: It is called between steps, and can raise to abandon the work.
    """
    factors, topics = _plan(model)
    found: list[list[Reason]] = [[] for _ in range(len(inputs))]
    if not found or not factors:
        return found
    trial = _Trial(model, inputs, checkpoint)
    alone = trial.moves([factor.positions for factor in factors])
    members = list(topics.values())
    places = [[p for each in own for p in factors[each].positions] for own in members]
    weights = alone[[own[0] for own in members]]
    if joint := [number for number, own in enumerate(members) if len(own) > 1]:
        weights[joint] = trial.moves([places[number] for number in joint])
    # Where no column counts alone, as when a tree needs two, each counts after those before it.
    if len(stuck := np.flatnonzero(weights.max(axis=0) <= _NEGLIGIBLE)):
        weights[:, stuck] = np.diff(trial.moves([*accumulate(places)], stuck), axis=0, prepend=0)
    if model.card:
        alone, weights = (
            (each * POINTS_PER_LOG_ODDS).round().astype(int) for each in (alone, weights)
        )

    heaviest = np.argsort(-weights, axis=0, kind="stable")[:MAX_REASONS]
    words = _Words(model, table, trial)
    for numbers in heaviest:
        for number in np.unique(numbers):
            topic, own = list(topics.items())[number]
            rows = np.flatnonzero((numbers == number) & (weights[number] > _NEGLIGIBLE))
            leading = np.array(own)[alone[own][:, rows].argmax(axis=0)]
            each = zip(rows.tolist(), leading.tolist(), weights[number, rows].tolist(), strict=True)
            for row, leader, weight in each:
                found[row].append(words.reason(topic, factors[leader], row, weight))
    return found


@lru_cache(maxsize=1)
def _plan(model: Model) -> tuple[list[Factor], dict[Topic, list[int]]]:
    factors = factors_of(model)
    return factors, topics_of(model, factors)


@lru_cache(maxsize=1)
def profiles(model: Model) -> Matrix:
    """As `TypicalPeople.profiles`, also for a model that stores none."""
    return model.comparison.profiles if model.comparison else profiles_of(model)


class _Trial:
    """Rows, each beside the person that it is compared with."""

    def __init__(self, model: Model, inputs: Inputs, checkpoint: Callable[[], None]) -> None:
        self._model, self._inputs, self._checkpoint = model, inputs, checkpoint
        self._margins, self.rows = model.rule.margin(inputs), widened(model, inputs)
        strata = strata_of(model.rule)
        self.favoured = self._margins >= 0
        self.profiles = profiles(model).reshape(-1, self.rows.shape[1])
        self.profile_of = self.favoured + (2 * strata.of(inputs) if strata else 0)

    def moves(self, parts: Sequence[list[int]], rows: NDArray[np.intp] | None = None) -> Matrix:
        """By part and row, how far the margin moves towards the other decision.

        The row takes the comparison's values in the part's positions.
        """
        rows = np.arange(len(self.rows)) if rows is None else rows
        own, given = self.rows[rows], self.profiles[self.profile_of[rows]]
        differs = (own != given) & ~(np.isnan(own) & np.isnan(given))
        is_taken = np.zeros((len(parts), own.shape[1]), bool)
        for taken, positions in zip(is_taken, parts, strict=True):
            taken[positions] = True
        pairs = np.argwhere([differs[:, positions].any(axis=1) for positions in parts])
        moves, step = np.zeros((len(parts), len(rows))), max(_CELLS // own.shape[1], 1)
        for start in range(0, len(pairs), step):
            self._checkpoint()
            part, row = pairs[start : start + step].T
            altered = narrowed(self._model, np.where(is_taken[part], given[row], own[row]))
            margins = self._model.rule.margin(_Altered(altered, self._inputs, rows[row]))
            moves[part, row] = margins - self._margins[rows[row]]
        return np.where(self.favoured[rows], -moves, moves)


class _Altered(Inputs):
    """Some `rows` of the `source`, with other values in a few columns."""

    def __init__(self, new: Inputs, source: Inputs, rows: NDArray[np.intp]) -> None:
        super().__init__(new.matrix, new.groups)
        self._source, self._rows = source, rows

    def draws(self, ignored: tuple[int, ...] = ()) -> Matrix:
        # Drawing a lottery again would pass chance off as a column's doing.
        return self._source.draws(ignored)[self._rows]


class _Words:
    """Many rows share a value, and so a sentence."""

    def __init__(self, model: Model, table: Table, trial: _Trial) -> None:
        self._table, self._trial = columns_of(table, model.columns), trial
        self._columns = {column.name: column for column in model.schema.features}
        self._profile_of, self._width = trial.profile_of.tolist(), len(model.encoder.features)
        self._cells: dict[int, list[Any]] = {}
        self._said: dict[tuple[int, int, Any], tuple[str, str, str, Value]] = {}

    def reason(self, topic: Topic, factor: Factor, row: int, weight: float) -> Reason:
        position = factor.positions[0]
        if position not in self._cells:
            self._cells[position] = self._values(factor)
        key = position, self._profile_of[row], self._cells[position][row]
        if key not in self._said:
            self._said[key] = self._say(topic, factor, *key[1:])
        return Reason(*self._said[key], weight)

    def _values(self, factor: Factor) -> list[Any]:
        """As the rows give them, since the matrix has lost rare categories and filled blanks."""
        if factor.positions[0] >= self._width:
            return list(map(factor.decode, self._trial.rows))
        feature, cells = factor.features[0], self._table[factor.column]
        names = filter(None, (feature.column, feature.origin))
        typed = {name: self._columns[name].coerce(self._table[name]) for name in names}
        if feature.levels:
            cells = cells.to_numpy() if hasattr(cells, "to_numpy") else cells
            pairs = zip(typed[feature.column].tolist(), cells, strict=True)
            return [key and " ".join(str(cell).split()) for key, cell in pairs]
        values = replace(feature, fill=None, codes=None).encode(typed)
        return np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]

    def _say(
        self, topic: Topic, factor: Factor, profile: int, value: Any
    ) -> tuple[str, str, str, Value]:
        feature, other = factor.features[0], factor.decode(self._trial.profiles[profile])
        column = self._columns.get(factor.column) or Column(factor.column, "category")
        is_favoured, side, wording = profile % 2, None, topic.text
        if _is_amount(factor, value) and _is_amount(factor, other):
            side = "higher" if value > other else "lower"
            wording = wording or (topic.high if value > other else topic.low)
        own, theirs = (_spelt(factor, column, each) for each in (value, other))
        verb = f"is {side}" if side and (column.kind == "number" or feature.origin) else None
        verb = verb or ("scores higher" if is_favoured else "scores lower")
        theirs = {None: "the blank", OTHER: "that"}.get(other, f"the {theirs}")
        text = (
            f"{subject_of(feature)} is {own}, which {verb} than {theirs} of {_OTHERS[is_favoured]}."
        )
        # The user's words are those of a refusal, and would mislead beside a favourable decision.
        text = text if is_favoured else wording or text
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = bool(value) if column.kind == "boolean" else int(value)
        return topic.code or factor.column, text, factor.column, value


def _is_amount(factor: Factor, value: Any) -> bool:
    codes = factor.features[0].codes
    return isinstance(value, float) and not (codes and codes.holds(np.array(value)))


def _spelt(factor: Factor, column: Column, value: Any) -> str:
    if value is None:
        return "missing"
    if isinstance(value, str):
        return f"'{value}'"
    if _is_amount(factor, value):
        return spelt_amount(factor.features[0], column, value)
    return f"code {spelt(value)}"
