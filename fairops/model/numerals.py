"""Numbers as people write them: 1,234.5, 1.234,5, (30), 12%, $1,200 or 36 months."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple
from unicodedata import normalize

Mark = Literal["point", "comma"]

PERCENT = "%"
SECOND = "second"
CURRENCIES = frozenset("$€£¥₹") | {"CHF"}
SECONDS = {SECOND: 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}

_CURRENCY = re.compile(r" ?([$€£¥₹]) ?|^(usd|eur|gbp|chf) ?| ?(usd|eur|gbp|chf)$")
_SYMBOLS = {"usd": "$", "eur": "€", "gbp": "£", "chf": "CHF"}
_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")
# One letter is likelier part of a code, as in 3A, and 4th or 9am is no amount.
_UNIT = re.compile(r"(?<=\d) ?(%|(?!(?:st|nd|rd|th|am|pm)$)[a-z]{2,}(?:/[a-z]+)?)\.?$")
_SIMPLE = re.compile(r"\d{1,15}(\.\d\d?)?", re.ASCII)
_ABBREVIATIONS = {"sec": SECOND, "min": "minute", "hr": "hour", "wk": "week"}
_ABBREVIATIONS |= {"mo": "month", "mth": "month", "yr": "year"}
_DURATIONS = (  # as pandas and Python print them, and ISO 8601
    re.compile(r"()(?:(-?\d{1,9}) days?,? \+?)?(\d{1,9}):(\d\d):(\d\d(?:\.\d+)?)", re.ASCII),
    re.compile(
        r"(-?)p(?=.*[dt])(?=t?-?\d)(?:(-?\d{1,9})d)?"
        r"(?:t(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,15}(?:\.\d+)?)s)?)?",
        re.ASCII,
    ),
)


def _spelling(decimal: str, thousands: str, more: str = "") -> re.Pattern[str]:
    """The pattern of a number with these marks.

    Its groups are the sign, the whole part, the fraction and the power of ten.
    """
    return re.compile(
        rf"([+-]?)(?=[{decimal}]?\d)(\d*|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+{more})"
        rf"(?:[{decimal}](\d*))?(?:e([+-]?\d{{1,3}}))?",
        re.ASCII,
    )


_SPELLINGS: dict[Mark, re.Pattern[str]] = {
    "point": _spelling(".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"),  # also India's 12,34,567
    "comma": _spelling(",", "."),
}


class Numeral(NamedTuple):
    """A number as a cell spells it: what it may mean, and its unit."""

    values: dict[Mark, float]  # under each decimal mark that can read it; 12% is 0.12
    unit: str  # "%", a currency, a word in the singular, or ""

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


def parse(text: str) -> Numeral | None:
    """The number that a cell spells, if it spells one."""
    if match := _SIMPLE.fullmatch(text):  # the commonest case, in a tenth of the time
        return Numeral(dict.fromkeys(("point",) if match[1] else _SPELLINGS, float(text)), "")
    bare = " ".join(normalize("NFKC", text).split()).lower().translate(_SIGNS)
    unit = ""
    if match := _CURRENCY.search(bare):
        currency = match[match.lastindex or 0]
        bare, unit = _CURRENCY.sub("", bare, count=1), _SYMBOLS.get(currency, currency)
    if bare.startswith("(") and bare.endswith(")"):
        bare = f"-{bare[1:-1]}"
    elif bare.endswith("-"):
        bare = f"-{bare[:-1]}"
    if not unit and (match := _UNIT.search(bare)):
        word = match[1].removesuffix("s") if len(match[1]) > 2 else match[1]
        bare, unit = bare[: match.start()], _ABBREVIATIONS.get(word, word)
    values = {}
    for mark, spelling in _SPELLINGS.items():
        if match := spelling.fullmatch(bare):
            sign, whole, fraction, power = match.groups("")
            digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
            exponent = int(power or 0) - (2 if unit == PERCENT else 0)
            values[mark] = float(f"{sign}0{digits}.{fraction}e{exponent}")
    return Numeral(values, unit) if values else _duration(bare)


def _duration(text: str) -> Numeral | None:
    for pattern in _DURATIONS:
        if match := pattern.fullmatch(text):
            sign, *parts = match.groups("")
            days, hours, minutes, seconds = (float(part or 0) for part in parts)
            total = 60 * (60 * (24 * days + hours) + minutes) + seconds
            return Numeral(dict.fromkeys(_SPELLINGS, -total if sign else total), SECOND)
    return None
