"""Dates as people write them: 2024-12-31, 31/12/2024 or 31 Dec 2024, with or without a time."""

from __future__ import annotations

import calendar
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from ..errors import CellError
from ..fairness.counts import Floats
from ..model import coerce
from .cells import by_value, converted

Order = Literal["dmy", "mdy"]

_TIME = r"(?i),?[ t]\d{1,2}:\d\d[\d:.,]* ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?$"
_CLOCK = re.compile(
    r"[ t](\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:([+-])(\d\d):?(\d\d)?)?", re.I
)
_MONTHS = {"sept": 9} | {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if number
}
_NAME, _YEAR, _DAY = (
    rf"(?P<m>{'|'.join(_MONTHS)})\.?",
    r"(?P<y>\d{4}|\d\d)",
    r"(?P<d>\d\d?)(?:st|nd|rd|th)?",
)
_ONE_WAY = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>(19|20)\d\d)(?P<m>0[1-9]|1[0-2])(?P<d>[0-3]\d)",
        r"(?P<y>(19|20)\d\d)[-/](?P<m>0[1-9]|1[0-2])",
        r"(?P<m>0?[1-9]|1[0-2])/(?P<y>(19|20)\d\d)",
        r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",  # nobody puts the month first with dots
        r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME}[- /]{_DAY},?[- /]{_YEAR}",
        rf"{_NAME}[- /](?P<y>\d{{4}})",
    )
]
_TWO_WAYS = re.compile(rf"(\d\d?)[-/](\d\d?)[-/]{_YEAR}", re.ASCII)


def _date(year: str, month: str, day: str) -> date | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    with suppress(ValueError):
        return date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    return None


def readings(text: str) -> dict[Order, date]:
    """The date that a cell means under each order of day and month that can read it."""
    bare = re.sub(_TIME, "", " ".join(text.split())).lower()
    found: dict[Order, date | None] = {}
    if match := _TWO_WAYS.fullmatch(bare):
        first, second, year = match.groups()
        found = {"dmy": _date(year, second, first), "mdy": _date(year, first, second)}
    elif match := next(filter(None, (pattern.fullmatch(bare) for pattern in _ONE_WAY)), None):
        day = _date(match["y"], match["m"], match.groupdict().get("d", "1"))
        found = {"dmy": day, "mdy": day}
    return {order: day for order, day in found.items() if day}


def orders_shown(cells: Iterable[str]) -> set[Order]:
    """The orders of those cells that can be read in one way only."""
    return {order for found in map(readings, cells) if len(found) == 1 for order in found}


def read_dates(
    cells: pd.Series, given: Order | None, elsewhere: Callable[[], set[Order]]
) -> pd.Series:
    """A text column's dates, as 2024-12-31. `elsewhere` gives the orders that the file shows."""
    codes, texts = by_value(cells.fillna("").str.replace(_TIME, "", regex=True), lambda each: each)
    shown = orders_shown(texts)

    def settle(text: str) -> str | None:
        found = readings(text)
        if not found:
            return None if np.isnan(coerce.day(text)) else text
        orders = {given} if given else shown or elsewhere()
        if len(set(found.values())) == 1:
            return next(iter(found.values())).isoformat()
        if len(orders) == 1:
            return found[next(iter(orders))].isoformat()
        raise ValueError(
            f"{coerce.quote(text)} may mean {found['dmy']} or {found['mdy']}. "
            "Say which with --date-order dmy or --date-order mdy"
        )

    try:
        settled = pd.array(coerce.each(settle, texts, str(cells.name)), dtype="str")
    except CellError as error:
        first = int(np.argmax(codes == error.position))
        raise CellError(first, error.column, error.problem) from None
    return pd.Series(settled.take(codes), cells.index, name=cells.name)


def seconds_into_day(cells: pd.Series) -> Floats:
    """Each cell's time of day in UTC, or 0 if it gives none."""

    def seconds(text: str) -> float:
        if not (match := _CLOCK.search(text)):
            return 0.0
        hour, minute, second, half, sign, zone_hour, zone_minute = match.groups("")
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        zone = int(f"{sign}1") * (60 * int(zone_hour or 0) + int(zone_minute or 0))
        return 60 * (60 * hours + int(minute) - zone) + float(second or 0)

    clocks = cells.fillna("").str.replace(r"^.*?([ tT]\d{1,2}:)", r"\1", regex=True)
    return converted(clocks, lambda texts: np.array([seconds(text) for text in texts]))
