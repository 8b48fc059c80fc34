"""Strata, tiers, and the limits that are not about parity."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as oracle
from hypothesis import given
from hypothesis import strategies as st

import fairops
from fairops.auditing.mantel_haenszel import mantel_haenszel
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from tests.report.reading import SCRIPT, text_of
from tests.support import loans

from .helpers import FOUR_FIFTHS, audit, audited, by_group, decided, said, tables

# Women apply mostly for the job that takes more people, so the totals are even.
HIRES = pd.concat(
    [
        decided(women=(400, 800), men=(160, 200)).assign(job="clerk"),
        decided(women=(30, 200), men=(280, 800)).assign(job=SCRIPT),
    ]
)


@given(tables(), st.data())
def test_the_rates_are_those_of_a_plain_count_on_any_table(frame, data):
    options = data.draw(
        st.fixed_dictionaries({}, optional={"weight": st.just("w"), "person": st.just("who")})
    )
    favoured = frame["income"] > frame["income"].median()
    frame = frame.assign(given=np.where(favoured, "yes", "no"))
    result = audited(frame, target="repaid", target_favourable="good", **options)

    assert result["rows"] == len(frame)
    weights = frame["w"] if "weight" in options else pd.Series(1, frame.index)
    good, bad = frame["repaid"] == "good", frame["repaid"] == "bad"
    for (name,), found in by_group(result).items():
        own = frame["sex"] == name
        assert (found["rows"], found["selected"]) == (own.sum(), (own & favoured).sum())
        for rate, event, among in [
            ("selection_rate", favoured, own),
            ("true_positive_rate", favoured, own & good),
            ("false_positive_rate", favoured, own & bad),
            ("bad_rate", bad, own & favoured & (good | bad)),
        ]:
            counted = np.average(event[among], weights=weights[among]) if among.any() else None
            assert found[rate] == pytest.approx(counted)


def test_a_limit_that_the_totals_keep_is_broken_within_each_job():
    assert audit(HIRES, "--limit", FOUR_FIFTHS).status == 0
    options = ("--limit", FOUR_FIFTHS, "--within", "job")
    result = json.loads(audit(HIRES, *options, "--json").stdout)
    ran = audit(HIRES, *options, "--out", "audit.html")

    (limit,) = result["limits"]
    assert (result["verdict"], ran.status) == ("violated", 5)
    assert {part["stratum"]: part["estimate"] for part in limit["parts"]} == pytest.approx(
        {"clerk": 0.5 / 0.8, SCRIPT: 0.15 / 0.35}
    )
    assert limit["estimate"] == pytest.approx(0.15 / 0.35)
    page = Path("audit.html").read_text()
    assert SCRIPT not in page
    for text in (said(ran), text_of(page, "summary")):
        assert f"15.0% for women and 35.0% for men where job is {SCRIPT}" in text
    assert "women 50.0%, men 80.0%" in text_of(page, "parts")
    assert "1 group clearly below" in said(audit(HIRES, "--within", "job"))


def test_the_mantel_haenszel_ratio_is_a_hand_calculation():
    """R = 400 * 200 / 1000 + 30 * 800 / 1000 = 104, and S = 160 * 0.8 + 280 * 0.2 = 184."""
    result = audited(HIRES, within="job")
    spread = (560 * 800 * 200 - 400 * 160 * 1000 + 310 * 200 * 800 - 30 * 280 * 1000) / 1000**2
    reach = np.exp(1.959964 * np.sqrt(spread / (104 * 184)))

    women = by_group(result)[("women",)]
    assert result["groupings"][0]["mantel_haenszel_reference"] == {"sex": "men"}
    assert women["mantel_haenszel_ratio"] == pytest.approx(104 / 184)
    assert women["mantel_haenszel_ratio_interval"] == pytest.approx(
        [104 / 184 / reach, 104 / 184 * reach]
    )
    named = by_group(audited(HIRES, within="job", reference="sex=women"))
    assert named[("men",)]["mantel_haenszel_ratio"] == pytest.approx(184 / 104)


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_the_weighted_mantel_haenszel_interval_covers_the_true_ratio(spread):
    """The small job's rows stand for far more people, and so carry the estimate."""
    rng, job = np.random.default_rng(0), np.repeat([0, 1], [200, 2000])
    sex = np.arange(len(job)) % 2
    chance = np.array([0.6, 0.4])[job] * np.array([1, 0.7])[sex]
    covered = []
    for _ in range(600):
        weights = np.array([50, 1])[job] * rng.lognormal(0, spread, len(job))
        groups = Groups(
            sex[:, None], ("sex",), (("m", "f"),), (), weights, strata=job, stratum_names=("a", "b")
        )
        favoured = rng.random(len(job)) < chance
        ratio = mantel_haenszel(count(favoured, favoured, groups), 0, 0.95)
        covered.append(ratio.lower[1] <= 0.7 <= ratio.upper[1])

    assert 0.93 <= np.mean(covered) <= 0.98


def test_the_proof_of_a_violation_is_the_comparison_that_refutes_the_limit():
    frame = decided(men=(60, 100), women=(20, 100), other=(0, 1))
    finding = said(audit(frame, "--limit", FOUR_FIFTHS)).partition("Violated.")[2]

    assert "measures 0.333. The selection rate is 20.0% for women and 60.0% for men." in finding
    assert "other" not in finding


def test_the_stratum_that_refutes_a_limit_is_cited_and_not_a_tiny_one():
    clerks = decided(men=(120, 200), women=(40, 200)).assign(job="clerk")
    miners = decided(men=(6, 10), women=(0, 1)).assign(job="miner")
    ran = audit(pd.concat([clerks, miners]), "--within", "job", "--limit", FOUR_FIFTHS)

    assert "20.0% for women and 60.0% for men where job is clerk" in said(ran)


def test_local_law_144_counts_those_with_no_job_and_names_a_small_one():
    pilots = decided(women=(1, 3), men=(2, 4)).assign(job="pilot")
    jobless = decided(women=(5, 20), men=(5, 17)).assign(job=None)
    audited(pd.concat([HIRES, pilots, jobless]), within="job", local_law_144="summary.html")
    page = Path("summary.html").read_text()

    assert "With no job 37," in text_of(page, "audit")
    assert "job is pilot" in text_of(page, "by-4")
    assert "men 4 2 50.0% 1.000 women 3 1 33.3% 0.667" in text_of(page, "by-4")
    assert "pooled" not in page


def test_a_stratum_with_one_group_is_named_and_keeps_no_limit():
    even = decided(women=(500, 1000), men=(500, 1000)).assign(job="clerk")
    frame = pd.concat([even, decided(men=(20, 50)).assign(job="miner")])
    ran = audit(frame, "--within", "job", "--limit", FOUR_FIFTHS, "--out", "audit.html")

    assert ran.status == 5
    assert "undefined for women (too few rows) where job is miner" in said(ran)
    assert by_group(audited(frame, within="job"))[("women",)]["mantel_haenszel_ratio"] == 1


def test_local_law_144_has_a_table_for_each_job():
    audited(HIRES, within="job", local_law_144="summary.html")
    page = Path("summary.html").read_text()

    assert "women 1,000 430 43.0% 0.977" in text_of(page, "by-1")
    (clerks,) = (text for n in (2, 3) if "job is clerk" in (text := text_of(page, f"by-{n}")))
    assert "men 200 160 80.0% 1.000 women 800 400 50.0% 0.625" in clerks


@pytest.mark.parametrize("sign", [1, -1])
def test_every_limit_is_held_at_each_tiers_cutoff_in_each_stratum(sign):
    frame = loans(3000).assign(points=lambda rows: sign * (rows["income"] + rows.index / 1000))
    limits = ["demographic_parity_ratio>=0.1", "false_positive_rate_difference<=0.5"]
    found = fairops.audit(
        frame,
        score="points",
        lower_is_better=sign < 0,
        approve=[0.25, 0.5, 0.75],
        sensitive="sex",
        within="job",
        target="repaid",
        target_favourable="good",
        limit=limits,
        out="audit.html",
    )

    ranks = (sign * frame["points"]).rank(ascending=False)
    for tier in (1, 2, 3):
        expected = oracle.MetricFrame(
            metrics={"selected": oracle.selection_rate, "false": oracle.false_positive_rate},
            y_true=frame["repaid"] == "good",
            y_pred=ranks <= 750 * tier,
            sensitive_features=frame["sex"],
            control_features=frame["job"],
        )
        wanted = expected.ratio()["selected"], expected.difference()["false"]
        for limit, by_job in zip(found.to_json()["limits"], wanted, strict=True):
            own = {p["stratum"]: p["estimate"] for p in limit["parts"] if p["tier"] == tier}
            assert own == pytest.approx(by_job.to_dict())
    assert found.parts.groupby("tier")["selected"].sum().tolist() == [750, 1500, 2250]


def test_a_gap_in_the_best_tier_alone_breaks_the_limit():
    points = np.r_[np.linspace(0, 10, 2000), np.linspace(2.5, 7.5, 2000)]
    frame = pd.DataFrame({"sex": ["men"] * 2000 + ["women"] * 2000, "points": points})
    options = {"score": "points", "limit": FOUR_FIFTHS}

    assert audited(frame, approve=0.5, **options)["verdict"] == "kept"
    assert audited(frame, approve=[0.25, 0.5], **options)["verdict"] == "violated"


@pytest.mark.parametrize(
    ("limit", "status", "words"),
    [
        ("bad_rate<=0.3", 0, "The bad rate is 20.0% for everyone"),
        ("bad_rate<=0.1", 5, "'bad_rate<=0.1' is broken"),
        ("selection_rate_group_min>=0.4", 5, "The selection rate is 25.0% for women"),
        ("precision_difference<=0.1", 0, "The precision is 80.0% for men and 80.0% for women"),
    ],
)
def test_a_limit_is_told_by_its_own_rates(limit, status, words):
    frame = decided(men=(1000, 2000), women=(500, 2000))
    frame["repaid"] = np.where(frame.index % 5, "good", "bad")
    outcomes = ("--target", "repaid", "--target-favourable", "good")
    ran = audit(frame, *outcomes, "--limit", limit, "--out", "audit.html")

    assert ran.status == status
    for text in (said(ran), text_of(Path("audit.html").read_text(), "summary")):
        assert words in text
        assert "the bad rate is 20.0%" in text
