"""A rate is an event among a condition, such as the favoured among the deserving."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Tally = NDArray[Any]  # numbers of rows, or sums of their weights

NO_OUTCOME = 2  # beside 1 for the favourable outcome, and 0 for the other

# How rows with no outcome enter a rate that needs one: so as to raise it most (1), so as to lower
# it most (-1), or not at all (0).
Fill = Literal[-1, 0, 1]


class Who(NamedTuple):
    """The people with this outcome and this decision. 1 is favourable, and None is either."""

    outcome: int | None = None
    decision: int | None = None

    def holds(self, outcome: int, decision: int) -> bool:
        return self.outcome in (None, outcome) and self.decision in (None, decision)


EVERYONE = Who()
FAVOURED, REFUSED = Who(decision=1), Who(decision=0)
DESERVING, UNDESERVING = Who(outcome=1), Who(outcome=0)


@dataclass(frozen=True, repr=False)
class Rate:
    """The share of the people `among` who are also in `event`."""

    name: str
    event: Who
    among: Who
    meaning: str

    def __repr__(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    @property
    def needs_outcomes(self) -> bool:
        return self.event.outcome is not None or self.among.outcome is not None

    @property
    def hurts(self) -> bool:
        """Whether a group is worse off for a higher rate.

        A higher precision hurts too: it means that the group must clear a higher bar.
        """
        return self.event in (REFUSED, DESERVING)

    def masks(self, fill: Fill = 0) -> tuple[Bools, Bools]:
        """Which cells of an [outcome, decision] table are in the numerator, and the denominator."""
        return _masks(self, fill)

    def tally(self, table: Tally, fill: Fill = 0) -> tuple[Tally, Tally]:
        """The numerator and the denominator, from a table that ends in [outcome, decision]."""
        hit, among = (mask[: table.shape[-2]] for mask in self.masks(fill))
        return (table * hit).sum(axis=(-2, -1)), (table * among).sum(axis=(-2, -1))

    def of(self, table: Tally, fill: Fill = 0) -> Floats:
        """The rate; NaN where nobody meets its condition."""
        return divide(*self.tally(table, fill))


@cache
def _masks(rate: Rate, fill: Fill) -> tuple[Bools, Bools]:
    # A cell raises the rate (1), lowers it (-1) or is outside it (0).
    effect = np.zeros((2, 2), int)
    for outcome, decision in np.ndindex(effect.shape):
        if rate.among.holds(outcome, decision):
            effect[outcome, decision] = 1 if rate.event.holds(outcome, decision) else -1
    unknown = {1: effect.max(axis=0), -1: effect.min(axis=0), 0: 0 * effect[0]}[fill]
    effect = np.vstack([effect, unknown if rate.needs_outcomes else effect[0]])
    return effect == 1, effect != 0


_GET_IT = "the share who get it, of those whose true outcome was"
_TURN_OUT = "the share whose true outcome was {}, of those who get the favourable decision"

SELECTION = Rate("selection_rate", FAVOURED, EVERYONE, "the share who get the favourable decision")
TRUE_POSITIVE = Rate("true_positive_rate", FAVOURED, DESERVING, f"{_GET_IT} favourable")
FALSE_POSITIVE = Rate("false_positive_rate", FAVOURED, UNDESERVING, f"{_GET_IT} not")
FALSE_NEGATIVE = Rate(
    "false_negative_rate",
    REFUSED,
    DESERVING,
    "the share who are refused, of those whose true outcome was favourable",
)
PRECISION = Rate("precision", DESERVING, FAVOURED, _TURN_OUT.format("favourable"))
BAD = Rate("bad_rate", UNDESERVING, FAVOURED, _TURN_OUT.format("not favourable"))
# No decision enters this one, so no limit is about it.
BASE = Rate("label_rate", DESERVING, EVERYONE, "the share whose true outcome was favourable")

# Those that are shown for each group. The others are 1 less one of these.
RATES = {rate.name: rate for rate in (SELECTION, TRUE_POSITIVE, FALSE_POSITIVE)}


def divide(numerator: Any, denominator: Any) -> Floats:
    """A quotient that is NaN, never 0 or infinite, where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))
