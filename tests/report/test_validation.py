"""The validation section's figures, against scikit-learn, SciPy and counts by hand."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp, mannwhitneyu
from sklearn.calibration import calibration_curve

import fairops
from fairops.auditing.card import card_figures
from fairops.auditing.outcomes import band_cuts, outcomes_by
from fairops.auditing.quality import Calibration, Separation
from fairops.fairness.groups import Groups
from fairops.fairness.rates import NO_OUTCOME
from fairops.model.card import Binning, Bins
from fairops.model.model import scores_of
from fairops.model.points_table import PointsTable, Row
from fairops.model.rules import Points
from fairops.report import wording
from fairops.report.changes import Changes
from fairops.report.groups import RunFigures
from fairops.report.validation import Validation
from tests.support import loans, run

from .reading import applicants, both, changed, decided, regrouped, report_of, summary_of, text_of


def everyone(rows, **counted):
    return Groups(np.zeros((rows, 1), int), ("all",), (("all",),), **counted)


def validation_of(outcome):
    findings = outcome.findings
    return Validation(findings, RunFigures(findings), outcome.dataset, outcome.settings)


def with_held_out(outcome, passes=None, **changes):
    held = replace(outcome.findings.held_out, **changes)
    outcome = changed(outcome, findings={"held_out": held})
    return regrouped(outcome, held.rows.groups, passes=passes, protected=held.rows.protected)


@pytest.fixture
def people(tuned):
    """The held-out rows as the user's table has them, with the model's answers."""
    held = tuned.findings.held_out
    frame = applicants().iloc[held.rows.positions]
    answers = {"score": held.scores, "chance": held.probabilities, "given": held.decisions}
    return frame.assign(good=frame["repaid"] == "good", **answers)


def test_auc_gini_and_ks_are_those_of_the_held_out_scores(tuned, people):
    text = text_of(report_of(tuned), "validation")
    for heading, column in [("No limit", "chance"), ("This model", "score")]:
        good, bad = people[column][people.good], people[column][~people.good]
        auc = mannwhitneyu(good, bad).statistic / len(good) / len(bad)
        assert f"{heading} {auc:.3f} {2 * auc - 1:.3f} {ks_2samp(good, bad).statistic:.3f}" in text
    assert f"AUC of {auc:.3f}" in summary_of(changed(tuned, settings={"verbose": True}))


def test_a_weight_counts_as_so_many_rows_and_a_blank_outcome_as_none():
    rng = np.random.default_rng(0)
    scores, weights = rng.random(300).round(1), rng.integers(1, 5, 300)
    outcomes = np.where(np.arange(300) % 7, rng.random(300) < scores, NO_OUTCOME)
    good, bad = (np.repeat(scores, weights * (outcomes == outcome)) for outcome in (1, 0))

    found = Separation.of(scores, outcomes, everyone(300, weights=weights.astype(float)))

    assert found.auc == pytest.approx(mannwhitneyu(good, bad).statistic / len(good) / len(bad))
    assert found.ks == pytest.approx(ks_2samp(good, bad).statistic)


def test_an_incumbents_score_is_ranked_the_way_that_it_counts(tuned, people):
    rows = replace(tuned.findings.held_out.rows, incumbent=1 * (people.debts <= 1).to_numpy())
    settings = {"incumbent": "debts", "cutoff": 1, "lower_is_better": True}
    outcome = changed(with_held_out(tuned, rows=rows), settings=settings)
    scored = people.dropna(subset="debts")
    good, bad = scored.debts[scored.good], scored.debts[~scored.good]
    auc = mannwhitneyu(bad, good).statistic / len(good) / len(bad)

    assert f"In use {auc:.3f}" in text_of(report_of(outcome), "validation")


def test_each_band_has_the_people_between_its_printed_ends(tuned, people):
    bands = validation_of(tuned).ranked[0].bands

    assert len(bands) > 4 and sum(band.outcomes.rows for band in bands) == len(people)
    assert any(band.name.startswith("0.500 ") for band in bands)
    for name, found in bands:
        ends = [float(end) for end in re.findall(r"[\d.]+", name)]
        low, high = (0, *ends) if name.startswith("under") else (*ends, 2)[:2]
        inside = people[(people.score >= low) & (people.score < high)]
        assert found == (len(inside), 1, pytest.approx(inside.good.mean()))


def test_a_band_with_a_few_of_one_outcome_is_joined_to_the_next():
    scores = np.arange(2000) / 2000
    outcomes = (np.random.default_rng(0).random(2000) < scores**3).astype(int)
    bands = np.searchsorted(band_cuts(scores, outcomes), scores, "right")
    cells = pd.crosstab(bands, outcomes).to_numpy()

    assert 5 < len(cells) < 10 and not ((cells > 0) & (cells < 10)).any()


def test_each_tier_has_its_own_people(tuned, people):
    chances = people.chance.to_numpy()
    margins = chances - 0.5
    passes = margins >= np.array([[0.25], [0]])
    scores = scores_of(margins, chances, (0.25,))
    outcome = changed(tuned, findings={"model": replace(tuned.model, tiers=(0.25,))})
    outcome = with_held_out(outcome, passes, scores=scores, decisions=passes[-1])
    text = text_of(report_of(outcome), "validation")

    for name, inside in [
        ("Tier 1", passes[0]),
        ("Tier 2", passes[1] & ~passes[0]),
        ("Decided 'bad'", ~passes[1]),
    ]:
        assert f"{name} {inside.sum():,} {people.good[inside].mean():.1%}" in text


def test_calibration_agrees_with_scikit_learn_and_knows_its_own_noise():
    rng, groups = np.random.default_rng(0), everyone(3000)
    chances = rng.beta(1, 2, 3000)
    draws = [Calibration.of(chances, 1 * (rng.random(3000) < chances), groups) for _ in range(100)]
    outcomes = 1 * (rng.random(3000) < chances**2)
    observed, predicted = calibration_curve(outcomes, chances, n_bins=10, strategy="quantile")

    assert np.mean([draw.error for draw in draws]) == pytest.approx(draws[0].noise, rel=0.08)
    assert Calibration.of(chances, outcomes, groups).error == pytest.approx(
        abs(observed - predicted).mean()
    )


def test_calibration_follows_the_weights_and_not_the_files_order():
    outcomes = 1 * (np.arange(4000) < 2000)
    groups = everyone(4000, weights=np.where(outcomes, 1.0, 9.0))

    assert Calibration.of(np.full(4000, 0.1), outcomes, groups).error < 0.02


def test_each_limited_and_protected_group_has_its_calibration(tuned, people):
    found = {each.name: each for each in validation_of(tuned).calibrated}

    assert len(found) == 5
    for column in ("sex", "origin"):
        for name, group in people.groupby(column):
            each = found[f"{column}: {name}"]
            assert each[1:4] == pytest.approx((len(group), group.chance.mean(), group.good.mean()))


def test_the_calibration_picture_is_scikit_learns_curve(tuned):
    outcome = decided(tuned, *[(400, 500, 100, 500)] * 2)
    labels = outcome.findings.held_out.rows.labels
    chances = 0.1 + 0.15 * labels + 0.6 * np.random.default_rng(0).random(2000) ** 0.5
    chances = np.where(np.arange(2000) % 3, chances, np.random.default_rng(1).random(2000))
    observed, expected = calibration_curve(labels, chances, n_bins=10, strategy="quantile")

    curve = validation_of(with_held_out(outcome, probabilities=chances)).calibrated[0].curve

    assert np.array(curve) == pytest.approx(np.column_stack([expected, observed]))


def test_swaps_are_counted_with_what_is_known_of_their_outcomes(tuned, people):
    old = (people.income > 40_000).to_numpy()
    outcomes = np.where(old, people.good, NO_OUTCOME)
    rows = replace(tuned.findings.held_out.rows, incumbent=1 * old, outcomes=outcomes)
    swapped_in, swapped_out, *_ = validation_of(with_held_out(tuned, rows=rows)).swaps
    gained, lost = people[people.given & ~old], people[~people.given & old]

    assert swapped_in.outcomes == pytest.approx((len(gained), 0, np.nan), nan_ok=True)
    assert swapped_out.outcomes == pytest.approx((len(lost), 1, lost.good.mean()))


def test_a_cards_bins_have_their_rows_and_outcomes(tuned, people):
    bins = Bins((Binning(0, (30_000.0, 45_000.0), missing=1),))
    card = Points(bins, np.array([[0, 20, 50]]), np.array([580]), 600)
    is_known = np.arange(len(people)) % 4 > 0
    rows = replace(
        tuned.findings.held_out.rows, outcomes=np.where(is_known, people.good, NO_OUTCOME)
    )
    outcome = changed(tuned, findings={"model": replace(tuned.model, rule=card)})
    by_bin = people.assign(known=is_known, good=people.good.where(is_known).astype(float)).groupby(
        pd.cut(people.income, [-np.inf, 30_000, 45_000, np.inf], right=False), observed=True
    )
    counted = np.column_stack([by_bin.size(), by_bin.known.mean(), by_bin.good.mean()])

    found = card_figures(with_held_out(outcome, rows=rows).findings)

    assert np.array([line.outcomes for line in found]) == pytest.approx(counted)


def test_a_small_cell_is_withheld_with_another_that_would_give_it_back():
    parts = np.repeat([0, 1, 2, 3], [200, 100, 300, 400])
    outcomes = np.where(parts == 0, np.arange(1000) < 3, np.arange(1000) % 2)
    found = outcomes_by(parts, 4, outcomes, everyone(1000))

    assert [line.rows for line in found] == [200, 100, 300, 400]
    assert [line.favourable for line in found] == pytest.approx(
        [np.nan, np.nan, 0.5, 0.5], nan_ok=True
    )


def test_many_rows_of_a_few_people_are_withheld():
    parts, rows = np.repeat([0, 1, 2], 100), np.arange(300)
    groups = everyone(300, units=np.where(parts == 0, rows % 4, rows))
    few = outcomes_by(parts, 3, rows % 2, groups)[0]

    assert few.rows is None and np.isnan(few.favourable)


def test_no_table_adds_up_to_a_total_that_would_give_away_three_people_with_no_group(tuned):
    groups = tuned.findings.held_out.rows.groups
    codes = np.where(np.arange(len(groups))[:, None] < 3, -1, groups.codes)
    validation = validation_of(regrouped(tuned, replace(groups, codes=codes)))
    rates = [band.outcomes.favourable for band in validation.ranked[0].bands]

    assert np.isnan(rates).sum() == 1 < len(rates) and validation.tiers == []
    assert np.isnan([each.observed for each in validation.calibrated]).all()
    assert np.isfinite(validation.ranked[0].ranking.auc)


def test_the_largest_loss_by_any_column_is_on_the_first_page(tuned, people):
    job = people.job.mode()[0]
    is_hit = ((people.job == job) & (np.arange(len(people)) % 2 == 0)).to_numpy()
    before = people.given.to_numpy()
    outcome = with_held_out(tuned, decisions=before & ~is_hit, unconstrained_decisions=before)
    changes = Changes(outcome.findings, RunFigures(outcome.findings), outcome.dataset)
    inside = people.assign(now=before & ~is_hit)[people.job == job]
    deserving = inside[inside.good]

    assert changes.changed == pytest.approx((before & is_hit).mean()) and changes.gains == []
    assert changes.losses[0][:3] == ("job", job, len(inside))
    assert changes.losses[0].true_positive == pytest.approx(
        (deserving.given.mean(), deserving.now.mean())
    )
    for text in both(changed(outcome, settings={"verbose": True})):
        assert f"costs most where job is {job}: {inside.now.mean():.1%} are decided" in text
        assert f"against {inside.given.mean():.1%} with no limit" in text


def test_each_columns_effect_is_told_before_the_adjustment_and_after(tuned):
    rows = [
        Row(None, "", "everyone starts with", 590, 590),
        *(Row(None, "income", *each) for each in [("low", -20, -20), ("high", 25, 25)]),
        *(Row(None, "job", *each) for each in [("care", -2, -11), ("trade", 3, 8), ("x", 0, 0)]),
    ]
    outcome = changed(tuned, findings={"adjustment": PointsTable(rows, (600,), None)})
    text = text_of(report_of(outcome), "changes")

    assert "Before After job 19 5 income 45 45" in text
    assert f"Points job: care +9 job: trade {wording.MINUS}5 This model" in text


def test_export_has_each_bins_people_and_its_points_before_the_adjustment(store):
    frame = loans(3000)
    frame.loc[:2, "income"] = np.nan
    settings = {"target": "repaid", "favourable": "good", "sensitive": "sex", "jobs": 1}
    search = {"learners": "scorecard", "methods": "plugin", "trials": 1, "free": "job"}
    limit = "demographic_parity_difference<=0.25"
    outcome = fairops.tune(frame, name="loans", limit=limit, **settings, **search)
    assert run("export", "loans/1", "--allow-uncertified", "--out", "card.csv").status == 0
    table = pd.read_csv("card.csv").query("kind == 'bin'")
    text = text_of(outcome.report.read_text(), "decides")

    assert (table.points != table.plain_points).any()
    for line in table[table.column == "income"].itertuples():
        ends = [float(end.replace(",", "")) for end in re.findall(r"\d[\d,]*", line.bin)]
        low, high = (0, *ends) if line.bin.startswith("under") else (*ends, np.inf)[:2]
        is_blank = frame.income.isna() & ("missing" in line.bin)
        inside = frame[frame.income.between(low, high, inclusive="left") | is_blank]
        assert line.rows == len(inside)
        if pd.notna(line.favourable_rate):
            assert line.favourable_rate == pytest.approx((inside.repaid == "good").mean())
            points = " ".join(wording.signed(n, 0) for n in (line.plain_points, line.points))
            assert f"{len(inside):,} {line.favourable_rate:.1%} {points}" in text
    assert table[table.column == "income"].favourable_rate.count() > 2
