"""What a model stores for its reasons: the people that rows are compared with, and the wordings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .encoder import Matrix
from .parts import stored_as

Side = Literal["higher", "lower"]

# A row's standing, which picks the typical person that it is compared with.
REFUSED = 0  # compared with one who qualifies
BEST = 1  # favoured, in the best tier if there are tiers; compared with one who falls short
LOWER_TIER = 2  # compared with one in the best tier


@stored_as("topic", "columns code text high low missing worse")
@dataclass(frozen=True)
class Topic:
    """Columns that make one reason, with the user's code and wordings for it, if any.

    Attributes:
        text: The wording for a category, or for an amount on its column's worse side.
        high, low: The wording for an amount on that side of the typical person's.
        missing: The wording for a blank.
        worse: For each column of amounts, the side that the model mostly counts against people.
    """

    columns: tuple[str, ...]
    code: str | None = None
    text: str | None = None
    high: str | None = None
    low: str | None = None
    missing: str | None = None
    worse: tuple[tuple[str, Side], ...] = ()

    @property
    def is_only_for_blanks(self) -> bool:
        return bool(self.missing) and not (self.text or self.high or self.low)

    def wording(self, column: str, side: Side | None) -> str | None:
        """The user's words that are true of a value on this side of the typical person's.

        `side` is None for a category, and where the typical person has no amount.
        """
        worse = dict(self.worse).get(column)
        side = side or worse
        if self.text:
            # "Recent late payments" must not reach someone who loses points for having none.
            return self.text if worse in (None, side) else None
        return {"higher": self.high, "lower": self.low, None: None}[side]


@stored_as("comparison", "profiles topics approved")
@dataclass(frozen=True, eq=False)
class TypicalPeople:
    """All that a model stores for its reasons.

    Attributes:
        profiles: By stratum and by a row's standing, the encoded person that it is compared with.
            Before format 4 there is none for `LOWER_TIER`.
        approved: The share of the training rows that the model favours, to two decimals.
    """

    profiles: Matrix
    topics: tuple[Topic, ...] = ()
    approved: float | None = None
