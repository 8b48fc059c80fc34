"""How well the score ranks and the probability is calibrated."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from ..fairness.rates import Bools, Floats
from ..selection.findings import HeldOut

_BANDS = 10
_BAND_PEOPLE = 50  # at least; fewer would show only noise


class Quality(NamedTuple):
    score_auc: float
    probability_auc: float
    calibration_error: float
    calibration_noise: float

    @classmethod
    def of(cls, held_out: HeldOut) -> Quality:
        known, rows = held_out.rows.is_labelled, held_out.rows.labelled
        labels, weights, chances = rows.labels, rows.groups.weights, held_out.probabilities[known]
        return cls(
            auc(labels, held_out.scores[known], weights),
            auc(labels, chances, weights),
            *calibration(labels, chances, weights),
        )


def auc(labels: Bools, scores: Floats, weights: Floats | None) -> float:
    if labels.all() or not labels.any() or np.isnan(scores).any():
        return math.nan
    return float(roc_auc_score(labels, scores, sample_weight=weights))


def calibration(labels: Bools, chances: Floats, weights: Floats | None) -> tuple[float, float]:
    """The expected calibration error in equal bands, and what a true probability would show."""
    count = min(_BANDS, len(labels) // _BAND_PEOPLE)
    if count < 2 or np.isnan(chances).any():
        return math.nan, math.nan
    shares = np.full(len(labels), 1 / len(labels)) if weights is None else weights / weights.sum()
    # Ties go by lot, since a file may be sorted by its label.
    lots = np.random.default_rng(0).random(len(labels))
    error = noise = 0.0
    for band in np.array_split(np.lexsort((lots, chances)), count):
        share, chance = shares[band], chances[band]
        error += abs(share @ (chance - labels[band]))
        # The mean of a normal variable's absolute value is sqrt(2 * variance / pi).
        noise += math.sqrt(2 * (share**2 @ (chance * (1 - chance))) / math.pi)
    return float(error), noise
