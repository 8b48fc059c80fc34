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

# These limits are conventions. A note lists every guess, and --code overrules it.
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
    """Give each column of numbers its special codes, and add a note on those that are guessed.

    Args:
        sample: A development row for each person.
        former: The columns of the model that is being renewed, whose codes stay codes.
    """
    named = _named(columns, settings.code)
    directed = {*settings.increasing, *settings.decreasing}
    coded = []
    guessed: dict[str, Codes] = {}
    for column in columns:
        name, given = column.name, named.get(column.name, [])
        declared = [value for value in given if value is not None]
        marked = column.codes.values if column.codes else ()  # as missing, by an SPSS file
        codes = Codes()
        may_guess = None not in given and name != settings.adjust
        if column.kind == "number" and may_guess:
            values = typed[name][sample]
            is_known_code = np.isin(values, [*declared, *marked])
            guess = find_codes(values[~is_known_code & ~np.isnan(values)])
            former_codes = former[name].codes if name in former else None
            if former_codes:
                codes = former_codes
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
    """The note for a guess that is dropped because the column has a declared direction."""
    example = spelt(guess.values[0]) if guess.values else "VALUE"
    return (
        f"{name!r} has a declared direction, so what looks like a special code is read as an "
        f"amount: {in_words(guess)}. To keep a code outside the direction, add --code "
        f"{shlex.quote(f'{name}={example}')}."
    )


def find_codes(numbers: Floats) -> Codes:
    """Guess a column's special codes, from one number for each person.

    A code that under ten people have cannot be stored. A cut-off beyond the amounts stands for it.
    """
    values, people = np.unique(numbers, return_counts=True)
    start, end = _span_of_amounts(values, people)
    low = high = None
    if _are_negative_codes(values[start:end], people[start:end]):
        start += int(np.count_nonzero(values[start:end] < 0))
        low = 0.0
    elif (people[:start] < MIN_PEOPLE).any():
        low = _between(values[start - 1], values[start])
    if (people[end:] < MIN_PEOPLE).any():
        high = _between(values[end - 1], values[end])

    is_code = np.ones(len(values), bool)
    is_code[start:end] = False
    common_codes = values[is_code & (people >= MIN_PEOPLE)]
    return Codes(tuple(common_codes.tolist()), low, high)


def in_words(codes: Codes) -> str:
    """Describe the codes, as in "-7, -8 and any other value under 0"."""
    words = [", ".join(map(spelt, codes.values))] if codes.values else []
    others = "any other value" if codes.values else "any value"
    for side, end in (("under", codes.low), ("over", codes.high)):
        if end is not None:
            words.append(f"{others} {side} {spelt(end)}")
    return " and ".join(words)


def _has_far_date(days: Floats) -> bool:
    values, people = np.unique(days[~np.isnan(days)], return_counts=True)
    return _span_of_amounts(values, people) != (0, len(values))


def _span_of_amounts(values: Floats, people: Ints) -> tuple[int, int]:
    """The slice of the ascending values that is left when far codes are cut from either end.

    The fewest codes are tried first.
    """
    cuts = sorted(product(range(_MOST_CODES + 1), repeat=2), key=sum)[1:]
    for low_codes, high_codes in cuts:
        start, end = low_codes, len(values) - high_codes
        if end - start < 3:
            break
        least, most = values[start], values[end - 1]
        reach = _FAR * (most - least)
        # A few counts, such as 0, 1 and 2, say little of how far the next may lie.
        fewest = _REPEATS if end - start > FEW_VALUES else MIN_PEOPLE
        sides = []
        if low_codes:
            sides.append((slice(start), least - values[start - 1]))
        if high_codes:
            sides.append((slice(end, None), values[end] - most))
        # Zero beside large amounts is an amount.
        are_far = all(
            gap > reach and people[side].max() >= fewest and values[side].all()
            for side, gap in sides
        )
        if are_far and people[start:end].sum() >= MIN_PEOPLE:
            return start, end
    return 0, len(values)


def _are_negative_codes(values: Floats, people: Ints) -> bool:
    """Whether the negative values are codes, and not the tail of a signed scale.

    Codes are a few whole numbers. They either lie well below the amounts, or are much commoner than
    the smallest amounts.
    """
    negatives = int(np.count_nonzero(values < 0))
    if not 0 < negatives <= min(_MOST_CODES, len(values) - 3) or (values[:negatives] % 1).any():
        return False
    most_holders, amounts = people[:negatives].max(), values[negatives:]
    has_gap = amounts[0] - values[negatives - 1] > 3 * np.median(np.diff(amounts[:FEW_VALUES]))
    is_heap = len(amounts) > FEW_VALUES and most_holders > 3 * people[values > 0][:3].max()
    return bool((has_gap and most_holders >= _REPEATS) or (is_heap and most_holders >= MIN_PEOPLE))


def _between(low: float, high: float) -> float:
    """A round number about half-way between two values, so that neither is stored."""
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
