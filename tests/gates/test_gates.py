import json
import re
import textwrap

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from sklearn.metrics import roc_auc_score

from fairops.errors import GateError
from fairops.gates.signals import feature_signals
from tests.gates.helpers import checked, flagged
from tests.population.helpers import prepared
from tests.population.test_groups_and_labels import with_groups
from tests.support import LOAN_OPTIONS, loans, run


def bland(rows=2000):
    """A table on which no gate has anything to say."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "sex": rng.choice(["F", "M"], rows),
            "repaid": rng.choice(["good", "bad"], rows, p=[0.7, 0.3]),
            "y": rng.normal(size=rows),
        }
    )


def advice_in(message):
    """The options or the lines of a pipeline file that a message offers."""
    if share := re.search(r"--pool-below ([\d.]+\d)", message):
        return {"pool_below": float(share[1])}
    lines = re.search(r"`(gates: .*?)`|\n\n(.*)", message, re.S)
    return yaml.safe_load(textwrap.dedent(lines[1] or lines[2]))


def test_a_bland_table_passes_every_gate():
    report = checked(bland())
    assert {gate.status for gate in report.gates} == {"passed"}
    report.require_passed()


@pytest.mark.parametrize(
    ("frame", "gate"),
    [
        (with_groups(a=600, b=300, c=25, d=20), "group_size"),
        (with_groups(a=600, b=12), "group_size"),
        (with_groups(a=600, b=300, c=3), "group_size"),
        (loans(900).assign(sex=18 + np.arange(900) % 60), "group_size"),
        (loans(900).assign(sex=np.linspace(18, 80, 900)), "group_count"),
    ],
)
def test_small_groups_stop_with_advice_that_works(frame, gate):
    stops = flagged(checked(frame), "stopped")
    assert list(stops) == [gate]
    assert not checked(frame, **advice_in(stops[gate])).stops


def test_one_group_stops():
    assert "has 1 group " in flagged(checked(bland().assign(sex="F")), "stopped")["group_count"]


def test_an_empty_cell_stops_only_a_limit_that_needs_it():
    frame = bland()
    frame.loc[frame["sex"] == "F", "repaid"] = "good"
    assert not checked(frame, limit="equal_opportunity_difference<=0.1").stops
    stops = flagged(checked(frame, limit="equalized_odds_difference<=0.1"), "stopped")
    assert stops["label_cells"].startswith("The group 'F' of 'sex' has 0 rows")


def test_a_group_that_is_never_sealed_stops():
    frame = with_groups(old=100, a=400, b=400).assign(when=lambda f: np.where(f.sex == "old", 0, 1))
    frame["when"] += np.random.default_rng(0).random(900)
    assert "'old'" in flagged(checked(frame, time="when"), "stopped")["group_sides"]


def test_too_few_of_a_label_stops():
    frame = bland().assign(repaid=["bad"] * 6 + ["good"] * 1994)
    assert "label_rows" in flagged(checked(frame), "stopped")


def test_a_second_column_of_people_stops_until_the_user_decides():
    frame = bland().assign(**{"Customer No": np.arange(2000) // 4})
    assert not checked(frame).stops  # it is taken for the person
    frame["Employee No"] = np.arange(2000) % 100
    message = flagged(checked(frame), "stopped")["repeated_people"]
    for option in ("person", "categorical", "drop"):
        assert f"--{option} 'Customer No'" in message
        assert not checked(frame, **{option: "Customer No"}).stops


def test_a_few_people_with_many_rows_each_are_a_few_people():
    holder = np.random.default_rng(0).permutation(2000) // 50
    frame = bland().assign(holder=holder, sex=np.where(holder % 3, "F", "M"))
    assert "has 14 rows" in flagged(checked(frame), "stopped")["group_size"]


def test_a_group_is_as_large_as_its_people():
    frame = with_groups(a=600, b=300).assign(who=[*range(600), *(600 + np.arange(300) // 20)])
    assert "has 15 rows" in flagged(checked(frame, person="who"), "stopped")["group_size"]


def test_probabilities_of_a_group_get_no_advice_to_cut_them():
    frame = bland().assign(sex=np.random.default_rng(1).beta(0.3, 2, 2000).round(3))
    message = flagged(checked(frame), "stopped")["group_count"]
    assert "not one by the real groups" in message
    assert "derive" not in message


def test_a_rare_twin_is_named_with_its_mend_in_the_terminal_only():
    (stop,) = checked(with_groups(Female=300, Male=300, Femlae=2)).stops
    assert "--merge 'sex=Femlae=>Female'" in stop.full_message
    assert "Femlae" not in stop.message


def test_gates_take_rates_and_sizes_from_the_weights():
    frame = bland()
    is_rare = (frame.sex == "F") & (frame.repaid == "bad")
    warnings = flagged(checked(frame.assign(w=np.where(is_rare, 5, 1)), weight="w"), "warning")
    assert list(warnings) == ["label_rates"]
    lopsided = frame.assign(w=np.where(np.arange(2000) < 20, 1000, 1))
    assert "group_weights" in flagged(checked(lopsided, weight="w"), "warning")


@pytest.mark.parametrize("role", ["protected", "categorical", "drop"])
def test_a_gate_sees_any_column_typed_as_a_feature_would_be(role):
    frame = bland().assign(band=(np.arange(2000) % 3 + 1).astype(str))
    quantiles = {"quantiles": [0.5], "value_ranges": [[3, 4]]}
    gates = {
        "not_two": {"type": "expect_column_values_to_not_be_in_set", "value_set": [2]},
        "not_two_as_text": {"type": "expect_column_values_to_not_be_in_set", "value_set": ["2"]},
        "median": {
            "type": "expect_column_quantile_values_to_be_between",
            "quantile_ranges": quantiles,
        },
        "small": {"type": "expect_column_values_to_be_between", "min_value": 1, "max_value": 3},
        "digit": {"type": "expect_column_values_to_match_regex", "regex": "^[123]$"},
    }
    gates = {name: gate | {"column": "band"} for name, gate in gates.items()}
    stops = flagged(checked(frame, gates=gates, **{role: "band"}), "stopped")
    assert list(stops) == ["not_two", "not_two_as_text", "median"]


@pytest.mark.parametrize(
    "leak",
    [
        lambda bad: np.where(bad, "written off", "closed"),
        lambda bad: np.where(bad, np.arange(len(bad)) + 0.5, 0),
        lambda bad: np.where(bad, np.nan, np.arange(len(bad)) % 7),
        lambda bad: np.where(bad, 0, np.where(np.arange(len(bad)) % 2, -1.5, 1.5)),
    ],
)
def test_a_leak_stops_until_it_is_dropped_or_accepted(leak):
    frame = bland()
    frame["status"] = leak(frame["repaid"] == "bad")
    assert "--allow-feature status" in flagged(checked(frame), "stopped")["leak"]
    for mend in ("drop", "allow_feature"):
        assert {gate.status for gate in checked(frame, **{mend: "status"}).gates} == {"passed"}


@pytest.mark.parametrize("paid", [np.multiply, lambda due, months: due + 20 * months])
def test_a_leak_in_two_columns_stops_and_names_both(paid):
    frame, rng = bland(), np.random.default_rng(1)
    months = np.where(frame.repaid == "good", 5, rng.integers(1, 5, 2000))
    frame["due"] = rng.lognormal(5, 1, 2000)
    frame["paid"] = paid(frame.due, months)
    message = flagged(checked(frame), "stopped")["leak"]
    assert message.startswith("'due' and 'paid' together")
    assert "'paid' with" in flagged(checked(frame, allow_feature="due"), "stopped")["leak"]
    assert not checked(frame, drop="paid").stops
    assert not checked(frame, allow_feature=["due", "paid"]).stops


def test_a_model_that_is_good_from_many_columns_is_no_leak():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(2000, 10))).add_prefix("x")
    frame = frame.assign(sex=bland().sex, repaid=np.where(frame.sum(axis=1) > 0, "good", "bad"))
    assert not checked(frame).stops


def chance(share, seed=1):
    return np.random.default_rng(seed).random(2000) < share


WARNINGS = {
    "group_share": lambda f: f.assign(sex=np.where(chance(0.04), "X", f.sex)),
    "label_rates": lambda f: f.assign(repaid=f.repaid.mask((f.sex == "F") & chance(0.4), "bad")),
    "unknown_group": lambda f: f.assign(sex=f.sex.mask(chance(0.2))),
    "missing_by_group": lambda f: f.assign(x=f.x.mask((f.sex == "F") & chance(0.3))),
    "proxy": lambda f: f.assign(title=np.where((f.sex == "F") & chance(0.7), "Ms", "Dr")),
    "strong_feature": lambda f: f.assign(x=f.x + 1.6 * (f.repaid == "good")),
    "partial_leak": lambda f: f.assign(sued=(f.repaid == "bad") & chance(0.3)),
    "personal_feature": lambda f: f.assign(pct_married=np.random.default_rng(1).random(2000)),
    "duplicates": lambda f: pd.concat([f, f.head(300)]),
    "twin_groups": lambda f: f.assign(sex=f.sex.mask((f.sex == "F") & chance(0.3), "Female")),
    "suspected_people": lambda f: f.assign(who=[f"k{n // 3}" for n in range(2000)]),
}


@pytest.mark.parametrize("gate", WARNINGS)
def test_each_warning_alone(gate):
    report = checked(WARNINGS[gate](bland()))
    assert list(flagged(report, "warning")) == [gate]
    assert not report.stops


def test_a_later_outcome_that_settles_the_commoner_label_is_a_partial_leak():
    is_good = chance(0.7, seed=5)
    frame = bland().assign(repaid=np.where(is_good, "good", "bad"), closed=is_good & chance(0.4))
    assert "'closed' alone pins down" in flagged(checked(frame), "warning")["partial_leak"]


def test_a_value_that_lacks_a_rare_label_by_chance_is_no_leak():
    is_bad = chance(0.015, seed=5)
    frame = bland().assign(repaid=np.where(is_bad, "bad", "good"), owner=~is_bad & chance(0.25))
    assert "partial_leak" not in flagged(checked(frame), "warning")


def test_the_auc_agrees_with_scikit_learn_and_is_not_fooled_by_many_categories():
    frame = loans(20_000).assign(noise=np.random.default_rng(7).integers(800, size=20_000))
    dataset = prepared(frame, categorical="noise")
    signals, rows = feature_signals(dataset).set_index("feature"), dataset.development
    for measure, truth, name in (
        ("label_auc", rows.labels, "income"),
        ("group_auc", rows.groups.codes[:, 0], "hours"),
    ):
        expected = roc_auc_score(truth, rows.typed[name])
        assert signals.loc[name, measure] == pytest.approx(expected, abs=0.01)
    assert signals.loc["noise", "label_auc"] == pytest.approx(0.5, abs=0.03)


def test_the_outlook_agrees_with_the_normal_approximation():
    frame = bland(4000).assign(sex=["F", "M"] * 2000, repaid=["good", "good", "bad", "bad"] * 1000)
    (sentence,) = checked(frame, sealed_share=0.25).outlook
    gap = float(re.search(r"about '\w+<=([\d.]+)'", sentence)[1])
    rows = int(re.search(r"takes about ([\d,]+) rows", sentence)[1].replace(",", ""))
    # Two one-sided tests at 5% with 80% power need a margin of 1.645 + 1.282 standard errors.
    assert gap == pytest.approx(2.927 * np.sqrt(2 * 0.25 / 500), rel=0.05)
    assert rows == pytest.approx(4 * (2.927 / 0.05) ** 2, rel=0.05)
    assert "inconclusive" in sentence


def test_the_outlook_says_what_pooling_would_give():
    frame = with_groups(a=6000, b=3000, **{f"g{n}": 80 for n in range(12)})
    (sentence,) = checked(frame).outlook
    promised = re.search(r"it would take (about [\d,]*\d)", sentence)[1]
    assert promised in checked(frame, **advice_in(sentence)).outlook[0]


def jobs(**sizes):
    frame = bland(sum(sizes.values()))
    return frame.assign(job=np.repeat(list(sizes), list(sizes.values())))


def test_a_stratum_that_lacks_a_group_stops_with_advice_that_works():
    frame = jobs(care=900, sales=900, mine=50, lab=70)
    frame.loc[frame.job == "mine", "sex"] = "M"
    stops = flagged(checked(frame, within="job"), "stopped")
    assert list(stops) == ["stratum_groups"]
    assert "'F' of 'sex' in the stratum 'mine'" in stops["stratum_groups"]
    assert not checked(frame, within="job", **advice_in(stops["stratum_groups"])).stops
    assert not checked(frame, within="job", limit="bad_rate<=0.2").stops


def test_the_outlook_names_the_limit_group_stratum_and_tier_that_bind():
    frame = jobs(care=1500, sales=400)
    frame.loc[(frame.job == "sales") & (frame.index % 2 == 0), "sex"] = "M"
    limits = ["demographic_parity_difference<=0.3", "demographic_parity_ratio>=0.8"]
    (sentence,) = checked(frame, within="job", limit=limits, approve="0.2,0.6").outlook
    assert f"'{limits[1]}' for the group 'F' of 'sex' in the stratum 'sales' at" in sentence
    assert "tier 1." in sentence


def test_unknown_outcomes_are_named_where_they_bind():
    frame, limit = bland(), "equal_opportunity_difference<=0.05"
    (sentence,) = checked(frame.assign(repaid=frame.repaid.mask(chance(0.04))), limit=limit).outlook
    assert "rows with no outcome use up about" in sentence
    refused = frame.assign(repaid=frame.repaid.mask(chance(0.4)))
    assert "--unlabelled ignore" in flagged(checked(refused, limit=limit), "stopped")["outcomes"]
    assert not checked(refused, limit=limit, unlabelled="ignore").stops
    assert not checked(refused).stops


def test_a_hopeless_table_is_promised_no_limit():
    frame = bland(100).assign(repaid=["good"] * 15 + ["bad"] * 85)
    (sentence,) = checked(frame, limit="demographic_parity_ratio>=0.8").outlook
    assert "nothing useful" in sentence
    assert "tightest" not in sentence


@pytest.mark.parametrize(
    ("limits", "approve", "culprits"),
    [
        # Of two equal groups, 20% and 60% are favourable.
        (["precision>=0.79"], 0.5, []),
        (["precision>=0.85", "demographic_parity_ratio>=0.1"], 0.5, [0]),
        (["true_positive_rate>=0.74"], 0.3, []),
        (["true_positive_rate>=0.8"], "0.3,0.6", [0]),
        (["selection_rate_group_min>=0.5"], 0.4, [0]),
        (["bad_rate<=0.1", "selection_rate_group_min>=0.22"], None, []),
        (["bad_rate<=0.1", "selection_rate_group_min>=0.3"], None, [0, 1]),
        (["true_positive_rate>=0.9", "bad_rate<=0.1", "equalized_odds_ratio>=0.8"], None, []),
        (
            ["true_positive_rate>=0.9", "bad_rate<=0.1", "demographic_parity_ratio>=0.8"],
            None,
            [0, 1, 2],
        ),
    ],
)
def test_limits_that_the_label_rates_rule_out_stop_before_training(limits, approve, culprits):
    repaid = np.repeat(["good", "bad", "good", "bad"], [200, 800, 600, 400])
    frame = bland().assign(sex=["F"] * 1000 + ["M"] * 1000, repaid=repaid)
    message = flagged(checked(frame, limit=limits, approve=approve), "stopped").get("limits", "")
    assert [at for at, limit in enumerate(limits) if limit in message] == culprits


def test_what_is_stored_does_not_tell_the_outcomes_of_a_few():
    def stored(few):
        frame = bland(440).assign(sex=["F"] * 40 + ["M"] * 400)
        frame["repaid"] = ["good"] * few + ["bad"] * (140 - few) + ["good"] * 300
        return checked(frame, limit="equal_opportunity_difference<=0.1")

    assert stored(2).to_json() == stored(7).to_json()
    (gap,) = (gate for gate in stored(2).gates if gate.name == "label_rates")
    assert "differ by 70.0%" in gap.full_message


def test_validate_fits_one_screen_unless_it_is_verbose(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(2000, 40))).add_prefix("v")
    bland().join(noise).to_csv(tmp_path / "t.csv", index=False)
    options = ["validate", "--data", tmp_path / "t.csv", *LOAN_OPTIONS]
    brief, whole = run(*options).stdout, run(*options, "--verbose").stdout
    assert len(brief.splitlines()) <= 20
    assert ("v39" in brief, "cross-fitted" in brief, "v39" in whole) == (False, False, True)


def test_a_tiny_group_is_named_to_the_user_and_stored_nowhere(store):
    frame = with_groups(**{"F": 300, "<b>": 12, "M": 300, "Zanzibari": 3})
    with pytest.raises(GateError, match="Zanzibari"):
        checked(frame).require_passed()
    frame.to_csv("loans.csv", index=False)
    ran = run("tune", "--data", "loans.csv", *LOAN_OPTIONS)
    assert ran.status == 3
    assert "Zanzibari" in ran.stderr
    (store / "loans.csv").unlink()
    stored = {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}
    assert not [path for path, content in stored.items() if b"zanzibari" in content.lower()]
    (gates,) = (json.loads(text) for path, text in stored.items() if path.name == "gates.json")
    assert (
        "'<b>'" in next(gate for gate in gates["gates"] if gate["status"] == "stopped")["message"]
    )
    assert not MlflowClient().search_registered_models()


def test_odd_names_work_and_stay_text(tmp_path):
    names = [">50K", "Female & Black", "<script>", "=1+1", "[bold]x", "\x1b[2Jx"]
    frame = loans(900, groups=names).rename(
        columns={"job": "_id", "debts": "{a}`b", "sex": "class"}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ["--data", tmp_path / "t.csv", *LOAN_OPTIONS[:-1], "class"]
    document = run("validate", *options, "--json").json
    assert {group["group"] for group in document["groups"]["class"]} == set(names)
    assert sum(column["role"] == "feature" for column in document["columns"]) == 4
    printed = run("validate", *options).stdout
    assert "[bold]x" in printed
    assert "\x1b" not in printed


def test_the_bundled_pipelines_that_stop():
    nursery, hepatitis = run("validate", "nursery", "--json"), run("validate", "hepatitis")
    assert (nursery.status, hepatitis.status) == (3, 3)
    assert json.loads(nursery.stdout)["passed"] is False
    assert "--allow-feature health" in nursery.stderr
    assert "'female' of 'sex' has 16 rows" in hepatitis.stderr
    assert run("validate", "nursery", "--allow-feature", "health").status == 0
