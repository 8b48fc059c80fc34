"""LightGBM's text format, for the edits that its own interface lacks: pruning and merging."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..fairness.rates import Bools, Ints

_BY_SPLIT = (
    *("split_feature", "split_gain", "threshold", "decision_type"),
    *("internal_value", "internal_weight", "internal_count"),
)
_BY_LEAF = ("leaf_value", "leaf_weight", "leaf_count")
_END = "end of trees\n"

Tree = dict[str, str]  # its lines, by key


@dataclass(frozen=True)
class TreeTexts:
    """A LightGBM model's text, split into its header and its trees."""

    header: str
    trees: Sequence[Tree]

    @classmethod
    def parse(cls, text: str) -> TreeTexts:
        header, *blocks = re.split(r"(?m)^Tree=\d+\n", text.partition(_END)[0])
        header = re.sub(r"(?m)^(tree_sizes|monotone_constraints)=.*\n", "", header)
        # LightGBM records each feature's extremes, which are two people's values.
        header = re.sub(r"(?m)(?<=^feature_infos=).*$", _unknown, header)
        lines_by_tree = (block.strip("\n").split("\n") for block in blocks)
        return cls(
            header,
            [dict(line.split("=", 1) for line in tree_lines) for tree_lines in lines_by_tree],
        )

    def text(self) -> str:
        bodies = ("".join(f"{key}={value}\n" for key, value in tree.items()) for tree in self.trees)
        blocks = (f"Tree={number}\n{body}\n\n" for number, body in enumerate(bodies))
        return f"{self.header}{''.join(blocks)}{_END}"

    def leaf_rows(self) -> list[Ints]:
        return [np.array(tree["leaf_count"].split(), dtype=np.intp) for tree in self.trees]

    def pruned(self, small: Sequence[Bools]) -> TreeTexts:
        """The forest without its `small` leaves, since LightGBM's own floor is only approximate."""
        pairs = zip(self.trees, small, strict=True)
        return TreeTexts(
            self.header,
            [_pruned(tree, is_small) if is_small.any() else tree for tree, is_small in pairs],
        )

    @classmethod
    def weighted_sum(cls, forests: Sequence[TreeTexts], weights: Sequence[float]) -> TreeTexts:
        """One forest that gives that sum of their raw scores. Each must have one output."""
        trees = [
            tree | {"leaf_value": _scaled(tree["leaf_value"], weight)}
            for forest, weight in zip(forests, weights, strict=True)
            for tree in forest.trees
        ]
        return cls(forests[0].header, trees)


def _unknown(ranges: re.Match[str]) -> str:
    return " ".join("none" for _ in ranges[0].split())


def _scaled(values: str, factor: float) -> str:
    return " ".join(repr(factor * float(value)) for value in values.split())


def _pruned(tree: Tree, small: Bools) -> Tree:
    """A tree without its `small` leaves. Each one's sibling takes its parent's place and rows.

    That keeps the directions, since every subtree keeps them within its parent's bounds.
    """
    left, right = (list(map(int, tree[f"{side}_child"].split())) for side in ("left", "right"))
    children: dict[int, tuple[int, int]] = {}

    def survivor(node: int) -> int | None:
        if node < 0:  # leaf i is the child ~i
            return None if small[~node] else node
        first, second = survivor(left[node]), survivor(right[node])
        if first is None or second is None:
            return second if first is None else first
        children[node] = first, second
        return node

    root = survivor(0 if left else ~0)
    splits = sorted(children)  # a parent's number is below its children's
    leaves = np.flatnonzero(~small).tolist()
    number = {old: new for new, old in enumerate(splits)}
    number |= {~old: ~new for new, old in enumerate(leaves)}
    pruned = tree | {"num_leaves": str(len(splits) + 1)}
    for keys, kept in ((_BY_SPLIT, splits), (_BY_LEAF, leaves)):
        for key in keys:
            values = tree[key].split()
            pruned[key] = " ".join(values[i] for i in kept) if root is not None else ""
    for side, key in enumerate(("left_child", "right_child")):
        pruned[key] = " ".join(str(number[children[node][side]]) for node in splits)
    return pruned if root is not None else pruned | {"leaf_value": "0"}
