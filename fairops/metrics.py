"""Fairness metrics as functions, with Fairlearn's names and signatures.

"Positive" means favourable: `pos_label`, which is 1 or True unless given. Several sensitive columns
give their intersections. A row of unknown group is in no group. An undefined value is NaN.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np

from .errors import InputError
from .fairness.limits import METRICS
from .fairness.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE, Ints, divide
from .population.grouping import divide_rows
from .tables.arrays import (
    as_column,
    as_frame,
    as_weights,
    favoured,
    require_aligned,
)

__all__ = [
    "demographic_parity_difference",
    "demographic_parity_ratio",
    "equal_opportunity_difference",
    "equal_opportunity_ratio",
    "equalized_odds_difference",
    "equalized_odds_ratio",
    "false_negative_rate",
    "false_positive_rate",
    "selection_rate",
    "true_negative_rate",
    "true_positive_rate",
]


_GAP_DOC = """{description}

Args:
    y_true: Each row's true label.
    y_pred: Each row's decision.
    sensitive_features: Each row's group. Several columns give their intersections, and a row
        whose group is missing is left out.
    method: "between_groups", or "to_overall" to compare each group with all of them together.
    sample_weight: How much each row counts.
    agg: For equalized odds, "worst_case" or the "mean" of its two rates' figures.
    pos_label: The favourable label. 1 also matches True.

Returns:
    The figure. It is NaN with one group only, if a group has no rows for a rate, or for 0 over 0.

Example:
    >>> {name}(y, decisions, sensitive_features=sex)
"""
_RATE_DOC = """{description}

Args:
    y_true: Each row's true label.
    y_pred: Each row's decision.
    sample_weight: How much each row counts.
    pos_label: The favourable label. Default: 1, which also matches True.

Returns:
    The share, or NaN if there are no such rows.

Example:
    >>> {name}(y, decisions, pos_label="good")
"""

Rate = TypeVar("Rate", bound=Callable[..., float])


def _documented(rate: Rate) -> Rate:
    rate.__doc__ = _RATE_DOC.format(description=rate.__doc__, name=rate.__name__)
    return rate


def _gap(metric: str, description: str) -> Callable[..., float]:
    def gap(
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        method: Literal["between_groups", "to_overall"] = "between_groups",
        sample_weight: Any = None,
        agg: Literal["worst_case", "mean"] = "worst_case",
        pos_label: Any = 1,
    ) -> float:
        if method not in ("between_groups", "to_overall"):
            raise InputError(f"method is 'between_groups' or 'to_overall', not {method!r}.")
        if agg not in ("worst_case", "mean"):
            raise InputError(f"agg is 'worst_case' or 'mean', not {agg!r}.")
        if sensitive_features is None:
            raise InputError(f"{metric} needs each row's group: pass sensitive_features=.")
        table = _table(y_true, y_pred, sensitive_features, sample_weight, pos_label)
        if len(table) < 2:  # one group has no other to be compared with
            return math.nan
        values, is_ratio = [], METRICS[metric].form == "ratio"
        for rate in METRICS[metric].rates:
            own = rate.of(table)
            if method == "between_groups":
                low, high = own.min(), own.max()
            else:
                overall = rate.of(table.sum(axis=0))
                low, high = np.minimum(own, overall), np.maximum(own, overall)
            values.append(divide(low, high).min() if is_ratio else np.max(high - low))
        worst = np.min if is_ratio else np.max
        return float(np.mean(values) if agg == "mean" else worst(values))

    gap.__name__ = gap.__qualname__ = metric
    gap.__doc__ = _GAP_DOC.format(description=description, name=metric)
    return gap


demographic_parity_difference = _gap(
    "demographic_parity_difference", "The highest group's selection rate minus the lowest's."
)
demographic_parity_ratio = _gap(
    "demographic_parity_ratio", "The lowest group's selection rate over the highest's."
)
equal_opportunity_difference = _gap(
    "equal_opportunity_difference", "The highest group's true positive rate minus the lowest's."
)
equal_opportunity_ratio = _gap(
    "equal_opportunity_ratio", "The lowest group's true positive rate over the highest's."
)
equalized_odds_difference = _gap(
    "equalized_odds_difference", "The larger of the true and false positive rates' differences."
)
equalized_odds_ratio = _gap(
    "equalized_odds_ratio", "The smaller of the true and false positive rates' ratios."
)


@_documented
def selection_rate(
    y_true: Any, y_pred: Any, *, pos_label: Any = 1, sample_weight: Any = None
) -> float:
    """The share of favourable decisions. `y_true` is ignored."""
    return float(SELECTION.of(_table(y_pred, y_pred, None, sample_weight, pos_label)[0]))


@_documented
def true_positive_rate(
    y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None
) -> float:
    """The share of favourable rows that get a favourable decision."""
    return float(TRUE_POSITIVE.of(_table(y_true, y_pred, None, sample_weight, pos_label)[0]))


@_documented
def false_positive_rate(
    y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None
) -> float:
    """The share of unfavourable rows that get a favourable decision."""
    return float(FALSE_POSITIVE.of(_table(y_true, y_pred, None, sample_weight, pos_label)[0]))


@_documented
def false_negative_rate(
    y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None
) -> float:
    """The share of favourable rows that are refused."""
    return 1 - true_positive_rate(y_true, y_pred, sample_weight, pos_label)


@_documented
def true_negative_rate(
    y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None
) -> float:
    """The share of unfavourable rows that are refused."""
    return 1 - false_positive_rate(y_true, y_pred, sample_weight, pos_label)


def _table(y_true: Any, y_pred: Any, sensitive: Any, weight: Any, pos_label: Any) -> Any:
    """The rows' weight by [group, label, decision]; without `sensitive`, all are one group."""
    require_aligned(
        y_true=y_true, y_pred=y_pred, sensitive_features=sensitive, sample_weight=weight
    )
    columns = {"y_true": as_column(y_true, "y_true"), "y_pred": as_column(y_pred, "y_pred")}
    labels, decisions = favoured(columns, 1 if pos_label is None else pos_label, "pos_label")
    weights = np.ones(len(labels)) if weight is None else as_weights(weight)
    codes: Ints = np.zeros(len(labels), dtype=np.intp)
    if sensitive is not None:
        frame = as_frame(sensitive, "sensitive_features").reset_index(drop=True)
        codes = divide_rows(frame, list(frame), intersect=True)[0].codes
        if codes.max() < 0:
            raise InputError("sensitive_features is missing in every row.")
    cells, known = 4 * codes + 2 * labels + decisions, codes >= 0
    return np.bincount(cells[known], weights[known], 4 * codes.max() + 4).reshape(-1, 2, 2)
