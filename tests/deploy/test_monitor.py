from dataclasses import replace

import numpy as np
import pytest
from prometheus_client import values
from scipy.stats import betabinom, binom

from fairops.deploy.runtime.counters import Counters, Snapshots
from fairops.deploy.runtime.monitor import log_evidence, report
from fairops.deploy.runtime.release import Release
from fairops.fairness.constraints import Constraints
from fairops.fairness.limits import Limit
from fairops.model.groups import Attribute, Grouping
from tests.deploy.making import linear, records
from tests.deploy.serving import ask, routes_of
from tests.support import loans

DIFFERENCE, RATIO = "demographic_parity_difference<=0.05", "demographic_parity_ratio>=0.8"
ODDS, FLOOR = "equalized_odds_difference<=0.05", "selection_rate_group_min>=0.25"
NOBODY = [(0, 0), (0, 0)]


def grouping(column, names, reference=None):
    members = tuple((name.lower(),) for name in names)
    return Grouping(column, (Attribute(column, column),), names, members, reference=reference)


def release_of(limits, sex, strata=None, tiers=(), parts=(), weighted=False):
    certificate = {
        "confidence": 0.95,
        "limits": [{"limit": limit, "estimate": 0.01, "parts": parts} for limit in limits],
        "weighted": weighted,
        "groups": {"sex": {name: {"selection_rate": 0.3} for name in sex.names}},
    }
    schema = replace(linear().schema, groupings=(sex,), strata=strata)
    return Release("loans", 1, replace(linear(), schema=schema, tiers=tiers), certificate)


def watched(groups, *limits, others=NOBODY, snapshots=None, reference=None, **certified):
    """`groups` has each group's refusals and favourable decisions."""
    sex = grouping("sex", tuple(f"group {n}" for n in range(len(groups))), reference)
    tallies = [np.array([[*groups, *others]])]
    if snapshots is not None:
        snapshots.add(tallies)
    return report(release_of(limits or [DIFFERENCE], sex, **certified), tallies, snapshots or ())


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


def test_the_evidence_against_a_floor_is_the_mixture_over_the_floor_s_likelihood():
    hits, rows = np.array([30, 60]), np.array([200, 200])
    below, above = log_evidence(Constraints.of([Limit.parse(FLOOR)], [2]), hits, rows, [None] * 2)
    expected = betabinom.logpmf(30, 200, 0.5, 0.5) - binom.logpmf(30, 200, 0.25)
    assert (below, above) == (pytest.approx(expected), -np.inf)


@pytest.mark.parametrize(
    ("limit", "rates"), [(DIFFERENCE, (0.3, 0.35)), (RATIO, (0.4, 0.5)), (FLOOR, (0.25, 0.25))]
)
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
        ([(760, 240), (100, 900)], FLOOR, "ok"),
        ([(850, 150), (850, 150)], FLOOR, "breached"),
    ],
)
def test_status(groups, limit, status):
    assert watched(groups, limit)["status"] == status


def test_a_long_good_history_does_not_hide_a_shift(tmp_path):
    snapshots, usual = Snapshots(tmp_path), np.array([(700, 300), (700, 300)])
    for batches in range(1, 501):
        snapshots.add([np.array([[*batches * usual, *NOBODY]])])
    assert 5 < len(list(snapshots)) < 13
    shifted = 500 * usual + [(2100, 900), (2700, 300)]
    assert watched(shifted)["status"] == "ok"
    [limit] = watched(shifted, snapshots=snapshots)["limits"]
    assert limit["status"] == "breached" and limit["live"] < 0.002
    assert limit["breach"] == {"last_rows": 6000, "live": pytest.approx(0.2)}


def test_undefined_rates_are_null_and_all_rows_are_accounted_for():
    live = watched([(6, 2), (0, 0)], others=[(1, 2), (4, 1)])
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
    lowest, middle = (watched(groups, limit, reference=code) for code in (0, 1))
    assert (lowest["status"], middle["status"]) == ("ok", "breached")
    assert middle["limits"][0]["live"] == pytest.approx(below)
    assert middle["groupings"][0]["reference"] == "group 1"


def test_a_weighted_certificate_is_watched_on_plain_counts_and_says_so():
    groups = [(900, 100), (100, 900)]
    live = watched(groups, weighted=True)
    assert "weighted" in live.pop("note") and live == watched(groups)


def test_a_breach_inside_one_stratum_or_tier_is_found_though_the_whole_is_even():
    # By stratum, group and the number of cut-offs passed. Each group gets half in all.
    even, nobody = [(500, 250, 250)] * 2, [(0, 0, 0)] * 2
    strata = [even, [(500, 100, 400), (500, 400, 100)], [(20, 5, 5)] * 2, [(0, 9, 0), (9, 0, 0)]]
    jobs, sex = grouping("job", ("care", "sales", "trade")), grouping("sex", ("F", "M"))
    certified = [{"stratum": "sales", "tier": 1, "estimate": 0.02}]
    release = release_of([DIFFERENCE, ODDS], sex, jobs, tiers=(1.0,), parts=certified)
    live = report(release, [np.array([[*groups, *nobody] for groups in strata])])
    parity, odds = live["limits"]
    assert [(p["stratum"], p["tier"], p["status"]) for p in parity["parts"]] == [
        ("care", 1, "ok"),
        ("care", 2, "ok"),
        ("sales", 1, "breached"),
        ("sales", 2, "ok"),
        ("trade", 1, "not_enough_data"),
        ("trade", 2, "not_enough_data"),
    ]
    assert parity["live"] == parity["parts"][2]["breach"]["live"] == pytest.approx(0.3)
    assert [part["certified"] for part in parity["parts"]] == [None, None, 0.02, None, None, None]
    assert (live["status"], live["not_covered_rows"], live["rows"]) == ("breached", 18, 4078)
    assert {(part["status"], part["live"]) for part in odds["parts"]} == {("needs_outcomes", None)}


def test_unnamed_people_who_refute_a_limit_keep_it_from_being_ok():
    even = [(500, 500), (500, 500)]
    unseen, unknown = (
        watched(even, RATIO, others=o) for o in ([(95, 5), (0, 0)], [(0, 0), (95, 5)])
    )
    assert watched(even, RATIO, others=[(3, 0), (50, 50)])["status"] == "ok"
    assert (unseen["status"], unknown["status"]) == ("breached", "in_doubt")
    assert unseen["limits"][0]["breach"] == {"last_rows": 2100, "live": 0.1}
    assert "those whose sex is new to the model break" in unseen["limits"][0]["explanation"]
    assert [doubt["cause"] for doubt in unknown["limits"][0]["doubts"]] == ["unknown_group"]


def test_a_new_job_is_watched_apart_from_the_pool_that_it_falls_into(tmp_path, monkeypatch):
    def pooled(plain, member):
        names, keys = (*plain.names, "pool"), ((member,),)
        return replace(plain, names=names, pooled=True, pool_names=(member,), pool_members=keys)

    jobs, sex = pooled(grouping("job", ("care",)), "trade"), pooled(grouping("sex", ("F",)), "m")
    release = release_of([RATIO], sex, jobs)
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    monkeypatch.setattr(values, "ValueClass", values.MultiProcessValue())
    counters = Counters(release.model, tmp_path)
    table = {"job": ["care"] * 4000 + ["trade"] * 4000 + ["legal"] * 400, "sex": ["F", "M"] * 4200}
    favoured = np.r_[np.arange(8000) % 4 < 2, np.arange(400) % 2 == 1]
    strata, groups = (each.assign(table, splits_pool=True) for each in (jobs, sex))
    counters.add(strata, [groups], favoured[None])
    live = report(release, *counters.history())

    [limit] = live["limits"]
    assert [(part["stratum"], part["status"]) for part in limit["parts"]] == [
        ("care", "ok"),
        ("pool", "ok"),
    ]
    assert limit["status"] == "breached"
    assert "those whose job is rare or new break" in limit["explanation"]
    assert live["groupings"][0]["pool_members"] == [
        {"name": "m", "rows": 4200, "selection_rate": pytest.approx(2200 / 4200)}
    ]


def test_the_service_s_parts_are_a_count_of_its_own_answers(tmp_path, monkeypatch):
    jobs, sex = grouping("job", ("care", "clerk", "sales")), grouping("sex", ("Female", "Male"))
    release = release_of([DIFFERENCE, FLOOR], sex, jobs, tiers=(2.0, 1.0))
    app, rows = routes_of(release, tmp_path, monkeypatch), loans(600, seed=4)
    rows.loc[:9, "job"], rows.loc[10:14, "sex"] = None, "Other"
    answers = ask(app, "/predict", json={"rows": records(rows)}).json()["predictions"]
    tiers = np.array([answer["tier"] for answer in answers], float)
    live = ask(app, "/fairness").json()
    assert live["not_covered_rows"] == (~rows["job"].isin(jobs.names)).sum()
    for parity, floor in zip(*(limit["parts"] for limit in live["limits"]), strict=True):
        inside = rows["job"] == parity["stratum"]
        rates = [(tiers <= parity["tier"])[inside & (rows["sex"] == g)].mean() for g in sex.names]
        assert (parity["live"], floor["live"]) == pytest.approx((np.ptp(rates), min(rates)))
    assert len(live["limits"][0]["parts"]) == 9
    best = ((rows["job"] == "sales") & (rows["sex"] == "Male") & (tiers == 1)).sum()
    labels = 'group="Male",grouping="sex",membership="known",stratum="sales",tier="1"'
    assert f'{{decision="favourable",{labels}}} {best}.0' in ask(app, "/metrics").text
