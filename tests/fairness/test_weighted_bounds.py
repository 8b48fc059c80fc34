"""Weighted bounds keep their stated error, by simulation from a population with known rates."""

import numpy as np
import pytest
from scipy.stats import binom

from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit

SAMPLES, PEOPLE, ERROR = 1000, 50_000, 0.05
# A bound whose error is truly 5% exceeds this in one set of samples in a thousand.
MOST_MISSES = binom.ppf(0.999, SAMPLES, ERROR)


def survey(rng):
    """The refused of the second group are the hardest to reach, and weights vary twentyfold."""
    group = (rng.random(PEOPLE) < 0.3).astype(int)
    labels = rng.random(PEOPLE) < 0.6
    decisions = rng.random(PEOPLE) < np.where(labels, 0.8, 0.4) - 0.25 * group
    return group, labels, decisions, rng.lognormal(0.5 * group * ~decisions, 0.75)


def rebalanced(rng):
    """A tenth have the unfavourable label, and the file keeps as many of them as of the others."""
    group = (rng.random(PEOPLE) < 0.3).astype(int)
    labels = rng.random(PEOPLE) < 0.9
    decisions = rng.random(PEOPLE) < np.where(labels, 0.85 - 0.15 * group, 0.2)
    return group, labels, decisions, np.where(labels, 9.0, 1.0)


@pytest.mark.parametrize(("design", "rows"), [(survey, 300), (survey, 2000), (rebalanced, 600)])
def test_a_limit_at_the_truth_is_shown_or_refuted_no_more_often_than_stated(design, rows):
    rng = np.random.default_rng(0)
    group, labels, decisions, weights = design(rng)
    rates = [decisions[group == each].mean() for each in (0, 1)]
    hit_rates = [decisions[labels & (group == each)].mean() for each in (0, 1)]
    limits = [
        Limit("demographic_parity_difference", rates[0] - rates[1]),
        Limit("demographic_parity_ratio", rates[1] / rates[0]),
        Limit("equal_opportunity_difference", hit_rates[0] - hit_rates[1]),
    ]

    def misses(drawn, weights):
        groups = Groups(group[drawn, None], ("sex",), (("a", "b"),), weights=weights)
        found = bound_limits(limits, count(labels[drawn], decisions[drawn], groups), 1 - ERROR)
        return [(evidence.shown, evidence.refuted) for evidence in found]

    samples = rng.choice(PEOPLE, (SAMPLES, rows), p=(1 / weights) / (1 / weights).sum())
    assert np.sum([misses(drawn, weights[drawn]) for drawn in samples], axis=0).max() <= MOST_MISSES
    # The design matters: with its weights ignored, the same bounds fail.
    assert np.mean([misses(drawn, None) for drawn in samples[:200]], axis=0).max() > 2 * ERROR
