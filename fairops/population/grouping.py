"""Groups from a table's columns: as they are, derived, intersected or pooled."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, did_you_mean
from ..fairness.groups import Groups, Unnamed
from ..fairness.rates import Bools, Ints
from ..model.encoder import MIN_ROWS
from ..model.groups import UNKNOWN, Attribute, Grouping, spelling
from ..tables.capacity import MAX_GROUPS
from ..tables.cells import located
from ..tables.parsing import ColumnParser
from .attributes import ValueRules
from .dataset import Coverage
from .group_values import ColumnValues, count_people, read_values
from .names import ESTIMATE, suggests
from .twins import likely_twins

POOL = "other (pooled)"
_POOL_BESIDE_OTHER = "small groups (pooled)"
_FEW_SHARES = 10  # so few numbers from 0 to 1 may be codes
_ENOUGH_BLANKS = 500  # people, for a stratum; about the fewest that can show four fifths


@dataclass(frozen=True, eq=False)
class Division:
    """A grouping, and where it puts each row of the table that it was made from.

    Only `coverage` may be stored: the other fields can name a single person's value.
    """

    grouping: Grouping
    codes: Ints  # UNKNOWN where a row does not say
    pooled: tuple[tuple[str, int], ...]  # the name and rows of each group in the pool
    pool_codes: Ints  # each row's position in `pooled`; negative outside the pool
    unknown: tuple[tuple[str, str, int], ...]  # each column and spelling taken as unknown, and rows
    twins: tuple[tuple[str, str, str], ...]  # a column, a spelling, and the one it may stand for
    coverage: Coverage
    people: Ints  # in each group


def divide_rows(
    table: pd.DataFrame,
    attributes: Sequence[Attribute | str],
    *,
    intersect: bool = False,
    pool_below: float | None = None,
    min_people: int = 0,
    references: Mapping[str, str] | None = None,
    people: Ints | None = None,
    repeats: Ints | None = None,
) -> tuple[Division, ...]:
    """Divide the rows by each attribute or column, or with `intersect` by all of them together.

    Groups under the share `pool_below` of the rows, or of under `min_people`, are pooled.
    `references` gives the reference group's value, by attribute. With `repeats`, each row stands
    for that many people.
    """
    rules = [ValueRules().group(rule) if isinstance(rule, str) else rule for rule in attributes]
    rule_sets = [tuple(rules)] if intersect else [(rule,) for rule in rules]
    return tuple(
        _divide(table, rule_set, pool_below or 0, min_people, references or {}, people, repeats)
        for rule_set in rule_sets
    )


def divide_strata(
    parser: ColumnParser,
    rule: Attribute,
    pool_below: float | None,
    people: Ints | None,
    repeats: Ints | None,
) -> Division:
    """The strata of `--within`. Those of under ten people are pooled, since none may be named.

    The blanks are one more stratum, unless they are few and would be the smallest: a limit could
    then hardly be shown for them.
    """

    def divide(by: Attribute) -> Division:
        table = parser.table_for([by])
        return _divide(table, (by,), pool_below or 0, MIN_ROWS, {}, people, repeats)

    division = divide(rule)
    is_blank = division.codes == UNKNOWN
    if repeats is None:
        blanks = count_people(np.where(is_blank, 0, -1), people, 1)[0]
    else:
        blanks = repeats[is_blank].sum()
    if blanks >= max(MIN_ROWS, division.people.min(initial=_ENOUGH_BLANKS)):
        division = divide(replace(rule, keeps_blank=True))
    size = len(division.grouping.names)
    if not 2 <= size <= MAX_GROUPS:
        raise InputError(
            f"--within {rule.name!r} must divide the rows into 2 to {MAX_GROUPS} strata of at "
            f"least {MIN_ROWS} people, and gives {size:,}. Name a column of categories, "
            "such as the job, and pool its rare values with --pool-below."
        )
    return division


def as_groups(divisions: Sequence[Division], rows: int, strata: Division | None = None) -> Groups:
    """The divisions' codes and names, in the form that `fairness` counts by."""
    groupings = [division.grouping for division in divisions]
    groups = _groups(groupings, [division.codes for division in divisions], rows)
    if strata is None:
        return groups
    return replace(groups, strata=strata.codes, stratum_names=strata.grouping.names)


def assign_groups(
    parser: ColumnParser, groupings: Sequence[Grouping], strata: Grouping | None = None
) -> Groups:
    """New rows' groups, by a model's own rules. A code is UNKNOWN or UNSEEN where there is none."""

    def codes(grouping: Grouping) -> Ints:
        table = parser.table_for(grouping.attributes)
        with located(table):
            return grouping.assign(
                {column: table[column].to_numpy() for column in grouping.columns}
            )

    groups = _groups(groupings, list(map(codes, groupings)), len(parser.table))
    if strata is None:
        return groups
    return replace(groups, strata=codes(strata), stratum_names=strata.names)


def with_unnamed(
    groups: Groups, parser: ColumnParser, groupings: Sequence[Grouping], strata: Grouping | None
) -> Groups:
    """The same groups, with a place of their own for the people whom they do not name."""
    by_grouping = [
        _unnamed(parser, grouping, codes, groups, is_stratum=False)
        for grouping, codes in zip(groupings, groups.codes.T, strict=True)
    ]
    if strata and groups.strata is not None:
        by_grouping.append(_unnamed(parser, strata, groups.strata, groups, is_stratum=True))
    else:
        by_grouping.append(((), np.full(len(groups), -1)))
    unnamed, codes = zip(*by_grouping, strict=True)
    if not any(unnamed):
        return groups
    return replace(groups, unnamed=unnamed, unnamed_codes=np.column_stack(codes).astype(np.int16))


def _unnamed(
    parser: ColumnParser, grouping: Grouping, codes: Ints, groups: Groups, *, is_stratum: bool
) -> tuple[tuple[Unnamed, ...], Ints]:
    """The people outside one grouping's named groups, and each row's position among them.

    Each value that ten people have is apart. The rarer ones are together, as are the unknown.
    """
    is_outside = (codes < 0) | (codes >= len(grouping.members))
    if not is_outside.any():
        return (), np.full(len(codes), -1)
    rules, columns = grouping.attributes, tuple(rule.name for rule in grouping.attributes)
    units, repeats = (
        None if values is None else values[is_outside] for values in (groups.units, groups.repeats)
    )
    table = parser.table_for(rules)[list(dict.fromkeys(grouping.columns))][is_outside]
    values = _divide(table, rules, 0, 0, {}, units, repeats)
    largest = np.argsort(-values.people, kind="stable")[:MAX_GROUPS]
    apart = largest[values.people[largest] >= MIN_ROWS]

    kind: Literal["pooled", "unseen"] = "pooled" if grouping.pooled else "unseen"
    unnamed = [Unnamed(columns, is_stratum, kind, values.grouping.names[group]) for group in apart]
    positions = np.full(len(values.people) + 1, len(apart))  # the last is that of UNKNOWN
    positions[apart] = np.arange(len(apart))
    if len(apart) < len(values.people):
        unnamed.append(Unnamed(columns, is_stratum, kind))
    if values.coverage.unknown_rows:
        positions[UNKNOWN] = len(unnamed)
        unnamed.append(Unnamed(columns, is_stratum, "unknown", keep=_commonest_unknown(values)))
    unnamed_codes = np.full(len(codes), -1)
    unnamed_codes[is_outside] = positions[values.codes]
    return tuple(unnamed), unnamed_codes


def _commonest_unknown(division: Division) -> str | None:
    """The COL=VALUE that would keep most unknown rows as a group; None if no option would."""
    plain = {rule.column for rule in division.grouping.attributes if not rule.bands}
    for column, text, _ in sorted(division.unknown, key=lambda entry: -entry[2]):
        if column in plain and text in division.coverage.unknown_spellings:
            return f"{column}={text}"
    return None


def _groups(groupings: Sequence[Grouping], codes: Sequence[Ints], rows: int) -> Groups:
    references = tuple(grouping.reference for grouping in groupings)
    return Groups(
        np.array(codes, np.int32).reshape(len(codes), rows).T,
        tuple(grouping.name for grouping in groupings),
        tuple(grouping.names for grouping in groupings),
        references if any(reference is not None for reference in references) else (),
    )


def _divide(
    table: pd.DataFrame,
    rules: tuple[Attribute, ...],
    pool_below: float,
    min_people: int,
    references: Mapping[str, str],
    people: Ints | None,
    repeats: Ints | None,
) -> Division:
    """Make a group of each combination of the rules' values, and pool the small groups."""
    columns = [read_values(table, rule, people) for rule in rules]
    is_known, combined, sizes, members, names = _combinations(columns)
    persons = count_people(combined, None if people is None else people[is_known])
    if repeats is not None:
        sizes = persons = np.bincount(combined, repeats[is_known]).astype(np.int64)

    is_small = (sizes < pool_below * sizes.sum()) | (persons < min_people)
    reference = _reference(rules, columns, members, references)
    if reference is not None:
        is_small[reference] = False
    kept, small = np.flatnonzero(~is_small), np.flatnonzero(is_small)
    small = small[np.argsort(-sizes[small], kind="stable")]

    codes = np.full(len(table), UNKNOWN, np.int32)
    codes[is_known] = np.where(is_small, len(kept), np.cumsum(~is_small) - 1)[combined]
    in_pool = np.full(len(sizes), -1, np.int32)
    in_pool[small] = np.arange(len(small))
    pool_codes = np.full(len(table), -1, np.int32)
    pool_codes[is_known] = in_pool[combined]

    common = small[persons[small] >= MIN_ROWS][:MAX_GROUPS]
    kept_names = tuple(names[group] for group in kept)
    pool = _pool_name(kept_names) if len(small) else None
    grouping = Grouping(
        " & ".join(rule.name for rule in rules),
        rules,
        (*kept_names, pool) if pool else kept_names,
        tuple(members[group] for group in kept),
        pool is not None,
        None if reference is None else int(np.searchsorted(kept, reference)),
        tuple(names[group] for group in common),
        tuple(members[group] for group in common),
    )

    unknown, twins = [], []
    for rule, column in zip(rules, columns, strict=True):
        unknown += [(rule.column, blank) for blank in column.unknown]
        twins += _twins(rule, column, people)
    spellings = Counter({blank.text: blank.rows for _, blank in unknown if blank.may_be_named})
    coverage = Coverage(
        grouping.name,
        rows=len(table),
        unknown_rows=int((~is_known).sum()),
        unknown_spellings=tuple(text for text, _ in spellings.most_common(12)),
        pool=pool,
        pooled=tuple(names[group] for group in small if persons[group] >= MIN_ROWS),
        pooled_groups=len(small),
        pooled_rows=int(sizes[small].sum()),
        twins=tuple(twin for twin, fewest in twins if fewest >= MIN_ROWS),
        is_proxy=any(is_estimate(table[rule.column]) for rule in rules),
    )
    return Division(
        grouping,
        codes,
        pooled=tuple((names[group], int(sizes[group])) for group in small),
        pool_codes=pool_codes,
        unknown=tuple((column, blank.text, blank.rows) for column, blank in unknown),
        twins=tuple(twin for twin, _ in twins),
        coverage=coverage,
        people=np.append(persons[kept], persons[small].sum()) if pool else persons,
    )


class _Combinations(NamedTuple):
    """The combinations of some columns' values that occur in a table."""

    is_known: Bools  # whether each row has a value in every column
    codes: Ints  # the combination of each row that has
    sizes: Ints  # the rows of each combination
    members: list[tuple[str, ...]]  # its key in each column
    names: list[str]


def _combinations(columns: Sequence[ColumnValues]) -> _Combinations:
    positions = np.column_stack([column.positions for column in columns])
    is_known = positions.min(axis=1) >= 0
    codes = np.zeros(is_known.sum(), np.int64)
    for column in columns:
        codes = codes * len(column.keys) + column.positions[is_known]
        codes = np.unique(codes, return_inverse=True)[1]
    _, first_rows, sizes = np.unique(codes, return_index=True, return_counts=True)
    members, names = [], []
    for row in positions[is_known][first_rows].tolist():
        values = list(zip(columns, row, strict=True))
        members.append(tuple(column.keys[position] for column, position in values))
        names.append(_joined([column.names[position] for column, position in values]))
    return _Combinations(is_known, codes, sizes, members, names)


def is_probability(cells: pd.Series) -> bool:
    """Whether the cells are many different shares, or numbers under a name that says so."""
    values = pd.Series(cells.iloc[:: len(cells) // 2_000 + 1].dropna().unique()).astype("str")
    if len(values) <= _FEW_SHARES:
        return False
    numbers = pd.to_numeric(values.str.replace(",", ".").str.rstrip("% "), errors="coerce")
    is_percent = values.str.endswith("%").any() or suggests(ESTIMATE, str(cells.name))
    return bool(numbers.between(0, 100 if is_percent else 1).mean() > 0.9)


def is_estimate(cells: pd.Series) -> bool:
    """Whether the column estimates a group, as the probabilities of race from a surname do."""
    return suggests(ESTIMATE, str(cells.name)) or is_probability(cells)


def _twins(
    rule: Attribute, values: ColumnValues, people: Ints | None
) -> list[tuple[tuple[str, str, str], int]]:
    """Each pair of likely twins, with the people who have the rarer."""
    sizes = dict(zip(values.names, count_people(values.positions, people).tolist(), strict=True))
    pairs = [] if rule.bands else likely_twins(sizes)
    return [((rule.column, *pair), min(sizes[name] for name in pair)) for pair in pairs]


def _reference(
    rules: Sequence[Attribute],
    values: Sequence[ColumnValues],
    members: list[tuple[str, ...]],
    references: Mapping[str, str],
) -> int | None:
    """The position among `members` of the reference group, if the user names one."""
    absent = [rule.name for rule in rules if rule.name not in references]
    if len(absent) == len(rules):
        return None
    if absent:
        raise InputError(f"With --intersect, give a --reference for {absent[0]!r} too.")
    wanted = []
    for rule, column in zip(rules, values, strict=True):
        given = references[rule.name]
        wanted.append(spelling(given if rule.bands else rule.merge([given])[0]))
        if wanted[-1] not in column.keys:
            names = column.names
            raise InputError(
                f"--reference names {given!r}, which is no group of {rule.name!r}."
                f"{did_you_mean(given, names)} Its groups are: {', '.join(names[:20])}."
            )
    if tuple(wanted) not in members:
        group = _joined([references[rule.name] for rule in rules])
        raise InputError(f"No row is in the reference group {group!r}.")
    return members.index(tuple(wanted))


def _pool_name(names: Sequence[str]) -> str:
    """A name that no reader will take for one of the real groups."""
    taken = {name.casefold() for name in names}
    if not any(re.search(r"\bothers?\b", name) for name in taken):
        return POOL
    options = (f"{_POOL_BESIDE_OTHER} {n}" if n > 1 else _POOL_BESIDE_OTHER for n in count(1))
    return next(name for name in options if name not in taken)


def _joined(parts: list[str]) -> str:
    """The name of an intersection. Quotes keep ("a & b", "c") apart from ("a", "b & c")."""
    return " & ".join(repr(part) if len(parts) > 1 and "&" in part else part for part in parts)
