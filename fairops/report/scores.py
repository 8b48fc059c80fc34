"""How well the score ranks and the probability is calibrated."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from ..fairness.rates import Bools, Floats
from ..selection.findings import HeldOut

_BANDS = 10
_BAND_PEOPLE = 50  # at least; fewer would show noise, and come near to describing people


class Band(NamedTuple):
    predicted: float  # the mean probability
    observed: float  # the share with the favourable label


@dataclass(frozen=True)
class Calibration:
    bands: tuple[Band, ...]
    error: float  # the mean distance between predicted and observed: expected calibration error
    noise: float  # the error that a true probability would show on so many people


@dataclass(frozen=True)
class Quality:
    score_auc: float
    probability_auc: float
    calibration: Calibration | None

    @classmethod
    def of(cls, held_out: HeldOut) -> Quality:
        known, rows = held_out.rows.is_labelled, held_out.rows.labelled
        labels, weights, chances = rows.labels, rows.groups.weights, held_out.probabilities[known]
        return cls(
            auc(labels, held_out.scores[known], weights),
            auc(labels, chances, weights),
            calibration(labels, chances, weights),
        )


def auc(labels: Bools, scores: Floats, weights: Floats | None) -> float:
    if labels.all() or not labels.any() or np.isnan(scores).any():
        return math.nan
    return float(roc_auc_score(labels, scores, sample_weight=weights))


def calibration(labels: Bools, probabilities: Floats, weights: Floats | None) -> Calibration | None:
    """In bands of equally many people. None if there is no probability, or too few people."""
    count = min(_BANDS, len(labels) // _BAND_PEOPLE)
    if count < 2 or np.isnan(probabilities).any():
        return None
    shares = np.full(len(labels), 1 / len(labels)) if weights is None else weights / weights.sum()
    # Ties go by lot, since a file may be sorted by its label.
    lots = np.random.default_rng(0).random(len(labels))
    bands, error, noise = [], 0.0, 0.0
    for band in np.array_split(np.lexsort((lots, probabilities)), count):
        share, chance = shares[band], probabilities[band]
        predicted, observed = share @ chance, share @ labels[band]
        bands.append(Band(float(predicted / share.sum()), float(observed / share.sum())))
        error += abs(predicted - observed)
        # The mean of a normal variable's absolute value is sqrt(2 * variance / pi).
        noise += math.sqrt(2 * (share**2 @ (chance * (1 - chance))) / math.pi)
    return Calibration(tuple(bands), float(error), noise)
