"""What the report and the terminal say of a verdict, and beside it."""

import re
from dataclasses import replace

import numpy as np
import pytest

from fairops.errors import NoModelError
from fairops.evidence.outlook import Outlook
from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import Counts
from fairops.fairness.groups import Groups
from fairops.fairness.limits import METRICS, Limit
from fairops.fairness.objective import Objective
from fairops.population.dataset import Coverage, Giveaway
from fairops.report.gauges import gauges
from fairops.report.remedies import remedies
from fairops.report.run import render_no_model, render_stopped
from fairops.selection.candidates import Trial

from .reading import (
    both,
    changed,
    cross_fitted,
    decided,
    regrouped,
    report_of,
    summary_of,
    text_of,
)

ASSURANCE = re.compile(
    r"limits? (still )?(holds?|(is|are|was|were) (kept|met))\b|\b(keeps?|kept|meets|met|within) "
    r"(its |the |every |')(limit|\w+_)|(?<!not )(?<!is )\bcertified\b|(?-i:Kept)",
    re.IGNORECASE,
)
JARGON = re.compile(r"cross-fitted|sealed|caution|\blook \d|\brung|ladder|refute|\bbounds?\b")
DOUBTS = {
    "inside its limit": ("inconclusive", (800, 1000, 0, 1000), (790, 1000, 0, 1000)),
    "too few": ("inconclusive", (40, 50, 0, 50), (32, 50, 0, 50)),
    "outside": ("inconclusive", (40, 50, 0, 50), (22, 50, 0, 50)),
    "broken": ("violated", (80, 100, 0, 100), (10, 100, 0, 100)),
}


def doubted(tuned, doubt, **changes):
    verdict, *sizes = DOUBTS[doubt]
    found = {"ladder": (), "certified": (), **changes.pop("findings", {})}
    return decided(tuned, *sizes, verdict=verdict, findings=found, **changes)


def assurances(text):
    """Each claim that a limit holds, other than in a sentence that doubts it."""
    sentences = re.split(r"(?<=[.:]) ", text)
    doubting = re.compile(r"\b(neither|nor|not|cannot|no|could|would|can be)\b", re.IGNORECASE)
    return [each for each in sentences if ASSURANCE.search(each) and not doubting.search(each)]


def test_a_certified_report_and_summary_do_assure(tuned):
    assert assurances(text_of(report_of(tuned)))
    assert assurances(summary_of(tuned))


@pytest.mark.parametrize("evidence", [lambda outcome: outcome, cross_fitted], ids=["sealed", "all"])
@pytest.mark.parametrize("doubt", DOUBTS)
def test_no_uncertified_report_or_summary_says_that_a_limit_holds(tuned, doubt, evidence):
    verdict, outcome = DOUBTS[doubt][0], evidence(doubted(tuned, doubt, looks=3))
    page, terminal = report_of(outcome), summary_of(outcome)

    assert "proxy" in [gate.name for gate in tuned.gates.gates if gate.status == "warning"]
    assert assurances(text_of(page)) == assurances(terminal) == []
    assert text_of(page, "summary").startswith(f"Not certified: {verdict}")
    assert f"Not certified: {verdict}." in terminal
    assert all("run 3 on this table" in text and not JARGON.search(text) for text in both(outcome))
    assert 'class="zone"' not in page and "status good" not in page and "Reviewed" not in page
    first_step = terminal.partition("Next: 1. ")[2].partition(".")[0]
    assert "promote" not in terminal and "<code>" not in text_of(page)
    assert f"What to do next {first_step}" in text_of(page) and first_step


@pytest.mark.parametrize("metric", METRICS)
def test_a_gauges_interval_lies_past_the_limit_just_when_it_is_refuted(metric):
    rng, refuted = np.random.default_rng(0), set()
    for value in np.linspace(0.02, 0.98, 25):
        limit = Limit(metric, value)
        tables = rng.integers(10, 200, (3, 2, 2))
        counts = Counts.of(tables.sum(axis=0), [tables])
        (evidence,) = bound_limits([limit], counts, 0.95)
        (gauge,) = gauges(evidence, counts, 0.95)
        assert limit.gap(gauge.best) <= limit.gap(gauge.estimate) <= limit.gap(gauge.bound)
        assert limit.admits(gauge.best) != evidence.refuted or abs(gauge.best - value) < 0.001
        refuted.add(evidence.refuted)
    assert refuted == {True, False}


def test_a_run_with_no_model_says_why_and_what_was_tried(tuned):
    failed = Trial("adversarial", 0, {}, (), 1.0, "Cannot open /home/ann/fit.bin")
    run = tuned.run_id, tuned.settings, tuned.dataset, tuned.gates
    error = NoModelError("No candidate may be used. Try `--approve`. See /home/ann/log.txt")
    first = tuned.findings.trials[0]
    barred = tuple(replace(c, barred="it is randomised") for c in first.candidates)
    text = text_of(render_no_model(*run, [replace(first, candidates=barred), failed], error))

    assert "Not certified: no model" in text and "No candidate may be used." in text
    assert "Not eligible, because" in text and "1 trial failed: Cannot open fit.bin" in text
    assert "/home/ann" not in text
    assert assurances(text) == assurances(text_of(render_stopped(*run))) == []


def test_only_the_appendix_needs_the_words_for_the_evidence(tuned):
    for outcome in (tuned, cross_fitted(tuned)):
        is_sealed = outcome is tuned
        appendix = text_of(report_of(outcome), "appendix")
        assert ("The evidence is sealed rows" in appendix) == is_sealed
        assert ("approximate, and checked by simulation" in appendix) != is_sealed
        for text in both(outcome):
            assert not JARGON.search(text) and ("with about 95%" in text) != is_sealed


SHORT = Outlook(4000, 9000, ("demographic_parity_difference<=0.2",))
ENOUGH = replace(SHORT, rows_needed=1000)


@pytest.mark.parametrize(
    ("doubt", "outlook", "settings", "offered"),
    [
        ("too few", SHORT, {}, ["fairops check", "more rows", "<=0.2"]),
        ("too few", ENOUGH, {"increasing": ("income",)}, ["fairops check", "proxy", "policy"]),
        (
            "outside",
            replace(SHORT, cross_fitting_helps=True),
            {"intersect": True},
            ["cross-fitted", "more rows", "<=0.2"],
        ),
        (
            "broken",
            SHORT,
            {"time": "year", "methods": ("baseline",)},
            ["--methods", "over time", "policy"],
        ),
    ],
)
def test_only_a_remedy_that_can_work_is_offered(tuned, doubt, outlook, settings, offered):
    model = replace(tuned.model, directions=(("income", "increasing"),))
    outcome = doubted(tuned, doubt, outlook=outlook, settings=settings, findings={"model": model})
    given = remedies(outcome.settings, outcome.gates, outcome.findings, "loans/1")

    assert len(given) == len(offered)
    assert all(words in str(remedy) for words, remedy in zip(offered, given, strict=True))


def test_the_column_in_the_way_is_named_with_the_option_that_opens_it(tuned):
    outcome = doubted(tuned, "broken", outlook=ENOUGH, findings={"in_the_way": ("net income",)})

    assert "net income stands in the way." in summary_of(outcome)
    assert "--free 'net income'" in summary_of(outcome)


@pytest.mark.parametrize(("doubt", "is_near"), [("too few", True), ("outside", False)])
def test_a_model_that_is_measured_past_its_limit_is_not_called_near_it(tuned, doubt, is_near):
    words = doubted(tuned, doubt, outlook=ENOUGH).findings.certificate.in_words()

    assert ("too near the limit" in words) == ("fairops check" in words) == is_near
    assert ("not measured inside the limit" in words) != is_near


def test_a_lone_score_that_breaks_the_limit_is_explained_as_a_cut_off(tuned):
    schema = replace(tuned.model.schema, features=tuned.model.schema.features[:1])
    model = replace(tuned.model, schema=schema, directions=(("income", "increasing"),))
    outcome = doubted(tuned, "broken", findings={"model": model})

    assert "With income alone, held to its direction, a rule is a single" in summary_of(outcome)


@pytest.mark.parametrize(("small_groups", "helps"), [(1, False), (3, True)])
def test_pooling_is_offered_only_where_it_makes_a_larger_group(tuned, small_groups, helps):
    sizes = *[(400, 500, 0, 500)] * 2, *[(16, 20, 0, 20)] * small_groups
    findings = decided(tuned, *sizes, verdict="inconclusive", outlook=SHORT).findings

    assert (
        "--pool-below" in str(remedies(tuned.settings, tuned.gates, findings, "loans/1"))
    ) == helps


def test_with_two_limits_the_search_names_the_one_that_failed(tuned):
    first = tuned.findings.ladder[0]
    failed = replace(first.evidence[0], limit=Limit("equal_opportunity_ratio", 0.9), bound=0.8999)
    rung = replace(first, evidence=(first.evidence[0], failed))
    text = text_of(report_of(changed(tuned, findings={"ladder": (rung,)})))

    assert "none passed, and the next failed on equal opportunity ratio." in text


def test_a_limit_against_a_coded_reference_is_worded_as_one_sided(tuned):
    groups = replace(tuned.findings.held_out.rows.groups, names=(("1", "2"),), references=(0,))
    outcome = regrouped(tuned, groups)
    summary = text_of(report_of(outcome), "summary")

    assert "may fall more than 15 percentage points below that of sex = 1." in summary
    assert "exceed another" not in summary
    assert "rises for sex = 1 (" in summary or "rises for sex = 2 (" in summary
    assert "only groups worse off than sex = 1" in summary_of(outcome)


def test_what_the_verdict_does_not_cover_stands_beside_it(tuned):
    held = tuned.findings.held_out
    codes = held.rows.groups.codes.copy()
    codes[:100], codes[100:160] = -1, 2
    coverage = Coverage(
        "race",
        rows=4000,
        unknown_rows=200,
        unknown_spellings=("Declined",),
        pool="the pool",
        pooled=("Aleut", "Sami"),
        pooled_groups=3,
        giveaways=(Giveaway("job", 0.45), Giveaway("unread", 0.2)),
        is_proxy=True,
    )
    groups = Groups(codes, ("race",), (("White", "Other", "the pool"),))
    outcome = regrouped(tuned, groups, dataset={"coverage": (coverage,)})
    page, terminal = both(outcome)
    verbose = summary_of(changed(outcome, settings={"verbose": True}))

    for text in (page, terminal):
        assert (
            text.index("are estimates") < text.index("gives race away") < text.index("unknown for")
        )
    assert page.index("are estimates") < page.index("What it does")
    assert terminal.index("are estimates") < terminal.index("The share decided")
    assert "lesser caveats" in terminal and "Aleut" not in terminal
    for text in (page, verbose):
        assert "not its members: Aleut, Sami and 1 more group." in text
        assert f"100 of the people tested, of whom {held.decisions[:100].mean():.1%} are" in text
        assert "'Declined'" in text and "The real groups' gap can be much wider" in text
        assert "gives race away: job for 45% of people." in text
        assert "does not read sex or origin," in text


def test_a_model_that_was_allowed_a_copy_of_the_group_is_not_called_blind(tuned):
    coverage = Coverage("sex", rows=4000, giveaways=(Giveaway("job", 1.0),))
    outcome = changed(tuned, dataset={"coverage": (coverage,)})

    for text in (text_of(report_of(outcome)), summary_of(outcome)):
        assert "reads the group under another name: job." in text and "does not read" not in text


def test_under_weights_rates_are_weighted_and_people_are_counted(tuned):
    held = tuned.findings.held_out
    weights = np.where(held.rows.labels, 900.0, 100.0)
    outcome = regrouped(tuned, replace(held.rows.groups, weights=weights), settings={"weight": "w"})
    own = held.rows.groups.codes[:, 0] == 1
    rate = np.average(held.decisions[own], weights=weights[own])
    page = report_of(outcome)

    assert re.search(rf"Female & Black {own.sum():,} \S+ {rate:.1%}", text_of(page, "groups"))
    assert "weighted by w" in text_of(page, "groups")


def test_the_share_asked_for_is_told_beside_the_share_given(tuned):
    text = text_of(report_of(changed(tuned, objective=Objective(approve=0.3))))

    assert f"Decided 'good' {tuned.findings.held_out.decisions.mean():.1%}" in text
    assert "aims at 30% decided 'good'" in text and "a fixed share of 30% together" in text


def test_a_groups_name_cannot_steer_the_terminal(tuned):
    codes = tuned.findings.held_out.rows.groups.codes
    outcome = regrouped(tuned, Groups(codes, ("sex",), (("Red\x1b[31m", "[bold]Plain"),)))

    assert "\x1b" not in summary_of(outcome) and "[bold]Plain" in summary_of(outcome)
