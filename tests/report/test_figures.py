"""Rounding, how a model decides, and the front as a table and a figure."""

import re
from dataclasses import replace

import numpy as np
import pytest

from fairops.fairness.limits import Limit
from fairops.learners.points import in_points
from fairops.learners.scorecard import choose_bins
from fairops.methods.sample import Features
from fairops.model.card import Binning, Bins, Card
from fairops.model.design import Design
from fairops.model.points_table import points_table
from fairops.model.rules import Blend, Inputs, Threshold
from fairops.model.scorers import Network
from fairops.output.palette import METHOD_COLOURS
from fairops.report import wording
from fairops.report.axis import Axis
from fairops.report.front import front_figure, front_table
from fairops.report.mechanism import coefficients, find_drivers

from .reading import changed, report_of, summary_of, text_of


@pytest.mark.parametrize(
    ("value", "text"), [(0.8, "0.800"), (0.7998, "0.7998"), (0.80000004, "0.80000004")]
)
def test_rounding_never_carries_a_figure_onto_its_limit(value, text):
    assert wording.decimal(value, 0.8) == text


def test_a_figure_has_the_unit_of_its_limits_sentence():
    difference, ratio = Limit("precision_difference", 0.05), Limit("precision_ratio", 0.8)

    assert [wording.amount(0.0456, difference), wording.amount(0.7998, ratio)] == [
        "4.6 points",
        "79.98%",
    ]


@pytest.mark.parametrize("largest", [0, 0.003, 0.049, 0.26, 0.71, 1])
def test_an_axis_holds_its_values_under_distinct_labels(largest):
    axis = Axis.from_zero([largest, np.nan])

    assert axis.holds(largest)
    assert len({axis.label(tick) for tick in axis.ticks}) == len(axis.ticks) >= 3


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


def test_directions_are_told_with_their_source(tuned):
    model = replace(tuned.model, directions=(("income", "increasing"), ("debts", "decreasing")))
    settings = {"decreasing": ("debts",), "verbose": True}
    outcome = changed(tuned, findings={"model": model}, settings=settings)

    assert "income increasing (inferred), debts decreasing (declared)" in summary_of(outcome)
    assert "only ever hurts: debts (declared)." in text_of(report_of(outcome), "decides")


def test_a_linear_models_terms_include_its_adjustment(tuned):
    encoder = tuned.model.encoder
    design = Design.fit(encoder.encode(tuned.dataset.development.typed), encoder.levels)
    linear = Threshold(Network(design, (np.ones((design.width, 1)),), (np.zeros(1),)))
    card = Threshold(Card(Bins((Binning(0, (30_000.0,), 0),)), np.array([0.0, 2.0]), 3.0))
    alone, adjusted = (
        coefficients(replace(tuned.model, rule=rule))
        for rule in (linear, Blend((linear, card), (1.0, 0.5)))
    )
    assert adjusted[0].coefficient == pytest.approx(alone[0].coefficient + 1.5)
    assert adjusted[1:-2] == alone[1:] and adjusted[-1].column == "income, in the adjustment"
    assert [term.coefficient for term in adjusted[-2:]] == [0, 1]


def test_a_linear_models_coefficients_add_up_to_its_margin(tuned):
    rows, rng, encoder = tuned.dataset.development, np.random.default_rng(0), tuned.model.encoder
    matrix = encoder.encode(rows.typed)

    def member(part):
        design = Design.fit(matrix[part], encoder.levels)
        weights, bias = rng.normal(size=(design.width, 1)), rng.normal(size=1)
        return Threshold(Network(design, (weights,), (bias,)), 0.3)

    rule = Blend((member(slice(900)), member(slice(900, None))), (0.7, 0.5), -0.2)
    first, *terms = coefficients(replace(tuned.model, rule=rule))
    total = np.full(len(rows), first.coefficient)
    named = [term.bin.removeprefix("is ") for term in terms if term.column == "job"]
    for column, when, coefficient in terms:
        values = np.asarray(rows.typed[column])
        if when == "for each unit":
            total += coefficient * np.nan_to_num(values)
        elif when == "missing":
            total += coefficient * np.isnan(values)
        elif when == "any other":
            total += coefficient * ~np.isin(values, named)
        else:
            total += coefficient * (values == when.removeprefix("is "))

    assert total == pytest.approx(rule.margin(Inputs(matrix, rows.groups.codes)))


def test_a_scorecards_report_has_its_points(tuned):
    encoder, rows = tuned.model.encoder, tuned.dataset.development
    features = Features(encoder.encode(rows.typed), encoder.levels, encoder=encoder)
    bins = choose_bins(features, rows.labels, None)
    rule, _ = in_points(Threshold(Card(bins, np.linspace(-1, 1, bins.size), 0.2)))
    model = replace(tuned.model, rule=rule)
    text = text_of(report_of(changed(tuned, findings={"model": model})), "decides")
    first, *others = points_table(model).rows

    assert f"Start with {first.points}," in text and "600 or more is decided 'good'" in text
    assert others
    for row in others:
        points = re.escape(wording.signed(row.points, 0))
        assert re.search(rf"{re.escape(row.bin)} \S+ \S+ {points} ", text)


def test_only_a_column_that_the_model_uses_drives_it(tuned):
    class ByIncome:
        reads_group = False

        def margin(self, inputs):
            return inputs.matrix[:, 0] - np.median(inputs.matrix[:, 0])

    first, *others = find_drivers(replace(tuned.model, rule=ByIncome()), tuned.dataset.development)

    assert (first.column, first.changed) == ("income", pytest.approx(0.5, abs=0.04))
    assert {driver.changed for driver in others} == {0}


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


def test_the_fronts_figure_colours_methods_and_stars_the_chosen_model(tuned):
    lines = {line.get_label(): line for line in front_figure(tuned.findings).axes[0].lines}
    chosen = tuned.findings.chosen

    assert lines["plugin"].get_color() == METHOD_COLOURS["plugin"]
    assert lines["chosen"].get_xydata()[0] == pytest.approx([chosen.gap, 1 - chosen.loss])
    assert lines["limit"].get_xdata()[0] == 0.15
    assert len(lines["certified"].get_xdata()) == len(tuned.findings.certified)
