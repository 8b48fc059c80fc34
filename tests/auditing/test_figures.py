import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as oracle
from scipy.stats import binomtest

from fairops.fairness.limits import GAPS
from tests.report.reading import text_of
from tests.support import loans

from .helpers import audit, by_group, decided, said

OUTCOMES = ("--target", "repaid", "--target-favourable", "good")
RATES = ("selection_rate", "true_positive_rate", "false_positive_rate", "false_negative_rate")


def test_every_rate_and_metric_agrees_with_fairlearn():
    frame = loans(900, groups=("Female", "Male", "Other"))
    favoured, good = frame["income"] > 41_000, frame["repaid"] == "good"
    frame["given"] = np.where(favoured, "yes", "no")
    result = audit(frame, "--sensitive", "job", *OUTCOMES, "--json").json
    groups = by_group(result)

    assert len(groups) == 3 + 4 + 12
    for columns, grouping in zip(
        (["sex"], ["job"], ["sex", "job"]), result["groupings"], strict=True
    ):
        rows = {"y_true": good, "y_pred": favoured, "sensitive_features": frame[columns]}
        expected = oracle.MetricFrame(
            metrics={r: getattr(oracle, r) for r in RATES}, **rows
        ).by_group
        expected["impact_ratio"] = expected["selection_rate"] / expected["selection_rate"].max()
        for name, figures in expected.iterrows():
            found = groups[name if len(columns) > 1 else (name,)]
            assert {key: found[key] for key in figures.index} == pytest.approx(dict(figures))
        for metric in (*GAPS, "false_positive_rate_ratio", "false_negative_rate_difference"):
            assert grouping["metrics"][metric] == pytest.approx(getattr(oracle, metric)(**rows))
        lowest = oracle.precision_score_group_min(**rows)
        assert grouping["metrics"]["precision_group_min"] == pytest.approx(lowest)
    gaps = [
        grouping["metrics"]["demographic_parity_difference"] for grouping in result["groupings"]
    ]
    assert result["metrics"]["demographic_parity_difference"] == max(gaps[:2]) < gaps[2]


def test_intervals_and_bounds_are_the_certificates():
    limits = ["demographic_parity_difference<=0.33", "demographic_parity_ratio>=0.6"]
    frame = decided(a=(56, 70), b=(48, 80))
    result = audit(frame, "--limit", limits[0], "--limit", limits[1], "--json").json
    assert [each["bound"] for each in result["limits"]] == pytest.approx([0.323327, 0.61465], 1e-5)

    # Each end of a 90% interval is a 95% bound.
    found = by_group(audit(frame, "--confidence", "0.9", "--json").json)[("b",)]
    assert found["selection_rate_interval"] == pytest.approx(binomtest(48, 80).proportion_ci(0.9))
    lower, upper = found["impact_ratio_interval"]
    assert lower == pytest.approx(0.61465, 1e-5)
    assert 0.75 < upper < 1


@pytest.mark.parametrize(
    ("groups", "status", "verdict"),
    [
        ({"a": (2500, 5000), "b": (2450, 5000)}, 0, "kept"),
        ({"a": (50, 100), "b": (50, 100)}, 5, "inconclusive"),
        ({"a": (70, 100), "b": (30, 100)}, 5, "violated"),
    ],
)
def test_a_limit_passes_only_when_its_bound_is_inside(groups, status, verdict):
    limit = ("--limit", "demographic_parity_difference<=0.05")
    ran = audit(decided(**groups), *limit, "--json", "--out", "audit.html")

    assert (ran.status, json.loads(ran.stdout)["verdict"]) == (status, verdict)
    assert text_of(Path("audit.html").read_text(), "summary").startswith(verdict.capitalize())
    assert audit(decided(**groups), *limit).status == status
    assert audit(decided(**groups)).status == 0


def test_a_limit_covers_intersections_only_on_request():
    frame = pd.concat(
        [
            decided(a=(800, 1000), b=(200, 1000)).assign(age="old"),
            decided(a=(200, 1000), b=(800, 1000)).assign(age="young"),
        ]
    )
    options = ("--sensitive", "age", "--limit", "demographic_parity_ratio>=0.8")

    assert audit(frame, *options).status == 0
    assert audit(frame, *options, "--intersect").status == 5


def test_the_flag_starts_just_under_four_fifths_and_small_groups_are_marked():
    frame = decided(top=(75, 100), edge=(60, 100), under=(59, 100), far=(20, 100), few=(1, 3))
    groups = by_group(audit(frame, "--json").json)

    assert [n for (n,), g in groups.items() if g["below_four_fifths"]] == ["under", "few", "far"]
    assert [n for (n,), g in groups.items() if g["small"]] == ["few"]
    lines = {line.split()[0]: line.strip() for line in audit(frame).stdout.splitlines() if line}
    assert lines["under"].endswith("below, unsure")
    assert lines["far"].endswith("below")
    assert lines["few"].split()[:4] == ["few", "*", "3", "33.33%"]


def test_every_row_is_accounted_for():
    frame = decided(a=(6, 10), b=(3, 10), unknown=(2, 3)).assign(repaid="good")
    frame.loc[20:, "sex"] = ["", "NA", "?"]
    frame.loc[0, "given"] = ""
    frame.loc[[1, 2], "repaid"] = ["NA", "bad"]
    result = audit(frame, *OUTCOMES, "--json").json
    first = by_group(result)[("a",)]

    counted = [result[key] for key in ("rows", "missing_decisions", "unknown_rows")]
    assert counted == [23, 1, 3]
    assert sum(group["rows"] for group in result["groups"]) == 23 - 1 - 3
    assert result["missing_outcomes"] == 1
    # The row with no outcome still counts as selected.
    assert (first["selection_rate"], first["true_positive_rate"]) == (5 / 9, 3 / 7)
    assert by_group(result)[("b",)]["false_positive_rate"] is None
    said = " ".join(audit(frame, *OUTCOMES).stdout.split())
    for words in ("1 row with no decision", "1 row with no outcome", "unknown for 3 rows"):
        assert words in said


def test_a_group_with_no_decision_at_all_cannot_pass_unseen():
    frame = decided(a=(500, 1000), b=(500, 1000), c=(0, 50))
    frame.loc[frame["sex"] == "c", "given"] = ""
    ran = audit(frame, "--limit", "demographic_parity_difference<=0.2", "--json", "--out", "a.html")

    assert ran.status == 5
    assert by_group(json.loads(ran.stdout))[("c",)]["selection_rate"] is None
    assert "nan" not in Path("a.html").read_text()


def test_when_nobody_is_selected_ratios_are_undefined():
    frame = decided(a=(0, 400), b=(0, 400))
    result = audit(frame, "--json", "--out", "audit.html").json

    for group in result["groups"]:
        assert group["selection_rate"] == 0
        assert group["impact_ratio"] is group["impact_ratio_interval"] is None
        assert group["below_four_fifths"] is group["true_positive_rate"] is None
    assert result["metrics"]["demographic_parity_ratio"] is None
    assert "None of the 800 decisions is 'yes'" in text_of(Path("audit.html").read_text())
    assert audit(frame, "--limit", "demographic_parity_ratio>=0.8").status == 5


def test_groups_are_told_apart_by_value_and_not_by_spelling():
    frame = decided(a=(2, 4), b=(1, 4))
    frame["sex"] = ["a,b", "A,B ", "a,b", "a,b", "a", "a", " A", "a"]
    frame["age"] = ["c"] * 4 + ["b,c"] * 4
    groups = by_group(audit(frame, "--sensitive", "age", "--json").json)

    assert len(groups) == 6
    assert [groups[name]["selection_rate"] for name in [("a,b", "c"), ("a", "b,c")]] == [0.5, 0.25]


def test_rates_are_about_the_favourable_value_even_when_it_is_zero():
    frame = pd.DataFrame({"sex": list("aaaabb"), "given": [0, 0, 0, 1, 0, 1]})
    frame["default"] = [0.0, 0.0, 1.0, 0.0, 0.0, 1.0]
    options = ("--target", "default", "--target-favourable", "0", "--json")
    found = by_group(audit(frame, *options, favourable="0").json)[("a",)]

    assert [found[rate] for rate in RATES] == pytest.approx([3 / 4, 2 / 3, 1, 1 / 3])


def test_rare_groups_can_be_pooled():
    frame = decided(a=(50, 100), b=(50, 100), c=(2, 2), d=(0, 3))
    pool = by_group(audit(frame, "--pool-below", "0.05", "--json").json)[("other (pooled)",)]

    assert (pool["rows"], pool["selected"]) == (5, 2)
    told = said(audit(frame, "--pool-below", "0.05"))
    assert "The pool holds sex = d (0.00% of 3 rows) and sex = c (100.00% of 2 rows)." in told


def test_names_stay_text_in_the_terminal():
    names = ["[bold]x", ":smile:", ">50K", "=1+1", "\x1b[2Jgone"]
    ran = audit(decided(**dict.fromkeys(names, (1, 2))))

    assert all(name in ran.stdout for name in [*names[:4], "\\x1b[2Jgone"])
    assert "\x1b" not in ran.stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--limit", "equal_opportunity_difference<=0.1"], "needs the true outcomes"),
        (["--limit", "demographic_parity_difference"], "in quotes"),
        (["--limit", "demographic_parity_difference<=0"], "No sample can show"),
        (["--target", "repaid"], "go together"),
        (["--target", "one", "--target-favourable", "good"], "Check --target-favourable"),
        (["--favourable", "yess"], "Did you mean 'yes'?"),
        (["--decision", "grade", "--favourable", "0"], "--merge"),
        (["--sensitive", "grad"], "Did you mean 'grade'?"),
        (["--sensitive", "given"], "named twice"),
        (["--sensitive", "one"], "nothing to compare"),
        (["--sensitive", "id"], "has 600 groups"),
        (["--confidence", "95"], "write 95% as 0.95"),
        (["--pool-below", "2"], "--pool-below must be less than 0.5, not 2"),
        (["--score", "id"], "either a column of decisions"),
        (["--cutoff", "3"], "Name its column with --score"),
        (["--count", "one"], "--count takes a column of numbers"),
        (["--count", "id", "--person", "grade"], "leave out --person"),
        (["--reference", "sex=c"], "no group of 'sex'"),
        (["--merge", "sx=a=>b"], "Did you mean 'sex'?"),
        (["--decimal", "dot"], "'point' or 'comma'"),
        (["--exclude-small"], "--local-law-144"),
        (["--local-law-144", "law.html", "--weight", "id"], "neither --weight"),
        (["--local-law-144", "same.html", "--out", "same.html"], "its own name"),
        (["--out", "decisions.csv"], "end its name in .html"),
        (["--out", "link.html"], "is the input, and would be lost"),
        (["--out", "absent/audit.html"], "Cannot write"),
    ],
)
def test_bad_input_gets_the_mend_and_nothing_is_lost(options, words):
    frame = decided(a=(100, 300), b=(100, 300))
    frame = frame.assign(id=frame.index, grade=frame.index % 4, one="x")
    Path("link.html").symlink_to("decisions.csv")
    ran = audit(frame, *options)

    assert (ran.status, ran.stdout) == (2, "")
    assert words in ran.stderr
    assert pd.read_csv("decisions.csv").shape == frame.shape
