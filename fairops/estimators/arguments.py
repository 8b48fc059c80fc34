"""The arguments of `fit`, checked and joined into the one table that `tune` would be given."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from ..errors import InputError
from ..fairness.limits import Limit
from ..fairness.rates import NO_OUTCOME, Floats, Ints
from ..model.coerce import fold
from ..model.encoder import MIN_ROWS
from ..population.dataset import Dataset
from ..tables import arrays
from ..tables.capacity import MAX_GROUPS

GROUPS = "sensitive_features"


@dataclass(frozen=True, eq=False)
class Arguments:
    """The checked arguments of one call of `fit`."""

    features: pd.DataFrame  # every column of X
    sensitive: pd.DataFrame  # without a column if none was given
    outcomes: Ints  # 1 is favourable, 0 is not, and NO_OUTCOME is unknown
    weights: Floats | None
    answers: NDArray[Any]  # the unfavourable and the favourable label, as `y` has them
    names: list[str] | None  # of the columns of X, if it names them

    @classmethod
    def of(
        cls, X: Any, y: Any, sensitive: Any, weight: Any, *, favourable: Any, unlabelled: bool
    ) -> Arguments:
        """Check the arguments. Only with `unlabelled` may some of `y` be missing."""
        require(y is not None, "fit requires y to be passed, but the target y is None")
        features = as_features(X)
        arrays.require_aligned(X=X, y=y, sensitive_features=sensitive, sample_weight=weight)
        column = column_or_1d(y, warn=True) if getattr(y, "ndim", 1) == 2 else y
        labels = arrays.as_column(column, "y")
        known = arrays.has_label(labels, "y")
        require(
            unlabelled or bool(known.all()),
            f"Row {known.argmin() + 1} of y is missing. If its outcome is not known, pass "
            "unlabelled='worst-case' or 'ignore', and it counts in every rate that needs none",
        )
        require(bool(known.any()), "y is missing in every row")
        labels = labels[known]
        named = _favourable_label(labels, favourable, may_be_recoded=isinstance(y, np.ndarray))
        (is_favourable,) = arrays.favoured({"y": labels}, named, "favourable")
        outcomes = np.full(len(known), NO_OUTCOME)
        outcomes[known] = is_favourable
        weights = None if weight is None else arrays.as_weights(weight)
        counted = outcomes if weights is None else outcomes[weights > 0]
        require(len(counted) > 0, "sample_weight is zero in every row")
        require(0 in counted and 1 in counted, "y holds one class, so there is nothing to learn")
        return cls(
            features,
            _tidy(arrays.as_frame(sensitive, GROUPS)),
            outcomes,
            weights,
            labels[[is_favourable.argmin(), is_favourable.argmax()]],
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

        roles["target"] = added("y", pd.Series(self.outcomes).mask(self.outcomes == NO_OUTCOME))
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


def _favourable_label(labels: NDArray[Any], favourable: Any, *, may_be_recoded: bool) -> Any:
    """The label that `favourable` stands for.

    scikit-learn's ensembles, `OneVsRestClassifier` and `cross_val_predict` hand an estimator an
    array of 0 and 1 in place of the user's labels, and do not say so. The 1 of labels 1 and 2 is
    then 0. Only the labels' order survives, so there only their order can name one.
    """
    distinct = pd.unique(labels).tolist()
    if favourable is None or favourable is max or favourable is min:
        try:
            return (favourable or max)(distinct)
        except TypeError:
            raise InputError("y mixes text and numbers. Give labels of one type.") from None
    is_zero_one = labels.dtype.kind in "iuf" and set(distinct) <= {0, 1}
    require(
        not (may_be_recoded and is_zero_one) or isinstance(favourable, bool | np.bool_),
        f"favourable={favourable!r} may be the wrong label: y is an array of 0 and 1, which is "
        "also what scikit-learn's ensembles and cross_val_predict turn any two labels into. Pass "
        "favourable=max if the greater of your labels is the favourable one, as 1 is of 0 and 1, "
        "or else favourable=min",
    )
    return favourable


def as_features(X: Any) -> pd.DataFrame:
    """`X` as a frame. Errors use scikit-learn's words, which its estimator checks look for."""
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
        # With the outcomes for decisions, a rate has rows if the group has the labels it needs.
        sizes = [rate.tally(table)[1] for rate in limit.rates for table in truth.tables]
        is_defined = limit.form in ("floor", "ceiling") or all(
            rows_by_group.all() for rows_by_group in sizes
        )
        require(is_defined, f"{limit} is undefined, since a group lacks one of the labels")


def require_distinct_people(dataset: Dataset, person: str | None) -> None:
    """Refuse a column that seems to name people with several rows, unless it is the `person`.

    A person on both sides of a split would vouch for a model that has learnt them.
    """
    for identifier in () if person else dataset.identifiers:
        require(
            not (identifier.is_sure and identifier.repeats),
            f"{identifier.column!r} may name people, and some have several rows. Pass "
            f"data_options={{'person': {identifier.column!r}}}, or if it does not, name it under "
            "'allow_feature' there",
        )


def unused_columns(dataset: Dataset, features: pd.DataFrame, asked: Collection[str]) -> list[str]:
    """Those of X that vary and are no features, though the user did not leave them out."""
    return [
        f"{reading.column!r} ({reading.detail})"
        for reading in dataset.readings
        if reading.role in ("left out", "protected")
        and reading.column not in asked
        and features[reading.column].astype("str").nunique() > 1
    ]


def require(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(f"{rule}.")


def one_of(option: str, value: str, known: Collection[str]) -> None:
    require(value in known, f"Unknown {option} {value!r}. Choose from: {', '.join(known)}")


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows by position, and names without the stray spaces that a file's header would lose."""
    return frame.reset_index(drop=True).rename(columns=lambda name: " ".join(name.split()))
