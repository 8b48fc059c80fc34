"""What a limit means: the one definition that training, search, certificate and service share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .counts import Condition, Counts, divide, rates

_CONDITIONS: dict[str, tuple[Condition, ...]] = {
    "demographic_parity": (None,),
    "equal_opportunity": (1,),
    "equalized_odds": (1, 0),
}
METRICS = tuple(f"{notion}_{form}" for notion in _CONDITIONS for form in ("difference", "ratio"))
DEFAULT_LIMIT = "demographic_parity_difference<=0.05"

_EXPRESSION = re.compile(r"\s*(\w+)\s*(<=|>=)\s*(\d+\.?\d*|\.\d+)\s*")


def is_ratio(metric: str) -> bool:
    return metric.endswith("_ratio")


def conditions(metric: str) -> tuple[Condition, ...]:
    return _CONDITIONS[metric.rpartition("_")[0]]


def measure(metric: str, counts: Counts) -> float:
    """The metric in its worst grouping; NaN if any rate or ratio in it is undefined.

    The lowest group is compared with the grouping's reference, if it has one, else the highest.
    """
    values = []
    for grouping, table in enumerate(counts.tables):
        reference = counts.reference(grouping)
        for given in conditions(metric):
            own = rates(table, given) if len(table) > 1 else np.full(len(table) or 1, np.nan)
            low, high = own.min(), own.max() if reference is None else own[reference]
            values.append(divide(low, high) if is_ratio(metric) else high - low)
    return float(np.min(values) if is_ratio(metric) else np.max(values))


@dataclass(frozen=True)
class Limit:
    """`metric<=value` for a difference, `metric>=value` for a ratio."""

    metric: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Limit:
        match = _EXPRESSION.fullmatch(text)
        if not match:
            raise ValueError(
                f"Cannot read the limit {text!r}. Write it like '{DEFAULT_LIMIT}' or "
                "'demographic_parity_ratio>=0.8', in quotes, since a shell redirects on < and >."
            )
        metric, sign, value = match[1].lower(), match[2], float(match[3])
        if metric not in METRICS:
            raise ValueError(f"Unknown metric {metric!r}. Choose from: {', '.join(METRICS)}.")
        limit = cls(metric, value)
        if sign != limit.sign:
            raise ValueError(f"{metric} takes {limit.sign}, not {sign}: write '{limit}'.")
        if value > 1:
            raise ValueError(f"The limit {text!r} must lie between 0 and 1: write 5% as 0.05.")
        return limit

    @property
    def is_ratio(self) -> bool:
        return is_ratio(self.metric)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return conditions(self.metric)

    @property
    def sign(self) -> str:
        return ">=" if self.is_ratio else "<="

    @property
    def allowed(self) -> float:
        """The largest gap that keeps the limit."""
        return self.gap(self.value)

    def gap(self, value: float) -> float:
        """A value of the metric as a distance from equality: a difference, or 1 - a ratio."""
        return 1 - value if self.is_ratio else value

    def admits(self, value: float) -> bool:
        """Whether a value keeps the limit. An undefined one never does."""
        # The tolerance only absorbs rounding, as in 0.55 - 0.50 against 0.05.
        return bool(self.gap(value) <= self.allowed + 1e-12)

    def __str__(self) -> str:
        return f"{self.metric}{self.sign}{np.format_float_positional(self.value, trim='-')}"


def worst_gap(limits: Sequence[Limit], counts: Counts) -> float:
    """The gap of the limit nearest to being broken, rescaled to the first limit's allowance.

    All limits hold exactly when this is at most `limits[0].allowed`. NaN if any is undefined.
    """
    used = [limit.gap(measure(limit.metric, counts)) / limit.allowed for limit in limits]
    return float(np.max(used)) * limits[0].allowed
