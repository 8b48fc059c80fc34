import json

import numpy as np
import pytest
from scipy import stats

from fairops.evidence.certificate import Certificate, Scope
from fairops.evidence.cross_fitted import CrossFitted
from fairops.fairness.bounds import bound_limits, clopper_pearson, difference_upper, ratio_lower
from fairops.fairness.constraints import Constraints
from fairops.fairness.counts import Counts
from fairops.fairness.limits import Limit
from fairops.fairness.objective import Objective
from fairops.fairness.power import growth_needed

DIFFERENCE = Limit("demographic_parity_difference", 0.05)
RATIO = Limit("demographic_parity_ratio", 0.8)


def selections(*groups):
    """Counts from each group's (favoured, rows)."""
    table = np.array([[[rows - hits, 0], [0, hits]] for hits, rows in groups])
    return Counts.of(table.sum(axis=0), (table,))


def test_the_worked_example():
    difference, ratio = bound_limits([DIFFERENCE, RATIO], selections((56, 70), (48, 80)), 0.95)
    assert difference.bound == pytest.approx(0.323327, abs=1e-6)
    assert ratio.bound == pytest.approx(0.614650, abs=1e-6)


@pytest.mark.parametrize(("hits", "rows"), [(0, 10), (3, 10), (10, 10), (412, 5000)])
def test_clopper_pearson_agrees_with_scipy(hits, rows):
    ours = clopper_pearson(np.array(hits), np.array(rows), 0.05)
    expected = stats.binomtest(hits, rows).proportion_ci(0.9, "exact")
    assert (ours.lower, ours.upper) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("sizes", [(10, 10), (15, 400), (400, 15), (300, 300)])
def test_the_exact_error_on_the_boundary_is_near_nominal(sizes):
    first, second = np.meshgrid(*(np.arange(size + 1) for size in sizes), indexing="ij")
    high, low = clopper_pearson(first, sizes[0], 0.05), clopper_pearson(second, sizes[1], 0.05)
    difference, ratio = difference_upper(high, low), ratio_lower(low, high)
    for rate in np.linspace(0.22, 0.98, 9):
        for other, passes in ((rate - 0.2, difference <= 0.2), (0.7 * rate, ratio >= 0.7)):
            chance = stats.binom.pmf(first, sizes[0], rate) * stats.binom.pmf(
                second, sizes[1], other
            )
            assert chance[passes].sum() <= 0.053


def test_refuting_takes_evidence():
    assert bound_limits([DIFFERENCE], selections((600, 1000), (400, 1000)), 0.95)[0].refuted
    (unsure,) = bound_limits([DIFFERENCE], selections((12, 20), (8, 20)), 0.95)
    assert not unsure.refuted and not unsure.shown


@pytest.mark.parametrize(
    ("limit", "shares", "rate", "rows"),
    [
        (DIFFERENCE, (0.5, 0.5), 0.15, 7_200),
        (DIFFERENCE, (0.9, 0.1), 0.5, 38_800),
        (RATIO, (0.5, 0.5), 0.5, 2_900),
    ],
)
def test_the_rows_said_to_be_needed_certify_about_four_times_in_five(limit, shares, rate, rows):
    sizes = np.array(shares) * rows / 4
    sizes *= growth_needed(Constraints.of([limit], [2]), np.full(2, rate), sizes, 0.95)
    sizes, rng = sizes.round().astype(int), np.random.default_rng(0)
    draws = (selections(*zip(rng.binomial(sizes, rate), sizes, strict=True)) for _ in range(600))
    assert np.mean([bound_limits([limit], c, 0.95)[0].shown for c in draws]) == pytest.approx(
        0.8, abs=0.06
    )


def test_a_certificate_is_valid_json_when_nobody_is_selected():
    counts = selections((0, 40), (0, 60))
    groups = ("sex",), (("f", "m"),)
    scope, evidence = (
        Scope(0.95, Objective(), *groups, 400, 1, ""),
        bound_limits([RATIO], counts, 0.95),
    )
    made = Certificate.issue(scope, "inconclusive", evidence, counts, counts)
    stored = json.loads(json.dumps(made.to_json(), allow_nan=False))
    assert [(each["estimate"], each["bound"]) for each in stored["limits"]] == [(None, None)]
    assert Certificate.from_json(stored).to_json() == stored


@pytest.mark.parametrize(("limit", "worst"), [(RATIO, 0), (DIFFERENCE, 1)], ids=str)
def test_a_bound_is_a_value_that_its_metric_can_take(limit, worst):
    counts = selections((1, 12), (12, 12))
    [evidence] = CrossFitted((limit,), counts, 0.95, rounding=np.array([-0.1, 0.1])).evidence
    assert evidence.bound == worst
