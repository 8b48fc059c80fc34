"""What a model may store of a column of numbers: figures that give no one's value away.

An exact mean times its count is a sum, from which a lone value among equal ones follows. So each
person counts once, the most extreme people are pulled in, and every figure is rounded.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
People = NDArray[Any] | None  # a number for each row's person; None if every row is another

MIN_PEOPLE = 10  # a model stores nothing that fewer people share
_SLICES = 20  # at most, and so the most quantiles that a model stores of a column


def count_people(rows: NDArray[np.bool_], people: People) -> int:
    return int(rows.sum()) if people is None else len(np.unique(people[rows]))


def one_each(people: People) -> NDArray[np.intp] | slice:
    """One row of each person, drawn at random.

    Taking each person's first row would make a panel's early years look typical.
    """
    if people is None:
        return slice(None)
    shuffled = np.random.default_rng(0).permutation(len(people))
    return shuffled[np.unique(people[shuffled], return_index=True)[1]]


def ordered(values: Floats) -> Floats:
    """The values that are not missing, ascending, as the functions below take them."""
    return np.sort(values[~np.isnan(values)])


def quantiles(values: Floats) -> list[float]:
    """The medians of equal slices, each moved to a value that ten people share, or rounded."""
    if len(values) < MIN_PEOPLE:
        return []
    slices = max(min(_SLICES, len(values) // (2 * MIN_PEOPLE)), 1)
    if slices < _SLICES and slices % 2 == 0:
        slices -= 1  # so that the middle one gives the median
    places = (2 * np.arange(slices) + 1) * len(values) // (2 * slices)
    # For each place, the values within ten of it, nearest first, and whether ten people share them.
    offsets = np.array(sorted(range(1 - MIN_PEOPLE, MIN_PEOPLE), key=abs))
    near = values.take(places[:, None] + offsets, mode="clip")
    is_shared = np.searchsorted(values, near, "right") - np.searchsorted(values, near) >= MIN_PEOPLE
    medians = near[np.arange(slices), is_shared.argmax(axis=1)].tolist()
    low, high = _ends(values)
    return sorted(
        median if shared else rounded(median, min(abs(median), high - low or np.inf))
        for median, shared in zip(medians, is_shared.any(axis=1), strict=True)
    )


def moments(values: Floats) -> tuple[float, float]:
    """A centre and a spread to scale by; the spread is 1 where there is none to speak of."""
    if len(values) < MIN_PEOPLE:
        return 0.0, 1.0
    tamed = values.clip(*_fences(values))
    centre, spread = float(tamed.mean()), float(tamed.std())
    if spread <= 1e-12 * abs(centre):
        return quantiles(tamed)[0], 1.0
    digits = 2 if len(values) < 1000 else 3
    return rounded(centre, spread, digits), rounded(spread, spread, digits)


def usual(values: Floats, largest: float) -> tuple[float, float]:
    """The range outside which a value is reported as unusual.

    It reaches twice the values' range beyond each end, but not below 0 unless ten people do.
    """
    low, high = _ends(values)
    reach = 2 * (high - low)
    least = rounded(low - reach, reach) if reach else -largest
    most = rounded(high + reach, reach) if reach else largest
    if low >= 0:
        least = max(least, 0.0)
    return least, most


def _ends(values: Floats) -> tuple[float, float]:
    """The tenth value from each end, or the quartiles of under forty."""
    inwards = min(MIN_PEOPLE - 1, (len(values) - 1) // 4)
    return float(values[inwards]), float(values[-1 - inwards])


def _fences(values: Floats) -> tuple[float, float]:
    low, high = _ends(values)
    return rounded(2 * low - high, high - low), rounded(2 * high - low, high - low)


def rounded(value: float, scale: float, digits: int = 2) -> float:
    """Round `value` at the decimal place where `scale` has `digits` significant digits."""
    return round(value, digits - 1 - math.floor(math.log10(scale))) if scale else value
