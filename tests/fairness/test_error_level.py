"""With the true gap just past the limit, a sample must seldom show that the limit is kept."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from fairops.evidence.assessment import Assessment
from fairops.evidence.cross_fitted import CrossFitted
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit, measure
from fairops.fairness.rates import NO_OUTCOME

DRAWS = 300
PARITY, OPPORTUNITY = "demographic_parity_difference", "equal_opportunity_difference"


def people(rng, sizes, shared=False, against=False, spread=2.0):
    """Units of these sizes, each with a lean of its own. Group 1 is favoured more often."""
    units = np.repeat(np.arange(len(sizes)), sizes)
    group = rng.integers(2, size=len(units)) if shared else (np.arange(len(sizes)) % 2)[units]
    lean = rng.normal(0, spread, len(sizes))[units] * (2 * group - 1 if against else 1)
    # Large units are where the gap is, so a count of units would miss it.
    chance = expit(lean + group * np.where(sizes[units] > 10, 1.6, 0.6))
    favoured = rng.random(len(units)) < chance
    return favoured * 1, favoured, Groups(group[:, None], ("g",), (("a", "b"),), units=units)


def unequal(rng, scale):
    return people(rng, np.where(rng.random(600 * scale) < 0.05, 40, 2))


def few(rng, scale):
    return people(rng, np.full(16 * scale, 60), spread=1.0)


def shared(rng, scale):
    return people(rng, rng.integers(2, 30, 80 * scale), shared=True)


def against_each_other(rng, scale):
    return people(rng, np.full(60 * scale, 30), shared=True, against=True, spread=1.0)


def copies(rng, scale):
    outcomes, favoured, groups = people(rng, np.ones(400 * scale, int))
    rows = np.repeat(np.arange(len(groups)), rng.geometric(0.25, len(groups)))
    return outcomes[rows], favoured[rows], groups.take(rows)


def heavy_weights(rng, scale):
    outcomes, favoured, groups = people(rng, np.ones(1500 * scale, int))
    weights = rng.lognormal(0.5 * favoured * groups.codes[:, 0], 1.3)
    return outcomes, favoured, Groups(groups.codes, ("g",), groups.names, weights=weights)


@pytest.mark.parametrize("draw", [unequal, few, shared, against_each_other, copies, heavy_weights])
def test_the_error_level_holds_for_units_and_weights(draw):
    rng = np.random.default_rng(0)
    truth = measure(PARITY, count(*draw(rng, 500)))
    limit, shown, refuted, heedless = [Limit(PARITY, truth)], 0, 0, 0
    for _ in range(DRAWS):
        outcomes, favoured, groups = draw(rng, 1)
        (found,) = Assessment(limit, count(outcomes, favoured, groups), 0.95).evidence
        shown, refuted = shown + found.shown, refuted + found.refuted
        alone = Groups(groups.codes, groups.groupings, groups.names)
        heedless += Assessment(limit, count(outcomes, favoured, alone), 0.95).is_safe
    assert max(shown, refuted) <= binom.ppf(0.95, DRAWS, 0.05)
    # A lean that both groups share cancels in their gap, so there a heedless bound is right too.
    assert heedless > binom.ppf(0.95, DRAWS, 0.05) or draw is shared


def test_units_whose_rows_are_independent_cost_little_width():
    rng = np.random.default_rng(0)
    outcomes, favoured, groups = people(rng, np.full(2000, 5), spread=0)
    alone = Groups(groups.codes, groups.groupings, groups.names)
    widths = [
        found.bound - found.estimate
        for own in (groups, alone)
        for found in Assessment([Limit(PARITY, 0.1)], count(outcomes, favoured, own), 0.95).evidence
    ]
    assert widths[1] <= widths[0] < 1.1 * widths[1]


def test_the_counts_of_folds_add_up_to_those_of_all_rows():
    outcomes, favoured, groups = unequal(np.random.default_rng(0), 1)
    one, other = (
        count(outcomes[rows], favoured[rows], groups.take(rows))
        for rows in (groups.units % 3 == 0, groups.units % 3 > 0)
    )
    bounds = [
        Assessment([Limit(PARITY, 0.1)], counts, 0.95).evidence[0].bound
        for counts in (one + other, count(outcomes, favoured, groups))
    ]
    assert bounds[0] == pytest.approx(bounds[1])


def blanked(rng, rows, share, worst_case=True):
    """Some of one group's refusals have no outcome, which hides a part of its true gap of 0.15."""
    group, deserves = rng.integers(2, size=rows), rng.random(rows) < 0.5
    favoured = rng.random(rows) < np.where(deserves, 0.6 + 0.15 * group, 0.2)
    is_blank = (group == 0) & ~favoured & (rng.random(rows) < share)
    groups = Groups(group[:, None], ("g",), (("a", "b"),), worst_case=worst_case)
    return count(np.where(is_blank, NO_OUTCOME, deserves), favoured, groups)


@pytest.mark.parametrize("kind", [Assessment, CrossFitted])
@pytest.mark.parametrize("share", [0.02, 0.5])
def test_outcomes_that_are_missing_by_group_do_not_hide_a_gap(kind, share):
    rng, limit = np.random.default_rng(0), [Limit(OPPORTUNITY, 0.15)]
    verdicts = [kind(limit, blanked(rng, 3000, share), 0.95).verdict for _ in range(100)]
    assert max(map(verdicts.count, ("certified", "violated"))) <= binom.ppf(0.95, 100, 0.05)


def test_a_few_blanks_cost_little_and_ignoring_many_speaks_only_of_the_rest():
    rng, limit = np.random.default_rng(0), [Limit(OPPORTUNITY, 0.2)]
    assert Assessment(limit, blanked(rng, 20_000, 0.01), 0.95).verdict == "certified"
    assert Assessment(limit, blanked(rng, 20_000, 0.5), 0.95).verdict == "inconclusive"
    assert Assessment(limit, blanked(rng, 20_000, 0.5, False), 0.95).evidence[0].bound < 0.05
