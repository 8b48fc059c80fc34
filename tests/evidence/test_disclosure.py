"""Nothing under ten people can be read, or subtracted, from what the filter lets through."""

import math
from dataclasses import replace

import numpy as np
import pytest
from fairops.evidence.disclosure import (
    disclose,
    disclose_evidence,
    disclose_rates,
    is_exact,
    rests_on_few,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import Counts, count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit
from fairops.fairness.rates import SELECTION, TRUE_POSITIVE

PARITY = Limit("demographic_parity_difference", 0.15)
OPPORTUNITY = Limit("equal_opportunity_difference", 0.15)


def grouped(*columns, **more):
    names = tuple(tuple(map(str, range(column.max() + 1))) for column in columns)
    return Groups(np.column_stack(columns), ("g",) * len(columns), names, **more)


def ample(rows=900, seed=0):
    """Outcomes, decisions and two groups, with no cell anywhere near ten."""
    rng = np.random.default_rng(seed)
    return rng.integers(2, size=rows), rng.random(rows) < 0.5, rng.integers(2, size=rows)


def readings(counts):
    """Every number of rows in a table, and every one that sums and differences leave over."""
    cells = Counts.from_json(counts.to_json()).unweighted.cells
    found = [cells, np.diff(cells, axis=0)]
    found += [own[:, :1] - own[:, 1:].sum(axis=1, keepdims=True) for own in found]
    for own in list(found):
        sums = [own[:, :, counts.lines(at)].sum(axis=2) for at in range(len(counts.sizes))]
        found += [own[:, :, 0] - each for each in sums]
    return np.abs(np.concatenate([own.ravel() for own in found]))


@given(st.integers(0, 10_000))
@settings(max_examples=150, deadline=None, derandomize=True)
def test_no_reading_of_any_table_is_of_under_ten(seed):
    rng = np.random.default_rng(seed)
    rows, strata = int(rng.choice([60, 300, 3000])), int(rng.choice([0, 3]))

    def column(first, last):
        shares = rng.dirichlet(np.full(last - first + 1, 0.6))
        return np.append(rng.choice(np.arange(first, last + 1), rows - 1, p=shares), last)

    groups = grouped(column(-1, 3), column(-1, 1))
    if strata:
        groups = replace(groups, strata=column(-1, 2), stratum_names=("a", "b", "c"))
    if seed % 3 == 0:
        groups = replace(groups, weights=rng.lognormal(size=rows))
    if seed % 4 == 0:
        groups = replace(groups, units=rng.integers(rows // 2, size=rows))
    cuts = np.sort(rng.random(rng.integers(1, 4)))[:, None]
    counts = count(column(0, 2), rng.random(rows) < cuts, groups)

    shown = disclose(counts)
    found = readings(shown)
    assert not ((found > 0) & (found < 10)).any()
    assert shown.rows == rows and (shown.cells >= -1e-9).all()
    assert abs(shown.unweighted.overall - counts.unweighted.overall).max() < 40

    decisions = disclose(counts, by_outcome=False).unweighted
    found = readings(
        replace(decisions, cells=decisions.cells.sum(axis=3, keepdims=True) * [[0], [0], [1]])
    )
    assert not ((found > 0) & (found < 10)).any()


def test_a_table_with_no_small_cell_is_left_exact():
    outcomes, decisions, sex = ample()
    counts = count(outcomes, decisions, grouped(sex))
    (evidence,) = bound_limits([PARITY], counts, 0.95)

    assert disclose(counts) is counts and disclose_evidence(evidence, counts) == evidence


def test_a_small_outcome_cell_leaves_the_selection_rates_and_the_accuracy_exact():
    outcomes, decisions, sex = ample()
    outcomes[np.flatnonzero((sex == 1) & (outcomes == 1))[3:]] = 0
    counts = count(outcomes, decisions, grouped(sex))
    (evidence,) = bound_limits([PARITY], counts, 0.95)

    shown = disclose_rates(counts, SELECTION)
    assert SELECTION.of(shown.tables[0]).tolist() == [decisions[sex == g].mean() for g in (0, 1)]
    assert (shown.overall == counts.overall).all()
    assert disclose_evidence(evidence, counts) == evidence
    assert math.isnan(TRUE_POSITIVE.of(disclose_rates(counts, TRUE_POSITIVE).tables[0])[1])
    (evidence,) = bound_limits([OPPORTUNITY], counts, 0.95)
    assert math.isnan(disclose_evidence(evidence, counts).bound)


def test_the_mean_of_many_models_tables_does_not_find_a_row_of_unknown_group():
    outcomes, _, sex = ample()
    sex[0], rng = -1, np.random.default_rng(1)
    for _ in range(50):
        shown = disclose(count(outcomes, rng.random(900) < rng.uniform(0.3, 0.7), grouped(sex)))
        assert (shown.overall == shown.tables[0].sum(axis=0)).all()


def test_a_gap_does_not_tell_how_a_row_of_unknown_group_was_decided():
    """Given the groups' sizes and everyone's approvals, both decisions still fit the figures."""
    for seed in range(10):
        outcomes, decisions, sex = ample(300, seed)
        sex[0] = -1

        def stored(decisions, outcomes=outcomes, sex=sex):
            counts = count(outcomes, decisions, grouped(sex))
            return disclose_evidence(bound_limits([PARITY], counts, 0.95)[0], counts).estimate

        rivals = []
        for group in (0, 1):
            other = decisions.copy()
            swapped = np.flatnonzero((sex == group) & (decisions != decisions[0]))[0]
            other[[0, swapped]] = other[[swapped, 0]]
            rivals.append(stored(other))
        assert stored(decisions) in rivals


def test_two_groupings_that_differ_by_three_people_are_rounded():
    outcomes, decisions, first = ample()
    second = first.copy()
    second[np.flatnonzero(first == 0)[:3]] = 1
    counts = count(outcomes, decisions, grouped(first, second))

    assert not is_exact(counts)
    assert not (np.subtract(*disclose(counts).tables) % 10).all()


def test_forty_rows_of_one_person_are_one_person():
    outcomes, decisions, sex = ample()
    units = np.arange(900)
    sex[:40], outcomes[:40], decisions[:40], units[:40] = 2, 1, True, 0
    counts = count(outcomes, decisions, grouped(sex, units=units))

    assert is_exact(count(outcomes, decisions, grouped(sex)))
    assert rests_on_few(PARITY, counts) and not disclose(counts).tables[0][2].any()


@pytest.mark.parametrize("seed", range(20))
def test_rounding_keeps_a_bound_true_and_on_its_side_of_the_limit(seed):
    outcomes, decisions, sex = ample(400, seed)
    sex[0] = -1
    counts = count(outcomes, decisions, grouped(sex))
    for limit in (PARITY, Limit("demographic_parity_ratio", 0.77)):
        (exact,) = bound_limits([limit], counts, 0.95)
        shown = disclose_evidence(exact, counts)
        assert shown.shown == exact.shown and shown.estimate != exact.estimate
        assert 0 <= limit.gap(shown.bound) - limit.gap(exact.bound) < 0.06
