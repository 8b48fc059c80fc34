"""Special codes in a column of numbers: those that `--code` names, and the plain cases.

A repeated value is a code if it is one of a few whole negative numbers that stand apart from
amounts of 0 or more, or if it lies over five times the other values' range away from them. A code
stands outside the column's direction, so none is guessed where the user has declared one.
"""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..config.settings import Settings
from ..errors import CellError, InputError, did_you_mean
from ..fairness.rates import Floats, Ints
from ..model.coerce import fold
from ..model.column import Codes, Column
from ..model.encoder import spelt
from ..model.schema import Typed
from ..model.summaries import MIN_PEOPLE, rounded
from ..tables.content import FEW_VALUES
from ..tables.missing import split_option

_NO_GUESS = "none"
_REPEATS = 3  # people who share a value before it can be told from an outlier
_MOST_CODES = 5  # at one end, such as 9995 to 9999
_FAR = 5  # times the range of all other values


def with_codes(
    columns: Sequence[Column],
    typed: Typed,
    sample: Ints,
    settings: Settings,
    former: Mapping[str, Column],
    notes: list[str],
) -> tuple[Column, ...]:
    """The columns with their codes.

    Args:
        sample: A development row for each person.
        former: The columns of the model that is being renewed, whose codes stay codes.
    """
    named = _named(columns, settings.code)
    directed = {*settings.increasing, *settings.decreasing}
    coded, guessed = [], {}
    for column in columns:
        name, given = column.name, named.get(column.name, [])
        declared = [value for value in given if value is not None]
        marked = column.codes.values if column.codes else ()  # as missing, by an SPSS file
        codes = Codes()
        if column.kind == "number" and None not in given and name != settings.adjust:
            values = typed[name][sample]
            guess = find_codes(values[~np.isin(values, [*declared, *marked]) & ~np.isnan(values)])
            if name in former and (kept := former[name].codes):
                codes = kept
            elif guess != Codes() and name in directed:
                notes.append(_overruled(name, guess))
            elif guess != Codes():
                codes = guessed[name] = guess
        elif column.kind == "date" and _has_far_date(typed[name][sample]):
            notes.append(
                f"{name!r} repeats a date far from all its others. If that stands for no "
                f"date, name it with --missing {shlex.quote(f'{name}=DATE')}."
            )
        notes += [
            f"--code names {spelt(value)} for {name!r}, and no row has it."
            for value in declared
            if value not in typed[name]
        ]
        codes = replace(codes, values=tuple(sorted({*declared, *marked, *codes.values})))
        coded.append(column if codes == Codes() else replace(column, codes=codes))
    if guessed:
        listed = "; ".join(f"{name!r}: {in_words(codes)}" for name, codes in guessed.items())
        notes.append(
            f"These are read as special codes, and not as amounts. {listed}. If they are amounts, "
            f"add --code {shlex.quote(f'{next(iter(guessed))}={_NO_GUESS}')}."
        )
    return tuple(coded)


def _overruled(name: str, guess: Codes) -> str:
    example = spelt(guess.values[0]) if guess.values else "VALUE"
    return (
        f"{name!r} has a declared direction, so what looks like a special code is read as an "
        f"amount: {in_words(guess)}. To keep a code outside the direction, add --code "
        f"{shlex.quote(f'{name}={example}')}."
    )


def find_codes(numbers: Floats) -> Codes:
    """The plain cases among one number for each person."""
    values, people = np.unique(numbers, return_counts=True)
    first, last = _not_far(values, people)
    negative = first + int(np.count_nonzero(values[first:last] < 0))
    is_signed = not _are_negative_codes(values[first:last], people[first:last])
    first = first if is_signed else negative
    is_code = np.ones(len(values), bool)
    is_code[first:last] = False
    low = high = None
    if not is_signed:
        low = 0.0
    elif (people[:first] < MIN_PEOPLE).any():
        low = _between(*values[first - 1 : first + 1])
    if (people[last:] < MIN_PEOPLE).any():
        high = _between(*values[last - 1 : last + 1])
    return Codes(tuple(values[is_code & (people >= MIN_PEOPLE)].tolist()), low, high)


def in_words(codes: Codes) -> str:
    words = [", ".join(map(spelt, codes.values))] if codes.values else []
    others = "any other value" if codes.values else "any value"
    for side, end in (("under", codes.low), ("over", codes.high)):
        if end is not None:
            words.append(f"{others} {side} {spelt(end)}")
    return " and ".join(words)


def _has_far_date(days: Floats) -> bool:
    values, people = np.unique(days[~np.isnan(days)], return_counts=True)
    return _not_far(values, people) != (0, len(values))


def _not_far(values: Floats, people: Ints) -> tuple[int, int]:
    """The start and the end of the ascending values that are left when the far codes go."""
    for bottom, top in sorted(product(range(_MOST_CODES + 1), repeat=2), key=sum)[1:]:
        end = len(values) - top
        if end - bottom < 3:
            break
        least, most = values[bottom], values[end - 1]
        reach = _FAR * (most - least)
        # A few counts, such as 0, 1 and 2, say little of how far the next may lie.
        fewest = _REPEATS if end - bottom > FEW_VALUES else MIN_PEOPLE
        sides = [(slice(bottom), least - values[bottom - 1])] if bottom else []
        sides += [(slice(end, None), values[end] - most)] if top else []
        # Zero beside large amounts is an amount.
        far = (gap > reach and people[s].max() >= fewest and values[s].all() for s, gap in sides)
        if all(far) and people[bottom:end].sum() >= MIN_PEOPLE:
            return bottom, end
    return 0, len(values)


def _are_negative_codes(values: Floats, people: Ints) -> bool:
    """Whether a gap or a heap sets the negative values apart, as neither does a scale's tail."""
    count = int(np.count_nonzero(values < 0))
    if not 0 < count <= min(_MOST_CODES, len(values) - 3) or (values[:count] % 1).any():
        return False
    most, amounts = people[:count].max(), values[count:]
    has_gap = amounts[0] - values[count - 1] > 3 * np.median(np.diff(amounts[:FEW_VALUES]))
    is_heap = len(amounts) > FEW_VALUES and most > 3 * people[values > 0][:3].max()
    return bool((has_gap and most >= _REPEATS) or (is_heap and most >= MIN_PEOPLE))


def _between(low: float, high: float) -> float:
    """A round figure half-way, which is no one's value."""
    return float(rounded((low + high) / 2, (high - low) / 2, digits=1))


def _named(columns: Sequence[Column], options: Sequence[str]) -> dict[str, list[float | None]]:
    """The codes that the user gives each column. None asks for no guess."""
    numbers = {column.name: column for column in columns if column.kind == "number"}
    named: dict[str, list[float | None]] = {}
    for option in options:
        name, text = split_option(option, {fold(name): name for name in numbers})
        if name is None:
            raise InputError(
                f"--code {option!r} must begin with the name of a feature that is a number, and "
                f"'='.{did_you_mean(option.partition('=')[0], numbers)}"
            )
        try:
            value = None if fold(text) == _NO_GUESS else float(numbers[name].coerce([text])[0])
        except CellError:
            value = np.nan
        if value is not None and np.isnan(value):
            raise InputError(
                f"--code {option!r} must end with a number that --missing does not name. For a "
                "word among numbers, use --missing."
            )
        named.setdefault(name, []).append(value)
    return named
