"""Fairness metrics as functions, with Fairlearn's names and signatures.

There is one for each metric that a limit can name, and one for each rate that those are made of.
"Positive" means favourable: `pos_label`, which is 1 or True unless given. What is undefined is NaN.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .errors import InputError
from .fairness.limits import METRICS, higher_is_better
from .fairness.rates import REFUSED, UNDESERVING, Ints, Rate, Tally, divide
from .tables.arrays import as_column, as_frame, as_weights, favoured, require_aligned

_TRUE_NEGATIVE = Rate(
    "true_negative_rate",
    REFUSED,
    UNDESERVING,
    "the share who are refused, of those whose true outcome was not favourable",
)
_FORMS = {
    "difference": "The highest group's {} minus the lowest's.",
    "ratio": "The lowest group's {} over the highest's.",
    "group_min": "The lowest group's {}.",
}
_GROUP_ARGS = """
    sensitive_features: Each row's group. Several columns give their intersections, and a row
        whose group is None or NaN is left out. Every other value is a group, as it is spelt.
    method: "between_groups", or "to_overall" to compare each group with all of them together.
    agg: For a metric of two rates, the "worst_case" or the "mean" of their figures."""
_DOC = """{description}

Args:
    y_true: Each row's true label. The selection rate does not read it.
    y_pred: Each row's decision.{group_args}
    sample_weight: How much each row counts.
    pos_label: The favourable label. Default: 1, which also matches True.
    control_features: Each row's stratum. The figure is then that of the worst stratum, and a row
        whose stratum is missing is left out.

Returns:
    The figure. It is NaN if a rate has no rows in some group or stratum, if there is only one
    group to compare, or for 0 over 0.

Example:
    >>> {name}(y, decisions{groups}, pos_label="good")
"""


def _by_group(name: str) -> Callable[..., float]:
    """Make the function of a metric that compares groups, or takes the lowest."""
    rates, form = METRICS[name]
    worst = np.min if higher_is_better(name) else np.max

    def metric(
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        method: Literal["between_groups", "to_overall"] = "between_groups",
        sample_weight: Any = None,
        agg: Literal["worst_case", "mean"] = "worst_case",
        pos_label: Any = 1,
        control_features: Any = None,
    ) -> float:
        if method not in ("between_groups", "to_overall"):
            raise InputError(f"method is 'between_groups' or 'to_overall', not {method!r}.")
        if agg not in ("worst_case", "mean"):
            raise InputError(f"agg is 'worst_case' or 'mean', not {agg!r}.")
        if sensitive_features is None:
            raise InputError(f"{name} needs each row's group: pass sensitive_features=.")
        table = _table(
            rates, y_true, y_pred, sample_weight, pos_label, control_features, sensitive_features
        )
        if table.shape[1] < 2:  # one group has no other to be compared with
            return math.nan
        values = np.array([rate.of(table) for rate in rates])  # by [rate, stratum, group]
        if method == "between_groups":
            other = values.max(axis=-1, keepdims=True)
        else:
            other = np.array([rate.of(table.sum(axis=1, keepdims=True)) for rate in rates])
        low, high = np.minimum(values, other), np.maximum(values, other)
        figures = {"difference": high - low, "ratio": divide(low, high), "group_min": values}[form]
        by_rate = worst(figures, axis=-1)
        by_stratum = by_rate.mean(axis=0) if agg == "mean" else worst(by_rate, axis=0)
        return float(worst(by_stratum))

    titles = " or ".join(rate.title for rate in rates)
    description = _FORMS[form].format(titles)
    if len(rates) > 1:
        description += " The worse of the two counts."
    return _named(metric, name, description, _GROUP_ARGS, ", sensitive_features=sex")


def _for_everyone(name: str, rates: tuple[Rate, ...]) -> Callable[..., float]:
    """Make the function of a rate that is taken over all rows together."""
    # A rate of mistakes has no row whose decision is its outcome, and is worst where highest.
    is_of_mistakes = not any(rates[0].masks()[0][same, same] for same in (0, 1))

    def metric(
        y_true: Any,
        y_pred: Any,
        sample_weight: Any = None,
        pos_label: Any = None,
        *,
        control_features: Any = None,
    ) -> float:
        table = _table(rates, y_true, y_pred, sample_weight, pos_label, control_features)
        worst = np.max if is_of_mistakes else np.min
        return float(worst([rate.of(table) for rate in rates]))

    return _named(metric, name, " ".join(f"The {rate.title}: {rate.meaning}." for rate in rates))


def _named(
    function: Callable[..., float], name: str, description: str, args: str = "", groups: str = ""
) -> Callable[..., float]:
    """Give a generated function its public name and docstring."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = _DOC.format(
        description=description, name=name, group_args=args, groups=groups
    )
    return function


def _table(
    rates: tuple[Rate, ...],
    y_true: Any,
    y_pred: Any,
    weight: Any,
    pos_label: Any,
    control: Any,
    sensitive: Any = None,
) -> Tally:
    """The rows' weight by [stratum, group, outcome, decision]."""
    divisions = {"control_features": control, "sensitive_features": sensitive}
    require_aligned(y_true=y_true, y_pred=y_pred, sample_weight=weight, **divisions)
    given = {"y_true": y_true} if any(rate.needs_outcomes for rate in rates) else {}
    given["y_pred"] = y_pred
    columns = {name: as_column(labels, name) for name, labels in given.items()}
    is_favourable = favoured(columns, 1 if pos_label is None else pos_label, "pos_label")
    # A rate that needs no outcomes takes the decisions in their place.
    outcomes, decisions = is_favourable[0], is_favourable[-1]
    weights = np.ones(len(decisions)) if weight is None else as_weights(weight)
    strata = _codes(control, "control_features", len(decisions))
    groups = _codes(sensitive, "sensitive_features", len(decisions))
    shape = (strata.max() + 1, groups.max() + 1, 2, 2)
    known = (strata >= 0) & (groups >= 0)
    cells = np.ravel_multi_index(
        [codes[known] for codes in (strata, groups, outcomes, decisions)], shape
    )
    return np.bincount(cells, weights[known], math.prod(shape)).reshape(shape)


def _codes(columns: Any, name: str, rows: int) -> Ints:
    """A number for each combination of the columns' values; negative where one is missing."""
    if columns is None:
        return np.zeros(rows, np.intp)
    frame = as_frame(columns, name).reset_index(drop=True)
    groups = frame.groupby(list(frame), sort=False, observed=True)
    codes = np.asarray(groups.ngroup().fillna(-1), np.intp)
    if codes.max() < 0:
        raise InputError(f"{name} is missing in every row.")
    return codes


def _functions() -> dict[str, Callable[..., float]]:
    """Every public function of this module, by name."""
    rates = (_TRUE_NEGATIVE, *(rate for metric in METRICS.values() for rate in metric.rates))
    return {rate.name: _for_everyone(rate.name, (rate,)) for rate in rates} | {
        name: _by_group(name) if metric.form in _FORMS else _for_everyone(name, metric.rates)
        for name, metric in METRICS.items()
    }


_FUNCTIONS = _functions()
globals().update(_FUNCTIONS)
__all__ = sorted(_FUNCTIONS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., float]: ...
