"""`fairops check`, on a real store."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

import fairops
from fairops.cli.project import arguments
from fairops.errors import InputError
from fairops.jobs import checking
from fairops.tracking.store import open_store
from fairops.tracking.versions import find
from tests.auditing.helpers import said, tables
from tests.report.reading import text_of
from tests.support import loans, run
from tests.tracking.stores import unpack

from .conftest import SEARCH, staff, teams, with_incumbent


def against_women(frame):
    return frame.assign(income=frame["income"] - 7000 * (frame["sex"] == "Female"))


def command(model, frame, *options):
    frame.to_csv("new.csv", index=False)
    ran = run("check", model, "new.csv", "--json", *options)
    assert ran.status in (0, 5), ran.stderr
    return ran.status, json.loads(ran.stdout)


def version(reference):
    return find(open_store(), reference)


def test_the_terminal_has_no_table_of_groups_if_all_their_rates_are_withheld(registry):
    frame = teams(3000, 10).assign(month=99)
    frame.loc[frame.groupby("sex").head(3).index, "team"] = None
    frame.to_csv("new.csv", index=False)
    shown = run("check", "tiers/1", "new.csv").stdout
    assert "A dash stands for" in shown and "selected" not in shown


def test_like_rows_pass_with_the_figures_of_a_count_by_hand(registry):
    frame = loans(12_000, 10)
    status, found = command("loans", frame, "--against", "loans/2", "--out", "check.html")

    ours, theirs = (pd.Series(version(m).load().predict(frame)[0]) for m in ("loans", "loans/2"))
    gap, other = (
        (d == "good").groupby(frame["sex"]).mean().diff().abs().max() for d in (ours, theirs)
    )
    assert (status, found["verdict"], found["drift"]) == (0, "certified", [])
    assert gap == pytest.approx(found["limits"][0]["estimate"])
    assert gap < found["limits"][0]["bound"] <= 0.12
    assert found["objective"]["value"] == pytest.approx((ours == frame["repaid"]).mean())
    assert found["against"]["limits"][0]["change"] == pytest.approx(gap - other, abs=1e-9)
    assert found["against"]["fairer"]

    answers, is_good = version("loans").load().decisions(frame), frame["repaid"] == "good"
    observed, expected = calibration_curve(
        is_good, answers.probability, n_bins=10, strategy="quantile"
    )
    assert found["auc"] == pytest.approx(roc_auc_score(is_good, answers.score))
    assert found["calibration_error"] == pytest.approx(abs(observed - expected).mean(), abs=1e-3)
    assert found["when_tuned"]["auc"] == pytest.approx(found["auc"], abs=0.03)
    assert set(found["stability"]["columns"]) == set(version("loans").load().columns)
    assert 0 < found["stability"]["score"] < 0.02

    logged = open_store().get_run(found["run_id"])
    assert (logged.info.status, logged.data.tags["verdict"]) == ("FINISHED", "certified")
    assert logged.data.metrics["certificate/accuracy"] == found["objective"]["value"]
    assert found["precision"] == pytest.approx((frame["repaid"][ours == "good"] == "good").mean())
    page = text_of(Path("check.html").read_text(), "summary")
    assert "Against loans/2, this version is fairer, and its accuracy is worse." in page
    assert "Next: Keep it in use" in page


def test_the_rates_are_those_of_a_plain_count_on_any_table(registry):
    model = version("loans").load()

    @settings(max_examples=8, suppress_health_check=[HealthCheck.too_slow])
    @given(tables(), st.sampled_from([None, "w"]), st.sampled_from([None, "who"]))
    def holds(frame, weight, person):
        counts = fairops.check("loans", frame, weight=weight, person=person).findings.retest.counts
        favoured = np.array(model.predict(frame)[0]) == "good"
        outcomes = frame["repaid"].map({"bad": 0, "good": 1}).fillna(2)
        counted = (frame["w"] if weight else pd.Series(1, frame.index)).groupby(
            [frame["sex"].map({"Female": 0, "Male": 1}), outcomes, favoured]
        )
        expected = np.zeros((2, 3, 2))
        for cell, total in counted.sum().items():
            expected[tuple(map(int, cell))] = total
        assert counts.rows == len(frame)
        found = counts.tables[0]
        assert found / found.sum() == pytest.approx(expected / expected.sum())

    holds()


def test_a_column_that_the_model_reads_is_never_taken_for_a_person(registry):
    frame = loans(6000, 10)
    frame = frame[(frame["sex"] == "Male") == (frame["income"] // 10 % 2 == 0)]
    found = fairops.check("loans", against_women(frame))

    assert (found.verdict, found.to_json()["rows"]["total"]) == ("violated", len(frame))
    assert found.findings.retest.counts.effective_rows == len(frame)


def test_a_model_that_was_tuned_with_time_is_checked_only_on_later_rows(registry):
    rows = teams(8000, 10)
    for months, message in ((11, "In 8,000 of these"), (12 - (rows.index < 3), "In 3 of these")):
        with pytest.raises(InputError, match=message):
            fairops.check("tiers/1", rows.assign(month=months), new_people=True)
    with pytest.raises(InputError, match="these rows lack that column"):
        fairops.check("tiers/1", rows)
    assert fairops.check("tiers/1", teams(8000, 12).assign(month=12)).verdict == "certified"

    rows = teams(8000, 11).assign(month=12)
    rows.loc[(rows["sex"] == "Female") & (rows["team"] == "night"), "grade"] //= 2
    found = fairops.check("tiers/1", rows)
    assert (found.verdict, found.standing) == ("violated", "violated")
    assert "where team is night" in found.to_json()["explanation"]


def test_strata_and_tiers_come_from_the_model_and_a_new_stratum_is_not_covered(registry):
    frame = teams(8000, 10).assign(month=12)
    frame.loc[:499, "team"] = "weekend"
    _, found = command("tiers/1", frame, "--out", "check.html")

    tier = pd.Series(version("tiers/1").load().decisions(frame).tier, dtype=float)
    parts = found["limits"][0]["parts"]
    assert [(p["stratum"], p["tier"]) for p in parts] == [
        (s, t) for s in ("day", "night") for t in (1, 2)
    ]
    for part in parts:
        rates = (
            (tier <= part["tier"])[frame["team"] == part["stratum"]].groupby(frame["sex"]).mean()
        )
        assert part["estimate"] == pytest.approx(rates.max() - rates.min())
    assert "does not cover a team that training never saw" in found["explanation"]
    ran = run("check", "tiers/1", "new.csv")
    assert len(ran.stdout.splitlines()) <= 32
    for text in (said(ran), text_of(Path("check.html").read_text())):
        assert "Not covered: 500 of 8,000 rows" in text
        assert "training never saw ('weekend')" in text
        assert "night, tiers 1 to 2" in text


def test_unknown_outcomes_follow_the_option_and_ignoring_them_changes_no_verdict(registry):
    frame = teams(8000, 10).assign(month=12)
    favoured = np.array(version("tiers/1").load().predict(frame)[0]) == "good"
    is_woman = frame["sex"] == "Female"
    frame["repaid"] = frame["repaid"].where(favoured | ~is_woman | (frame.index % 10 == 0))
    _, open_ended = command("tiers/1", frame)
    _, ignored = command("tiers/1", frame, "--unlabelled", "ignore")

    assert (open_ended["verdict"], ignored["verdict"]) == ("inconclusive", "certified")
    assert "--unlabelled ignore" in open_ended["explanation"]
    assert "cannot change its verdict" in ignored["notes"][-1]
    assert not any(check.is_decisive for check in version("tiers/1").standing.checks)


def test_a_violation_names_its_column_and_shows_wherever_the_version_does(registry):
    tune_run = version("loans/1").run_id
    reports = [Path(f"reports/loans-{tune_run[:8]}.html"), *Path().glob(f"**/{tune_run}/*/*.html")]
    signed = [report.read_bytes() for report in reports]
    against_women(loans(4000, 11)).drop(columns="repaid").to_csv("new.csv", index=False)
    ran = run("check", "loans", "new.csv", "--out", "check.html")

    assert ran.status == 5
    assert "Violated." in ran.stdout
    assert "income: where sex is Female" in ran.stdout
    assert "No row has a label" in ran.stdout
    assert "keeps" not in Path("check.html").read_text()
    (model,) = run("models", "loans", "--json").json["models"]
    assert [each["verdict"] for each in model["versions"]] == ["violated", "certified"]
    assert "violated" in run("promote", "loans/2").stdout
    assert run("promote", "loans/1").status == 4
    assert len(reports) == 2 and signed == [report.read_bytes() for report in reports]
    tags, check = open_store().get_run(tune_run).data.tags, version("loans/1").standing.checks[-1]
    assert tags["verdict"] == tags["outcome"] == "violated"
    assert check.run_id in tags["mlflow.note.content"].partition("\n")[0]


def test_the_same_model_tuned_again_is_violated_wherever_it_is_shown(registry):
    assert fairops.check("loans/2", against_women(loans(4000, 11))).standing == "violated"
    looser = {"limit": "demographic_parity_difference<=0.3", "free": "hours"}
    again = fairops.tune(loans(2000, 1), name="loans", **SEARCH | looser)

    said, page = again.to_json(), text_of(again.report.read_text(), "summary")
    assert again.verdict == said["verdict"] == version("loans/3").verdict == "violated"
    assert said["verdict_when_tuned"] == "certified" and len(said["checks"]) == 1
    assert "as shown by check 1" in page and "Reviewed by" not in page
    assert open_store().get_run(again.run_id).data.tags["outcome"] == "violated"


def test_a_violation_stands_for_good(registry):
    passed = loans(12_000, 10)
    assert fairops.check("loans", passed).standing == "certified"
    assert fairops.check("loans", against_women(loans(4000, 11))).standing == "violated"
    for old in (passed, passed.iloc[500:]):
        again = fairops.check("loans", old)
        assert (again.verdict, again.standing) == ("certified", "violated")
    assert fairops.check("loans", loans(100, 12)).standing == "violated"
    status, fresh = command("loans", loans(12_000, 13))
    assert (status, fresh["limits"][0]["shown"], fresh["standing"]) == (5, True, "violated")


def test_each_chance_spends_error_and_the_same_rows_spend_none(registry, monkeypatch):
    def number(model, frame):
        return fairops.check(model, frame).to_json()["number"]

    frame = loans(1500, 10)
    _, first = command("loans", frame)
    assert (first["number"], first["confidence_of_bounds"]) == (1, 0.975)
    open_store().delete_run(first["run_id"])
    resaved = fairops.check("loans", frame.iloc[::-1, ::-1]).to_json()
    assert (resaved["number"], resaved["limits"]) == (1, first["limits"])
    assert number("loans", frame.iloc[1:]) == 2
    assert number("loans/2", frame) == 2  # the second chance that these rows have given

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checking, "CheckFindings", _interrupt)
        number("loans", loans(1500, 11))
    assert "unfinished" in run("models", "loans").stdout
    assert number("loans", loans(1500, 12)) == 4


def _interrupt(**_):
    raise KeyboardInterrupt


def test_fresh_rows_certify_an_inconclusive_version_by_its_derived_groups_and_label(registry):
    assert run("promote", "staff/1").status == 4
    frame = staff(15_000, 10)
    _, unsaid = command("staff/1", frame)
    assert (unsaid["standing"], unsaid["shown_new"]) == ("inconclusive", False)
    assert "new" not in unsaid["explanation"] and "--new-people" in unsaid["notes"][-1]
    status, found = command("staff/1", frame, "--new-people")
    assert (found["number"], found["shown_new"]) == (1, True)

    kept = frame[frame["site"] != "test"]
    favoured = pd.Series(version("staff/1").load().predict(kept)[0], kept.index) == "good"
    assert (status, found["standing"], found["rows"]["total"]) == (0, "certified", len(kept))
    assert found["limits"][0]["estimate"] == pytest.approx(
        favoured.groupby(kept["age"] >= 45).mean().diff().abs().max()
    )
    assert found["objective"]["value"] == pytest.approx((favoured == (kept["late"] == 0)).mean())
    assert run("promote", "staff/1").status == 0


def test_copies_and_a_persons_rows_all_count_and_add_no_evidence(registry):
    few = loans(300, 10)
    copied = fairops.check("loans", pd.concat([few] * 40).reset_index()).to_json()
    assert (copied["verdict"], copied["rows"]["total"]) == ("inconclusive", 12_000)

    few = staff(400, 10).assign(site="north")
    visits = pd.concat([few.assign(income=few["income"] + 10 * k) for k in range(30)])
    visited = fairops.check("staff/1", visits).to_json()
    assert (visited["verdict"], visited["rows"]["total"]) == ("inconclusive", 12_000)


def test_weights_give_the_rates_of_the_population(registry):
    frame = loans(12_000, 10)
    whole = fairops.check("loans", frame).to_json()
    thinned = (frame["sex"] == "Female") & (frame["repaid"] == "good")
    sample = frame[~thinned | (frame.index % 4 == 0)].assign(w=1 + 3 * thinned)

    unweighted = fairops.check("loans", sample).to_json()
    assert unweighted["limits"][0]["estimate"] > whole["limits"][0]["estimate"] + 0.05
    _, weighted = command("loans", sample, "--weight", "w")
    assert weighted["limits"][0]["estimate"] == pytest.approx(
        whole["limits"][0]["estimate"], abs=0.02
    )
    assert weighted["drift"] == []


def test_a_model_that_was_tuned_with_weights_is_not_checked_without_them(store):
    roles = {"target": "repaid", "favourable": "good", "sensitive": "sex", "weight": "w"}
    search = {"methods": "plugin", "learners": "logistic", "trials": 1, "folds": 3, "jobs": 1}
    frame, new = loans(2000), loans(2000, 10)
    limit = "demographic_parity_difference<=0.2"
    fairops.tune(frame.assign(w=1 + frame.index % 2), name="survey", limit=limit, **roles, **search)
    with pytest.raises(InputError, match="sampling weights 'w', and these rows lack"):
        fairops.check("survey/1", new)
    assert version("survey/1").standing.checks == ()
    found = fairops.check("survey/1", new.assign(w=1)).to_json()
    approved = pd.Series(version("survey/1").load().predict(new)[0]) == "good"
    gap = approved.groupby(new["sex"]).mean().diff().abs().max()
    assert found["limits"][0]["estimate"] == pytest.approx(gap, abs=1e-3)


def test_bad_input_is_named_and_spends_nothing(registry):
    new, old = loans(3000, 10), with_incumbent(loans(6000))
    cases = [
        ("loans", old, {}, "loans/1 was tuned on"),
        ("loans", old.iloc[:, ::-1], {"new_people": True}, "loans/1 was tuned on"),
        ("loans", loans(2000, 1), {"against": "loans/2"}, "loans/2 was tuned on"),
        ("loans", new, {"against": "loans/1"}, "the version being checked"),
        ("loans", new, {"against": "staff/1"}, "cannot be compared"),
        ("loans", new.drop(columns="sex"), {}, "no column 'sex'"),
        ("loans", new.assign(sex=new["sex"].str[0]), {}, "It knows: Female, Male"),
        ("loans", new.replace({"repaid": {"bad": "late"}}), {}, "'good' and 'bad', not 'late'"),
        ("loans", new.head(9), {}, "at least 10 people"),
        ("loans", new.head(0), {}, "at least 10 people"),
        ("loans", new, {"weight": "w"}, "no column 'w'"),
        ("loans", new, {"out": "new.csv"}, "end its name in .html"),
        ("staff/1", staff(500, 10).drop(columns="staff_id"), {}, "--person"),
    ]
    for model, frame, options, message in cases:
        with pytest.raises(InputError, match=message):
            fairops.check(model, frame, **options)
    assert version("loans").standing.checks == version("staff/1").standing.checks == ()


def test_a_rate_of_a_few_people_is_withheld_and_names_stay_text(registry):
    frame = loans(600, 10)
    frame = frame[(frame["sex"] == "Male") | (frame.index < 8)]
    frame.to_csv("<b>.csv", index=False)
    result = fairops.check("loans", "<b>.csv")

    found = result.to_json()
    assert (found["verdict"], found["limits"][0]["estimate"]) == ("inconclusive", None)
    assert set(found["groups"]["sex"]["Female"].values()) == {None}
    favoured = np.array(version("loans").load().predict(frame)[0]) == "good"
    men = found["groups"]["sex"]["Male"]
    assert men["selection_rate"] == favoured[frame["sex"] == "Male"].mean()
    assert found["precision"] is None and "It approves" not in result.page
    assert "&lt;b&gt;.csv" in result.page
    assert "<b>.csv" not in result.page


def test_mlflow_run_takes_its_arguments_as_parameters():
    pairs = ["--file", "a.csv", "--model", "loans", "--against", "loans/1"]
    assert arguments("check", pairs) == ["check", "--against=loans/1", "--", "loans", "a.csv"]


def test_a_version_of_0_1_0_is_checked_but_not_on_its_own_table(store):
    unpack("0.1.0", store)
    with pytest.raises(InputError, match="was tuned on"):
        fairops.check("loans", "loans.csv")
    assert fairops.check("loans/2", against_women(loans(4000, 11))).verdict == "violated"
    like = fairops.check("loans", loans(20_000, 10))
    assert (like.verdict, like.drift) == ("certified", ())
    assert not version("loans").standing.checks[-1].is_decisive
