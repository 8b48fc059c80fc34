"""A whole model: from the user's own columns to the user's own labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import CellError
from .blanks import WorstCase, find_blanks
from .coerce import Values, distinct
from .encoder import Encoder, Matrix
from .parts import stored_as
from .reach import reach_of
from .rules import Inputs, Points, Rule
from .schema import Label, Schema, columns_of
from .scorers import sigmoid
from .typical import TypicalPeople

Direction = Literal["increasing", "decreasing"]

NO_SCORE = "the score is blank, and a model that adjusts it can decide only those who have one"
_JUST_UNDER_HALF = np.nextafter(0.5, 0)


class _Answers(NamedTuple):
    decision: list[Label]
    score: Matrix
    probability: Matrix  # NaN from a model of format 1, which has none


class Decisions(_Answers):
    """The answer for each row, under the names and in the order of every output.

    It unpacks as `decision, score, probability`. `_asdict` adds `tier` if the model has tiers, and
    `points` if it is a scorecard.

    Attributes:
        tier: From 1, the best; None for a refusal. The whole is None if the model has no tiers.
        points: Each row's total on a scorecard; None for any other model.
    """

    tier: list[int | None] | None = None
    points: NDArray[np.int64] | None = None

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | vars(self)


@stored_as(
    "model", "method schema encoder rule calibrated directions tiers comparison worst_blanks"
)
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted decision rule, with all that it needs to read a row and to answer.

    Attributes:
        method: The debiasing method that made it.
        schema: The columns that it reads, its groups and its labels.
        directions: Pairs of a column and "increasing" or "decreasing". Raising an increasing
            number never lowers the score, and raising a decreasing one never raises it.
        tiers: The rule's margin at which each tier but the last begins, the best tier first.
        comparison: What its reasons are measured against; None before format 3.
        worst_blanks: Whether a blank that training hardly saw takes the value that is worst for
            its row. Before format 4, it takes the median.
    """

    method: str
    schema: Schema
    encoder: Encoder
    rule: Rule
    calibrated: Rule | None = None  # its margin is the log-odds of the favourable label
    directions: tuple[tuple[str, Direction], ...] = ()
    tiers: tuple[float, ...] = ()
    comparison: TypicalPeople | None = None
    worst_blanks: bool = False

    def __repr__(self) -> str:
        return f"Model({self.method}, target={self.schema.target!r}, {len(self.columns)} columns)"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that every row must have."""
        features = tuple(column.name for column in self.schema.features)
        return features + self.schema.group_columns if self.rule.reads_group else features

    @property
    def reads_group(self) -> bool:
        """Whether a person's group can move the decision, through the rule or as a feature."""
        return self.rule.reads_group or not set(self.schema.traits).isdisjoint(self.columns)

    @property
    def card(self) -> Points | None:
        """The table of points that decides, if the model is a scorecard."""
        return self.rule if isinstance(self.rule, Points) else None

    @property
    def adjusts(self) -> str | None:
        """The column of the user's own score, if the model only adds points to it."""
        score = self.card and self.card.score
        return self.encoder.features[score.position].column if score else None

    def inputs(self, table: Mapping[str, Values]) -> Inputs:
        """Check and encode columns of raw values, matched by name."""
        table = columns_of(table, self.columns)
        cells, places = dict(table), dict[str, NDArray[np.intp]]()
        for name in (column.name for column in self.schema.features if column.kind == "category"):
            cells[name], codes = distinct(table[name])
            if codes is not None:
                places[name] = codes
        typed, groups = self.schema.coerce(cells), None
        if self.adjusts and (is_blank := np.isnan(typed[self.adjusts])).any():
            raise CellError(int(is_blank.argmax()), self.adjusts, NO_SCORE)
        if self.rule.reads_group:
            groups = np.column_stack(
                [grouping.assign_known(table) for grouping in self.schema.groupings]
            )
        inputs = Inputs(self.encoder.encode(typed, places), groups)
        if not self.worst_blanks:
            return inputs
        return self._worst_case.of(inputs, find_blanks(self._worst_case.gaps, typed, places))

    @cached_property
    def _worst_case(self) -> WorstCase:
        return WorstCase(self.rule, self.schema, self.encoder, dict(self.directions))

    def lowers_blank(self, position: int) -> bool:
        """Whether a blank at this position of the matrix takes the value that is worst."""
        return self.worst_blanks and any(gap.position == position for gap in self._worst_case.gaps)

    def trimmed(self) -> Model:
        """The model without the columns that move neither its decision nor its probability."""
        features = self.encoder.features
        reach = reach_of(filter(None, (self.rule, self.calibrated)), len(features))
        moving = [features[position] for position in reach.positions]
        read = {name for feature in moving for name in (feature.column, feature.origin) if name}
        if not read:  # a constant answer still needs a column to count the rows by
            return self
        columns = tuple(column for column in self.schema.features if column.name in read)
        return replace(
            self,
            schema=replace(self.schema, features=columns),
            encoder=self.encoder.reading(read),
            directions=tuple((name, way) for name, way in self.directions if name in read),
        )

    def probability(self, inputs: Inputs) -> Matrix:
        """Each row's chance of the favourable label. No fairness adjustment enters it."""
        if self.calibrated is None or not len(inputs.matrix):
            return np.full(len(inputs.matrix), np.nan)
        return sigmoid(self.calibrated.margin(inputs))

    def passes(self, inputs: Inputs) -> NDArray[np.bool_]:
        """By [cut-off, row], whether the row reaches it. The last cut-off is the decision."""
        return passes(self._margin(inputs), self.tiers)

    def score(self, inputs: Inputs) -> Matrix:
        """Scores in [0, 1]. The decision is favourable exactly at 0.5 or more."""
        probability = None if self.calibrated is None else self.probability(inputs)
        return scores_of(self._margin(inputs), probability, self.tiers)

    def _margin(self, inputs: Inputs) -> Matrix:
        return self.rule.margin(inputs) if len(inputs.matrix) else np.empty(0)

    def answer(self, inputs: Inputs) -> Decisions:
        """Decide rows that `inputs` has already encoded."""
        scores, labels = self.score(inputs), (self.schema.unfavourable, self.schema.favourable)
        decisions = [labels[favoured] for favoured in (scores >= 0.5).tolist()]
        answers = Decisions(decisions, scores, self.probability(inputs))
        if self.tiers:
            tiers = [None, *range(len(self.tiers) + 1, 0, -1)]
            answers.tier = [tiers[level] for level in self.passes(inputs).sum(axis=0).tolist()]
        if self.card:
            answers.points = self.card.total(inputs)
        return answers

    def decisions(self, table: Mapping[str, Values]) -> Decisions:
        """Decide each row of a table.

        Args:
            table: A DataFrame, or a mapping from names to columns. Extra columns are ignored.

        Returns:
            Each row's `decision` in your own labels; its `score`, which is 0.5 or more exactly
            where the decision is favourable; and its `probability` of the favourable label. A model
            with tiers also gives each row's `tier`, and a scorecard its `points`.

        Example:
            >>> pandas.DataFrame(model.decisions(applicants)._asdict())
        """
        return self.answer(self.inputs(table))

    def predict(self, table: Mapping[str, Values]) -> tuple[list[Label], Matrix]:
        """Decide each row of a table.

        Args:
            table: A DataFrame, or a mapping from names to columns. Extra columns are ignored.

        Returns:
            Each row's decision in your own labels, and its score. `decisions` adds a probability.

        Example:
            >>> decisions, scores = model.predict(applicants)
        """
        return self.decisions(table)[:2]


def passes(margin: NDArray[Any], tiers: Sequence[float] = ()) -> NDArray[np.bool_]:
    """By [cut-off, row], whether the margin reaches it: each of `tiers`, and then 0."""
    return np.asarray(margin >= np.array([*tiers, 0])[:, None])


def scores_of(margin: Matrix, probability: Matrix | None, tiers: Sequence[float] = ()) -> Matrix:
    """Scores in [0, 1] that agree with the decisions and rank by probability.

    A refusal scores under 0.5, and a favourable decision 0.5 or more. Tiers divide the upper half
    into bands. Within its half or its band, a row's place is its probability.
    """
    score = sigmoid(margin) if probability is None else ((margin >= 0) + probability) / 2
    if tiers and probability is not None:
        band = passes(margin, tiers).sum(axis=0) - 1 + np.minimum(probability, 1 - 1e-12)
        score = np.where(margin >= 0, 0.5 + band / (2 * len(tiers) + 2), score)
    return np.where(margin >= 0, score, np.minimum(score, _JUST_UNDER_HALF))
