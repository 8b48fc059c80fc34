"""Tables whose rows are not what a verdict would take them for."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.report.reading import text_of
from tests.support import loans, run

from .helpers import FOUR_FIFTHS, audit, audited, by_group, decided, ratios, said

LIMIT = ("--limit", FOUR_FIFTHS)


def advised(ran, option):
    """The options that a message offers, as a shell would pass them on."""
    offered = re.findall(rf"{option} (?:'[^']*'|[^\s']+?(?=\.?(?:\s|$)))", said(ran))
    return [word for each in offered for word in shlex.split(each)]


@pytest.mark.parametrize("blank", ["", "N/A"])
def test_one_value_beside_blanks_is_refused_with_a_way_to_say_that_they_mean_no(blank):
    frame = decided(men=(140, 200), women=(35, 200)).replace({"given": {"no": blank}})
    refused = audit(frame, *LIMIT)
    mended = audit(frame, *LIMIT, *advised(refused, "--merge"), "--json")

    assert (refused.status, mended.status) == (2, 5)
    assert ratios(json.loads(mended.stdout))["women"] == pytest.approx(0.25)


def test_blanks_that_gather_in_one_group_put_a_limit_in_doubt():
    even = decided(men=(500, 1000), women=(500, 1000))
    waiting = pd.DataFrame({"sex": ["women"] * 900 + ["men"] * 900, "given": None})

    assert audited(pd.concat([even, waiting]), limit=FOUR_FIFTHS)["verdict"] == "kept"
    ran = audit(pd.concat([even, waiting[:900]]), *LIMIT)
    assert ran.status == 5
    assert "If the blanks are refusals, the groups by sex break" in said(ran)


@pytest.mark.parametrize("answer", ["I decline to self-identify", "Prefer not to say", "XNA"])
def test_a_non_answer_is_unknown_and_listed_beside_the_verdict(answer):
    frame = decided(men=(400, 1000), women=(380, 1000), **{answer: (32, 80)})
    result = audit(frame, *LIMIT, "--json", "--out", "audit.html").json
    summary = text_of(Path("audit.html").read_text(), "summary")

    assert ratios(result) == pytest.approx({"men": 1, "women": 0.95})
    assert result["groupings"][0]["unknown_values"] == [answer]
    assert f"unknown for 80 rows ('{answer}'). Of those, 40.00% were favourable" in summary


def test_likely_twins_are_named_and_can_be_merged():
    frame = decided(Woman=(120, 200), W=(40, 200), Man=(80, 200))
    merged = audit(frame, *advised(audit(frame), "--merge"), "--json").json

    assert ratios(merged) == {"Woman": 1, "Man": 1}


def test_unknown_rows_that_fare_far_worse_withhold_kept_until_the_user_says_who_they_are():
    frame = decided(EU=(600, 1000), SA=(590, 1000), NA=(15, 100))
    ran = audit(frame, *LIMIT, "--out", "audit.html")
    page = text_of(Path("audit.html").read_text(), "summary")

    assert ran.status == 5
    for text in (said(ran), page):
        assert "Inconclusive" in text
        assert "those whose sex is unknown would break" in text
        assert "is kept" not in text
    assert "These figures may hide a gap" in said(audit(frame))
    kept = json.loads(audit(frame, *LIMIT, *advised(ran, "--keep-group"), "--json").stdout)
    assert (kept["verdict"], ratios(kept)["NA"]) == ("violated", pytest.approx(0.25))


def test_unknown_rows_are_held_to_a_limit_on_error_rates_too():
    frame = decided(men=(1000, 2000), women=(1000, 2000), unknown=(100, 200))
    frame["able"] = (frame["given"] == "yes") != (frame["sex"] == "unknown")
    options = {"target": "able", "target_favourable": True}

    assert audited(frame, limit=FOUR_FIFTHS, **options)["verdict"] == "kept"
    result = audited(frame, limit="equal_opportunity_difference<=0.1", **options)
    assert result["verdict"] == "inconclusive"
    assert [doubt["cause"] for doubt in result["doubts"]] == ["unknown_group"]


@pytest.mark.parametrize("few", [(2, 2), (6, 7), (17, 25)])
def test_a_tiny_group_is_not_the_reference_by_chance(few):
    result = audited(decided(most=(1200, 2000), many=(600, 2000), few=few))

    assert result["groupings"][0]["reference"] == {"sex": "most"}
    assert by_group(result)[("many",)]["impact_ratio_interval"][1] < 0.55


def test_a_tiny_group_that_is_surely_highest_is_the_reference():
    result = audited(decided(most=(400, 2000), few=(8, 8)))

    assert ratios(result)["most"] == pytest.approx(0.2)


def test_a_reference_of_few_people_does_not_hide_a_clear_gap_between_large_groups():
    frame = decided(some=(20, 32), most=(1200, 2000), many=(840, 2000))
    lines = {line.split()[0]: line.strip() for line in audit(frame).stdout.splitlines() if line}

    assert lines["some"].endswith("reference")
    assert lines["many"].endswith("below")


def test_a_named_reference_lets_others_be_above_it():
    frame = decided(young=(400, 1000), old=(900, 1000), middle=(380, 1000))
    result = audited(frame, reference="sex=young", limit=FOUR_FIFTHS)

    assert audited(frame, limit=FOUR_FIFTHS)["verdict"] == "violated"
    assert result["verdict"] == "kept"
    assert ratios(result) == pytest.approx({"old": 2.25, "young": 1, "middle": 0.95})
    assert result["limits"][0]["estimate"] == pytest.approx(0.95)
    assert audited(frame, reference="sex=old", limit=FOUR_FIFTHS)["verdict"] == "violated"


def test_an_intersection_has_a_named_reference_only_if_all_its_columns_do():
    frame = decided(men=(400, 1000), women=(600, 1000)).assign(age=["old", "young"] * 1000)

    def references(*given):
        result = audited(frame, sensitive=["sex", "age"], reference=given)
        return [each["reference"] for each in result["groupings"] if each["reference_is_named"]]

    assert references("sex=men") == [{"sex": "men"}]
    assert references("sex=men", "age=young")[2] == {"sex": "men", "age": "young"}


def test_a_persons_rows_are_no_more_evidence_than_one():
    people = decided(men=(30, 60), women=(29, 60)).rename_axis("who").reset_index()
    rows = pd.concat([people] * 12)
    once, repeated = (
        audited(people, limit=FOUR_FIFTHS),
        audited(rows, limit=FOUR_FIFTHS, person="who"),
    )

    assert repeated["verdict"] == "inconclusive"
    assert repeated["limits"][0]["bound"] == pytest.approx(once["limits"][0]["bound"])
    assert [by_group(repeated)[("men",)][key] for key in ("rows", "people")] == [720, 60]


def test_copies_saved_with_an_index_are_no_more_evidence_than_their_originals():
    people = loans(300).assign(given=np.where(np.arange(300) % 2, "yes", "no"))
    pd.concat([people] * 12, ignore_index=True).to_csv("copies.csv")
    once, copied = audited(people, limit=FOUR_FIFTHS), audited("copies.csv", limit=FOUR_FIFTHS)

    assert (once["notes"], copied["effective_rows"]) == ([], 300)
    assert "3,300 of 3,600 rows seem to be copies" in copied["notes"][0]
    assert copied["limits"][0]["bound"] == pytest.approx(once["limits"][0]["bound"])


def test_people_are_found_under_a_meaningless_name_and_a_department_is_not_one():
    rng = np.random.default_rng(0)
    people = loans(300).assign(given=rng.choice(["yes", "no"], 300), x7=rng.permutation(300) + 5000)
    visits = pd.concat([people] * 8).assign(debts=rng.normal(size=2400).round(2))
    staff = decided(men=(600, 1200), women=(600, 1200)).assign(dept_id=rng.integers(40, size=2400))

    assert sum(group["people"] for group in audited(visits)["groups"]) == 300
    assert audited(staff)["effective_rows"] == 2400


def test_a_models_equal_answers_are_not_copies():
    frame = decided(men=(600, 1200), women=(600, 1200))
    level = (frame["given"] == "yes") * 0.5 + np.random.default_rng(0).integers(
        200, size=2400
    ) / 400

    assert audited(frame.assign(score=level, probability=level**2))["effective_rows"] == 2400


def test_outcomes_of_only_the_favoured_show_no_limit_that_needs_them():
    frame = decided(men=(1500, 2000), women=(700, 2000))
    frame["able"] = np.where(frame["given"] == "no", None, np.where(frame.index % 9, "yes", "no"))
    options = ("--target", "able", "--target-favourable", "yes")
    options += ("--limit", "equal_opportunity_difference<=0.1")
    ran, ignored = audit(frame, *options), audit(frame, *options, "--unlabelled", "ignore")

    assert ran.status == 5
    assert "could be kept or broken by the 1,800 that are unknown" in said(ran)
    women = by_group(json.loads(audit(frame, *options, "--json").stdout))[("women",)]
    assert women["true_positive_rate_interval"][0] < 622 / (622 + 1300)
    assert ignored.status == 0
    assert "1,800 rows with no outcome, among them 100% of the refused" in said(ignored)


def alike(rng, rows=4000):
    """Different people, in so few columns that nearly every row has an equal."""
    sex = rng.choice(["men", "women"], rows)
    return pd.DataFrame(
        {"sex": sex, "name": pd.Series(sex) + rng.integers(18, size=rows).astype(str)}
    )


def segregated(rng, rows=4000):
    postcode = rng.integers(300, size=rows)
    sex = np.where((postcode % 2 == 0) ^ (rng.random(rows) < 0.02), "men", "women")
    return pd.DataFrame({"sex": sex, "postcode": 10_000 + postcode, "w": postcode * 7.31})


@pytest.mark.parametrize("table", [alike, segregated])
def test_no_guess_about_who_is_who_moves_a_rate(table):
    frame = table(rng := np.random.default_rng(0))
    favoured = pd.Series(rng.random(len(frame)) < np.where(frame["sex"] == "men", 0.1, 0.06))
    result = audited(frame.assign(given=np.where(favoured, "yes", "no")))

    found = {name: (g["rows"], g["selection_rate"]) for (name,), g in by_group(result).items()}
    assert found == {name: (len(own), own.mean()) for name, own in favoured.groupby(frame["sex"])}


def test_a_few_large_clusters_set_the_rate_and_widen_the_bound():
    """Most villages are small and even. The large ones, which hold most people, are not."""
    small = decided(men=(500, 1000), women=(500, 1000)).assign(village=np.arange(2000))
    large = decided(men=(1600, 2000), women=(800, 2000)).assign(village=-1 - np.arange(4000) // 40)
    options = {"limit": "demographic_parity_difference<=0.1"}
    named = audited(pd.concat([small, large]), person="village", **options)
    plain = audited(pd.concat([small, large]).drop(columns="village"), **options)

    assert named["verdict"] != "kept"
    assert named["limits"][0]["estimate"] == pytest.approx((2100 - 1300) / 3000)
    assert named["limits"][0]["bound"] > plain["limits"][0]["bound"] + 0.05


def test_a_pipeline_derives_filters_and_merges():
    stages = ["offer", "hired", "screened out", "withdrew"]
    frame = pd.DataFrame({"age": np.repeat([25, 39, 40, 61], 40), "stage": stages * 40})
    frame.loc[(frame["age"] == 61) & (frame["stage"] != "withdrew"), "stage"] = "screened out"
    frame.to_csv("applicants.csv", index=False)
    Path("audit.yaml").write_text(
        "data: applicants.csv\ndecision: chosen\nfavourable: yes\nsensitive: band\n"
        "drop_rows: {stage: [withdrew]}\nderive:\n"
        "  chosen: {column: stage, cases: {yes: [offer, hired]}, otherwise: no}\n"
        "  band: {column: age, cases: {older: {min: 40}}, otherwise: younger}\n"
    )
    result = run("audit", "--pipeline", "audit.yaml", "--json").json

    assert (result["rows"], ratios(result)) == (120, {"younger": 1, "older": 0.5})
    assert "Left out 40 of 160 rows" in result["notes"][0]
    assert "gives 'no' to: 'screened out'" in result["notes"][1]


def test_the_pipeline_that_tuned_a_model_audits_its_decisions():
    Path("loans.yaml").write_text(
        "data: loans.csv\ntarget: repaid\nfavourable: yes\nsensitive: sex\nmerge: sex=M=>men\n"
        f"missing: income=-1\nlimit: {FOUR_FIFTHS}\ntrials: 3\napprove: 0.3\n"
    )
    frame = decided(men=(300, 600), M=(200, 400), women=(490, 1000))
    options = ("audit", "new.csv", "--pipeline", "loans.yaml", "--decision", "given", "--json")

    frame.to_csv("new.csv", index=False)
    result = run(*options).json
    assert (result["verdict"], result["missing_outcomes"]) == ("kept", None)
    assert ratios(result) == pytest.approx({"men": 1, "women": 0.98})

    frame.assign(repaid=frame["given"]).to_csv("new.csv", index=False)
    assert by_group(run(*options).json)[("men",)]["true_positive_rate"] == 1
    assert run(*options, "--decision", "repaid").json["missing_outcomes"] is None
    Path("loans.yaml").write_text("sensitve: sex\n")
    assert "Did you mean 'sensitive'?" in run(*options).stderr
