"""The impact ratios of a score over its cut-offs, laid out as a plot."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..auditing.breakdown import Breakdown, GroupFigures
from ..auditing.scores import CutOffs
from .audit_wording import name, score
from .axis import Axis

_MOST_RATIO = 2.0  # a group far above its reference runs along the top


class Curve(NamedTuple):
    """One group's line, with its points as an SVG polyline takes them."""

    name: str
    points: str


class Tick(NamedTuple):
    """A labelled cut-off, with the share of people that it favours."""

    position: float
    cutoff: str
    favoured: float


@dataclass(frozen=True)
class CutoffPlot:
    """What the template draws. Positions are percentages of the plot, from its top left."""

    y: Axis
    ticks: list[Tick]
    lines: list[Curve]  # the lowest in use first
    in_use: float | None
    left_out: int  # small groups, whose lines would be mostly noise


def steady_groups(breakdown: Breakdown) -> list[GroupFigures]:
    """The groups that are not small, or all of them if that leaves nothing to compare."""
    steady = [group for group in breakdown.groups if not group.small]
    return steady if len(steady) > 1 else list(breakdown.groups)


def cutoff_plot(sweep: CutOffs, grouping: int, breakdown: Breakdown) -> CutoffPlot:
    """Lay out one grouping's impact ratios over the cut-offs.

    Cut-offs are spaced by their rank, so that a few extreme scores cannot squash the rest.
    """
    groups = steady_groups(breakdown)
    rising = np.argsort(sweep.cutoffs)
    ratios = sweep.impact_ratios[grouping]
    highest = np.nanmax(ratios[[group.position for group in groups]], initial=1)
    top = math.ceil(5 * highest - 1e-9) / 5  # the next multiple of 0.2
    y = Axis(0, min(top, _MOST_RATIO), start=100, end=0)
    x = Axis(0, len(rising) - 1)

    def curve(group: GroupFigures) -> Curve:
        points = [
            f"{x(rank)},{y(min(ratio, y.high))}"
            for rank, ratio in enumerate(ratios[group.position][rising])
            if not math.isnan(ratio)
        ]
        return Curve(name(breakdown, group), " ".join(points))

    def tick(rank: int) -> Tick:
        position = rising[rank]
        cutoff = float(f"{sweep.cutoffs[position]:.6g}")
        return Tick(x(rank), score(cutoff), sweep.selection_rates[position])

    return CutoffPlot(
        y=y,
        ticks=[tick(rank) for rank in _labelled_ranks(len(rising) - 1)],
        lines=[curve(group) for group in reversed(groups)],
        in_use=None if sweep.in_use is None else x(int(np.argmax(rising == sweep.in_use))),
        left_out=len(breakdown.groups) - len(groups),
    )


def _labelled_ranks(last: int) -> list[int]:
    """Which cut-offs get a label: all of a few, or else four or five that are evenly spaced."""
    if last < 6:
        return list(range(last + 1))
    labels = 4 if last % 3 == 0 else 5
    return [int(rank) for rank in np.unique(np.linspace(0, last, labels).round())]
