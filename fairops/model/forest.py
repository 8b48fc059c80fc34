"""LightGBM's trees as bit masks, after QuickScorer (Lucchese et al., 2015).

A mask has a bit for each leaf of one tree. A split rules out the leaves on the side that a value
does not take, and the one leaf that no feature rules out is the row's. So features can be handled
one at a time, for all trees at once. The sums equal LightGBM's to the last bit.
"""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Masks = NDArray[np.unsignedinteger[Any]]

_MAX_LEAVES = 64
# LightGBM's `decision_type` flags, and the size under which it reads a value as 0.
_CATEGORICAL, _MISSING_GOES_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_ZERO = float(np.float32(1e-35))

_TABLE_BYTES = 2**26
_MASK_BYTES = 256  # of one tree's masks for all features; past this, walking the tree is faster
_BLOCK = 2**16  # masks at a time, which stay in the processor's cache
_WALKS_PER_FEATURE = 60  # NumPy's calls for a feature cost as much as so many walks of a tree
_ROWS_TO_PARSE = 4000  # parsing a tree takes as long as walking it for about half as many
_BATCHES_TO_KEEP = 4


class _Split(NamedTuple):
    tree: int
    left: int  # the leaves on that side, as a mask
    right: int
    flags: int
    threshold: float
    codes: int  # for a category, a bit for each code that goes left


class Splits:
    """All the splits on one feature. `trees` are those that have any."""

    def __init__(self, splits: list[_Split], mask: np.dtype[Any]) -> None:
        trees, left, right, flags, thresholds, codes = zip(*splits, strict=True)
        self.trees, self._starts = np.unique(trees, return_index=True)
        self._left, self._right = np.array(left, mask), np.array(right, mask)
        self._thresholds, kinds = np.array(thresholds), np.array(flags)
        self._nan_goes_left = np.where(
            kinds & _NAN_IS_MISSING, (kinds & _MISSING_GOES_LEFT) > 0, self._thresholds >= 0
        )
        self._code_goes_left = None
        if flags[0] & _CATEGORICAL:
            size = max(codes).bit_length() // 8 + 1  # so the last code goes right everywhere
            packed = np.frombuffer(b"".join(c.to_bytes(size, "little") for c in codes), np.uint8)
            bits = np.unpackbits(packed.reshape(-1, size), axis=1, bitorder="little")
            self._code_goes_left = np.ascontiguousarray(bits.T, dtype=bool)

    @cached_property
    def cases(self) -> Floats:
        """A value for each way in which the splits can fall; `case` gives each value's."""
        if self._code_goes_left is not None:
            return np.arange(len(self._code_goes_left), dtype=np.float64)
        return np.append(np.unique(np.append(self._thresholds, np.inf)), np.nan)

    def case(self, values: Floats) -> NDArray[np.intp]:
        if self._code_goes_left is None:
            return self.cases.searchsorted(values)
        last = len(self._code_goes_left) - 1
        return np.where((values > -1) & (values < last), values, last).astype(np.intp)

    def ruled_out_in(self, cases: NDArray[np.intp]) -> Masks:
        """For each case and each of `trees`, the leaves that it cannot reach."""
        if self._code_goes_left is None:
            values = self.cases[cases, None]
            goes_left = np.where(np.isnan(values), self._nan_goes_left, values <= self._thresholds)
        else:
            goes_left = self._code_goes_left[cases]
        sides = np.where(goes_left, self._right, self._left)
        return np.bitwise_or.reduceat(sides, self._starts, axis=1)


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees of one output."""

    values: Floats  # by tree and leaf
    leaves: Masks  # all of each tree's
    splits: dict[int, Splits]  # by the feature's position

    def value(self, leaf: Masks, trees: NDArray[np.intp]) -> Floats:
        """The values of masks that hold one leaf each, in these trees along the last axis."""
        return self.values.take(np.bitwise_count(leaf - 1) + trees * self.values.shape[1])

    @cached_property
    def is_narrow(self) -> bool:
        """Whether `score` beats LightGBM, within a bound on its tables' memory."""
        cases = sum(len(splits.cases) for splits in self.splits.values())
        has_few_features = len(self.splits) * self.leaves.itemsize <= _MASK_BYTES
        return has_few_features and cases * self.leaves.nbytes <= _TABLE_BYTES

    @cached_property
    def _tables(self) -> list[Masks]:
        """For each feature, the leaves that stay in reach, by case and tree."""
        tables = []
        for splits in self.splits.values():
            table = np.tile(self.leaves, (len(splits.cases), 1))
            table[:, splits.trees] &= ~splits.ruled_out_in(np.arange(len(table)))
            tables.append(table)
        return tables

    def score(self, matrix: Floats) -> Floats:
        cases = self._cases(matrix)
        scores, trees = np.empty(len(matrix)), np.arange(len(self.leaves))
        step = max(_BLOCK // len(trees), 1)
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            leaf = np.tile(self.leaves, (len(scores[rows]), 1))
            for table, case in zip(self._tables, cases, strict=True):
                leaf &= table.take(case[rows], axis=0)
            # A running sum adds in LightGBM's order, where `sum` would add in pairs.
            scores[rows] = self.value(leaf, trees).cumsum(axis=1)[:, -1]
        return scores

    def changes(self, matrix: Floats, others: Floats, parts: Sequence[Sequence[int]]) -> Floats:
        """By part and row, how the score moves if the part's features are taken from `others`.

        The parts share no feature. Only the trees in which a row then leaves its leaf are read.
        """
        tables = dict(zip(self.splits, self._tables, strict=True))
        own, given = (
            dict(zip(tables, self._cases(each), strict=True)) for each in (matrix, others)
        )
        rest = tables.keys() - {position for part in parts for position in part}
        changes, trees = np.zeros((len(parts), len(matrix))), len(self.leaves)

        def reach(cases: dict[int, Any], positions: Iterable[int], rows: slice) -> Masks:
            masks = [tables[p].take(cases[p][rows], axis=0) for p in positions if p in tables]
            return reduce(np.bitwise_and, masks or [np.tile(self.leaves, (len(matrix[rows]), 1))])

        step = max(_BLOCK // trees, 1)
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            masks = [reach(own, part, rows) for part in parts]
            *before, leaf = accumulate(masks, np.bitwise_and, initial=reach(own, rest, rows))
            after = [*accumulate(masks[:0:-1], np.bitwise_and, initial=~(leaf & 0))][::-1]
            values = self.value(leaf, np.arange(trees))
            for change, part, first, last in zip(changes, parts, before, after, strict=True):
                new = reach(given, part, rows)
                left = np.flatnonzero((leaf & new) == 0)
                row = left // trees
                found = self.value(np.asarray(first & last & new).take(left), left - row * trees)
                change[rows] = np.bincount(row, found - values.take(left), len(leaf))
        return changes

    def _cases(self, matrix: Floats) -> list[NDArray[np.intp]]:
        matrix = np.where(np.abs(matrix) <= _ZERO, 0.0, matrix)
        return [splits.case(matrix[:, position]) for position, splits in self.splits.items()]


class Forests:
    """A LightGBM model's forests, parsed only once that pays."""

    def __init__(self, text: str) -> None:
        self._text, self._trees, self._batches = text, text.count("\nTree="), 0

    @cached_property
    def by_output(self) -> tuple[Forest, ...]:
        return parse(self._text)

    def score(self, matrix: Floats) -> Floats | None:
        """By row and output; None where LightGBM would be faster."""
        # Importing LightGBM, and with it scikit-learn, takes longer than any parsing.
        is_at_hand = "lightgbm" in sys.modules
        if is_at_hand and len(matrix) * self._trees < _WALKS_PER_FEATURE * matrix.shape[1]:
            return None
        self._batches += 1
        if self._batches > _BATCHES_TO_KEEP or not is_at_hand:
            forests = self.by_output
        else:  # a search holds many models and scores each a few times, so it keeps no tables
            forests = parse(self._text) if len(matrix) >= _ROWS_TO_PARSE else ()
        if not forests or not all(forest.is_narrow for forest in forests):
            return None
        return np.column_stack([forest.score(matrix) for forest in forests])


def parse(text: str) -> tuple[Forest, ...]:
    """A forest for each output of a LightGBM model; none if masks cannot hold its trees."""
    head, *blocks = text.partition("\nend of trees")[0].split("\nTree=")
    trees = [dict(re.findall(r"(?m)^(\w+)=(.*)", block)) for block in blocks]
    if not trees or "\naverage_output" in head or not all(map(_is_plain, trees)):
        return ()
    outputs = int(re.findall(r"num_tree_per_iteration=(\d+)", head)[0])
    return tuple(_forest(trees[output::outputs]) for output in range(outputs))


def _is_plain(tree: dict[str, str]) -> bool:
    return (
        int(tree["num_leaves"]) <= _MAX_LEAVES
        and tree.get("is_linear", "0") == "0"
        and not any(flags & _ZERO_IS_MISSING for flags in _integers(tree, "decision_type"))
    )


def _forest(trees: list[dict[str, str]]) -> Forest:
    sizes = [int(tree["num_leaves"]) for tree in trees]
    mask = np.min_scalar_type(2 ** max(sizes) - 1)
    values = np.zeros((len(trees), max(sizes)))
    by_feature = defaultdict(list)
    for number, tree in enumerate(trees):
        values[number, : sizes[number]] = list(map(float, tree["leaf_value"].split()))
        for position, split in _splits(number, tree):
            by_feature[position].append(split)
    leaves = np.array([2**size - 1 for size in sizes], mask)
    return Forest(values, leaves, {p: Splits(own, mask) for p, own in by_feature.items()})


def _splits(number: int, tree: dict[str, str]) -> Iterator[tuple[int, _Split]]:
    left, right = _integers(tree, "left_child"), _integers(tree, "right_child")
    bounds, words = _integers(tree, "cat_boundaries"), _integers(tree, "cat_threshold")

    def under(node: int) -> int:
        return 1 << ~node if node < 0 else under(left[node]) | under(right[node])

    thresholds = map(float, tree.get("threshold", "").split())
    kinds = _integers(tree, "decision_type")
    nodes = zip(_integers(tree, "split_feature"), left, right, kinds, thresholds, strict=True)
    for position, left_child, right_child, flags, threshold in nodes:
        codes = 0
        if flags & _CATEGORICAL:  # the threshold then numbers a set of codes, in 32-bit words
            own = words[bounds[int(threshold)] : bounds[int(threshold) + 1]]
            codes = sum(word << 32 * place for place, word in enumerate(own))
        sides = under(left_child), under(right_child)
        yield position, _Split(number, *sides, flags, threshold, codes)


def _integers(tree: dict[str, str], key: str) -> list[int]:
    return list(map(int, tree.get(key, "").split()))
