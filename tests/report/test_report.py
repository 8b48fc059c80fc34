"""The figures of a run's report and of its summary in the terminal."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

import fairops
from fairops.errors import GateError
from fairops.evidence.comparison import compare
from fairops.evidence.incumbent import IncumbentComparison
from fairops.evidence.paired import Paired
from fairops.evidence.renewal import Renewal
from fairops.fairness.groups import Groups
from fairops.fairness.limits import METRICS, Limit, Metric
from fairops.fairness.objective import Objective
from fairops.fairness.rates import NO_OUTCOME, REFUSED, UNDESERVING, Rate
from fairops.gates.results import Gate
from fairops.gates.suites import load_rules
from fairops.report import wording
from fairops.selection.candidates import Trial
from tests.support import loans

from .reading import (
    RARE,
    SCRIPT,
    applicants,
    both,
    changed,
    decided,
    regrouped,
    report_of,
    summary_of,
    terminal_of,
    text_of,
)

FIRST, SECOND = SCRIPT, "Female & Black"
HOLE = re.compile(r"\b(nan|undefined|None\b(?! of))\b|\b(is|against|of|to|from) [,.\N{EN DASH}]")
EVEN = (400, 500, 100, 500), (400, 500, 100, 500)


def test_the_figures_are_those_of_the_sealed_rows_counted_by_hand(tuned):
    sealed = applicants().iloc[tuned.dataset.sealed.positions]
    given = np.array(tuned.model.predict({c: sealed[c].to_numpy() for c in sealed})[0])
    page, terminal = tuned.report.read_text(), summary_of(tuned)

    summary = text_of(page, "summary")
    assert summary.startswith(f"Certified The {len(sealed):,} held-out rows show, with 95%")
    assert f"Accuracy {(given == sealed['repaid']).mean():.1%}" in summary
    bad_rate = (sealed["repaid"][given == "good"] == "bad").mean()
    assert f"Of them, repaid is 'bad' {bad_rate:.1%}" in summary
    assert f"precision {1 - bad_rate:.3f}" in terminal
    shares = [(given[sealed["sex"] == name] == "good").mean() for name in (FIRST, SECOND)]
    assert f"This model: {100 * np.ptp(shares):.1f} points" in summary
    assert f"selection rate, {SECOND} {shares[1]:.3f}" in terminal
    for column, name in [("sex", FIRST), ("sex", SECOND), ("origin", "=1+1")]:
        favoured = given[sealed[column] == name] == "good"
        low, high = binomtest(favoured.sum(), len(favoured)).proportion_ci()
        after = f"{favoured.mean():.1%} {100 * low:.1f}\N{EN DASH}{100 * high:.1f}"
        row = rf"{re.escape(name)} {len(favoured):,} \S+ {re.escape(after)}"
        assert re.search(row, text_of(page, "groups"))


def test_the_commands_name_the_version(tuned):
    for text in (text_of(tuned.report.read_text(), "next"), summary_of(tuned)):
        assert "fairops predict loans/1 new.csv --out decisions.csv" in text


def test_the_terminal_fits_one_screen_and_verbose_has_the_rest(tuned):
    codes = np.arange(len(tuned.findings.held_out.rows))[:, None] % 18
    many = regrouped(tuned, Groups(codes, ("race",), (tuple(f"race {n}" for n in range(18)),)))
    verbose = summary_of(changed(many, settings={"verbose": True}))

    assert max(len(terminal_of(each).splitlines()) for each in (tuned, many)) <= 32
    assert "(lowest of 18)" in summary_of(many) and "From the front" not in summary_of(many)
    assert verbose.count("selection rate, race") == 18 and "From the front" in verbose


def test_the_terminal_shows_the_rates_that_the_limit_is_about(tuned):
    limits = (Limit("false_negative_rate_difference", 0.2),)
    terminal = summary_of(decided(tuned, (400, 500, 50, 500), (450, 500, 90, 500), limits=limits))

    assert "false negative rate, Female 0.200" in terminal
    assert "false negative rate, Male 0.100" in terminal and "selection rate, " not in terminal


def test_levelling_down_is_told_with_the_verdict(tuned):
    sizes, before = [(290, 600, 10, 400), (250, 400, 50, 600)], [(500, 100), (300, 60)]
    for text in both(decided(tuned, *sizes, before=before)):
        assert "Fairness cost 8.0 points of accuracy: 74.0%, against 82.0%" in text
        assert "The share decided 'good' falls from 48.0% to 30.0%, and every group loses." in text


def test_every_group_is_not_said_to_lose_while_one_cannot_be_shown(tuned):
    """The last four groups gain, and are too small to show."""
    sizes = [(290, 600, 10, 400), (350, 400, 150, 600), *[(2, 4, 1, 4)] * 4]
    outcome = decided(tuned, *sizes, before=[(500, 100), (400, 300), *[(0, 0)] * 4])
    for text in both(outcome):
        assert "The share decided 'good' falls from 64.0% to 40.0%." in text


def test_gains_and_losses_are_against_the_system_in_use(tuned):
    outcome = decided(tuned, *EVEN, before=[(200, 50), (480, 200)], in_use=[(490, 260), (300, 50)])
    summary = text_of(report_of(outcome), "summary")

    assert "'good' rises for Male (35.0% to 50.0%), and falls for Female (75.0%" in summary
    assert "Its accuracy is 80.0%, against 74.0% for the system in use." in summary


def compared(outcome):
    held, limits = outcome.findings.held_out, outcome.findings.certificate.limits
    paired = Paired(held.rows.incumbent == 1, held.decisions, held.rows.outcomes, held.rows.groups)
    found = IncumbentComparison("old", compare(paired, limits, Objective(), 0.95), 0, 0, "sealed")
    return changed(outcome, findings={"incumbent": found})


def test_a_system_in_use_is_not_judged_by_outcomes_that_only_its_approvals_have(tuned):
    outcome = decided(tuned, *EVEN, in_use=[(490, 260), (300, 50)])
    held = outcome.findings.held_out
    known = np.where(held.rows.incumbent == 1, held.rows.outcomes, NO_OUTCOME)
    held = replace(held, rows=replace(held.rows, outcomes=known))
    outcome = compared(regrouped(changed(outcome, findings={"held_out": held}), held.rows.groups))
    page, terminal = both(changed(outcome, unlike=("old",)))

    assert all("their accuracy cannot be compared" in text for text in (page, terminal))
    assert "falls for Female (75.0% to 50.0%)" in page and "less equal" not in page
    # Its accuracy turns on those whom it refused, and its precision does not.
    assert re.search(r"accuracy \S+ to \S+ \S+ to \S+ sel", terminal)
    assert re.search(r"precision \S+ to \S+ \S+ repaid", terminal)


def test_a_less_fair_model_is_called_so_and_its_promotion_is_left_to_the_user(tuned):
    sizes = (1600, 2000, 400, 2000), (1800, 2000, 600, 2000)
    outcome = decided(tuned, *sizes, in_use=[(1600, 400)] * 2)
    outcome = replace(compared(outcome), aliases=("challenger",))

    for text in both(outcome):
        assert "This model is less fair than the incumbent." in text
        assert "it is not made champion" in text
    assert "fairops promote" not in summary_of(outcome)


def test_a_renewal_says_how_many_decisions_it_changes(tuned):
    held = decided(tuned, *EVEN).findings.held_out
    old = held.decisions ^ (np.arange(2000) % np.repeat([50, 20], 1000) == 0)
    renewal = Renewal.between("loans/1", False, old[None], held.decisions[None], held.rows.groups)
    for text in both(changed(tuned, findings={"renewal": renewal})):
        assert "changes 3.5% of the decisions, from 2.0% where sex is Female to 5.0% where" in text
    alike = replace(renewal, groups={"sex": {"Female": 0.035, "Male": 0.0351}})
    assert "changes 3.5% of the decisions." in alike.in_words()


@pytest.mark.parametrize(
    ("cost", "told"), [(0.012, "about 1.2 points of accuracy"), (-0.001, "next to nothing in")]
)
def test_the_cost_of_a_points_table_is_told(tuned, cost, told):
    outcome = changed(tuned, findings={"card_cost": cost})
    for text in (text_of(report_of(outcome), "decides"), summary_of(outcome)):
        assert f"points table would cost {told}" in text and "--learners scorecard" in text


def test_each_stratum_shows_the_rate_that_sets_its_gap_though_a_cell_is_small(tuned):
    outcome = decided(tuned, (490, 500, 200, 500), (490, 500, 100, 500))
    rows = outcome.findings.held_out.rows
    groups = replace(rows.groups, strata=np.arange(2000) % 2, stratum_names=("care", "sales"))
    limits = (Limit("equalized_odds_difference", 0.1),)
    page = report_of(regrouped(outcome, groups, limits, within="job"))

    assert "false positive rate: Male 20.0%, Female 40.0%" in text_of(page, "parts")


def test_a_chosen_baseline_has_one_accuracy_and_no_cost(tuned):
    found = {"chosen": replace(tuned.findings.chosen, method="baseline")}
    outcome = decided(tuned, *EVEN, before=[(450, 90)] * 2, findings=found, loss_optimism=0.006)
    for text in both(outcome):
        assert "fairness cost nothing. Its accuracy is 79.4%" in text
        assert re.findall(r"[Aa]ccuracy ([\d.% ]+) ", text) in (["79.4%"], ["0.794"])


def test_the_most_approvals_are_not_set_against_a_model_with_no_limit(tuned):
    for text in both(decided(tuned, *EVEN, objective=Objective("selection_rate"))):
        assert "repaid is 'bad' for 20.0%. The share decided 'good' is 50.0%." in text
        assert "no limit" not in text.lower()


def test_it_says_so_when_a_limit_is_met_by_widening_another_gap(tuned):
    sizes = (7846, 10_000, 1000, 10_000), (7244, 10_000, 1600, 10_000)
    page = report_of(decided(tuned, *sizes, before=[(7000, 1000), (7000, 1600)]))

    # The gap is the difference of the rates as they are printed.
    assert "78.5%" in text_of(page, "groups") and "72.4%" in text_of(page, "groups")
    assert "true positive rate by sex differs by 6.1 points, up from 0.0." in text_of(page)


def test_a_ratio_that_worsens_is_told_though_every_difference_narrows(tuned):
    outcome = decided(tuned, (60, 500, 0, 500), (20, 500, 0, 500), before=[(300, 0), (200, 0)])

    assert "has a ratio of 33%, down from 67%" in text_of(report_of(outcome), "summary")


def test_a_protected_column_gets_one_line(tuned):
    outcome = decided(tuned, *EVEN)
    held = outcome.findings.held_out
    codes = (np.arange(2000) % 4 < np.where(held.decisions, 1, 2)).astype(int)
    race = Groups(codes[:, None], ("race",), (("White", "Black"),))
    for text in both(regrouped(outcome, held.rows.groups, protected=race)):
        assert "By race, which has no limit, Black is decided 'good' at 0.56 times the" in text


def test_strata_and_tiers_get_one_picture_and_the_worst_is_named(tuned):
    outcome = decided(tuned, *EVEN)
    held, position = outcome.findings.held_out, np.arange(2000)
    groups = replace(held.rows.groups, strata=position % 2, stratum_names=("care", "sales"))
    is_best = (position % 4 < 2) & ((position % 2 == 0) | (position >= 1000))
    passes = np.array([held.decisions & is_best, held.decisions])
    outcome = regrouped(outcome, groups, passes=passes, within="job")
    page = report_of(outcome)

    assert page.count('class="forest"') == 1
    assert "sales, tier 1 broken Female 0.0%, Male 25.0% 25.0" in text_of(page, "parts")
    assert "care, tiers 1 to 2 Female 50.0%, Male 50.0% 0.0" in text_of(page, "parts")
    for text in both(outcome):
        assert "where job is sales, at the cut-off of tier 1" in text and "violated" in text


def test_what_is_undefined_stays_so(tuned):
    limits, objective = (Limit.parse("equalized_odds_ratio>=0.8"),), Objective("expected_cost", 2)
    outcome = decided(tuned, (0, 90, 0, 500), (0, 300, 0, 200), limits=limits, objective=objective)
    page = report_of(outcome)

    assert "cannot be tested on these rows" in text_of(page, "summary")
    assert not HOLE.search(text_of(page) + summary_of(outcome))


def test_a_rate_of_a_few_people_is_printed_nowhere(tuned):
    limits = (Limit("equal_opportunity_difference", 0.15),)
    outcome = decided(tuned, (3, 7, 100, 500), (400, 500, 100, 500), limits=limits)
    page = report_of(outcome)

    assert "The figures are withheld" in text_of(page, "summary") and 'class="gauge"' not in page
    assert "Not shown: 1 group." in text_of(page, "groups")
    assert not re.search(r"42\.9|37\.1|0\.429|0\.371", text_of(page) + summary_of(outcome))


@pytest.mark.parametrize("objective", [Objective(), Objective("selection_rate")], ids=str)
@pytest.mark.parametrize("metric", ["demographic_parity", "equalized_odds"])
@pytest.mark.parametrize("in_use", [None, [(490, 260), (300, 50)]], ids=["alone", "incumbent"])
def test_three_people_with_no_group_leave_no_hole_and_one_reason(tuned, objective, metric, in_use):
    outcome = decided(tuned, *EVEN, in_use=in_use)
    groups = outcome.findings.held_out.rows.groups
    codes = np.where(np.isin(np.arange(2000), [0, 700, 1200])[:, None], -1, groups.codes)
    limits = (Limit(f"{metric}_difference", 0.15),)
    outcome = regrouped(outcome, replace(groups, codes=codes), limits, objective=objective)
    outcome = compared(outcome) if in_use else outcome
    verbose = changed(outcome, settings={"verbose": True})

    for text in (text_of(report_of(outcome)), summary_of(outcome), summary_of(verbose)):
        assert not HOLE.search(text)
        assert text.count("under 10 people") == text.count(wording.WHY_ABSENT) == 1


def test_uneven_strata_are_headed_by_the_worst_measure_and_the_number_that_fall_short(tuned):
    # Two large jobs with gaps of 10 and 0 points, and two small ones with none.
    sizes, stratum = [2000, 2000, 60, 60], []
    outcome = decided(tuned, *[(2060, 4120, 0, 100)] * 2)
    for job, size in enumerate(sizes):
        stratum += [job] * size
    stratum = np.tile([*stratum, *[1] * 100], 2)
    held, position = outcome.findings.held_out, np.arange(len(stratum))
    is_worse_off = (stratum == 0) & (held.rows.groups.codes[:, 0] == 0)
    passes = np.where(is_worse_off, position % 10 < 4, position % 2 == 0)
    groups = replace(held.rows.groups, strata=stratum, stratum_names=("care", "sales", "x", "y"))
    outcome = regrouped(outcome, groups, passes=passes, within="job")
    page, terminal = both(outcome)

    assert outcome.findings.certificate.evidence[0].estimate == pytest.approx(0.1)
    assert "This model: 10.0 points where job is care, the worst of 4" in page
    assert re.search(r"At most \S+ points where job is x, with", page)
    assert "<=0.15 where job is care 0.100" in terminal
    assert "2 of 4 fall short" in page and "2 of 4 fall short" in terminal


@pytest.mark.parametrize(
    ("references", "unlimited"), [((1, None), []), ((None, 1), []), ((0, None), ["sex"])]
)
def test_a_gap_is_called_not_limited_only_where_a_reference_leaves_it_so(
    tuned, references, unlimited
):
    outcome = decided(tuned, (400, 500, 50, 500), (450, 500, 100, 500), before=[(400, 100)] * 2)
    groups = outcome.findings.held_out.rows.groups
    codes = np.column_stack([groups.codes[:, 0], groups.codes[:, 0] | (np.arange(2000) % 9 == 0)])
    names = (("Female", "Male"), ("Black", "White"))
    page = both(regrouped(outcome, Groups(codes, ("sex", "race"), names, references)))[0]

    assert re.findall(r"selection rate by (\w+) differs", page) == unlimited


def test_a_limit_on_misses_also_limits_the_true_positive_rate(tuned):
    limits = (Limit("false_negative_rate_difference", 0.2),)
    sizes, before = [(400, 500, 50, 500), (450, 500, 50, 500)], [(400, 50)] * 2

    assert (
        "true positive rate by" not in both(decided(tuned, *sizes, before=before, limits=limits))[0]
    )


def test_a_limit_on_a_new_rate_is_worded_from_the_rate(monkeypatch):
    rate = Rate("negative_predictive_value", UNDESERVING, REFUSED, "the share rightly refused")
    monkeypatch.setitem(METRICS, "npv_difference", Metric((rate,), "difference"))

    assert wording.limit_meaning(Limit("npv_difference", 0.05)) == (
        "No group's negative predictive value may exceed another's by more than "
        "5 percentage points."
    )


def test_warnings_are_told_in_plain_words(tuned):
    names = [rule.name for rule in load_rules(tuned.settings) if rule.severity == "warning"]
    gates = replace(tuned.gates, gates=tuple(Gate(name, "warning", "") for name in names))
    summary = text_of(report_of(replace(tuned, gates=gates)), "summary")

    assert "a column can stand in for the group" in summary
    assert "proxy" not in summary and "the check '" not in summary


def test_the_decision_goes_by_the_users_own_labels(tuned):
    for text in (text_of(report_of(tuned)), summary_of(tuned)):
        assert "decided 'good'" in text and "repaid is 'bad'" in text
        assert not re.search("approv|bad rate", text, re.IGNORECASE)


def test_it_holds_no_rare_value_path_or_password(tuned):
    failure = "Cannot open /home/ann/secret/fit.bin at postgresql://ann:hunter2@db/x"
    failed = Trial("adversarial", 0, {}, (), 1.0, failure)
    settings = {
        "cluster": "tcp://ann:hunter2@scheduler",
        "expectations": "/home/ann/suites",
        "merge": (f"origin={RARE}=>=1+1",),
        "drop_rows": {"origin": {"values": [RARE]}},
    }
    trials = (*tuned.findings.trials, failed)
    page = report_of(changed(tuned, settings=settings, findings={"trials": trials}))

    assert "adversarial, 1 trial failed: Cannot open fit.bin" in text_of(page)
    assert "Source loans.csv" in text_of(page)
    assert "Drop rows for origin" in text_of(page)
    for private in (RARE, "hunter2", "/home/ann", str(tuned.report.parents[1])):
        assert private.lower() not in page.lower()


def test_a_stopped_run_says_what_to_mend_and_names_no_tiny_group(store):
    frame = loans(600)
    frame.loc[:2, "sex"] = RARE
    with pytest.raises(GateError):
        fairops.tune(frame, name="loans", target="repaid", favourable="good", sensitive="sex")
    (report,) = (store / "reports").iterdir()
    text = text_of(report.read_text())

    assert "Not certified: stopped by a gate" in text
    assert "Stopped group size" in text
    assert RARE not in text
