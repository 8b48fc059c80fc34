"""The cross-fitted test's risk, against the normal distribution and a count."""

import numpy as np
import pytest
from scipy.stats import norm

from fairops.evidence.cross_fitted import CrossFitted
from fairops.fairness.counts import Counts
from fairops.fairness.limits import Limit, measure

DIFFERENCE = Limit("demographic_parity_difference", 0.05)
RATIO = Limit("demographic_parity_ratio", 0.8)


def judged(limit, hits, sizes, references=(), optimism=0.0):
    table = np.array([[[n - h, 0], [0, h]] for h, n in zip(hits, sizes, strict=True)])
    counts = Counts.of(table.sum(axis=0), (table,), references)
    return CrossFitted([limit], counts, 0.95, optimism)


@pytest.mark.parametrize("hits", [2000, 2060, 2120, 2200])
def test_on_two_large_groups_the_risk_is_both_normal_tails(hits):
    gap, error = hits / 4000 - 0.5, np.sqrt(0.25 / 4000 * 2)
    expected = norm.sf((0.05 - gap) / error) + norm.sf((0.05 + gap) / error)
    test = judged(DIFFERENCE, (hits, 2000), (4000, 4000))
    assert test.risk == pytest.approx(expected, abs=0.003, rel=0.1)
    assert test.is_safe == (expected < 0.025)


def test_the_risk_is_of_any_pair_so_it_grows_with_the_groups():
    rng = np.random.default_rng(0)
    for groups in (2, 6):
        expected = np.mean(np.ptp(rng.binomial(1500, 0.5, (40_000, groups)), axis=1) >= 75)
        risk = judged(DIFFERENCE, [750] * groups, [1500] * groups).risk
        assert risk == pytest.approx(expected, abs=0.003, rel=0.2)
    assert risk > 0.05


def test_a_small_group_with_no_refusals_is_not_taken_for_certain():
    assert judged(RATIO, (10, 950), (10, 1000)).risk > 0.05  # 0.76 ** 10 is 0.064


def test_a_group_with_no_rows_is_never_safe():
    test = judged(DIFFERENCE, (500, 0), (1000, 0))
    assert (test.risk, test.verdict) == (1, "inconclusive") and np.isnan(test.evidence[0].bound)


def test_a_reference_is_compared_one_way():
    above, below = (judged(RATIO, (400, 900), (1000, 1000), (group,)) for group in (0, 1))
    assert (above.verdict, measure(RATIO.metric, above.counts)) == ("certified", 1)
    assert below.verdict == "violated"


def test_optimism_can_only_add_to_the_risk():
    risks = [
        judged(DIFFERENCE, (2100, 2000), (4000, 4000), optimism=np.array([shift, 0])).risk
        for shift in (-0.005, 0, 0.005)
    ]
    assert risks[0] == pytest.approx(risks[1], abs=1e-3) and risks[2] > 2 * risks[1]
