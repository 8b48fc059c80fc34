"""Scores of rows with one feature replaced, redoing only the work that the feature touches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from .encoder import Matrix
from .forest import Forest
from .rules import Inputs
from .scorers import ACTIVATIONS, Network, Scorer, Trees, rowwise

# From a feature's position to the scorer's output, by row, replacing value and output.
_Rescorer = Callable[[int], Matrix]


class Replacements:
    """Some rows, and the values to try at each position: the matrix's, then the group codes'."""

    def __init__(self, inputs: Inputs, values: Sequence[Matrix]) -> None:
        self.inputs, self.values = inputs, values
        self.draws = cache(inputs.draws)
        self._rescorers: dict[tuple[Scorer, int | None], _Rescorer] = {}

    def at(self, position: int) -> Inputs:
        """Each row in turn, once with each of the position's values. Any rule can score them."""
        return _Replaced(self, position)

    def raw(self, scorer: Scorer, label: int | None, position: int) -> Matrix:
        matrix, values = self.inputs.matrix, self.values[position]
        if position >= matrix.shape[1]:
            return self.inputs.raw(scorer, label).repeat(len(values), axis=0)
        if (scorer, label) not in self._rescorers:
            own = list(self.values[: matrix.shape[1]])
            if label is not None:
                matrix, own = np.column_stack([matrix, np.full(len(matrix), label)]), [*own, own[0]]
            raw = self.inputs.raw(scorer, label)
            self._rescorers[scorer, label] = _rescorer(scorer, matrix, raw, own)
        return self._rescorers[scorer, label](position).reshape(len(matrix) * len(values), -1)


class _Replaced(Inputs):
    def __init__(self, source: Replacements, position: int) -> None:
        self._source, self._position, self._values = source, position, source.values[position]
        self.groups = self._tiled(source.inputs.groups, position - source.inputs.matrix.shape[1])
        self._raw: dict[tuple[Scorer, int | None], Matrix] = {}

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        return self._tiled(self._source.inputs.matrix, self._position)

    def draws(self, ignored: tuple[int, ...] = ()) -> Matrix:
        # Drawing a lottery again would pass chance off as the feature's doing.
        return self._source.draws(ignored).repeat(len(self._values))

    def raw(self, scorer: Scorer, label: int | None = None) -> Matrix:
        if (scorer, label) not in self._raw:
            self._raw[scorer, label] = self._source.raw(scorer, label, self._position)
        return self._raw[scorer, label]

    def _tiled(self, rows: np.ndarray, position: int) -> np.ndarray:
        if 0 <= position < rows.shape[1]:
            return _with_values(rows, position, self._values)
        return rows.repeat(len(self._values), axis=0)


def _with_values(rows: np.ndarray, position: int, values: Matrix) -> np.ndarray:
    copies = rows.repeat(len(values), axis=0)
    copies[:, position] = np.tile(values, len(rows))
    return copies


def _rescorer(scorer: Scorer, matrix: Matrix, raw: Matrix, values: Sequence[Matrix]) -> _Rescorer:
    """`raw` is the scorer's output for the rows as they are."""
    if isinstance(scorer, Network):
        return _NetworkRescorer(scorer, matrix, values)
    if isinstance(scorer, Trees) and (forests := scorer.forests.by_output):
        outputs = [_ForestRescorer(forest, matrix, values) for forest in forests]
        start = scorer.start and _NetworkRescorer(scorer.start, matrix, values)
        rest = raw if scorer.start is None else raw - scorer.start.raw(matrix)

        def rescore(position: int) -> Matrix:
            trees = rest[:, None] + np.stack([each.change(position) for each in outputs], axis=-1)
            return trees + start(position) if start else trees

        return rescore
    return lambda position: scorer.raw(_with_values(matrix, position, values[position]))


class _NetworkRescorer:
    """The first layer is a sum over features, so one term of it is exchanged."""

    def __init__(self, network: Network, matrix: Matrix, values: Sequence[Matrix]) -> None:
        self._network, self._values, design = network, values, network.design
        # The bias comes last, so that a value right on a stump's cut falls as it does in `raw`.
        first = Network(design, network.weights[:1], (0 * network.biases[0],))
        self._first = first.raw(matrix)
        tried = np.zeros((max(map(len, values)), len(values)))
        for position, own in enumerate(values):
            tried[: len(own), position] = own
        self._rows = design.quantities(matrix), design.indicators(matrix)
        self._tried = design.quantities(tried), design.indicators(tried)
        self._quantity_of = np.concatenate([design.plain, design.logged, design.flagged])

    def __call__(self, position: int) -> Matrix:
        new = self._term(position, *self._tried)[: len(self._values[position])]
        x = (self._first - self._term(position, *self._rows))[:, None] + new
        x += self._network.biases[0]
        for weights, bias in zip(self._network.weights[1:], self._network.biases[1:], strict=True):
            x = ACTIVATIONS[self._network.activation](x) @ weights + bias  # a product for each row
        return x

    def _term(self, position: int, quantities: Matrix, indicators: np.ndarray) -> Matrix:
        weights, own = self._network.weights[0], np.flatnonzero(self._quantity_of == position)
        levels = indicators[:, self._network.design.categories == position]
        return rowwise(quantities[:, own], weights[own]) + weights[levels].sum(axis=1)


class _ForestRescorer:
    """Only the trees that split on the feature are looked at, once for each way they can fall."""

    def __init__(self, forest: Forest, matrix: Matrix, values: Sequence[Matrix]) -> None:
        self._forest, self._values = forest, values
        self._ruled_out = {p: own.ruled_out(matrix[:, p]) for p, own in forest.splits.items()}
        # The leaves that one feature or more rules out, and those that two or more do.
        self._once = np.tile(~forest.leaves, (len(matrix), 1))
        self._twice = self._once.copy()
        for position, ruled_out in self._ruled_out.items():
            trees = forest.splits[position].trees
            once = self._once[:, trees]
            self._twice[:, trees] |= once & ruled_out
            self._once[:, trees] = once | ruled_out

    def change(self, position: int) -> Matrix:
        """Of the forest's score, by row and value."""
        forest, values = self._forest, self._values[position]
        if position not in forest.splits:
            return np.zeros((len(self._once), len(values)))
        splits = forest.splits[position]
        # A case is one tree, and a run of values that all fall the same way in it.
        tried = splits.ruled_out(values).T
        starts = np.ones(tried.shape, bool)
        starts[:, 1:] = tried[:, 1:] != tried[:, :-1]
        holds = np.zeros((starts.sum(), len(values)))
        holds[starts.cumsum().reshape(starts.shape) - 1, np.arange(len(values))] = 1
        among = starts.nonzero()[0]

        leaf = ~self._once[:, splits.trees]
        in_reach = leaf | (self._ruled_out[position] & ~self._twice[:, splits.trees])
        new = forest.value(in_reach[:, among] & ~tried[starts], splits.trees[among])
        return rowwise(new - forest.value(leaf, splits.trees)[:, among], holds)
