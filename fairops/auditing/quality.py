"""How well a score ranks people, and how well a probability is calibrated."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from sklearn.metrics import auc, roc_curve

from ..fairness.groups import Groups
from ..fairness.rates import NO_OUTCOME, Floats, Ints
from ..model.summaries import MIN_PEOPLE, count_people

_BANDS = 10
_BAND_PEOPLE = 50  # at least; fewer would show only noise


class Separation(NamedTuple):
    """How well a score tells the outcomes apart, on the rows that have both. NaN if too few do.

    Attributes:
        auc: The chance that a favourable outcome scores above an unfavourable one.
        ks: Kolmogorov and Smirnov's distance between the two outcomes' scores.
    """

    auc: float = math.nan
    ks: float = math.nan

    @classmethod
    def of(cls, scores: Floats, outcomes: Ints, groups: Groups) -> Separation:
        known = (outcomes != NO_OUTCOME) & ~np.isnan(scores)
        outcomes, groups = outcomes[known], groups.take(known)
        if not _has_both_outcomes(outcomes, groups):
            return cls()
        false, true, _ = roc_curve(outcomes == 1, scores[known], sample_weight=groups.weights)
        return cls(float(auc(false, true)), float(np.abs(true - false).max()))

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1


class Calibration(NamedTuple):
    """How far probabilities lie from the outcomes, in equal bands. NaN if there are too few rows.

    Attributes:
        error: The expected calibration error: the mean distance over the bands.
        noise: The error that true probabilities would show on as many rows.
    """

    error: float = math.nan
    noise: float = math.nan

    @classmethod
    def of(cls, chances: Floats, outcomes: Ints, groups: Groups) -> Calibration:
        known = (outcomes != NO_OUTCOME) & ~np.isnan(chances)
        chances, outcomes, groups = chances[known], outcomes[known], groups.take(known)
        bands = min(_BANDS, len(outcomes) // _BAND_PEOPLE)
        if bands < 2 or not _has_both_outcomes(outcomes, groups):
            return cls()
        weights = np.ones(len(outcomes)) if groups.weights is None else groups.weights
        shares = weights / weights.sum()
        # Ties go by lot, since a file may be sorted by its label.
        lots = np.random.default_rng(0).random(len(outcomes))
        error = noise = 0.0
        for band in np.array_split(np.lexsort((lots, chances)), bands):
            share, chance = shares[band], chances[band]
            error += abs(share @ (chance - outcomes[band]))
            # The mean of a normal variable's absolute value is sqrt(2 * variance / pi).
            noise += math.sqrt(2 * (share**2 @ (chance * (1 - chance))) / math.pi)
        return cls(float(error), noise)


def _has_both_outcomes(outcomes: Ints, groups: Groups) -> bool:
    return all(count_people(outcomes == outcome, groups.units) >= MIN_PEOPLE for outcome in (0, 1))
