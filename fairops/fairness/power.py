"""How likely a test on so many rows is to show the limits, and how many rows it needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtri

from .bounds import clopper_pearson, difference_upper
from .constraints import Constraints
from .counts import Counts, Floats, Ints, divide
from .limits import Limit

GOOD_CHANCE = 0.8
_SEALED_ROWS = 5_000
_SHARES = (0.25, 0.5)
_CHEAP_SEAL = 5.0  # standard errors of the sealed rows in a limit, which leave the margin small
# No model exists yet. We suppose one that selects as many people as have the favourable label,
# and that is wrong about this share of those with the rarer label.
_MISSED = 0.3


def allowed_risk(confidence: float) -> float:
    """For cross-fitted evidence: half the error level.

    The other half is held back for what no resampling of fixed scores can see: that the folds
    share training rows, that their mean is served, and the choice among trials.
    """
    return (1 - confidence) / 2


def supposed_rates(pairs: Constraints, truth: Counts, approve: float | None = None) -> Floats:
    """Each event's rate under a plausible model with no gap, from the labels alone."""
    share = float(truth.overall[1].sum() / truth.overall.sum())
    selected = approve or share
    wrong = _MISSED * min(share, 1 - share) * min(selected / max(share, 1e-9), 1)
    right = min(selected, share) - wrong * min((1 - selected) / max(1 - share, 1e-9), 1)
    supposed = {None: selected, 1: divide(right, share), 0: divide(selected - right, 1 - share)}
    return np.array([supposed[event.condition] for event in pairs.events], float)


def choose_evidence(
    truth: Counts, limits: Sequence[Limit], confidence: float
) -> Literal["sealed", "cross-fitted"]:
    """Sealed, the all but exact test, where it costs little. `truth` counts each person once."""
    share = default_share(truth.rows)
    if not truth.tables or min(map(len, truth.tables)) < 2:
        return "sealed"  # nothing can be compared, which the gates will say
    pairs = Constraints.on(limits, truth)
    rates = supposed_rates(pairs, truth)
    errors = standard_errors(pairs, rates, share * pairs.tally(truth)[1])
    needed = _CHEAP_SEAL * ndtri(confidence) / ndtri(0.95) * errors
    is_cheap = share == _SHARES[0] and (-pairs.excess(rates) >= needed).all()
    return "sealed" if is_cheap else "cross-fitted"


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


def log_chance_of_keeping(pairs: Constraints, rates: Floats, sizes: Floats | Ints) -> float:
    """The log of the approximate chance that a rule with these measured rates keeps all limits."""
    total = float(log_ndtr(-pairs.excess(rates) / standard_errors(pairs, rates, sizes)).sum())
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
