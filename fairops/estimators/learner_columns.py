"""The encoder's matrix, turned back into the columns that a user's own learner expects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..learners.features import Features
from ..model.encoder import MANY_CATEGORIES, RARE, Feature, Matrix
from ..model.schema import Schema


@dataclass(frozen=True, eq=False)
class GivenColumns:
    """What `X` looked like. Keys are the names in the model's schema, in the order of `X`."""

    names: Mapping[str, str] | None  # as the user wrote them; None for an array
    dtypes: Mapping[str, Any]
    spellings: Mapping[str, Mapping[Any, Any]]  # of categories and booleans, by typed value

    @classmethod
    def of(cls, features: pd.DataFrame, names: list[str] | None, schema: Schema) -> GivenColumns:
        spellings = {}
        for column in schema.features:
            if column.kind in ("category", "boolean"):
                # Commonest last, so that it is the spelling that stays.
                values = features[column.name].value_counts(ascending=True).index.to_numpy(object)
                pairs = zip(column.coerce(values).tolist(), values, strict=True)
                spellings[column.name] = {key: value for key, value in pairs if pd.notna(key)}
        written = None if names is None else dict(zip(features, names, strict=True))
        return cls(written, dict(features.dtypes), spellings)


@dataclass(frozen=True, eq=False)
class AsGiven:
    """Every column of `X`, under its name and in its place. A rare category is missing, and a
    column that is no feature is constant, so that a learner cannot read a sensitive one."""

    names: Mapping[str, str] | None
    dtypes: Mapping[str, Any]
    positions: Mapping[str, int]  # in the matrix
    values: Mapping[str, Mapping[float, Any]]  # by code

    @classmethod
    def fit(cls, given: GivenColumns, features: Features) -> AsGiven:
        positions, values = {}, {}
        for position, feature in enumerate(_encoded(features)):
            if feature.form not in ("number", "category"):
                continue
            positions[feature.column] = position
            spellings = given.spellings.get(feature.column)
            if spellings is not None and feature.levels:
                codes = enumerate(feature.categories, RARE + 1)
                spellings = {code: spellings[key] for code, key in codes if key in spellings}
            if spellings is not None:
                values[feature.column] = spellings
        return cls(given.names, given.dtypes, positions, values)

    def of(self, matrix: Matrix) -> Any:
        frame = pd.DataFrame({name: self._column(name, matrix) for name in self.dtypes})
        return frame.to_numpy() if self.names is None else frame.rename(columns=self.names)

    def _column(self, name: str, matrix: Matrix) -> pd.Series:
        dtype = self.dtypes[name]
        if name not in self.positions:
            blank = 0.0 if dtype.kind in "biuf" else pd.Timestamp(0) if dtype.kind == "M" else ""
            return pd.Series(blank, range(len(matrix)))
        cells = pd.Series(matrix[:, self.positions[name]])
        if name not in self.values:
            return cells
        cells = cells.map(self.values[name])
        return cells if dtype.kind in "biu" and cells.hasnans else cells.astype(dtype)


@dataclass(frozen=True, eq=False)
class AsNumbers:
    """The features as any classifier takes them, with an indicator for each common category."""

    names: list[str] | None
    indicators: tuple[int, ...]  # how many each column of the matrix has; 0 for a quantity
    medians: Matrix  # which a missing value takes; NaN leaves it missing

    @classmethod
    def fit(cls, given: GivenColumns, features: Features, *, fill: bool) -> AsNumbers:
        indicators = tuple(min(levels, MANY_CATEGORIES) for levels in features.levels)
        medians = pd.DataFrame(features.matrix).median().fillna(0).to_numpy()
        medians = medians if fill else np.full(len(medians), np.nan)
        if given.names is None:
            return cls(None, indicators, medians)
        names = []
        for feature, count in zip(_encoded(features), indicators, strict=True):
            # By code, since boosting libraries refuse the punctuation that a category may hold.
            parts = map(str, range(count)) if count else [feature.form]
            name = given.names[feature.column]
            names += [name] if feature.form == "number" else [f"{name}={part}" for part in parts]
        return cls(names, indicators, medians)

    def of(self, matrix: Matrix) -> Any:
        filled = np.where(np.isnan(matrix), self.medians, matrix)
        numbers = np.column_stack(
            [
                values[:, None] == np.arange(count) if count else values
                for values, count in zip(filled.T, self.indicators, strict=True)
            ]
        ).astype(float)
        return numbers if self.names is None else pd.DataFrame(numbers, columns=self.names)


def _encoded(features: Features) -> tuple[Feature, ...]:
    assert features.encoder is not None
    return features.encoder.features
