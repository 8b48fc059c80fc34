from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import betabinom, binom

from fairops.deploy.runtime.monitor import log_evidence, report
from fairops.deploy.runtime.snapshots import Snapshots
from fairops.fairness.constraints import Constraints
from fairops.fairness.counts import Counts
from fairops.fairness.limits import Limit

DIFFERENCE, RATIO = "demographic_parity_difference<=0.05", "demographic_parity_ratio>=0.8"
ODDS = "equalized_odds_difference<=0.05"
COUNTS = Counts.of(np.ones((2, 2)))


def watched(groups, *limits, unseen=(0, 0), unknown=(0, 0), snapshots=None, **certified):
    """`groups` has each group's refusals and favourable decisions."""
    certificate = {
        "confidence": 0.95,
        "limits": [{"limit": limit, "estimate": 0.01} for limit in limits or [DIFFERENCE]],
        "counts": {"model": replace(COUNTS, **certified).to_json()},
        "groups": {"sex": {f"group {n}": {"selection_rate": 0.3} for n in range(len(groups))}},
    }
    tallies = [np.array([*groups, unseen, unknown])]
    if snapshots is not None:
        snapshots.add(tallies)
    return report(certificate, tallies, snapshots or ())


@pytest.mark.parametrize("limit", [DIFFERENCE, RATIO])
@pytest.mark.parametrize(
    ("hits", "rows"), [((9, 3), (10, 12)), ((450, 100), (1000, 500)), ((40, 0), (40, 25))]
)
def test_the_evidence_is_the_mixture_over_the_best_rates_that_keep_the_limit(limit, hits, rows):
    pairs = Constraints.of([Limit.parse(limit)], [2])
    high, low = np.meshgrid(*[np.linspace(0, 1, 801)] * 2, sparse=True)
    keeps = high - low <= 0.05 + 1e-9 if limit == DIFFERENCE else low >= 0.8 * high - 1e-9
    best = (binom.pmf(hits[0], rows[0], high) * binom.pmf(hits[1], rows[1], low))[keeps].max()
    mixture = (betabinom.pmf(hits, rows, 0.5, 0.5) + betabinom.pmf(hits, rows, 30.5, 70.5)) / 2
    against, reverse = log_evidence(pairs, np.array(hits), np.array(rows), [0.3, 0.3])
    assert against == pytest.approx(np.log(mixture.prod() / best), abs=0.05)
    assert reverse == -np.inf


@pytest.mark.parametrize(("limit", "rates"), [(DIFFERENCE, (0.3, 0.35)), (RATIO, (0.4, 0.5))])
def test_traffic_right_on_the_limit_is_not_called_breached_by_polling(
    limit, rates, tmp_path_factory
):
    rng, alarms, naive = np.random.default_rng(0), 0, 0
    sizes = np.unique(np.geomspace(20, 100_000, 25).astype(int))
    for _ in range(40):
        hits = rng.binomial(np.diff(sizes, prepend=0)[:, None], rates).cumsum(axis=0)
        snapshots = Snapshots(tmp_path_factory.mktemp("snapshots"))
        polls = [
            watched(np.c_[n - h, h], limit, snapshots=snapshots)
            for n, h in zip(sizes, hits, strict=True)
        ]
        alarms += any(poll["status"] == "breached" for poll in polls)
        seen = [poll["limits"][0]["live"] for poll in polls]
        naive += any(live is not None and not Limit.parse(limit).admits(live) for live in seen)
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


def test_a_long_good_history_does_not_hide_a_shift(tmp_path):
    snapshots, usual = Snapshots(tmp_path), np.array([(700, 300), (700, 300)])
    for batches in range(1, 501):
        snapshots.add([np.array([*batches * usual, (0, 0), (0, 0)])])
    assert 5 < len(list(snapshots)) < 13
    shifted = 500 * usual + [(2100, 900), (2700, 300)]
    assert watched(shifted)["status"] == "ok"
    [limit] = watched(shifted, snapshots=snapshots)["limits"]
    assert limit["status"] == "breached" and limit["live"] < 0.002
    assert limit["breach"] == {"last_rows": 6000, "live": pytest.approx(0.2)}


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


@pytest.mark.parametrize(("limit", "below"), [(DIFFERENCE, 0.2), (RATIO, 0.6)])
def test_against_a_reference_only_a_group_that_falls_below_it_is_a_breach(limit, below):
    groups = [(700, 300), (500, 500), (100, 900)]
    lowest, middle = (watched(groups, limit, references=(code,)) for code in (0, 1))
    assert (lowest["status"], middle["status"]) == ("ok", "breached")
    assert middle["limits"][0]["live"] == pytest.approx(below)
    assert middle["groupings"][0]["reference"] == "group 1"


def test_a_weighted_certificate_is_watched_on_plain_counts_and_says_so():
    groups = [(900, 100), (100, 900)]
    live = watched(groups, weighting=Weighting(COUNTS, COUNTS))
    assert "weighted" in live.pop("note") and live == watched(groups)
