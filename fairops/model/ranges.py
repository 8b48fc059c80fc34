"""Ranges as people write them: [70-80), 520-580, under 520, 760+, $11-$25k, 1 to 3 years."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from . import numerals
from .numerals import Mark

_DIGITS = (r"\d+(?:[.,' ]\d{3}(?!\d))*(?:[.,]\d+)?|\.\d+", r"\d+(?:\.\d+)?")  # [10,20) is no 10,20
_MULTIPLES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_DAYS = {"day": 1, "week": 7, "month": 30, "year": 360}  # so that 12 months are a year
_UNITS = {"yr": "year", "y": "year", "mo": "month", "wk": "week"}
_SIGNS = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u2014": "-", "≤": "<=", "≥": ">=", "_": " ", "%": " "}
    | dict.fromkeys("$€£¥₹", "")
)
# Each phrase becomes its sign. An earlier one goes first, so that "or less" is not "less".
_PHRASES = {
    r"(or|and|&) (less|fewer|under|below|lower|younger)": "~",
    r"(or|and|&) (more|greater|over|above|higher|older|longer|up)|plus": "+",
    r"up to|at most|(no|not) more than": "<=",
    r"at least|(no|not) less than": ">=",
    r"(less|fewer|lower|younger) than|under|below|before|lt": "<",
    r"(more|greater|higher|older|longer) than|over|above|after|gt": ">",
    r"to|through|and": "-",
    r"between|from|old|of age|age[ds]?|x|\.\.\.": "",
}
_END = r"(-?)#"
_BETWEEN = re.compile(rf"([\[(>]?){_END}(?:-|\.\.|[,;](?=.*[\])\[]))?(<=?|)(<=?|){_END}([\])\[]?)")
_ONE_END = re.compile(rf"([<>]=?|){_END}([+~]?)")


class Range(NamedTuple):
    """The numbers from `low` to `high`, both included. A plain number is both its ends."""

    low: float
    high: float
    unit: str = ""

    @property
    def is_number(self) -> bool:
        return self.low == self.high


class _Amount(NamedTuple):
    number: float
    multiple: float
    unit: str


def parse(key: str, mark: Mark = "point", unit: str | None = None) -> Range | None:
    """The range that a category's key spells, if it spells one.

    Given a `unit`, the range must be in that unit, in none, or in another length of time.
    """
    text = key.translate(_SIGNS)
    for phrase, sign in _PHRASES.items():
        text = re.sub(rf"(?<![a-z])(?:{phrase})(?![a-z])", f" {sign} ", text)
    text = re.sub(r"([+~)\]]) *([a-z][a-z ]*)$", r" \2 \1", text)  # 10+ years is 10 years +
    has_currency = not numerals.CURRENCIES.isdisjoint(key)
    for digits in _DIGITS:
        amount = re.compile(rf"({digits}|\binf\b) *([a-z][a-z ]*)?")
        amounts = [
            _amount(number, words, mark, has_currency) for number, words in amount.findall(text)
        ]
        pattern = amount.sub("#", text).replace(" ", "")
        if all(amounts) and (parsed := _range(pattern, list(filter(None, amounts)))):
            return parsed if unit is None else _in_unit(parsed, unit)
    return None


def _in_unit(parsed: Range, unit: str) -> Range | None:
    scale = _scale(parsed.unit, unit)
    return Range(parsed.low * scale, parsed.high * scale, unit) if scale else None


def _scale(unit: str, wanted: str) -> float | None:
    """How many of the `wanted` unit make one of `unit`; None if they measure different things."""
    if unit in ("", wanted):
        return 1
    return _DAYS[unit] / _DAYS[wanted] if unit in _DAYS and wanted in _DAYS else None


def _amount(digits: str, words: str, mark: Mark, has_currency: bool) -> _Amount | None:
    numeral = numerals.parse(digits)
    number = numeral.values.get(mark) if numeral else None
    if digits == "inf":
        number = math.inf
    if number is None:
        return None
    first, _, rest = words.strip().partition(" ")
    if first in _MULTIPLES and (first != "m" or has_currency):  # 6m may be months or metres
        return _Amount(number, _MULTIPLES[first], rest)
    unit = words.strip().removesuffix("s")
    return _Amount(number, 1, _UNITS.get(unit, unit))


def _range(pattern: str, amounts: list[_Amount]) -> Range | None:
    """The range that one or two amounts make. `pattern` is the text with a # for each of them."""
    if len(amounts) == 1 and (match := _ONE_END.fullmatch(pattern)):
        before, minus, after = match.groups()
        value, unit = _value(amounts[0], minus), amounts[0].unit
        ends = {
            "": (value, value),
            "<": (-math.inf, _just_under(value)),
            "<=": (-math.inf, value),
            "~": (-math.inf, value),
            ">": (_just_over(value), math.inf),
            ">=": (value, math.inf),
            "+": (value, math.inf),
        }
        return Range(*ends[before + after], unit) if before + after in ends else None
    if len(amounts) != 2 or "##" in pattern or not (match := _BETWEEN.fullmatch(pattern)):
        return None
    opening, low_minus, first_sign, second_sign, high_minus, closing = match.groups()
    start, end = amounts
    if start.multiple == 1 and start.number <= end.number:  # $11-$25k, but $500-$1k
        start = start._replace(multiple=end.multiple)
    unit = end.unit or start.unit
    if (scale := _scale(start.unit, unit)) is None:
        return None
    low, high = scale * _value(start, low_minus), _value(end, high_minus)
    if opening in ("(", ">") or (second_sign and first_sign == "<"):
        low = _just_over(low)
    if closing in (")", "[") or (second_sign or first_sign) == "<":
        high = _just_under(high)
    return Range(low, high, unit) if low < high else None


def _value(amount: _Amount, minus: str) -> float:
    return amount.number * amount.multiple * (-1 if minus else 1)


def _just_under(value: float) -> float:
    return math.nextafter(value, -math.inf) if math.isfinite(value) else value


def _just_over(value: float) -> float:
    return math.nextafter(value, math.inf) if math.isfinite(value) else value
