"""No rate of under ten people can be worked out from those that are published."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairops.evidence.disclosure import publishable
from fairops.fairness.constraints import Event
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit

from .reading import regrouped, report_of, summary_of, text_of


def grouped(*columns, rows=0):
    codes = np.column_stack(columns) if columns else np.empty((rows, 0), int)
    names = tuple(tuple(map(str, range(column.max() + 1))) for column in columns)
    return Groups(codes, ("g",) * len(columns), names)


def shown(*groups, first=(None,)):
    """Each group as (favourable people, others). Gives the conditions shown for each."""
    labels = np.concatenate([np.repeat([True, False], group) for group in groups])
    codes = np.repeat(np.arange(len(groups)), np.sum(groups, axis=1))
    allowed = publishable(labels, grouped(codes), grouped(rows=len(labels)), first)
    return [{e.condition for e in allowed if e.group == group} for group in range(len(groups))]


def test_only_as_much_is_withheld_as_it_takes():
    everything = {None, 1, 0}

    assert shown((50, 50), (10, 10)) == [everything, everything]
    assert shown((90, 90), (50, 50), (4, 40)) == [everything, {None}, {None}]
    assert shown((90, 90), (50, 50), (4, 40), (7, 40)) == [everything, everything, {None}, {None}]
    assert shown((50, 50), (40, 4), first=(1,)) == [{1}, {1}]


@given(st.integers(0, 10_000))
def test_no_sum_of_published_rates_gives_a_small_one(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(200) < rng.uniform(0.1, 0.5)
    fine = rng.choice(np.arange(-1, 6), 200, p=rng.dirichlet(np.ones(7)))
    fine[0] = 5
    columns = [fine, fine // 2, rng.integers(2, size=200)]  # the second is nested on the first
    allowed = publishable(labels, grouped(columns[0]), grouped(*columns[1:]), (None,))

    def cell(event):
        among = True if event.condition is None else labels == event.condition
        return (columns[event.grouping] == event.group) & among

    public = [labels, ~labels]
    known = [*public, *map(cell, allowed)]

    def follows(secret, cells):
        return np.linalg.matrix_rank(1.0 * np.array([*cells, secret])) == np.linalg.matrix_rank(
            1.0 * np.array(cells)
        )

    assert allowed and all(cell(event).sum() >= 10 for event in allowed)
    for grouping, column in enumerate(columns):
        for condition in (None, 1, 0):
            cells = [cell(Event(grouping, g, condition)) for g in range(column.max() + 1)]
            small = [each for each in cells if each.sum() < 10]
            for secret in [*small, np.sum(small, axis=0) + np.zeros(200)]:
                if secret.sum() < 10 and not follows(secret, public):
                    assert not follows(secret, known)


@pytest.fixture
def four_favourable(tuned):
    """Of the second group, only four people with the favourable label are tested."""
    rows = tuned.findings.held_out.rows
    cell = (rows.groups.codes[:, 0] == 1) & rows.labels
    return rows.groups, ~cell | (np.cumsum(cell) <= 4)


def test_the_report_withholds_the_rates_and_gaps_that_would_give_a_small_one_away(
    tuned, four_favourable
):
    text = text_of(report_of(regrouped(tuned, *four_favourable)), "groups")
    selection, errors, gaps = re.split("True positive rate|Every measure of the gap", text)

    assert "Female & Black" in selection
    assert "%" not in errors and "by subtraction" in errors
    assert gaps.count("withheld") == 4 and len(re.findall(r"\d\.\d{3}", gaps)) == 4


def test_a_group_withheld_for_a_tiny_ones_sake_is_shown_together_with_it(tuned):
    held = tuned.findings.held_out
    codes = (np.arange(len(held.rows)) >= 600).astype(int)
    codes[0] = 2
    groups = Groups(codes[:, None], ("race",), (("Asian", "White", "Sami"),))
    text = text_of(report_of(regrouped(tuned, groups)), "groups")

    assert re.search(rf"else, including Asian 600 \S+ \S+ {held.decisions[:600].mean():.1%}", text)
    assert "Sami" not in text and "Asian 599" not in text


def test_a_limited_measure_of_a_few_people_is_printed_nowhere(tuned, four_favourable):
    limits = (Limit("equal_opportunity_difference", 0.15),)
    outcome = regrouped(tuned, *four_favourable, limits=limits, verdict="inconclusive")
    (evidence,) = outcome.findings.certificate.evidence
    page = report_of(outcome)

    assert "The figures are withheld" in text_of(page, "summary")
    assert 'class="plot"' not in page and 'class="gauge"' not in page
    for text in (text_of(page, "summary"), text_of(page, "trade-off"), summary_of(outcome)):
        assert f"{evidence.bound:.3f}" not in text and f"{evidence.estimate:.3f}" not in text
