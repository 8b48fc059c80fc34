"""The arguments of `fit`, checked and joined into the one table that `tune` would be given."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from ..errors import InputError
from ..fairness.limits import Limit, measure
from ..fairness.rates import Bools, Floats
from ..model.coerce import fold
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from ..tables import arrays
from ..tables.capacity import MAX_GROUPS
from .recoding import as_recoded

GROUPS = "sensitive_features"


@dataclass(frozen=True, eq=False)
class Arguments:
    features: pd.DataFrame  # every column of X
    sensitive: pd.DataFrame  # without a column if none was given
    labels: Bools  # True is favourable
    weights: Floats | None
    answers: NDArray[Any]  # the unfavourable and the favourable label, as `y` has them
    names: list[str] | None  # of the columns of X, if it names them

    @classmethod
    def of(
        cls, X: Any, y: Any, sensitive: Any, weight: Any, favourable: Any, recoded: list[Any] | None
    ) -> Arguments:
        require(y is not None, "fit requires y to be passed, but the target y is None")
        features = as_features(X)
        arrays.require_aligned(X=X, y=y, sensitive_features=sensitive, sample_weight=weight)
        y = column_or_1d(y, warn=True) if getattr(y, "ndim", 1) == 2 else y
        y = arrays.as_column(y, "y")
        (labels,) = arrays.favoured({"y": y}, as_recoded(favourable, y, recoded), "favourable")
        weights = None if weight is None else arrays.as_weights(weight)
        counted = labels if weights is None else labels[weights > 0]
        require(len(counted) > 0, "sample_weight is zero in every row")
        require(counted.min() < counted.max(), "y holds one class, so there is nothing to learn")
        return cls(
            features,
            _tidy(arrays.as_frame(sensitive, GROUPS)),
            labels,
            weights,
            y[[labels.argmin(), labels.argmax()]],
            list(X.columns) if arrays.has_names(X) else None,
        )

    def table(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The table, and the settings that give its columns their roles."""
        hidden = set(map(fold, self.sensitive))
        table = self.features[[name for name in self.features if fold(name) not in hidden]]
        require(not table.empty, "X has no feature, once the sensitive columns are left out")
        declared = [name for name in table if isinstance(table[name].dtype, pd.CategoricalDtype)]
        table = pd.concat([table, self.sensitive], axis=1)
        roles: dict[str, Any] = {"categorical": declared, "favourable": 1}

        def added(name: str, values: Any) -> str:
            while fold(name) in map(fold, table):
                name += "_"
            table[name] = values
            return name

        roles["target"] = added("y", self.labels.astype(int))
        roles["sensitive"] = list(self.sensitive) or [added("group", "everyone")]
        if self.weights is not None:
            roles["weight"] = added("sample_weight", self.weights)
        return table, roles

    def named(self, columns: Any) -> list[str]:
        """One column or several, each given by its name or its position in X."""
        width, given = self.features.shape[1], np.atleast_1d(np.array(columns, object)).tolist()
        positions = [c for c in given if isinstance(c, int | np.integer)]
        require(all(0 <= p < width for p in positions), f"X has {width} columns, numbered from 0")
        return [self.features.columns[c] if c in positions else c for c in given]

    def references(self, given: Any) -> list[str]:
        """As COL=VALUE. With one sensitive column, the value alone will do."""
        texts = [str(text) for text in np.atleast_1d(np.array(given, object))]
        if self.sensitive.shape[1] != 1:
            return texts
        (name,) = self.sensitive
        return [t if fold(t.partition("=")[0]) == fold(name) else f"{name}={t}" for t in texts]


def as_features(X: Any) -> pd.DataFrame:
    """In scikit-learn's words, which its users know and its checks look for."""
    frame = arrays.as_frame(X, "x")
    require(
        getattr(X, "ndim", 2) == 2,
        "X must be a table. Reshape your data to a row for each person, a column for each feature",
    )
    require(
        frame.shape[1] > 0,
        f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required",
    )
    require(all(dtype.kind != "c" for dtype in frame.dtypes), "Complex data not supported")
    return _tidy(frame).infer_objects()


def by_position(frame: pd.DataFrame, name: str, columns: Sequence[str], model: str) -> pd.DataFrame:
    require(
        frame.shape[1] == len(columns),
        f"{name} has {frame.shape[1]} features, but {model} is expecting {len(columns)} features "
        "as input",
    )
    return _tidy(frame).set_axis(columns, axis=1)


def require_groups(dataset: Dataset, limits: Sequence[Limit]) -> None:
    """Refuse groups on which the limits cannot be measured."""
    rows = dataset.development
    truth = rows.truth.unweighted
    for name, table in zip(rows.groups.groupings, truth.tables, strict=True):
        sizes = table.sum(axis=(1, 2))
        require(
            2 <= len(sizes) <= MAX_GROUPS and min(sizes) >= MIN_ROWS,
            f"{name} needs 2 to {MAX_GROUPS} groups of at least {MIN_ROWS} rows to train on. It "
            f"has {len(sizes)}, the smallest with {min(sizes, default=0)}: band or pool its values",
        )
    for limit in limits:
        undefined = np.isnan(measure(limit.metric.replace("ratio", "difference"), truth))
        require(not undefined, f"{limit} is undefined, since a group lacks one of the labels")


def require_distinct_people(dataset: Dataset, person: str | None) -> None:
    """A person on both sides of a split would vouch for a model that has learnt them."""
    for found in () if person else dataset.identifiers:
        require(
            not (found.is_sure and found.repeats),
            f"{found.column!r} may name people, and some have several rows. Pass "
            f"data_options={{'person': {found.column!r}}}, or if it does not, name it under "
            "'allow_feature' there",
        )


def warn_of_unused(dataset: Dataset, features: pd.DataFrame, asked: Collection[str]) -> None:
    unused = [
        f"{reading.column!r} ({reading.detail})"
        for reading in dataset.readings
        if reading.role == "left out"
        and reading.column not in asked
        and features[reading.column].astype("str").nunique() > 1
    ]
    if unused:
        warnings.warn(f"These columns of X are not features: {'; '.join(unused)}.", stacklevel=5)


def require(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(f"{rule}.")


def one_of(option: str, value: str, known: Collection[str]) -> None:
    require(value in known, f"Unknown {option} {value!r}. Choose from: {', '.join(known)}")


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows by position, and names without the stray spaces that a file's header would lose."""
    return frame.reset_index(drop=True).rename(columns=lambda name: " ".join(name.split()))
