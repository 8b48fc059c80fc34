"""Which positions of the matrix can move a rule, and where along them its margin can change."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .card import Binning, Card
from .parts import BY_KIND
from .rules import Curve, Lottery, Points, Rule, ScorePoints, Strata
from .scorers import Network, Trees

_SPLITS = re.compile(r"(?m)^split_feature=(.*)\n(?:.*\n)*?threshold=(.*)$")


@dataclass
class Reach:
    """What some rules read.

    Attributes:
        cuts: By position, the values that begin a step of a card or a tree. Those of a category
            mean nothing.
        smooth: The positions along which the margin can change anywhere.
    """

    cuts: dict[int, set[float]] = field(default_factory=lambda: defaultdict(set))
    smooth: set[int] = field(default_factory=set)

    @property
    def positions(self) -> set[int]:
        return self.cuts.keys() | self.smooth

    def add_bins(self, column: Binning) -> None:
        for position in column.positions:
            self.cuts[position].update(column.cuts)


def reach_of(rules: Iterable[Rule], width: int) -> Reach:
    """The reach of rules on a matrix with `width` columns."""
    reach = Reach()
    for part in _parts(tuple(rules)):
        if isinstance(part, Points):
            for column in part.bins.columns:
                reach.add_bins(column)
        elif isinstance(part, Card):
            for column, span in zip(part.bins.columns, part.bins.spans, strict=True):
                if np.ptp(part.values[span]):
                    reach.add_bins(column)
        elif isinstance(part, Strata | Curve | ScorePoints):
            reach.smooth.add(part.position)
        elif isinstance(part, Network):
            reach.smooth.update(_weighted(part))
        elif isinstance(part, Trees):
            for positions, thresholds in _SPLITS.findall(part.text):
                for position, last in zip(positions.split(), thresholds.split(), strict=True):
                    reach.cuts[int(position)].add(float(np.nextafter(float(last), np.inf)))
        elif isinstance(part, Lottery) or _is_foreign(part):
            reach.smooth.update(range(width))  # a draw hashes the whole row
    return reach


def _is_foreign(part: Any) -> bool:
    """Whether it is a user's own learner, which may read anything."""
    return type(part) not in BY_KIND


def _parts(part: Any) -> Iterator[Any]:
    """The rules and scorers in a rule, or in a tuple of them, and whatever they are made of."""
    if isinstance(part, tuple):
        for member in part:
            yield from _parts(member)
    elif type(part) in BY_KIND:
        yield part
        for attribute in fields(part):
            yield from _parts(getattr(part, attribute.name))
    elif isinstance(part, Rule) or hasattr(part, "raw"):
        yield part


def _weighted(network: Network) -> set[int]:
    """The positions for which the first layer has a weight other than 0."""
    design = network.design
    indicators = np.repeat(design.categories, design.levels)
    sources = np.concatenate([design.plain, design.logged, design.flagged, indicators])
    return set(sources[network.weights[0].any(axis=1)].tolist())
