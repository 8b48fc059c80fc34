"""What a limit means: the one definition that training, search, certificate and service share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .counts import Counts
from .rates import (
    BAD,
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    PRECISION,
    SELECTION,
    TRUE_POSITIVE,
    Floats,
    Rate,
    divide,
)

# A difference or a ratio compares groups. A floor or a ceiling is for everyone together, and a
# group's minimum is a floor under every group.
Form = Literal["difference", "ratio", "floor", "ceiling", "group_min"]


class Metric(NamedTuple):
    rates: tuple[Rate, ...]  # the worst of them counts
    form: Form


def _between_groups(notion: str, *rates: Rate) -> dict[str, Metric]:
    forms: tuple[Form, ...] = ("difference", "ratio")
    return {f"{notion}_{form}": Metric(rates, form) for form in forms}


# The gaps that are reported whatever the limits are.
GAPS = {
    **_between_groups("demographic_parity", SELECTION),
    **_between_groups("equal_opportunity", TRUE_POSITIVE),
    **_between_groups("equalized_odds", TRUE_POSITIVE, FALSE_POSITIVE),
}
METRICS = {
    **GAPS,
    **_between_groups("true_positive_rate", TRUE_POSITIVE),
    **_between_groups("false_positive_rate", FALSE_POSITIVE),
    **_between_groups("false_negative_rate", FALSE_NEGATIVE),
    **_between_groups("precision", PRECISION),
    "precision": Metric((PRECISION,), "floor"),
    "true_positive_rate": Metric((TRUE_POSITIVE,), "floor"),
    "false_positive_rate": Metric((FALSE_POSITIVE,), "ceiling"),
    "bad_rate": Metric((BAD,), "ceiling"),
    "selection_rate_group_min": Metric((SELECTION,), "group_min"),
    "true_positive_rate_group_min": Metric((TRUE_POSITIVE,), "group_min"),
    "precision_group_min": Metric((PRECISION,), "group_min"),
}
DEFAULT_LIMIT = "demographic_parity_difference<=0.05"

_EXPRESSION = re.compile(r"\s*(\w+)\s*(<=|>=)\s*(\d+\.?\d*|\.\d+)\s*")


def higher_is_better(metric: str) -> bool:
    return METRICS[metric].form not in ("difference", "ceiling")


def measure_parts(metric: str, counts: Counts) -> Floats:
    """The metric by [cut-off, stratum], each in its worst grouping; NaN where it is undefined.

    The lowest group is compared with the grouping's reference, if it has one, else the highest.
    For a rate that hurts, it is the highest that is compared with the reference.
    """
    (rates, form), values = METRICS[metric], []
    cells = counts.cells[:, 1:] if counts.strata else counts.cells
    groupings = [None] if form in ("floor", "ceiling") else range(len(counts.sizes))
    for rate in rates:
        for grouping in groupings:
            own = rate.of(cells[:, :, counts.lines(grouping)])
            if grouping is not None and own.shape[-1] < 2:
                own = np.full((*own.shape[:2], 2), np.nan)
            low, high = own.min(axis=-1), own.max(axis=-1)
            if form in ("difference", "ratio") and grouping is not None:
                if (reference := counts.reference(grouping)) is not None:
                    named = own[..., reference]
                    low, high = (named, high) if rate.hurts else (low, named)
                low = divide(low, high) if form == "ratio" else high - low
            values.append(low)
    return np.asarray((np.min if higher_is_better(metric) else np.max)(values, axis=0))


def measure(metric: str, counts: Counts) -> float:
    """The metric in its worst grouping, stratum and tier; NaN if any rate in it is undefined."""
    parts = measure_parts(metric, counts)
    return float(parts.min() if higher_is_better(metric) else parts.max())


@dataclass(frozen=True)
class Limit:
    """`metric<=value` or `metric>=value`, whichever way the metric is better."""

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
    def rates(self) -> tuple[Rate, ...]:
        return METRICS[self.metric].rates

    @property
    def form(self) -> Form:
        return METRICS[self.metric].form

    @property
    def is_ratio(self) -> bool:
        return self.form == "ratio"

    @property
    def compares_groups(self) -> bool:
        return self.form in ("difference", "ratio")

    @property
    def caps_mistakes(self) -> bool:
        """Whether approving only people with the unfavourable outcome would break it."""
        rates = (float(rate.of(np.array([[0, 1], [0, 0]]))) for rate in self.rates)
        return not self.compares_groups and any(self.gap(rate) > self.allowed for rate in rates)

    @property
    def needs_outcomes(self) -> bool:
        return any(rate.needs_outcomes for rate in self.rates)

    @property
    def higher_is_better(self) -> bool:
        return higher_is_better(self.metric)

    @property
    def sign(self) -> str:
        return ">=" if self.higher_is_better else "<="

    @property
    def allowed(self) -> float:
        """The largest gap that keeps the limit."""
        return self.gap(self.value)

    def gap(self, value: float) -> float:
        """A value of the metric as a distance from its best: the value itself, or 1 less it."""
        return 1 - value if self.higher_is_better else value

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
