"""How likely a test on so many rows is to show the limits, and how many rows it needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtri

from .bounds import clopper_pearson
from .constraints import Constraints
from .counts import Counts
from .limits import Limit
from .rates import BASE, NO_OUTCOME, Floats, Ints, divide

GOOD_CHANCE = 0.8  # the conventional power of a test
MOST_CROSS_FITTED_CONFIDENCE = 0.995  # beyond it, too few of the risk's draws lie in the tail
# By convention so many people are sealed, but no less and no more than these shares of them.
_SEALED_ROWS = 5_000
_LEAST_SHARE, _MOST_SHARE = 0.25, 0.5
# Sealing cost 0.25 point of accuracy on 20,000 rows. Its wider margin and its fewer training rows
# both cost less with the root of the rows, so from here on it costs under 0.1.
_ROWS_TO_SEAL = 125_000
_CHEAP_SEAL = 5.0  # standard errors of the sealed rows in a limit, which leave the margin small
# No model exists yet. We suppose one that selects as many people as have the favourable label,
# and that is wrong about this share of those with the rarer label.
_MISSED = 0.3


def allowed_risk(confidence: float) -> float:
    """The risk of breaking a limit that cross-fitted evidence may run: half the error level.

    The other half is held back for what no resampling of fixed scores can see: that the folds
    share training rows, that their mean is served, and the choice among trials.
    """
    return (1 - confidence) / 2


class Supposed(NamedTuple):
    """What a plausible model with no gap would show, judged from the outcomes alone."""

    pairs: Constraints  # less what the unknown outcomes use up
    rates: Floats  # of each event
    sizes: Floats  # its effective rows
    doubt: Floats  # `Constraints.doubt`

    @classmethod
    def of(cls, limits: Sequence[Limit], truth: Counts, shares: Sequence[float] = ()) -> Supposed:
        """`truth` counts the rows by outcome, and `shares` are those to approve, if any."""
        base = float(np.nan_to_num(BASE.of(truth.overall), nan=0.5))
        decided = _supposed_decisions(base, np.array(shares or [base]))[:, None, None]
        cells = truth.cells[-1].sum(axis=-1, keepdims=True) * decided
        counts = replace(truth.unweighted, cells=cells)

        pairs = Constraints.on(limits, counts)
        cuts, strata, lines = pairs.place
        among = pairs.masks()[1]
        # Everyone's rate, since the groups' are supposed equal.
        tables = np.array([1 - base, base, 0])[:, None] * decided[cuts, 0, 0]
        rates = np.array(
            [event.rate.of(table) for event, table in zip(pairs.events, tables, strict=True)]
        )
        # A rate such as precision rests on only a part of the rows that have its outcomes.
        outcomes = np.repeat(among.any(axis=2, keepdims=True), 2, axis=2)
        event_cells = cells[pairs.place]
        kept = divide(
            (event_cells * among).sum(axis=(1, 2)), (event_cells * outcomes).sum(axis=(1, 2))
        )
        sizes = np.nan_to_num(kept) * truth.least_sizes((-1, strata, lines), outcomes)
        doubt = pairs.doubt(counts) if cells[..., NO_OUTCOME, :].any() else 0 * pairs.allowed
        # Nothing says yet how high a rate can be made, so a floor is supposed within reach.
        alone = pairs.high[~pairs.is_pair]
        gap = pairs.allowed[~pairs.is_pair] / 2
        rates[alone] = np.where(pairs.is_ratio[~pairs.is_pair], 1 - gap, gap)
        return cls(pairs.allowing(pairs.allowed - doubt), rates, sizes, doubt)


def _supposed_decisions(base: float, selected: Floats) -> Floats:
    """The supposed model's chance of each decision, by [cut-off, outcome, decision].

    `base` is the share with the favourable label, and `selected` that above each cut-off.
    """
    wrong = _MISSED * min(base, 1 - base) * np.minimum(selected / max(base, 1e-9), 1)
    right = np.minimum(selected, base) - wrong * np.minimum((1 - selected) / (1.001 - base), 1)
    by_outcome = divide(selected - right, 1 - base), divide(right, base), selected
    favoured = np.nan_to_num(np.transpose(by_outcome)).clip(0, 1)
    return np.stack([1 - favoured, favoured], axis=-1)


def choose_evidence(
    truth: Counts, limits: Sequence[Limit], confidence: float, shares: Sequence[float] = ()
) -> Literal["sealed", "cross-fitted"]:
    """Choose sealed evidence, which is all but exact, if it costs under 0.1 point of accuracy."""
    if min(truth.sizes, default=0) < 2 or confidence > MOST_CROSS_FITTED_CONFIDENCE:
        return "sealed"  # if nothing can be compared, the gates will say so
    if truth.effective_labelled_rows < _ROWS_TO_SEAL:
        return "cross-fitted"
    pairs, rates, sizes, _ = Supposed.of(limits, truth, shares)
    errors = standard_errors(pairs, rates, _LEAST_SHARE * sizes)
    needed = _CHEAP_SEAL * ndtri(confidence) / ndtri(0.95) * errors
    return "sealed" if (-pairs.excess(rates) >= needed).all() else "cross-fitted"


def default_share(people: int) -> float:
    """The share that is sealed unless the user says otherwise."""
    return float(np.clip(_SEALED_ROWS / people, _LEAST_SHARE, _MOST_SHARE))


def people_for(sealed: float) -> float:
    """The fewest people of whom the default share seals so many."""
    return sealed / (_MOST_SHARE if sealed <= _SEALED_ROWS else _LEAST_SHARE)


def round_up(rows: float) -> int:
    """Round up to two significant figures, which is all that the approximation supports."""
    unit = 10 ** max(len(str(int(rows))) - 2, 0)
    return int(math.ceil(rows / unit) * unit)


def standard_errors(pairs: Constraints, rates: Floats, sizes: Floats | Ints) -> Floats:
    """The sampling error of each inequality's left side, on events of these sizes."""
    # Half a row either way keeps a rate of 0 or 1 from looking certain.
    smoothed = (rates * sizes + 0.5) / (sizes + 1)
    variance = smoothed * (1 - smoothed) / np.maximum(sizes, 1e-9)
    high, low = pairs.scale**2 * variance[pairs.high], pairs.low_scale * variance[pairs.low]
    return np.asarray(np.sqrt(high + low))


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
    reach = np.hypot(
        pairs.scale * (expected.upper - rates)[pairs.high],
        pairs.low_scale * (rates - expected.lower)[pairs.low],
    )
    spread = standard_errors(pairs, rates, sizes)
    if measured_on is not None:
        spread = np.hypot(spread, standard_errors(pairs, rates, measured_on))
    total = float(log_ndtr(-(pairs.excess(rates) + reach) / spread).sum())
    return -math.inf if math.isnan(total) else total


def growth_needed(
    pairs: Constraints, rates: Floats, sizes: Floats | Ints, confidence: float
) -> float:
    """The multiple of these rows that has a good chance to show the limits; inf if none has."""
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
