"""Platt's scaling: from any margin to the log-odds of the label."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..fairness.rates import Bools, Floats
from .newton import Basis, LogLoss, minimise


def platt(margins: Floats, labels: Bools, weights: Floats) -> tuple[float, float]:
    """A slope of 0 or more, which keeps the margin's directions, and an intercept."""
    basis = Basis(margins[:, None], sparse.csr_array(np.ones((len(margins), 1))), np.ones(1, int))
    slope, intercept = minimise(LogLoss(basis, labels, weights, penalty=0.1))
    return float(slope), float(intercept)


def scaled_losses(margins: Floats, labels: Bools, weights: Floats) -> Floats:
    """Each row's weighted log loss, once the margins have been scaled to fit these labels."""
    slope, intercept = platt(margins, labels, weights)
    return weights * np.logaddexp(0, (1 - 2 * labels) * (slope * margins + intercept))
