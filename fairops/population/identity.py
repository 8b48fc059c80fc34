"""Whether the rows that share a value are one person's, judged by what else they share.

One person's rows keep their group. A measurement can hint at the group too, but then so do the
values next to it: rows with equal values are set against rows with neighbouring ones.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import pdtr

from ..fairness.counts import Bools, Floats, Ints
from ..tables.content import FEW_VALUES, Content, Hashes, combined, numbered
from . import names
from .copies import UNLIKELY
from .lots import lot

_ROWS_PER_THING = 20  # with more rows for each value, a code may well name a branch or a product
_SLIPS = 0.25  # how often, beside chance, one person's rows may give different groups
_FEW_SLIPS = 0.03  # the same for whole numbers that could be amounts, which chance repeats too
_ALIKE = 0.7  # rows that differ this much, beside neighbours, are much alike
_SURE = 5  # standard errors
_WITNESSES = 24
_IN_COMBINATIONS = 5  # the most varied columns, of which two or three may make a key


@dataclass(frozen=True, eq=False)
class Key:
    """Columns whose values may name people."""

    columns: tuple[str, ...]
    codes: Ints  # -1 where a row has no value
    # "person": they do. "doubtful": they do or they name a thing, and only the user can say.
    verdict: Literal["person", "doubtful"]
    is_identifier: bool  # it is a code that says nothing else, and so no feature
    slips: float = 0.0

    @property
    def repeats(self) -> int:
        known = self.codes[self.codes >= 0]
        return len(known) - int(np.count_nonzero(np.bincount(known)))


@dataclass(frozen=True, eq=False)
class Facts:
    """What a key is judged by."""

    columns: Mapping[str, Content]
    groups: Sequence[Ints]  # negative where unknown
    labels: Bools | None
    keys: Hashes

    @cached_property
    def varied(self) -> list[str]:
        """The columns in which values repeat, the most varied first."""
        repeating = (n for n, c in self.columns.items() if 1 < c.distinct < c.sizes.sum())
        return sorted(repeating, key=lambda name: -self.columns[name].distinct)


def find_keys(facts: Facts, skip: Sequence[str] = ()) -> list[Key]:
    """The columns that name people, the surest first; failing any, a combination that does."""
    varied = [name for name in facts.varied if name not in skip]
    found = [_judge((n,), facts) for n in varied if facts.columns[n].distinct > FEW_VALUES]
    if not any(key and key.verdict == "person" for key in found):
        top = varied[:_IN_COMBINATIONS]
        found += [_judge(each, facts) for size in (2, 3) for each in combinations(top, size)]
    return sorted(
        filter(None, found),
        key=lambda key: (not key.is_identifier, round(key.slips, 2), -key.repeats),
    )


def _judge(columns: tuple[str, ...], facts: Facts) -> Key | None:
    name, content = columns[0], facts.columns[columns[0]]
    codes = _codes([facts.columns[each] for each in columns])
    rows, values = int((codes >= 0).sum()), np.count_nonzero(np.bincount(codes + 1)[1:])
    if values <= FEW_VALUES or rows == values:
        return None
    is_code = len(columns) == 1 and content.is_code
    is_personal = is_code and names.suggests(names.PERSON, name)
    is_named = is_personal or (is_code and names.suggests(names.IDENTIFIER, name))
    is_crowded = rows >= _ROWS_PER_THING * values
    kept = [group for group in facts.groups if _may_keep(codes, group, is_named)]
    if not kept:
        return Key(columns, codes, "doubtful", True, 1.0) if is_personal else None

    pairs = _Pairs([facts.columns[each] for each in columns], codes, facts)
    slips = min(pairs.slips(group) for group in kept)
    if is_personal or (is_named and not is_crowded):
        return Key(columns, codes, "person", True, min(slips, _SLIPS))
    is_alike, is_related = pairs.likeness(columns)
    could_be_amount = is_code and _could_be_amount(content)
    if slips > _SLIPS:
        # Neighbours share a group too. So it is a measurement, unless people were numbered in a
        # file that was sorted by group: then no code is in two groups.
        is_exact = any(_may_keep(codes, group, False, _FEW_SLIPS) for group in kept)
        is_key = is_code and is_exact and (is_alike if is_crowded else is_related)
    elif is_code and not names.suggests(names.PART_OF_NAME, name):
        is_key = is_alike or not could_be_amount or slips <= _FEW_SLIPS
    else:
        is_exact = len(columns) == 1 and not is_code and slips <= _FEW_SLIPS
        is_key = (is_related or content.kind == "date" if is_exact else is_alike) and not is_crowded
    if not is_key:
        return None
    is_identifier = is_code and not (could_be_amount and pairs.is_measurement(content))
    is_doubtful = is_crowded and not is_alike
    return Key(
        columns, codes, "doubtful" if is_doubtful else "person", is_identifier, min(slips, _SLIPS)
    )


def _codes(contents: Sequence[Content]) -> Ints:
    """A code for each row's values; -1 if one is missing, or is a filler such as an id of 0."""
    codes = contents[0].codes
    if len(contents) > 1:
        codes = numbered(combined(content.codes for content in contents))
    is_known = np.logical_and.reduce([content.is_known[content.codes] for content in contents])
    sizes = np.bincount(codes, is_known)
    usual = np.median(sizes[sizes > 0]) if is_known.any() else 0
    is_filler = sizes > max(_ROWS_PER_THING * usual, min(100, len(codes) / 20))
    return np.where(is_known & ~is_filler[codes], codes, -1)


def _may_keep(codes: Ints, group: Ints, is_named: bool, slips: float = _SLIPS) -> bool:
    """Whether equal codes share a group far more often than any two rows do.

    Given a name that suggests an identifier, it is enough that this is not ruled out.
    """
    known = (codes >= 0) & (group >= 0)
    codes, group = codes[known], group[known]
    if not len(codes):
        return is_named
    one = np.full(codes.max() + 1, -1)
    one[codes] = group
    shares = np.bincount(group) / len(group)
    expected = (len(codes) - (one >= 0).sum()) * (1 - shares @ shares)
    differ = int((one[codes] != group).sum())
    return bool(differ <= slips * expected and (is_named or pdtr(differ, expected) < UNLIKELY))


def _could_be_amount(content: Content) -> bool:
    """Whole numbers of a few digits, with wide spaces between them, as salaries have."""
    if content.is_text:
        return False
    numbers = content.values[content.sizes > 0]
    return bool(np.ptp(numbers) >= 5 * len(numbers) and np.median(np.abs(numbers)) < 1e6)


class _Pairs:
    """Each row beside the next in the order of a key, which is an equal or a neighbour."""

    def __init__(self, contents: Sequence[Content], codes: Ints, facts: Facts) -> None:
        rows = np.flatnonzero(codes >= 0)
        order = rows[np.lexsort([lot(facts.keys[rows], 0), *(c.ranks[rows] for c in contents)])]
        self._facts, self._one, self._next = facts, order[:-1], order[1:]
        self._is_equal = codes[self._one] == codes[self._next]

    def slips(self, group: Ints) -> float:
        """How often equals differ in group, beside neighbours; inf if chance could explain it."""
        known = (group[self._one] >= 0) & (group[self._next] >= 0)
        differ, equal = (group[self._one] != group[self._next])[known], self._is_equal[known]
        expected = equal.sum() * differ[~equal].sum() / max((~equal).sum(), 1)
        found = differ[equal].sum()
        return float(found / expected) if pdtr(found, expected) < UNLIKELY else np.inf

    def likeness(self, columns: Sequence[str]) -> tuple[bool, bool]:
        """Whether equals are much alike in their label or all round, and whether at all."""
        facts = self._facts
        others = [c for name, c in facts.columns.items() if name not in columns and c.distinct > 1]
        others = [content for content in others if not content.is_unique][:_WITNESSES]
        ratios = [self._ratio(content.codes, content.is_text) for content in others]
        label = None if facts.labels is None else self._ratio(facts.labels.astype(np.intp), True)
        judged = [ratio for ratio in (*ratios, label) if ratio is not None]
        is_alike = bool(judged) and min(np.mean(judged), 1 if label is None else label) <= _ALIKE
        return bool(is_alike), min(judged, default=1) < 1

    def is_measurement(self, content: Content) -> bool:
        """Whether the numbers are round, or go with the label, as no identifier's do."""
        if (content.values[content.sizes > 0] % 10 == 0).mean() > 0.5:
            return True
        labels = self._facts.labels
        ranked = np.arange(0) if labels is None else labels[self._one[~self._is_equal]]
        if not ranked.any() or ranked.all():
            return False
        correlation = np.corrcoef(np.arange(len(ranked)), ranked)[0, 1]
        return bool(abs(correlation) * np.sqrt(len(ranked)) > 3)

    def _ratio(self, codes: Ints, is_nominal: bool) -> float | None:
        """How far apart equals are in a column, beside neighbours; 1 if not surely nearer.

        None for a column that follows the key's order, in which neighbours are near as well.
        """

        def distances(one: Ints, other: Ints) -> Floats:
            return (one != other if is_nominal else np.abs(one - other)).astype(float)

        apart = distances(codes[self._one], codes[self._next])
        equals, neighbours = apart[self._is_equal], apart[~self._is_equal]
        strangers = codes[self._one[np.argsort(lot(self._facts.keys[self._one], 2))]]
        if neighbours.mean() <= distances(codes[self._one], strangers).mean() / 2:
            return None
        error = apart.std() * np.sqrt(1 / len(equals) + 1 / len(neighbours))
        is_nearer = neighbours.mean() - equals.mean() > _SURE * error
        return float(equals.mean() / neighbours.mean()) if is_nearer else 1.0
