"""Checks of one version, month after month."""

import numpy as np
import pytest

from fairops.evidence.assessment import Assessment
from fairops.evidence.certificate import Certificate, Scope
from fairops.evidence.sequential import Retest, confidence_of_check
from fairops.fairness.counts import Counts, count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit
from fairops.fairness.objective import Objective
from fairops.fairness.rates import NO_OUTCOME

PARITY = Limit.parse("demographic_parity_difference<=0.05")
OPPORTUNITY = Limit.parse("equal_opportunity_difference<=0.1")
YEARS = 400


def counts_of(favoured, sizes):
    table = np.zeros((2, 2, 2), int)
    table[:, 0, 1], table[:, 0, 0] = favoured, sizes - favoured
    return Counts.of(table.sum(axis=0), (table,))


def tuned(*limits):
    counts = counts_of(np.array([400, 420]), np.array([1000, 1000]))
    names = ("sex",), (("f", "m"),)
    evidence = Assessment(limits, counts, 0.95).evidence
    scope = Scope(0.95, Objective(), *names, 0, 1, "")
    return Certificate.issue(scope, "inconclusive", evidence, counts, counts)


def months(gap, rng, cumulative=False):
    sizes = np.full((12, 2), 2000)
    favoured = rng.binomial(sizes, [0.4, 0.4 + gap])
    if cumulative:
        favoured, sizes = favoured.cumsum(axis=0), sizes.cumsum(axis=0)
    return [counts_of(*month) for month in zip(favoured, sizes, strict=True)]


def verdicts(year):
    return {Retest(tuned(PARITY), k, counts).verdict for k, counts in enumerate(year, 1)}


@pytest.mark.parametrize("cumulative", [False, True], ids=["each month alone", "year to date"])
def test_twelve_checks_of_a_model_on_its_limit_keep_one_error(cumulative):
    rng = np.random.default_rng(0)
    years = [months(0.05, rng, cumulative) for _ in range(YEARS)]
    found = [verdicts(year) for year in years]
    assert sum("certified" in year for year in found) <= 0.05 * YEARS
    assert sum("violated" in year for year in found) <= 0.05 * YEARS
    unspent = (
        any(Assessment([PARITY], counts, 0.95).verdict == "certified" for counts in year)
        for year in years[:100]
    )
    assert sum(unspent) > 10


def test_twelve_checks_still_find_what_is_there():
    rng = np.random.default_rng(0)
    assert all("certified" in verdicts(months(0.02, rng, cumulative=True)) for _ in range(10))
    assert all("violated" in verdicts(months(0.11, rng)) for _ in range(10))


def test_the_errors_of_all_checks_sum_to_the_stated_one():
    spent = sum(1 - confidence_of_check(k, 0.9) for k in range(1, 10_000))
    assert 0.0999 < spent < 0.1


def retest(limits, known, favoured=0.4, worst_case=True):
    rng = np.random.default_rng(0)
    decisions = rng.random(20_000) < favoured
    labels = decisions ^ (rng.random(20_000) < 0.2)
    groups = Groups(
        rng.integers(2, size=(20_000, 1)), ("sex",), (("f", "m"),), worst_case=worst_case
    )
    outcomes = np.where(known(decisions, rng), labels, NO_OUTCOME)
    return Retest(tuned(*limits), 1, count(outcomes, decisions, groups))


def test_parity_needs_no_labels_and_other_limits_do():
    def none(decisions, _):
        return np.zeros_like(decisions)

    assert retest([PARITY], none).verdict == "certified"
    assert np.isnan(retest([PARITY], none).objective_value)
    both = retest([PARITY, OPPORTUNITY], none)
    assert both.verdict == "inconclusive"
    assert "needs outcomes" in both.in_words()


def test_outcomes_of_only_the_favoured_certify_no_limit_that_needs_them():
    """Among them every true positive rate is 1, whatever the model."""
    booked = retest([OPPORTUNITY], lambda decisions, _: decisions)
    assert booked.verdict == "inconclusive"
    assert "--unlabelled ignore" in booked.in_words()


def test_a_few_blanks_cost_little_and_many_must_be_ignored_by_name():
    def by_lot(share, **options):
        return retest([OPPORTUNITY], lambda d, rng: rng.random(len(d)) < share, **options)

    assert (by_lot(0.99).verdict, by_lot(0.5).verdict) == ("certified", "inconclusive")
    ignored = by_lot(0.5, worst_case=False)
    assert ignored.verdict == "certified"
    assert "but not on those like" in ignored.in_words()
    assert ignored.objective_value == pytest.approx(0.8, abs=0.01)


def test_outcomes_that_are_missing_for_one_groups_refusals_certify_nothing():
    """The true gap is 0.25, and that of the rows with an outcome is 0."""
    table = np.array([[[4000, 500], [1000, 3000], [0, 0]], [[3000, 500], [1000, 3000], [3000, 0]]])
    found = Retest(tuned(OPPORTUNITY), 1, Counts.of(table.sum(axis=0), (table,)))

    assert (found.evidence[0].estimate, found.verdict) == (0, "inconclusive")
    assert found.evidence[0].bound > 0.25


def test_rows_that_are_not_said_to_be_new_speak_only_of_themselves():
    def checked(gap):
        counts = counts_of(np.array([4000, 4000 + gap]), np.array([10_000, 10_000]))
        return Retest(tuned(PARITY), 1, counts, are_new=False)

    assert "on these people." in checked(0).in_words() and "new" not in checked(0).in_words()
    assert checked(2000).verdict == "violated"
    assert checked(550).in_words().startswith("These rows are past the limit")


@pytest.mark.parametrize("favoured", [0.01, 1])
def test_one_answer_for_nearly_everyone_is_not_certified(favoured):
    found = retest([PARITY], lambda decisions, _: np.ones_like(decisions), favoured)
    assert found.evidence[0].shown
    assert found.verdict == "inconclusive"
    assert "against 41% when it was tuned" in found.in_words()
