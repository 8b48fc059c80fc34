"""Outcomes by any division of the rows, such as a card's bins, bands of score or tiers.

A division is a grouping like any other, so `Figures` decides what is withheld.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..evidence.figures import Figures
from ..fairness.counts import count
from ..fairness.groups import Groups
from ..fairness.rates import BASE, NO_OUTCOME, SELECTION, Floats, Ints
from ..model.encoder import MIN_ROWS

_BANDS = 10
_BAND_ROWS = 100  # with an outcome, at least; the rate of fewer is mostly noise


class Outcomes(NamedTuple):
    """What is known of some people's outcomes. A figure that is withheld is None or NaN.

    Attributes:
        known: The share of them that has an outcome.
        favourable: The share of those whose outcome is the favourable one.
    """

    rows: int | None
    known: float
    favourable: float


def as_grouping(parts: Ints, size: int, groups: Groups) -> Groups:
    """The rows of `groups`, weighted and clustered alike, with `size` parts as their groups."""
    return groups.divided_as(Groups(parts[:, None], ("",), (("",) * size,)))


def outcomes_by(
    parts: Ints, size: int, outcomes: Ints, groups: Groups, *, hides_total: bool = False
) -> list[Outcomes]:
    """The outcomes in each of `size` parts, given each row's part.

    With `hides_total`, the rate of all the rows is withheld elsewhere, and so the parts must not
    add up to it.
    """
    # With "has an outcome" in the decision's place, the selection rate is the share that has one.
    figures = Figures(count(outcomes, outcomes != NO_OUTCOME, as_grouping(parts, size, groups)))
    rows, known = figures.rows(SELECTION, 0), figures.rates(SELECTION, 0)
    favourable, labelled = figures.rates(BASE, 0), figures.rows(BASE, 0)
    if hides_total and labelled.any() and np.isfinite(favourable[labelled > 0]).all():
        favourable[np.where(labelled > 0, labelled, np.inf).argmin()] = math.nan
    return [
        Outcomes(None if number and math.isnan(share) else number, share, rate)
        for number, share, rate in zip(
            rows.tolist(), known.tolist(), favourable.tolist(), strict=True
        )
    ]


def band_cuts(scores: Floats, outcomes: Ints, cut_offs: Sequence[float] = ()) -> Floats:
    """The scores that begin each tenth or so of the rows, but the lowest.

    No band spans one of the `cut_offs`, since the people between it and a band's end could be few.
    """
    sides = np.searchsorted(cut_offs, scores, "right")
    cuts = list(cut_offs)
    for side in np.unique(sides):
        inside = sides == side
        cuts += _even_cuts(scores[inside], outcomes[inside], round(_BANDS * inside.mean())).tolist()
    return np.sort(cuts)


def _even_cuts(scores: Floats, outcomes: Ints, most: int) -> Floats:
    """Cuts for up to `most` bands of equal size.

    A band that has too few of an outcome to be shown is joined to its neighbour.
    """
    bands = max(min(int((outcomes != NO_OUTCOME).sum()) // _BAND_ROWS, most), 1)
    cuts = np.unique(np.quantile(scores, np.arange(1, bands) / bands, method="higher"))
    cuts = cuts[cuts > scores.min()]
    places = 3 * np.searchsorted(cuts, scores, "right") + outcomes
    cells = np.bincount(places, minlength=3 * len(cuts) + 3).reshape(-1, 3)[:, :NO_OUTCOME]
    while len(cuts):
        is_few = ((cells > 0) & (cells < MIN_ROWS)).any(axis=1)
        if not is_few.any():
            break
        band = int(is_few.argmax())
        # The few are at the ends, so the neighbour towards the middle has more.
        cut = band if 2 * band < len(cuts) else band - 1
        cells[cut] += cells[cut + 1]
        cuts, cells = np.delete(cuts, cut), np.delete(cells, cut + 1, axis=0)
    return cuts
