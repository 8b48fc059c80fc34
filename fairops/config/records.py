"""The values of those options that only a pipeline file or Python can give, as small records."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import Any, Self

from pydantic import Field, model_validator

from .options import Record, Text, Texts


class Match(Record):
    """Some of a column's values: those listed, or the numbers in a range.

    `min` and `max` are inside the range. `above` and `below` are its ends, but outside it.
    """

    values: Texts = ()
    min: float | None = None
    max: float | None = None
    above: float | None = None
    below: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping | Match) else {"values": given}

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        lows = [end for end in (self.min, self.above) if end is not None]
        highs = [end for end in (self.max, self.below) if end is not None]
        if bool(self.values) == bool(lows or highs):
            raise ValueError("Give either a list of values or a range, such as {min: 25, max: 60}.")
        if len(lows) > 1 or len(highs) > 1:
            raise ValueError("A range takes one of min and above, and one of max and below.")
        low, high = min(lows, default=-inf), max(highs, default=inf)
        if low > high or (low == high and None in (self.min, self.max)):
            raise ValueError("The range is empty, since its lower end is not under its upper.")
        return self


class Derived(Record):
    """A label or a group made from `column`: the name of the first case that matches."""

    column: Text
    cases: dict[Text, Match] = Field(min_length=1)
    otherwise: Text | None = None

    @model_validator(mode="after")
    def _gives_real_names(self) -> Self:
        from ..model import coerce

        for name in (*self.cases, self.otherwise):
            if name and coerce.key(name) is None:
                raise ValueError(f"{name!r} means a missing value, so it cannot name a case.")
        return self


class ReasonWording(Record):
    """How an adverse reason is worded: one `text` or one for each side, and one for a blank."""

    columns: Texts = Field(min_length=1)
    text: Text | None = None
    high: Text | None = None
    low: Text | None = None
    missing: Text | None = None

    @model_validator(mode="after")
    def _has_one_wording(self) -> Self:
        if not self.covers or (self.text and (self.high or self.low)):
            raise ValueError("Give either `text`, or `high` and `low`; and `missing` for a blank.")
        return self

    @property
    def covers(self) -> list[str]:
        """What it has a wording for: its columns' "values", their "blanks", or both."""
        wordings = {"values": self.text or self.high or self.low, "blanks": self.missing}
        return [part for part, wording in wordings.items() if wording]


class Download(Record):
    """Where to fetch a table, and the hash that it must have."""

    url: str = Field(pattern=r"^https?://")
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")
