"""The parts of a row that a reason can name, and how they are grouped into reasons.

A factor is the features that come from one value of the user's. A topic is the factors that are
given as one reason.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoder import AMOUNT, Feature, Matrix
from .model import Model
from .rules import Blend, Inputs, Points, Rule, Strata, Stratified
from .typical import BEST, LOWER_TIER, REFUSED, Topic

OTHER = "another category"


@dataclass(frozen=True)
class Factor:
    """Features that can only change together, such as an amount and its special codes."""

    features: tuple[Feature, ...]
    positions: list[int]  # in `widened` rows
    is_score: bool = False  # the user's own, whose causes only the user's model knows

    @property
    def column(self) -> str:
        return self.features[0].column

    @property
    def form(self) -> str:
        return self.features[0].form

    def is_amount(self, value: Any) -> bool:
        """Whether a decoded value is a quantity, and so no category, blank or special code."""
        codes = self.features[0].codes
        return isinstance(value, float) and not (codes and codes.holds(np.array(value)))

    def encode(self, values: Sequence[Any]) -> Matrix:
        if self.form not in ("number", "category"):
            return np.array(values, float)[:, None]
        typed = {self.column: np.array(values, object if self.form == "category" else float)}
        return np.column_stack([feature.encode(typed) for feature in self.features]).astype(float)

    def decode(self, row: Matrix) -> Any:
        """The value that an encoded row has: a number, a category, or None if missing."""
        first, last = self.features[0], self.features[-1]
        value = row[self.positions[0]]
        if self.form == "category":
            return (OTHER, *first.categories)[int(value)]
        if last.form == "code":
            key = (OTHER, *last.categories)[int(row[self.positions[-1]])]
            if key != AMOUNT:
                return key if key is None or key == OTHER else float(key)
        return None if np.isnan(value) else float(value)


def factors_of(model: Model) -> list[Factor]:
    """The factors that can be a reason. The stratum cannot, as people are compared within it."""
    features = list(model.encoder.features)
    groupings = model.schema.groupings if model.rule.reads_group else ()
    for grouping in groupings:
        shares = tuple((code + 1.0, 1 / len(grouping.names)) for code in range(len(grouping.names)))
        features.append(
            Feature(" & ".join(grouping.columns), "category", grouping.names, None, shares)
        )
    places: list[list[int]] = []
    for position, feature in enumerate(features):
        if feature.form in ("code", "digits", "order"):
            places[-1].append(position)
        elif feature.form != "unread":
            places.append([position])
    if strata := strata_of(model.rule):
        places = [positions for positions in places if strata.position not in positions]
    if model.card:
        read = {position for column in model.card.bins.columns for position in column.positions}
        if model.card.score:
            read.add(model.card.score.position)
        places = [positions for positions in places if read.intersection(positions)]
    factors = (Factor(tuple(features[p] for p in positions), positions) for positions in places)
    return [replace(factor, is_score=factor.column == model.adjusts) for factor in factors]


def topics_of(
    model: Model, factors: Sequence[Factor], *, blanks: bool = False
) -> dict[Topic, list[int]]:
    """Each reason that the model can give, with the numbers of its factors.

    A row's `blanks` make other reasons than its values do. They are grouped as the values are,
    unless the user has worded them apart.
    """
    stored = model.comparison.topics if model.comparison else ()
    topics = [topic for topic in stored if blanks and topic.missing]
    topics += [topic for topic in stored if not topic.is_only_for_blanks]
    topic_of = {column: topic for topic in reversed(topics) for column in topic.columns}
    members = defaultdict(list)
    for number, factor in enumerate(factors):
        members[topic_of.get(factor.column) or Topic((factor.column,))].append(number)
    return members


def strata_of(rule: Rule) -> Strata | None:
    """The strata by which the rule differs, if it does."""
    if isinstance(rule, Blend):
        return next(filter(None, map(strata_of, rule.members)), None)
    return rule.strata if isinstance(rule, Stratified | Points) else None


def widened(model: Model, inputs: Inputs) -> Matrix:
    """The matrix, and after it the groups as categories if the rule reads them."""
    if model.rule.reads_group:
        return np.hstack([inputs.matrix, inputs.groups + 1])
    return inputs.matrix


def narrowed(model: Model, rows: Matrix) -> Inputs:
    """The inverse of `widened`."""
    width = len(model.encoder.features)
    return Inputs(rows[:, :width], rows[:, width:].astype(np.int16) - 1)


def standings_of(model: Model, margins: Matrix) -> NDArray[np.intp]:
    """Each row's standing: `REFUSED`, `BEST` or `LOWER_TIER`."""
    best_tier = max(model.tiers, default=0)
    return np.select([margins < 0, margins < best_tier], [REFUSED, LOWER_TIER], BEST)
