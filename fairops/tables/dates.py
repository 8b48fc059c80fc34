"""A whole column of dates in text: what it shows of its order, its days and its times."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import CellError
from ..fairness.rates import Floats
from ..model import coerce, dates
from ..model.column import Column
from ..model.dates import TIME, Order, parse
from .cells import converted

__all__ = ["Dates", "Order", "seconds_into_day"]


class Dates:
    """A column of dates in text, with each distinct cell parsed in both orders."""

    def __init__(self, cells: pd.Series) -> None:
        self._whole = cells
        self._cells = cells.fillna("").str.replace(TIME, "", regex=True)
        self._parsed = {text: parse(text) for text in self._cells.unique().tolist()}

    @cached_property
    def marks(self) -> set[Order]:
        """The orders of those cells that can be read in one way only."""
        return {
            order for readings in self._parsed.values() if len(readings) == 1 for order in readings
        }

    @cached_property
    def ambiguous(self) -> str | None:
        """The first cell that the two orders read differently."""
        texts = (text for text, readings in self._parsed.items() if len(set(readings.values())) > 1)
        return next(texts, None)

    def ambiguity(self, context: str = "") -> CellError:
        days = self._parsed[self.ambiguous or ""]
        return CellError(
            int(np.argmax(self._cells == self.ambiguous)),
            str(self._cells.name),
            f"{coerce.quote(self.ambiguous)} may mean {days['dmy']} or {days['mdy']}{context}. "
            "Say which with --date-order dmy or --date-order mdy",
        )

    def read(self, column: Column) -> pd.api.extensions.ExtensionArray:
        """The dates as 2024-12-31."""
        days = converted(self._cells, replace(column, utc=False).coerce)
        if column.utc and (self._whole.str.contains(":", regex=False)).any():
            days = days + seconds_into_day(self._whole) // 86_400
        codes, distinct = pd.factorize(days)
        spelt = pd.array(distinct.astype("datetime64[D]").astype(str), dtype="str")
        return spelt.take(codes, allow_fill=True)


def seconds_into_day(cells: pd.Series) -> Floats:
    """Each cell's time of day in UTC, or 0 if it gives none."""
    clocks = cells.fillna("").str.replace(r"^.*?([ tT:]\d{1,2}:)", r"\1", regex=True)
    return converted(clocks, lambda texts: np.array(list(map(dates.seconds_into_day, texts))))
