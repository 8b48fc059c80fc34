"""Applies a pipeline's lists and ranges to a table, and reports the values that they miss."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..config.records import Match
from ..config.settings import PopulationOptions
from ..errors import InputError
from ..fairness.rates import Bools, Ints
from ..model import coerce
from ..model.encoder import MIN_ROWS
from ..model.groups import Attribute
from ..tables.cells import converted, located, place
from ..tables.parsing import ColumnParser
from .attributes import band
from .group_values import count_people
from .grouping import divide_rows
from .twins import bare


def passes_filters(parser: ColumnParser, settings: PopulationOptions) -> Bools:
    """Whether each row matches every `keep_rows` entry and no `drop_rows` entry."""

    def matches(column: str, match: Match) -> Bools:
        rule = band("", match)
        cells = parser.table_for([Attribute(column, column, (rule,))])[column]
        with located(cells):
            return converted(cells, lambda values: rule.holds(values, column))

    kept = np.ones(len(parser.table), bool)
    for column, match in settings.keep_rows.items():
        kept &= matches(column, match)
    for column, match in settings.drop_rows.items():
        kept &= ~matches(column, match)
    return kept


def unmatched_values(table: pd.DataFrame, settings: PopulationOptions) -> list[str]:
    """A note for each listed value that no row has, since a misspelt one changes the result."""
    lists = [*settings.keep_rows.items(), *settings.drop_rows.items()]
    for derived in settings.derive.values():
        lists += [(derived.column, match) for match in derived.cases.values()]
    notes = []
    for column, match in lists:
        if match.values and column in table:
            present = set(coerce.keys(table[column].drop_duplicates().to_numpy(), column))
            absent = (value for value in match.values if coerce.key(value) not in present)
            notes += [
                f"The pipeline lists {value!r} for {column!r}, and no row has it."
                for value in absent
            ]
    return notes


def require_no_gaps(parser: ColumnParser, rules: Iterable[Attribute]) -> None:
    """Refuse a number that falls between two ranges of a derived column.

    A single gap is allowed if the ranges cover everything else, since `otherwise` then names it.
    """
    for rule in rules:
        ranges = [case for case in rule.bands if not case.values]
        if len(ranges) < 2:
            continue
        lows = np.sort([-np.inf if case.low is None else case.low for case in ranges])
        highs = np.sort([np.inf if case.high is None else case.high for case in ranges])
        gaps = [
            (end, start)
            for end, start in zip(highs, lows[1:], strict=False)
            if np.nextafter(end, np.inf) < start
        ]
        if rule.otherwise and len(gaps) == 1 and np.isinf([lows[0], highs[-1]]).all():
            continue
        cells = parser.table_for([rule])[rule.column]
        with located(cells):
            numbers = coerce.numbers(rule.merge(cells.to_numpy()), rule.column)
            is_unheld = pd.isna(converted(cells, replace(rule, otherwise=None).keys))
        for end, start in gaps:
            inside = is_unheld & (end < numbers) & (numbers < start)
            if inside.any():
                raise InputError(
                    f"The ranges of {rule.name!r} leave a gap between {end:.12g} and {start:.12g}, "
                    f"and {rule.column!r} lies in it in {inside.sum():,} of {len(cells):,} rows, "
                    f"first on {place(cells, int(inside.argmax())).lower()}. Make the ranges meet, "
                    f"as {{below: {start:.12g}}} and {{min: {start:.12g}}} do, or give the gap a "
                    "case of its own."
                )


def otherwise_notes(
    parser: ColumnParser, rules: Iterable[Attribute], people: Ints | None = None
) -> list[str]:
    """Say which values each `otherwise` took, and refuse one that is a listed value misspelt."""
    notes = []
    for rule in rules:
        if rule.otherwise is None or rule.reads_numbers:
            continue
        table = parser.table
        (values,) = divide_rows(table, [replace(rule, bands=(), otherwise=None)], people=people)
        listed = {key: case.name for case in rule.bands for key in case.values}
        holders = count_people(values.codes, people, len(values.grouping.names))
        members, names = values.grouping.members, values.grouping.names
        taken = {
            name: size
            for (key,), name, size in zip(members, names, holders.tolist(), strict=True)
            if key not in listed
        }
        cases = {bare(key): case for key, case in listed.items() if case != rule.otherwise}
        for name in taken:
            if bare(name) in cases:
                raise InputError(
                    f"In {rule.name!r}, `otherwise` would make {name!r} {rule.otherwise!r}, though "
                    f"the case {cases[bare(name)]!r} lists it in another spelling. Add it to the "
                    "case that it belongs to."
                )
        commonest = sorted(taken, key=lambda name: -taken[name])[:12]
        shown = [repr(name) for name in commonest if taken[name] >= MIN_ROWS]
        if more := len(taken) - len(shown):
            noun = "values" if more > 1 else "value"
            shown.append(f"{more:,} rarer {noun}" if shown else f"{more:,} {noun}")
        if shown:
            notes.append(
                f"In {rule.name}, `otherwise` gives {rule.otherwise!r} to: {', '.join(shown)}."
            )
    return notes
