"""From scores to decisions, and the impact ratios that every other cut-off would give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..evidence.figures import defined
from ..fairness.rates import Floats, Ints, Tally, divide
from .breakdown import Breakdown
from .tally import MISSING

_MOST_CUTOFFS = 100  # a score with more values is swept at its percentiles
_EVEN = 1e-9  # sums of weights that differ by this share of the whole are equal


@dataclass(frozen=True)
class Cut:
    """The cut-off that turns scores into decisions.

    A score is favourable from `value` on, or if that is the median, strictly beyond it.
    """

    value: float
    origin: Literal["given", "share", "median"]
    lower_is_better: bool
    tiers: tuple[float, ...] = ()  # the stricter cut-offs, at which the better tiers begin

    @classmethod
    def of(
        cls,
        scores: Floats,
        mass: Tally,
        cutoff: float | None,
        shares: Sequence[float],
        lower_is_better: bool,
    ) -> Cut:
        """Cut at `cutoff`, else as near as ties allow to the shares, else at the median."""
        if cutoff is not None:
            return cls(cutoff, "given", lower_is_better)
        values, favoured = _best_first(scores, mass, lower_is_better)
        if shares:
            cutoffs = [float(values[np.abs(favoured - share).argmin()]) for share in sorted(shares)]
            return cls(cutoffs[-1], "share", lower_is_better, tuple(cutoffs[:-1]))
        middle = np.searchsorted(favoured, [0.5 - _EVEN, 0.5 + _EVEN])
        return cls(float(values[middle].mean()), "median", lower_is_better)

    def decide(self, scores: Floats) -> Ints:
        """The decisions by [cut-off, row], the strictest cut-off first."""
        beyond = scores - np.array([*self.tiers, self.value])[:, None]
        beyond = -beyond if self.lower_is_better else beyond
        favoured = beyond > 0 if self.origin == "median" else beyond >= 0
        return np.where(np.isnan(scores), MISSING, favoured)


@dataclass(frozen=True, eq=False, repr=False)
class CutOffs:
    """The decisions at each cut-off, from the strictest. A score at a cut-off is favourable."""

    cut: Cut
    extent: tuple[float, float]  # the lowest and the highest score
    cutoffs: Floats
    in_use: int | None  # the cut-off that gives the audited decisions; None if nobody is favoured
    selection_rates: Floats
    impact_ratios: tuple[Floats, ...]  # for each breakdown, by [group's position, cut-off]

    def to_json(self) -> dict[str, Any]:
        return {
            "cutoff": self.cut.value,
            "tier_cutoffs": [*self.cut.tiers, self.cut.value] if self.cut.tiers else [],
            "cutoff_from": self.cut.origin,
            "lower_is_better": self.cut.lower_is_better,
            "cutoffs": self.cutoffs.tolist(),
            "selection_rates": self.selection_rates.tolist(),
        }

    def ratios_to_json(self, grouping: int, group: int) -> list[float | None]:
        return [defined(ratio) for ratio in self.impact_ratios[grouping][group]]


def sweep(scores: Floats, mass: Tally, cut: Cut, breakdowns: tuple[Breakdown, ...]) -> CutOffs:
    """The selection rate and the impact ratios at each cut-off that could have been chosen."""
    values, favoured = _best_first(scores, mass, cut.lower_is_better)
    audited = (cut.decide(values) == 1).sum(axis=1) - 1
    last = int(audited[-1])
    picked = np.arange(len(values))
    if len(values) > _MOST_CUTOFFS:
        percentiles = np.searchsorted(favoured, np.arange(1, _MOST_CUTOFFS) / _MOST_CUTOFFS - _EVEN)
        picked = np.unique([*percentiles, *audited[audited >= 0]])
    sign = 1 if cut.lower_is_better else -1
    # The strictest cut-off that favours each row; one past the last if none does.
    steps = np.searchsorted(sign * values[picked], sign * scores)
    scored = np.where(np.isnan(scores), 0, mass)
    return CutOffs(
        cut=cut,
        extent=(float(values.min()), float(values.max())),
        cutoffs=values[picked],
        in_use=int(np.searchsorted(picked, last)) if last >= 0 else None,
        selection_rates=favoured[picked],
        impact_ratios=tuple(
            _ratios(breakdown, steps, len(picked), scored) for breakdown in breakdowns
        ),
    )


def _best_first(scores: Floats, mass: Tally, lower_is_better: bool) -> tuple[Floats, Floats]:
    """The distinct scores, and the share of people who have each or a better one."""
    known = ~np.isnan(scores)
    values, positions = np.unique(scores[known], return_inverse=True)
    order = slice(None, None, 1 if lower_is_better else -1)
    reached = np.cumsum(np.bincount(positions, mass[known])[order])
    return values[order], reached / reached[-1]


def _ratios(breakdown: Breakdown, steps: Ints, cutoffs: int, mass: Tally) -> Floats:
    """One grouping's impact ratios by [group, cut-off]."""
    codes, size, named = breakdown.membership.partition
    known = codes >= 0
    cells = codes[known].astype(np.intp) * (cutoffs + 1) + steps[known]
    reached = np.bincount(cells, mass[known], size * (cutoffs + 1)).reshape(size, -1).cumsum(axis=1)
    rates = divide(reached[:, :-1], reached[:, -1:])
    if named is not None:
        return divide(rates, rates[named])
    groups = breakdown.groups
    eligible = [
        group.position for group in groups if not group.tiny or group is breakdown.reference
    ]
    if all(group.tiny for group in groups):
        eligible = list(range(size))
    return divide(rates, np.fmax.reduce(rates[eligible], axis=0))
