"""Dates as people write them: 2024-12-31, 31/12/2024 or 31 Dec 2024, with or without a time."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date
from typing import Literal

Order = Literal["dmy", "mdy"]

# Python and Arrow both read this pattern.
TIME = (
    r"(?i)(,?[ t:]| at )\d{1,2}(:\d\d|\.\d\d\.\d\d)[\d:.,]* ?([ap]m)? ?"
    r"(z|utc|[a-z]{2,3}t)? ?([+-]\d\d(:?\d\d)?)?$"
)
_TIME = re.compile(TIME)
_CLOCK = re.compile(
    r"[ t:](\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)? ?([a-z]*) ?"
    r"(?:([+-])(\d\d):?(\d\d)?)?",
    re.I,
)
# The names of RFC 5322, and Europe's. Other names, such as IST, stand for several zones.
_ZONES = {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_ZONES |= {"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES, 1) for spelling in (name, name[:3])
}
_QUARTERS = {"q1": 1, "q2": 4, "q3": 7, "q4": 10}
_NAME = rf"(?P<m>{'|'.join(_MONTHS)})\.?"
_YEAR, _FULL_YEAR = r"(?P<y>\d{4}|\d\d)", r"(?P<y>(19|20)\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_ONE_WAY = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})[-/.年] ?(?P<m>\d\d?)[-/.月] ?(?P<d>\d\d?)[.日]?",
        rf"{_FULL_YEAR}(?P<m>0[1-9]|1[0-2])(?P<d>[0-3]\d)",
        rf"{_FULL_YEAR}[-/](?P<m>0[1-9]|1[0-2])",
        rf"{_FULL_YEAR}m(?P<m>\d\d?)",  # Stata and SAS
        rf"(?P<m>0?[1-9]|1[0-2])[-/]{_FULL_YEAR}",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME}[- /]{_DAY},?[- /]{_YEAR}",
        rf"{_NAME} {_DAY} \d\d:\d\d:\d\d( [a-z]+| [+-]\d{{4}})? {_FULL_YEAR}",  # Unix and Java
        rf"{_NAME},?[- /]?{_FULL_YEAR}",
        rf"{_NAME}([-/]| ?'|)(?P<y>\d\d)",  # Excel's mmm-yy; "May 09", with a space, has no year
        rf"{_FULL_YEAR}[- /]?{_NAME}([- /]?{_DAY})?",
        rf"{_FULL_YEAR}[- ]?(?P<m>q[1-4])",
        rf"(?P<m>q[1-4])[- /]?{_FULL_YEAR}",
    )
]
_DOTTED = re.compile(r"(\d\d?)\. ?(\d\d?)\. ?(\d{4})|(\d\d)\.(\d\d)\.(\d\d)", re.ASCII)
_TWO_WAYS = re.compile(rf"(\d\d?)[-/](\d\d?)[-/]{_YEAR}", re.ASCII)


def _date(year: str, month: str, day: str) -> date | None:
    century = 0
    if len(year) != 4:
        century = 1900 if int(year) >= 69 else 2000  # as POSIX has it
    with suppress(ValueError):
        number = _MONTHS.get(month) or _QUARTERS.get(month) or int(month)
        return date(century + int(year), number, int(day))
    return None


def seconds_into_day(text: str) -> float:
    """The seconds from midnight UTC on the date as written to the time that follows it.

    A time with no zone is taken to be in UTC.
    """
    if not (match := _CLOCK.search(text)):
        return 0.0
    hour, minute, second, fraction, half, zone, sign, zone_hour, zone_minute = match.groups("")
    hours = int(hour)
    if half:
        hours = hours % 12 + (12 if half.lower() == "pm" else 0)
    if sign:
        minutes = 60 * int(zone_hour or 0) + int(zone_minute or 0)
        offset = -minutes if sign == "-" else minutes
    else:
        offset = 60 * _ZONES.get(zone.lower(), 0)
    return 60 * (60 * hours + int(minute) - offset) + float(f"{second or 0}.{fraction}")


def parse(text: str, dotted: Order = "dmy") -> dict[Order, date]:
    """The date that a cell means under each order of day and month that can read it.

    A date such as 03.01.2024 is read in the `dotted` order alone: by custom, the day comes first.
    """
    if len(text) > 100:
        return {}
    bare = _WEEKDAY.sub("", _TIME.sub("", " ".join(text.split())).lower())
    readings: dict[Order, date | None] = {}
    if match := _TWO_WAYS.fullmatch(bare):
        first, second, year = match.groups()
        readings = {"dmy": _date(year, second, first), "mdy": _date(year, first, second)}
    elif match := _DOTTED.fullmatch(bare):
        first, second, year = filter(None, match.groups())
        day = _date(year, second, first) if dotted == "dmy" else _date(year, first, second)
        readings = {"dmy": day, "mdy": day}
    elif match := next(filter(None, (pattern.fullmatch(bare) for pattern in _ONE_WAY)), None):
        day = _date(match["y"], match["m"], match.groupdict().get("d") or "1")
        readings = {"dmy": day, "mdy": day}
    return {order: day for order, day in readings.items() if day}
