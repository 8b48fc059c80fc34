"""Which rows belong together as one sampling unit: a person's visits, a cluster, or copies.

The rule: rows that share a value in one column, or in all of them, are a unit if they differ in
group clearly less often than rows with neighbouring values do, and in outcome too unless the value
can be a code. A unit stays in one fold and widens the bounds, so a wrong guess costs width and
never moves a rate.
"""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import pdtr

from ..fairness.rates import Bools, Floats, Ints
from ..model.groups import Attribute
from ..tables.cells import by_value
from ..tables.content import FEW_VALUES, Content, Contents, combined, numbered
from . import names

UNLIKELY = 1e-6  # a chance this small rules out coincidence, even among thousands of columns
# The limits below are conventions, and no benchmark chose them.
_CROWDED = 20  # with more rows for each value, a code may well name a branch or a product
_MANY_VALUES = 100  # more than an age or any other scale that a group is cut from
_MOST_CLASSES = 8  # rarer groups are compared as one, which bounds the size of the table
# How often rows with equal values may differ, as a fraction of how often rows with neighbouring
# values do. For different people that fraction is about 1.
_AS_COPIES = 2 / 3
_AS_PERSON = 1 / 4
# Stricter, since a survey's weight, such as Adult's fnlwgt, follows the group too, but not exactly.
_AS_AMOUNT = 1 / 30


@dataclass(frozen=True, eq=False)
class Units:
    """The sampling unit of each row, and how the units were found."""

    codes: Ints | None = None  # a number from 0 for each row's unit; None if each row is its own
    column: str | None = None  # that names the units, as given or as found
    is_identifier: bool = False  # that column was found, and can be no measurement
    copies: int = 0  # rows that seem to repeat another
    notes: tuple[str, ...] = ()


class _Agreement(NamedTuple):
    """For each value that repeats, how often two of its rows differ in some class."""

    rows: Ints
    equals: Floats  # two of its own rows
    neighbours: Floats  # one of its rows, and one of the next value's
    strangers: float  # any two rows

    def is_under(self, share: float) -> bool:
        """Whether equal rows differ at most `share` times as often as neighbours do.

        Each value has one vote, or a few common ones would decide.
        """
        return bool(self.equals.sum() <= share * self.neighbours.sum())

    def is_beyond_chance(self, expected: Floats | float) -> bool:
        """Whether equal rows differ too seldom for chance, by a Poisson test against `expected`."""
        votes = np.minimum(self.rows - 1, 5)
        return bool(pdtr(votes @ self.equals, (votes * expected).sum()) < UNLIKELY)


def named_units(cells: pd.Series) -> Units:
    """The units of a column that the user says names people or clusters."""
    codes, keys = by_value(cells, Attribute("person", str(cells.name)).keys)
    units = pd.factorize(keys)[0][codes]
    notes = []
    if nameless := int((units < 0).sum()):
        notes.append(f"{nameless:,} rows have no {cells.name}. Each counts as one person.")
    return Units(_joined(units, np.arange(len(units))), str(cells.name), notes=tuple(notes))


def find_units(
    contents: Contents,
    columns: Sequence[str],
    groups: Sequence[Ints],
    outcomes: Ints,
    *,
    decisions: Iterable[Ints] = (),
    dropped: Collection[str] = (),
    accepted: Collection[str] = (),
) -> Units:
    """Look for copies, and then for a column that names people.

    Args:
        contents: The table. A column is read only if it can change the answer.
        columns: Those that hold no label, decision, group or weight.
        groups: Each row's code in each grouping, negative if unknown.
        outcomes: Each row's label.
        decisions: Any decisions on the rows. They are read only if two rows are alike.
        dropped: Columns that can name people, but do not tell a row from its copy.
        accepted: Columns that name nobody.
    """
    varied = [name for name in columns if contents.may_have_many_values(name)]
    compared = [name for name in columns if name not in dropped]
    varied_first = sorted(compared, key=lambda name: name not in varied)
    if _tell_rows_apart(_comparable(contents, varied_first)):
        originals: Ints = np.arange(len(contents))
    else:
        originals = _originals(
            list(_comparable(contents, compared)), [outcomes, *decisions, *groups]
        )
    rows = len(originals)
    distinct = np.flatnonzero(originals == np.arange(rows))
    copies = rows - len(distinct)
    notes = []
    if copies:
        notes.append(
            f"{copies:,} of {rows:,} rows seem to be copies of others. Every row enters the rates, "
            "but a copy adds no evidence."
        )

    candidates = [name for name in varied if name not in accepted]
    name = _person_column(contents, candidates, distinct, groups, outcomes)
    if name is None:
        codes = _joined(np.full(rows, -1), originals)
        return Units(codes, copies=copies, notes=tuple(notes))

    codes = _joined(_values(contents[name])[originals], originals)
    assert codes is not None
    notes.append(
        f"Rows with the same {name!r} seem to be one person's or one cluster's, so they stay "
        f"together and widen the bounds: {codes.max() + 1:,} in {rows:,} rows. If it holds "
        f"sampling weights, add --weight {shlex.quote(name)}; if it names nobody, add "
        f"--allow-feature {shlex.quote(name)}."
    )
    is_identifier = _is_identifier(contents[name], outcomes)
    return Units(codes, name, is_identifier, copies, tuple(notes))


def _person_column(
    contents: Contents,
    candidates: Sequence[str],
    rows: Ints,
    groups: Sequence[Ints],
    outcomes: Ints,
) -> str | None:
    """The column that most surely names people in these rows, if any does."""
    groups, outcomes = [codes[rows] for codes in groups], outcomes[rows]
    ranked = []
    for name in candidates:
        content = contents[name]
        if content.distinct > FEW_VALUES and content.sizes.max() > 1:
            ranks = _ranks_as_person(name, content.take(rows), groups, outcomes)
            ranked += [(rank, name) for rank in ranks]
    return min(ranked)[1] if ranked else None


def _comparable(contents: Contents, columns: Iterable[str]) -> Iterator[Content]:
    """The columns in which a copy would equal its original, each read when it is asked for."""
    read = (contents[name] for name in columns)
    return (content for content in read if content.distinct and not content.is_unique)


def _tell_rows_apart(columns: Iterable[Content]) -> bool:
    """Whether no two rows are alike in these columns. It stops as soon as that is sure."""
    alike: Ints | int = 0
    for column in columns:
        alike = numbered(alike * len(column.values) + column.codes.astype(np.int64))
        if alike.max() + 1 == len(alike):
            return True
    return False


def _ranks_as_person(
    name: str, content: Content, groups: Sequence[Ints], outcomes: Ints
) -> Iterator[tuple[bool, float, int]]:
    """A rank for each sign that the column names people. The surest sign sorts first.

    A telling name comes before behaviour. Then comes the column whose equal rows differ in group
    least often, and then the one with the most repeats.
    """
    values = _values(content)
    rows = int((values >= 0).sum())
    distinct = int(np.count_nonzero(np.bincount(values + 1)[1:]))
    if rows == distinct or names.suggests(names.PART_OF_NAME, name):
        return
    is_crowded = rows >= _CROWDED * distinct
    is_named = names.suggests(names.PERSON, name) or (
        names.suggests(names.IDENTIFIER, name) and not is_crowded
    )
    if is_named and content.is_code:
        yield False, 0.0, distinct - rows
    # A measurement repeats for one person only in a copy, which has the same outcome too.
    is_measurement = content.kind == "number" and not content.is_code
    if is_measurement and not _agreement(values, outcomes).is_under(_AS_COPIES):
        return
    share = _AS_AMOUNT if _may_be_amount(content) else _AS_PERSON
    for group in groups:
        agreement = _agreement(values, group)
        # Where people were numbered group by group, neighbours share a group too.
        is_exact = content.is_code and distinct > _MANY_VALUES and not agreement.equals.any()
        expected = agreement.strangers if is_exact else agreement.neighbours
        if agreement.is_under(share) and agreement.is_beyond_chance(expected):
            yield True, round(float(agreement.equals.mean()), 2), distinct - rows


def _values(content: Content) -> Ints:
    """Each row's place among the values; -1 for none, or for a filler such as an id of 0."""
    sizes = content.sizes
    usual = np.median(sizes[sizes > 0]) if sizes.any() else 0
    is_filler = sizes > max(_CROWDED * usual, min(_MANY_VALUES, sizes.sum() / _CROWDED))
    return np.where((content.is_known & ~is_filler)[content.codes], content.ranks, -1)


def _may_be_amount(content: Content) -> bool:
    """Whether the values may be amounts. People's serial numbers are denser or longer."""
    if content.kind != "number":
        return False
    if not content.is_code:
        return True
    numbers = content.values[content.sizes > 0]
    return bool(np.ptp(numbers) >= 5 * len(numbers) and np.median(numbers) < 1e6)


def _is_identifier(content: Content, outcomes: Ints) -> bool:
    """Whether a column that names people can be nothing else, and so is no feature.

    Text and serial numbers can be nothing else. Nor can whole numbers that are seldom round and
    have no trend in the outcome.
    """
    if not content.is_code or content.sizes.sum() >= _CROWDED * content.distinct:
        return False
    if not _may_be_amount(content):
        return True
    numbers = content.values[content.sizes > 0]
    favourable = np.bincount(content.codes, outcomes == 1, len(content.values))
    shares = favourable[content.sizes > 0] / content.sizes[content.sizes > 0]
    trend = np.corrcoef(np.arange(len(shares)), shares)[0, 1] if np.ptp(shares) else 0
    return bool(abs(trend) * len(shares) ** 0.5 < 3 and (numbers % 10 == 0).mean() < 0.5)


def _originals(columns: Sequence[Content], classes: Sequence[Ints]) -> Ints:
    """For each row, the first row that it seems to copy, or else itself.

    People who are alike in every column still differ in outcome or group. Copies never do.
    """
    rows = np.arange(len(classes[0]))
    alike = numbered(combined(column.codes for column in columns)) if columns else rows
    if alike.max() + 1 == len(rows):
        return rows
    # A pattern is a combination of values. Sorted by the coarsest columns first, patterns that lie
    # side by side are much alike.
    pattern_rows = np.unique(alike, return_index=True)[1]
    coarsest = sorted(columns, key=lambda column: -column.distinct)[-16:]
    pattern_order = np.lexsort([column.ranks[pattern_rows] for column in coarsest])
    patterns = np.argsort(pattern_order)[alike]

    # A set holds the rows that have the same pattern, outcome and groups.
    joint_classes = numbered(combined(classes))
    _, first_rows, set_of_row, set_sizes = np.unique(
        patterns * (joint_classes.max() + 1) + joint_classes,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )

    agreement = _agreement(patterns, joint_classes)
    has_copies = agreement.is_beyond_chance(agreement.neighbours) and all(
        _agreement(patterns, codes).is_under(_AS_COPIES) for codes in classes
    )
    # Where every row has equals by chance, a table that was repeated whole still shows.
    is_repeated_whole = len(set_sizes) > FEW_VALUES and np.gcd.reduce(set_sizes) > 1
    # So does one row that was repeated very often, since so many people would not all agree.
    # Alike people agree more than strangers, so only half of them count.
    is_unanimous = set_sizes == np.bincount(patterns)[patterns[first_rows]]
    chance = _largest_share(classes, first_rows) ** ((set_sizes - 1) / 2) * len(agreement.rows)
    is_repeated_often: Bools = is_unanimous & (chance < UNLIKELY)

    are_copies = is_repeated_often | has_copies | is_repeated_whole
    return np.where(are_copies[set_of_row], first_rows[set_of_row], rows)


def _largest_share(classes: Sequence[Ints], rows: Ints) -> Floats:
    """For each of these rows, the share of the table in the commonest of its classes."""
    shares = []
    for codes in classes:
        from_zero = codes - codes.min()
        share = (np.bincount(from_zero) / len(codes))[from_zero[rows]]
        if share.min() < 1:  # a class that everyone has says nothing
            shares.append(share)
    return np.asarray(np.max(shares or [1.0], axis=0))


def _agreement(values: Ints, classes: Ints) -> _Agreement:
    """Measure how often rows with equal values, and with neighbouring values, differ in class.

    `values` must be ranks, so that neighbours are adjacent. Rows where either is negative are
    passed over.
    """
    known = (values >= 0) & (classes >= 0)
    values, classes = values[known].astype(np.intp), classes[known]
    class_ranks = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
    width = min(max(len(class_ranks), 1), _MOST_CLASSES)
    span = values.max(initial=0) + 1
    cells = np.minimum(class_ranks, width - 1)[classes] * span + values
    table = np.bincount(cells, minlength=width * span).reshape(width, span)
    table = table.compress(table.any(axis=0), axis=1)
    rows = table.sum(axis=0)
    repeats = np.flatnonzero(rows > 1)
    counts, neighbour_counts = table.take(repeats, axis=1), table.take(repeats - 1, axis=1)
    neighbours = 1 - (counts / rows[repeats] * (neighbour_counts / rows[repeats - 1])).sum(axis=0)
    equal_pairs = (counts * (counts - 1)).sum(axis=0) / (rows * (rows - 1))[repeats]
    overall = table.sum(axis=1) / max(rows.sum(), 1)
    return _Agreement(rows[repeats], 1 - equal_pairs, neighbours, float(1 - overall @ overall))


def _joined(codes: Ints, others: Ints) -> Ints | None:
    """The codes, and `others` where they are negative, numbered from 0; None if none repeats."""
    units = numbered(np.where(codes >= 0, codes, -1 - others))
    return units if units.max() + 1 < len(units) else None
