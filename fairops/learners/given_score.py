"""The user's own score, as the base of a rule. Nothing is fitted to it but its probability."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ..fairness.rates import Bools, Floats
from ..model import summaries
from ..model.card import Bins
from ..model.rules import Blend, Curve, Inputs, Points, Rule, ScorePoints
from .calibration import platt, scaled_losses

_REACH = 16.0  # the margin beyond which a score is only far from the cut-off
# Points for each unit of margin. With fewer, whole points are too coarse an adjustment.
_FEWEST_OWN_POINTS, _FEWEST_SCALED_POINTS = 15, 30


@dataclass(frozen=True, eq=False)
class GivenScore:
    """A column of scores, and its cut-off.

    Attributes:
        rule: The score's distance from the cut-off, on about the scale of log-odds.
        as_it_is: The same decisions, as a table with no points but the score's.
        points_per_margin: How many of the table's points a unit of the rule's margin is.
    """

    rule: Curve
    as_it_is: Points
    points_per_margin: float

    @classmethod
    def of(cls, scores: Floats, position: int, cut_off: float, lower_is_better: bool) -> GivenScore:
        """Describe a column of `scores`, at this `position` of the matrix. No label is read."""
        sign = -1 if lower_is_better else 1
        unit = _unit_near(scores, cut_off)
        knots = cut_off + unit * _REACH * np.array([-1.0, 0.0, 1.0])
        rule = Curve(position, knots, sign * _REACH * np.array([-1.0, 0.0, 1.0]))
        rate = 1
        if unit < _FEWEST_OWN_POINTS:
            rate = 10 ** math.ceil(math.log10(_FEWEST_SCALED_POINTS / unit))
        # Where it can, the table keeps the numbers that the user knows.
        least = round(rate * cut_off)
        if lower_is_better or least / rate != cut_off:
            points, least = ScorePoints(position, sign * rate, cut_off), 0
        else:
            points = ScorePoints(position, rate)
        nothing = np.zeros((1, 0), np.int64), np.zeros(1, np.int64)
        return cls(rule, Points(Bins(()), *nothing, least, score=points), rate * unit)

    @property
    def position(self) -> int:
        return self.rule.position

    def calibrated(self, inputs: Inputs, labels: Bools, weights: Floats, everyone: Floats) -> Rule:
        """The log-odds of the label, by Platt's scaling of the score, its rank or its logit.

        Args:
            inputs: The rows that have these `labels`.
            everyone: The scores of all rows, one for each person.
        """
        ordered = summaries.ordered(np.asarray(everyone))
        knots = np.unique(summaries.quantiles(ordered))
        forms = [logit(_ranks(ordered, knots))]
        if len(knots) > 1:
            forms.append((knots - knots.mean()) / knots.std())
        if knots[0] > 0 and knots[-1] < 1:
            forms.append(logit(knots))
        sign = np.sign(self.rule.margins[-1])
        curves = [Curve(self.position, knots, sign * form) for form in forms]
        best = min(
            curves, key=lambda curve: scaled_losses(curve.margin(inputs), labels, weights).sum()
        )
        slope, intercept = platt(best.margin(inputs), labels, weights)
        return Blend((best,), (slope,), -intercept)


def _unit_near(scores: Floats, cut_off: float) -> float:
    """How much of the score moves the logit of its rank by 1, near the cut-off.

    That logit is about a good model's log-odds, whatever the score's scale and tails.
    """
    values = np.unique(scores)
    logits = logit(_ranks(np.sort(scores), values))
    ends = (np.interp(cut_off, values, logits) + np.array([-1, 1])).clip(logits[0], logits[-1])
    unit = float(np.ptp(np.interp(ends, logits, values)) / np.ptp(ends))
    return summaries.rounded(unit, unit)


def _ranks(ordered: Floats, values: Floats) -> Floats:
    """The share of the `ordered` scores below each value, with ties as halves; never 0 or 1."""
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    return np.asarray((below + up_to + 1) / (2 * len(ordered) + 2))


def cut_off_for(scores: Floats, weights: Floats, share: float, lower_is_better: bool) -> float:
    """The roundest cut-off that favours this share of the rows, as nearly as ties allow."""
    sign = -1 if lower_is_better else 1
    values, which = np.unique(sign * scores, return_inverse=True)
    above = 1 - np.cumsum(np.bincount(which, weights))[:-1] / weights.sum()
    last = int(np.abs(above - share).argmin())
    refused, favoured = values[last : last + 2].tolist()
    rounded = (round((refused + favoured) / 2, digits) for digits in range(1, 17))
    candidates = (math.floor(favoured), *rounded, favoured)
    return float(sign * next(cut for cut in candidates if refused < cut <= favoured))
