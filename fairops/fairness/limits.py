"""What a limit means: the one definition that training, search, certificate and service share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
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
    Ints,
    Rate,
    divide,
)

# A difference or a ratio compares groups. A floor or a ceiling is for everyone together, and a
# group's minimum is a floor under every group.
Form = Literal["difference", "ratio", "floor", "ceiling", "group_min"]


class Metric(NamedTuple):
    """What a limit can be put on: one or more rates, and the way in which they are compared."""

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


class WidestGaps(NamedTuple):
    """A metric at its worst, and the comparison that sets it, by [cut-off, stratum]."""

    values: Floats  # NaN where any rate in the metric is undefined
    rates: Ints  # positions among the metric's rates
    lows: Ints  # lines of `Counts.cells`
    highs: Ints  # the same lines, unless the metric compares groups


def widest_gaps(metric: str, counts: Counts) -> WidestGaps:
    """Find a metric's worst rate, grouping and pair of groups, in each stratum and tier.

    Every measured gap that is searched on, certified, shown or watched comes from here.
    """
    rates, form = METRICS[metric]
    groupings = [None] if form in ("floor", "ceiling") else range(len(counts.sizes))
    candidates = []
    for (position, rate), grouping in product(enumerate(rates), groupings):
        values, lows, highs = _widest_in(metric, rate, grouping, counts)
        candidates.append((values, np.full_like(lows, position), lows, highs))
    if len(candidates) == 1:
        return WidestGaps(*candidates[0])
    fields = [np.array(field) for field in zip(*candidates, strict=True)]
    # argmin and argmax both pick a NaN, so an undefined gap is the worst.
    worst = fields[0].argmin(axis=0) if higher_is_better(metric) else fields[0].argmax(axis=0)
    return WidestGaps(*(np.take_along_axis(field, worst[None], 0)[0] for field in fields))


def _widest_in(
    metric: str, rate: Rate, grouping: int | None, counts: Counts
) -> tuple[Floats, Ints, Ints]:
    """The metric for one rate and one grouping, with the lower line and the higher.

    The lowest group is compared with the grouping's reference, if it has one, else the highest.
    For a rate that hurts, it is the highest that is compared with the reference.
    """
    cells = counts.cells[:, 1:] if counts.strata else counts.cells
    lines, shape = counts.lines(grouping), cells.shape[:2]
    if grouping is not None and len(lines) < 2:
        everyone = np.zeros(shape, np.intp)
        return np.full(shape, np.nan), everyone, everyone

    def extreme(among: Ints, is_highest: bool) -> tuple[Floats, Ints]:
        values = rate.of(cells[:, :, among])
        if is_highest:  # the last of equals, so that a tie still names two groups
            return values.max(axis=-1), among[::-1][values[..., ::-1].argmax(axis=-1)]
        return values.min(axis=-1), among[values.argmin(axis=-1)]

    if grouping is None or METRICS[metric].form == "group_min":
        values, lows = extreme(lines, is_highest=False)
        return values, lows, lows
    may_be_low = may_be_high = lines
    if (reference := counts.reference(grouping)) is not None:
        named, others = lines[[reference]], np.delete(lines, reference)
        may_be_low, may_be_high = (named, others) if rate.hurts else (others, named)
    low_rates, lows = extreme(may_be_low, is_highest=False)
    high_rates, highs = extreme(may_be_high, is_highest=True)
    return compare(metric, rate, low_rates, high_rates), lows, highs


def compare(metric: str, rate: Rate, low: Floats | float, high: Floats | float) -> Floats:
    """The metric's value for two rates. A group that fares better than its reference has no gap."""
    if rate.hurts:
        high = np.maximum(low, high)
    else:
        low = np.minimum(low, high)
    form = METRICS[metric].form
    if form == "ratio":
        return divide(low, high)
    return np.asarray(high - low if form == "difference" else low)


def measure(metric: str, counts: Counts) -> float:
    """The metric in its worst grouping, stratum and tier; NaN if any rate in it is undefined."""
    values = widest_gaps(metric, counts).values
    return float(values.min() if higher_is_better(metric) else values.max())


@dataclass(frozen=True)
class Limit:
    """A limit on a metric: `metric<=value` or `metric>=value`, whichever way is better."""

    metric: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Limit:
        """Read a limit such as "demographic_parity_ratio>=0.8". Raises ValueError if it is none."""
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
