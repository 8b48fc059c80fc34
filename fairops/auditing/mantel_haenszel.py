"""The ratio of two groups' selection rates that all strata share."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from ..fairness.bounds import Interval
from ..fairness.counts import Counts
from ..fairness.rates import SELECTION, divide


def mantel_haenszel(counts: Counts, reference: int, confidence: float) -> Interval:
    """Each group's selection rate over the reference's, with its two-sided interval.

    With p a group's rate in a stratum, q the reference's and w the stratum's weight, the ratio is
    sum(w p) / sum(w q). The variance of its logarithm is

        sum(w² (q (1 - p) / m + p (1 - q) / n)) / (sum(w p) sum(w q)),

    where m and n are the effective numbers of rows behind p and q. On plain rows that is Greenland
    and Robins's (1985). A stratum in which either group has nobody adds nothing.
    """
    strata = np.arange(1, len(counts.strata) + 1)
    place = -1, strata[:, None], counts.lines(0)
    hits, sizes = SELECTION.tally(counts.cells[place])
    rates = np.nan_to_num(divide(hits, sizes))
    effective = counts.effective(place, *SELECTION.masks())[1]
    their_sizes, their_rates, their_effective = (
        values[:, [reference]] for values in (sizes, rates, effective)
    )

    weights = np.nan_to_num(divide(1.0 * sizes * their_sizes, sizes + their_sizes))
    numerator = (weights * rates).sum(axis=0)
    denominator = (weights * their_rates).sum(axis=0)
    ratio = divide(numerator, denominator)

    spread = divide(their_rates * (1 - rates), effective)
    spread += divide(rates * (1 - their_rates), their_effective)
    variance = divide(np.nansum(weights**2 * spread, axis=0), numerator * denominator)
    reach = np.exp(ndtri((1 + confidence) / 2) * np.sqrt(variance))
    reach[reference] = 1
    return Interval(ratio, np.where(ratio == 0, 0, ratio / reach), ratio * reach)
