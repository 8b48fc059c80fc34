"""The precision to which a model reads numbers, so that how they were stored has no say.

A 32-bit float holds 0.35 as 0.3499999940, which would fall under a cut at 0.35. So each number is
taken to single precision, and then to the shortest decimal that stands for it. Where single
precision would lose cents, from 131,072 up, it is taken to two decimals instead.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_LOSES_CENTS = 2.0**17
_DIGITS = (6, 7, 8, 9)  # single precision holds any six, and nine tell all its values apart


def rounded(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """The numbers as a model reads them. Their order is kept, and whole numbers are exact."""
    places = np.flatnonzero(np.floor(numbers) < numbers)
    if not len(places):
        return numbers
    fractions, result = numbers[places], numbers.copy()
    is_large = np.abs(fractions) >= _LOSES_CENTS
    result[places[is_large]] = fractions[is_large].round(2)
    result[places[~is_large]] = _shortest(fractions[~is_large].astype(np.float32))
    return result


def _shortest(singles: NDArray[np.float32]) -> NDArray[np.float64]:
    """As `float(str(single))` for each, in a tenth of the time."""
    decimals = singles.astype(np.float64)
    unsettled = np.flatnonzero(decimals)
    exponents = np.floor(np.log10(np.abs(decimals[unsettled])))
    for digits in _DIGITS:
        scales = 10.0 ** (digits - 1 - exponents)
        tried = np.rint(decimals[unsettled] * scales) / scales
        fits = tried.astype(np.float32) == singles[unsettled]
        decimals[unsettled[fits]] = tried[fits]
        unsettled, exponents = unsettled[~fits], exponents[~fits]
        if not len(unsettled):
            break
    return decimals
