"""The impact ratios of a score over its cut-offs, laid out as a plot."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..auditing.breakdown import Breakdown, GroupFigures
from ..auditing.scores import CutOffs
from ..fairness.rates import Floats
from .audit_wording import name, score
from .axis import Axis

_MOST_RATIO = 2.0  # a group far above its reference runs along the top


class Curve(NamedTuple):
    name: str
    points: str


class Tick(NamedTuple):
    position: float
    cutoff: str
    favoured: float


@dataclass(frozen=True)
class CutoffPlot:
    """Positions are percentages of the plot, from its top left corner."""

    y: Axis
    ticks: list[Tick]
    lines: list[Curve]  # the lowest in use first
    in_use: float | None
    left_out: int  # small groups, whose lines would be mostly noise


def steady_groups(breakdown: Breakdown) -> list[GroupFigures]:
    """Those that are not small, unless that leaves nothing to compare."""
    steady = [group for group in breakdown.groups if not group.small]
    return steady if len(steady) > 1 else list(breakdown.groups)


def cutoff_plot(sweep: CutOffs, grouping: int, breakdown: Breakdown) -> CutoffPlot:
    """Cut-offs are spaced by their rank, so that a few extreme scores cannot squash the rest."""
    groups, rising = steady_groups(breakdown), np.argsort(sweep.cutoffs)
    ratios = sweep.impact_ratios[grouping]
    highest = np.nanmax(ratios[[group.position for group in groups]], initial=1)
    y = Axis(0, min(math.ceil(5 * highest - 1e-9) / 5, _MOST_RATIO), start=100, end=0)
    x = Axis(0, len(rising) - 1)

    def points(values: Floats) -> str:
        known = ((n, value) for n, value in enumerate(values[rising]) if not math.isnan(value))
        return " ".join(f"{x(n)},{y(min(value, y.high))}" for n, value in known)

    last = len(rising) - 1
    labelled = np.unique(np.linspace(0, last, last + 1 if last < 6 else 4 + (last % 3 > 0)).round())
    return CutoffPlot(
        y=y,
        ticks=[
            Tick(x(n), score(float(f"{sweep.cutoffs[at]:.6g}")), sweep.selection_rates[at])
            for n, at in ((n, rising[int(n)]) for n in labelled)
        ],
        lines=[Curve(name(breakdown, g), points(ratios[g.position])) for g in reversed(groups)],
        in_use=None if sweep.in_use is None else x(int(np.argmax(rising == sweep.in_use))),
        left_out=len(breakdown.groups) - len(groups),
    )
