"""Rounding, AUC and calibration, directions, and the front as a table and a figure."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from sklearn.calibration import calibration_curve

from fairops.output.palette import METHOD_COLOURS
from fairops.report import wording
from fairops.report.directions import Directed, profiles
from fairops.report.front_figure import front_figure
from fairops.report.front_table import front_table
from fairops.report.scores import calibration

from .reading import changed, counts, cross_fitted, rendered, report_of, summary_of, text_of


@pytest.mark.parametrize(
    ("value", "text"), [(0.8, "0.800"), (0.7998, "0.7998"), (0.80000004, "0.80000004")]
)
def test_rounding_never_carries_a_figure_onto_its_limit(value, text):
    assert wording.decimal(value, 0.8) == text


def test_a_gap_is_the_difference_of_the_rates_as_printed(tuned):
    before = counts((7000, 10_000, 0, 10_000), (7000, 10_000, 0, 10_000))
    after = counts((7846, 10_000, 0, 10_000), (7244, 10_000, 0, 10_000))
    text = text_of(rendered(tuned, unconstrained=before, counts=after))

    assert "78.5%" in text and "72.4%" in text and "differs by 6.1 points" in text


@pytest.mark.parametrize(
    ("grouping", "name", "said"),
    [
        ("sex", "2", "sex = 2"),
        ("veteran", "Yes", "veteran = Yes"),
        ("sex & race", "1 & Asian", "sex = 1 & Asian"),
        ("race", "Asian & White", "Asian & White"),
    ],
)
def test_a_coded_group_is_named_with_its_column(grouping, name, said):
    assert wording.group_name(grouping, name) == said


def test_calibration_agrees_with_scikit_learn_and_knows_its_own_noise():
    rng = np.random.default_rng(0)
    chances = rng.beta(1, 2, 3000)
    draws = [calibration(rng.random(3000) < chances, chances, None) for _ in range(100)]
    labels = rng.random(3000) < chances**2
    observed, predicted = calibration_curve(labels, chances, n_bins=10, strategy="quantile")

    assert np.mean([each.error for each in draws]) == pytest.approx(draws[0].noise, rel=0.08)
    assert calibration(labels, chances, None).error == pytest.approx(
        np.abs(observed - predicted).mean()
    )


def test_calibration_follows_the_weights_and_not_the_files_order():
    labels = np.arange(4000) < 2000
    found = calibration(labels, np.full(4000, 0.1), np.where(labels, 1.0, 9.0))

    assert found.error < 0.02


def test_auc_and_calibration_stand_beside_the_baselines(tuned):
    held = tuned.findings.held_out
    labels = held.rows.labels
    held = replace(
        held, probabilities=held.scores, unconstrained_probabilities=np.where(labels, 0.9, 0.1)
    )
    outcome = changed(tuned, findings={"held_out": held})
    wins = mannwhitneyu(held.scores[labels], held.scores[~labels]).statistic
    auc = wins / labels.sum() / (~labels).sum()
    text = text_of(report_of(outcome), "score")

    assert f"This model's score {auc:.3f}" in text and "baseline's probability 1.000 0.0" in text
    assert "covers the decision only" in text
    assert f"AUC of the score {auc:.3f} 1.000" in summary_of(outcome)


def test_directions_are_told_with_their_source(tuned):
    model = replace(tuned.model, directions=(("income", "increasing"), ("debts", "decreasing")))
    outcome = changed(tuned, findings={"model": model}, settings={"decreasing": ("debts",)})
    page, both = report_of(outcome), "income increasing (inferred), debts decreasing (declared)"
    held = tuned.findings.held_out
    band = (held.rows.typed["income"] >= 40_000) & (held.rows.typed["income"] < 45_000)

    assert both in text_of(page, "card") and both in summary_of(outcome)
    assert "debts never raises the score declared" in text_of(page, "decides")
    assert f"40,000 to 45,000 {held.decisions[band].mean():.0%}" in text_of(page, "decides")


@pytest.mark.parametrize(
    ("others", "titles"),
    [([987654.32] * 5, []), ([1] * 200, ["under 1", "1 or more"]), ([np.nan] * 200, [])],
)
def test_a_band_of_a_column_holds_many_people_between_round_numbers(tuned, others, titles):
    held = tuned.findings.held_out
    values = np.concatenate([np.zeros(len(held.rows) - len(others)), others])
    held = replace(held, rows=replace(held.rows, typed={"x": values}))
    found = profiles([Directed("x", "increasing", True)], ["x"], held)

    assert [band.title for profile in found for band in profile.bands] == titles


def test_the_fronts_table_marks_the_chosen_and_the_certified(tuned):
    findings, table = tuned.findings, front_table(tuned.findings)
    (chosen,) = table[table["chosen"]].to_dict("records")
    on_front = table[table["on_front"]]

    assert chosen["candidate"] == findings.chosen.title
    assert chosen["accuracy"] == pytest.approx(1 - findings.chosen.loss)
    assert chosen["bound/demographic_parity_difference"] == findings.certificate.evidence[0].bound
    assert set(table[table["certified"]]["candidate"]) == {
        rung.candidate.title for rung in findings.ladder if rung.passed
    }
    assert len(on_front) == len(findings.front) and on_front["accuracy"].is_monotonic_increasing
    assert front_table(cross_fitted(tuned).findings).query("chosen")["method"].item() == "average"


def test_the_fronts_figure_colours_methods_and_stars_the_chosen_model(tuned):
    lines = {line.get_label(): line for line in front_figure(tuned.findings).axes[0].lines}
    chosen = tuned.findings.chosen

    assert lines["plugin"].get_color() == METHOD_COLOURS["plugin"]
    assert lines["chosen"].get_xydata()[0] == pytest.approx([chosen.gap, 1 - chosen.loss])
    assert lines["limit"].get_xdata()[0] == 0.15
