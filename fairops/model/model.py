"""A whole model: from the user's own columns to the user's own labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .coerce import Values
from .encoder import Encoder, Matrix
from .rules import Inputs, Rule
from .schema import Label, Schema, require_columns
from .scorers import sigmoid

_JUST_UNDER_HALF = np.nextafter(0.5, 0)


@dataclass(frozen=True, eq=False)
class Model:
    method: str
    schema: Schema
    encoder: Encoder
    rule: Rule

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that every row must have."""
        features = tuple(column.name for column in self.schema.features)
        return features + self.schema.group_columns if self.rule.reads_group else features

    def inputs(self, table: Mapping[str, Values]) -> Inputs:
        """Check and encode columns of raw values, matched by name."""
        require_columns(self.columns, table)
        matrix = self.encoder.encode(self.schema.coerce(table))
        if not self.rule.reads_group:
            return Inputs(matrix)
        codes = [grouping.assign_known(table) for grouping in self.schema.groupings]
        return Inputs(matrix, np.column_stack(codes))

    def score(self, inputs: Inputs) -> Matrix:
        """Scores in [0, 1]. The decision is favourable exactly at 0.5 or more."""
        if not len(inputs.matrix):
            return np.empty(0)
        margin = self.rule.margin(inputs)
        score = sigmoid(margin)
        return np.where(margin >= 0, score, np.minimum(score, _JUST_UNDER_HALF))

    def decide(self, scores: Matrix) -> list[Label]:
        labels = (self.schema.unfavourable, self.schema.favourable)
        return [labels[favoured] for favoured in (scores >= 0.5).tolist()]

    def predict(self, table: Mapping[str, Values]) -> tuple[list[Label], Matrix]:
        """Each row's decision and score."""
        scores = self.score(self.inputs(table))
        return self.decide(scores), scores
