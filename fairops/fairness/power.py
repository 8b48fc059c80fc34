"""How likely a test on so many rows is to show the limits, and how many rows it needs."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr

from .bounds import clopper_pearson, difference_upper
from .constraints import Constraints
from .counts import Floats, Ints

GOOD_CHANCE = 0.8
_SEALED_ROWS = 5_000
_SHARES = (0.25, 0.5)


def default_share(people: int) -> float:
    """The share that is sealed unless the user says otherwise."""
    return float(np.clip(_SEALED_ROWS / people, *_SHARES))


def people_for(sealed: float) -> float:
    """The fewest people of whom the default share seals so many."""
    return sealed / _SHARES[int(sealed <= _SEALED_ROWS)]


def round_up(rows: float) -> int:
    """To two significant figures, which is all that the approximation supports."""
    unit = 10 ** max(len(str(int(rows))) - 2, 0)
    return int(math.ceil(rows / unit) * unit)


def standard_errors(pairs: Constraints, rates: Floats, sizes: Floats | Ints) -> Floats:
    """The sampling error of each inequality's left side, on events of these sizes."""
    # Half a row either way keeps a rate of 0 or 1 from looking certain.
    smoothed = (rates * sizes + 0.5) / (sizes + 1)
    variance = smoothed * (1 - smoothed) / np.maximum(sizes, 1e-9)
    return np.asarray(np.sqrt(pairs.scale**2 * variance[pairs.high] + variance[pairs.low]))


def log_chance(
    pairs: Constraints,
    rates: Floats,
    sizes: Floats | Ints,
    confidence: float,
    measured_on: Ints | None = None,
) -> float:
    """The log of the approximate chance that new rows, `sizes` for each event, show all limits.

    `measured_on` gives the sizes behind `rates` when these are estimates themselves.
    """
    expected = clopper_pearson(rates * sizes, sizes, 1 - confidence)
    upper = difference_upper(expected.take(pairs.high), expected.take(pairs.low), pairs.scale)
    spread = standard_errors(pairs, rates, sizes)
    if measured_on is not None:
        spread = np.hypot(spread, standard_errors(pairs, rates, measured_on))
    total = float(log_ndtr((pairs.bound - upper) / spread).sum())
    return -math.inf if math.isnan(total) else total


def growth_needed(
    pairs: Constraints, rates: Floats, sizes: Floats | Ints, confidence: float
) -> float:
    """How many times these rows give a good chance, if the rates are true; inf if none do."""
    power = _reach(lambda x: log_chance(pairs, rates, sizes * 10**x, confidence), -3, 5)
    return float(10**power)


def tightest_gap(
    pairs: Constraints, rates: Floats, sizes: Floats | Ints, confidence: float
) -> float:
    """The smallest allowed gap that these rows have a good chance to show; inf if none."""

    def chance(gap: float) -> float:
        allowing = pairs.allowing(np.full(len(pairs.high), gap))
        return log_chance(allowing, rates, sizes, confidence)

    return _reach(chance, 0, 1)


def _reach(chance: Callable[[float], float], start: float, end: float) -> float:
    """Where a rising log chance reaches GOOD_CHANCE."""

    def shortfall(x: float) -> float:
        return math.exp(chance(x)) - GOOD_CHANCE

    if shortfall(end) < 0:
        return math.inf
    return start if shortfall(start) >= 0 else float(brentq(shortfall, start, end, xtol=1e-5))
