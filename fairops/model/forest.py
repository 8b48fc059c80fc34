"""LightGBM's trees for many rows at once, with sets of rows held as bits.

Each distinct test is put to all rows once. The rows that reach a node are those of its parent
that pass, or fail, the parent's test, so one machine word takes 64 rows through a split. The sums
equal LightGBM's to the last bit.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Sets = NDArray[np.uint8]  # the last axis has a bit for each row
Tree = dict[str, str]  # its lines, by key
Test = tuple[int, bool, tuple[float, ...]]  # the feature, whether a category, and what goes left

_MAX_LEAVES = 256  # so that a leaf's number fits in a byte
# LightGBM's `decision_type` flags, and the size under which it reads a value as 0.
_CATEGORICAL, _MISSING_GOES_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_ZERO = float(np.float32(1e-35))
_MISSING = -np.inf  # stands for NaN among the cuts, and sorts first

_ROWS = 16_384  # at a time
_BYTES = 2**16  # of one set from each of the trees that are handled together
_CELLS = 2**15  # leaves' values that are looked up together, which stay in the processor's cache
_FEW_TREES = 8  # so few at a time save less in calls than their extra pass costs
_FEW_ROWS = 32  # for fewer, NumPy's calls cost more than LightGBM's walk
_ROWS_TO_PARSE = 2_000  # parsing a tree takes as long as walking it for about so many
_BATCHES_TO_IMPORT = 4  # small ones, after which LightGBM is imported; a convention


class Forests:
    """A LightGBM model, scored by LightGBM or by `Forest`, whichever will be sooner."""

    def __init__(self, text: str) -> None:
        self._text, self._rows, self._small_batches = text, 0, 0

    def score(self, matrix: Floats) -> Floats:
        """The raw scores, by row and output."""
        is_small = len(matrix) < _FEW_ROWS
        self._rows += len(matrix)
        self._small_batches += is_small
        # Importing LightGBM, and with it scikit-learn, pays only if small batches keep coming.
        is_at_hand = "lightgbm" in sys.modules or self._small_batches > _BATCHES_TO_IMPORT
        if (is_at_hand and (is_small or self._rows < _ROWS_TO_PARSE)) or not self._parsed:
            scores = self._booster.predict(matrix, raw_score=True, num_threads=1)
            return np.reshape(scores, (len(matrix), -1))
        return np.column_stack([forest.score(matrix) for forest in self._parsed])

    @cached_property
    def _parsed(self) -> tuple[Forest, ...]:
        return parse(self._text)

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self._text)


class Forest:
    """The trees of one output."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._sizes = _numbers(trees, "num_leaves")
        self._values = _numbers(trees, "leaf_value", float)
        self._starts = self._sizes.cumsum() - self._sizes  # of each tree, in the values
        width = 2 ** int(self._sizes.max() - 1).bit_length()
        tree, split = np.nonzero(np.arange(width) < self._sizes[:, None] - 1)
        # A tree's sets are nobody, everybody, and then each split's left and right. Its splits and
        # its leaves, which LightGBM numbers from -1 down, each take one of them.
        sources = np.zeros((2 * width, len(trees)), np.intp)
        sources[0] = 1
        sources[_numbers(trees, "left_child"), tree] = 2 * split + 2
        sources[_numbers(trees, "right_child"), tree] = 2 * split + 3
        self._splits, self._leaves = sources[:width], sources[: -width - 1 : -1]

        written = [test for lines in trees for test in _written_tests(lines)]
        read = {test: _test(*test) for test in dict.fromkeys(written)}
        tests = sorted(dict.fromkeys(read.values()), key=lambda test: -len(test[2]))
        numbers = {test: number for number, test in enumerate(tests)}
        self._tests = np.zeros((width, len(trees)), np.intp)
        self._tests[split, tree] = [numbers[read[test]] for test in written]

        # A test passes the union of a few basic sets: a code, a missing value, or up to a cut.
        marks: dict[tuple[int, bool], set[float]] = defaultdict(set)
        for position, is_category, passed in tests:
            marks[position, is_category].update(passed)
        self._marks = {key: np.sort(list(values)) for key, values in marks.items()}
        basic = ((p, mark) for (p, _), values in self._marks.items() for mark in values.tolist())
        places = {key: place for place, key in enumerate(basic)}
        members = ([places[p, mark] for mark in passed] for p, _, passed in tests)
        self._members = [
            np.array([place for place in nth if place is not None]) for nth in zip_longest(*members)
        ]

    def score(self, matrix: Floats) -> Floats:
        """Each row's sum of its leaves' values."""
        scores = np.empty(len(matrix))
        for start in range(0, len(matrix), _ROWS):
            block = matrix[start : start + _ROWS]
            passing = self._passing(block)
            total = np.zeros(8 * passing.shape[1])  # whole bytes, so a few rows may be spare
            step = _BYTES // passing.shape[1]
            for first in range(0, len(self._sizes), step):
                trees = slice(first, first + step)
                self._add_leaves(total, self._leaf_numbers(passing, trees), self._starts[trees])
            scores[start : start + _ROWS] = total[: len(block)]
        return scores

    def _add_leaves(self, total: Floats, leaves: NDArray[np.uint8], starts: NDArray[Any]) -> None:
        """Add the trees' values to the total one after another, as LightGBM does."""
        step = min(_CELLS // len(total), 2**16 // _MAX_LEAVES)  # so that a place fits 16 bits
        if step <= _FEW_TREES:
            for start, leaf in zip(starts.tolist(), leaves, strict=True):
                total += self._values[start:].take(leaf, mode="wrap")  # quicker than checking
            return
        for first in range(0, len(starts), step):
            trees = slice(first, first + step)
            offsets = (starts[trees] - starts[first]).astype(np.uint16)
            values = self._values[starts[first] :].take(
                leaves[trees] + offsets[:, None], mode="wrap"
            )
            values[0] += total
            # Along any but the last axis, NumPy adds in order and not in pairs.
            np.add.reduce(values, axis=0, out=total)

    def _passing(self, matrix: Floats) -> Sets:
        """For each test, the rows that go left."""
        sets = []
        for (position, is_category), marks in self._marks.items():
            values = matrix[:, position]
            if is_category:
                passed = np.trunc(values) == marks[:, None]
            else:
                values = np.where(np.abs(values) <= _ZERO, 0.0, values)
                ranks = marks.searchsorted(values).astype(np.min_scalar_type(len(marks)))
                passed = ranks <= np.arange(len(marks), dtype=ranks.dtype)[:, None]
                if marks[0] == _MISSING:
                    passed[0] = np.isnan(values)
            sets.append(np.packbits(passed, axis=1))
        if not sets:
            return np.zeros((1, -(-len(matrix) // 8)), np.uint8)
        basic = np.concatenate(sets)
        passing = basic.take(self._members[0], axis=0)
        for places in self._members[1:]:
            passing[: len(places)] |= basic.take(places, axis=0)
        return passing

    def _leaf_numbers(self, passing: Sets, trees: slice) -> NDArray[np.uint8]:
        """By tree and row, the number of the leaf that the row reaches."""
        sizes = self._sizes[trees]
        most, each_tree = int(sizes.max()), np.arange(len(sizes))
        sets = np.empty((2 * most, len(sizes), passing.shape[1]), np.uint8)
        sets[0], sets[1] = 0, 255
        flat = sets.reshape(-1, passing.shape[1])
        sources = self._splits[: most - 1, trees] * len(sizes) + each_tree
        for split, (left, right) in enumerate(zip(sets[2::2], sets[3::2], strict=True)):
            reached = flat.take(sources[split], axis=0)
            np.bitwise_and(reached, passing.take(self._tests[split, trees], axis=0), out=left)
            np.bitwise_xor(reached, left, out=right)
        leaves = flat.take(self._leaves[:most, trees] * len(sizes) + each_tree, axis=0)
        numbers = np.zeros((len(sizes), 8 * passing.shape[1]), np.uint8)
        # A bit of the number is set for the rows in the upper half of the leaves. The halves fold.
        for bit in reversed(range((most - 1).bit_length())):
            leaves, upper = leaves[: 2**bit], leaves[2**bit :]
            numbers += numbers
            numbers |= np.unpackbits(np.bitwise_or.reduce(upper), axis=1)
            leaves[: len(upper)] |= upper
        return numbers


def parse(text: str) -> tuple[Forest, ...]:
    """A forest for each output of a LightGBM model; none if it has trees of another kind."""
    head, *blocks = text.partition("\nend of trees")[0].split("\nTree=")
    about, *trees = (
        dict(line.partition("=")[::2] for line in block.split("\n")) for block in (head, *blocks)
    )
    if (
        not trees
        or "average_output" in about
        or _numbers(trees, "num_leaves").max() > _MAX_LEAVES
        or _numbers(trees, "is_linear").any()
        or (_numbers(trees, "decision_type") & _ZERO_IS_MISSING).any()
    ):
        return ()
    outputs = int(about["num_tree_per_iteration"])
    return tuple(Forest(trees[output::outputs]) for output in range(outputs))


def _numbers(trees: Sequence[Tree], key: str, kind: type = int) -> NDArray[Any]:
    """The numbers on the line `key` of each tree, joined into one array."""
    return np.array(list(map(kind, " ".join(tree.get(key, "") for tree in trees).split())), kind)


def _written_tests(tree: Tree) -> Iterator[tuple[str, ...]]:
    """Each split's test as its words in the text: the feature, the flags, and a cut or a set."""
    keys = "split_feature", "decision_type", "threshold", "cat_boundaries", "cat_threshold"
    *by_split, bounds, words = (tree.get(key, "").split() for key in keys)
    for position, flags, cut in zip(*by_split, strict=True):
        if int(flags) & _CATEGORICAL:  # the threshold then numbers a set of codes, in 32-bit words
            yield position, flags, *words[int(bounds[int(cut)]) : int(bounds[int(cut) + 1])]
        else:
            yield position, flags, cut


def _test(position: str, kind: str, *words: str) -> Test:
    """Read one of `_written_tests`."""
    if (flags := int(kind)) & _CATEGORICAL:
        bits = "".join(f"{int(word):032b}" for word in reversed(words))[::-1]
        codes = tuple(code for code, bit in enumerate(bits) if bit == "1")
        return int(position), True, codes or (0.5,)  # which no code equals
    cut = float(words[0])
    takes_missing = flags & _MISSING_GOES_LEFT if flags & _NAN_IS_MISSING else cut >= 0
    return int(position), False, (cut, _MISSING) if takes_missing else (cut,)
