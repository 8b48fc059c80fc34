"""The user's own score as a base: it always counts in full, and anchors only add points to it.

The points of an ordered column therefore keep that column's order by themselves. So the adjustment
reverses no column, whichever columns the score was made from.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..fairness.rates import Floats
from ..methods.sample import Sample
from ..model.card import Card
from ..model.rules import Blend, Curve, Rule, Threshold
from .bounds import Bounds
from .cards import moved_cards
from .families import Blends

_MOST_WEIGHT = 4.0  # of all the anchors together, where the score has 1


def added_to(score: Curve, anchors: Sequence[Rule]) -> Blends:
    """The family of the score plus some of each anchor."""
    return Blends(score, tuple(Blend((score, anchor), (1, _MOST_WEIGHT)) for anchor in anchors))


def on_the_score(score: Curve, terms: Floats, rows: Sample, plain: Card, bounds: Bounds) -> Blends:
    """The family that has these terms on `rows`, as nearly as the `plain` card's bins allow."""
    matrix = rows.features.matrix
    pulls = [term / _MOST_WEIGHT - plain.raw(matrix)[:, 0] for term in terms[1:-1]]
    cards = moved_cards(plain, bounds, matrix, rows.row_weights, pulls) if pulls else []
    return added_to(score, list(map(Threshold, cards)))
