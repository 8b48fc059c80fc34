"""The share of people that a run must favour: that which was asked for, or the system's in use."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..fairness.rates import Ints
from ..methods.goal import Goal
from ..methods.sample import Sample


def keeping_shares(goal: Goal, everyone: Sample, in_use: Ints) -> Goal:
    """The goal of favouring as many as the system in use does, in each stratum if there are any.

    Args:
        in_use: For each row, 1 if that system favours it, 0 if not, and -1 for no decision.
    """
    decided, favoured = everyone.row_weights * (in_use >= 0), everyone.row_weights * (in_use == 1)
    overall = float(favoured.sum() / decided.sum())
    if not 0 < overall < 1:
        raise InputError(
            "The system in use gives everyone the same decision, so there is no approval rate to "
            "match. Check --cutoff, or give one with --approve."
        )
    if goal.strata is None:
        return replace(goal, objective=replace(goal.objective, approve=overall))
    blocks, size = goal.strata.of(everyone.inputs), len(everyone.groups.stratum_names) + 1
    hits, totals = (np.bincount(blocks, weights, size) for weights in (favoured, decided))
    shares = np.divide(hits, totals, out=np.full(size, overall), where=totals > 0)
    approve = float(np.average(shares[blocks], weights=everyone.row_weights))
    objective = replace(goal.objective, approve=approve, by_stratum=True)
    return replace(goal, objective=objective, stratum_shares=tuple(shares.tolist()))
