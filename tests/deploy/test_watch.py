import numpy as np
import pytest
from scipy.stats import betabinom, binom

from fairops.deploy.runtime.watch import report, sequence

DIFFERENCE, RATIO = "demographic_parity_difference<=0.05", "demographic_parity_ratio>=0.8"
ODDS = "equalized_odds_difference<=0.05"


def watched(groups, *limits, unseen=(0, 0), unknown=(0, 0)):
    """`groups` has each group's refusals and favourable decisions."""
    certificate = {
        "confidence": 0.95,
        "limits": [{"limit": limit, "estimate": 0.01} for limit in limits or [DIFFERENCE]],
        "groups": {"sex": {f"group {n}": {"selection_rate": 0.3} for n in range(len(groups))}},
    }
    return report(certificate, [np.array([*groups, unseen, unknown])])


@pytest.mark.parametrize(("hits", "rows"), [(3, 10), (1, 500), (4000, 10_000), (0, 40), (40, 40)])
def test_the_sequence_ends_where_the_mixture_outweighs_the_rate(hits, rows):
    low, high = sequence(hits, rows, 0.025)
    assert (low == 0) == (hits == 0) and (high == 1) == (hits == rows)
    for edge in {low, high} - {0, 1}:
        evidence = betabinom.pmf(hits, rows, 0.5, 0.5) / binom.pmf(hits, rows, edge)
        assert evidence == pytest.approx(1 / 0.025, rel=1e-2)


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_looking_after_every_row_loses_the_true_rate_no_more_often_than_stated(rate):
    # Exact: follow the distribution of hits, and remove the paths that have lost the rate.
    alive = np.ones(1)
    for rows in range(1, 161):
        alive = np.convolve(alive, [1 - rate, rate])
        for hits in np.flatnonzero(alive):
            low, high = sequence(int(hits), rows, 0.1)
            alive[hits] *= low <= rate <= high
    assert 0.02 < 1 - alive.sum() <= 0.1


@pytest.mark.parametrize(("limit", "rates"), [(DIFFERENCE, (0.3, 0.35)), (RATIO, (0.4, 0.5))])
def test_traffic_right_on_the_limit_is_not_called_breached_by_polling(limit, rates):
    rng, alarms, naive = np.random.default_rng(0), 0, 0
    sizes = np.unique(np.geomspace(20, 100_000, 25).astype(int))
    for _ in range(40):
        hits = rng.binomial(np.diff(sizes, prepend=0)[:, None], rates).cumsum(axis=0)
        polls = [watched(np.c_[n - h, h], limit) for n, h in zip(sizes, hits, strict=True)]
        alarms += any(poll["status"] == "breached" for poll in polls)
        naive += any(abs(poll["limits"][0]["live"] or 0) > 0.05 for poll in polls)
    assert alarms <= 2 and naive > 30


@pytest.mark.parametrize(
    ("groups", "limit", "status"),
    [
        ([(0, 0), (0, 0)], DIFFERENCE, "not_enough_data"),
        ([(700, 300), (69, 30)], DIFFERENCE, "not_enough_data"),
        ([(700, 300), (70, 30)], DIFFERENCE, "ok"),
        ([(700, 300), (620, 380)], DIFFERENCE, "ok"),  # past the limit, but within chance
        ([(70_000, 30_000), (62_000, 38_000)], DIFFERENCE, "breached"),
        ([(40, 0), (0, 40)], DIFFERENCE, "breached"),
        ([(700, 300), (700, 300), (950, 50)], DIFFERENCE, "breached"),
        ([(97_000, 3000), (94_000, 6000)], DIFFERENCE, "ok"),
        ([(97_000, 3000), (94_000, 6000)], RATIO, "breached"),
    ],
)
def test_status(groups, limit, status):
    assert watched(groups, limit)["status"] == status


def test_undefined_rates_are_null_and_all_rows_are_accounted_for():
    live = watched([(6, 2), (0, 0)], unseen=(1, 2), unknown=(4, 1))
    [grouping] = live["groupings"]
    assert [group["selection_rate"] for group in grouping["groups"]] == [0.25, None]
    assert (grouping["unseen_rows"], grouping["unknown_rows"], live["rows"]) == (3, 5, 16)
    assert live["limits"][0]["live"] is None
    assert watched([(500, 0), (500, 0)], RATIO)["limits"][0]["live"] is None


def test_a_limit_on_outcomes_is_never_called_ok():
    live = watched([(700, 300), (700, 300)], ODDS)
    assert (live["status"], live["limits"][0]["status"]) == ("not_enough_data", "needs_outcomes")
    assert "fairops audit" in live["limits"][0]["explanation"]
    assert watched([(900, 100), (100, 900)], ODDS, DIFFERENCE)["status"] == "breached"
