"""A figure that unknown outcomes leave open is a range, over every way of filling them in."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn import metrics

from fairops.evidence.certificate import Certificate, Scope
from fairops.evidence.figures import Figures, Range
from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import Counts
from fairops.fairness.limits import Limit
from fairops.fairness.objective import Objective
from fairops.fairness.rates import BAD, FALSE_POSITIVE, PRECISION, SELECTION, TRUE_POSITIVE
from fairops.report.wording import cell

KNOWN = [[30, 12], [15, 60]]  # by [outcome, decision]


def figures_of(*blanks):
    """A group for each pair of numbers: its rows with no outcome, refused and favoured."""
    table = np.array([[*KNOWN, each] for each in blanks])
    return Figures(Counts.of(table.sum(axis=0), [table]))


def fillings(refused, favoured):
    """The outcomes and decisions of `KNOWN` and these blanks, for each way of filling them in."""
    for good_refused, good_favoured in product(range(refused + 1), range(favoured + 1)):
        added = [[refused - good_refused, favoured - good_favoured], [good_refused, good_favoured]]
        sizes = np.add(KNOWN, added).ravel()
        yield np.repeat([0, 0, 1, 1], sizes), np.repeat([0, 1, 0, 1], sizes)


@pytest.mark.parametrize(
    ("figure", "oracle"),
    [
        (PRECISION, metrics.precision_score),
        (TRUE_POSITIVE, metrics.recall_score),
        (FALSE_POSITIVE, lambda y, d: d[y == 0].mean()),
        (BAD, lambda y, d: 1 - y[d == 1].mean()),
        (Objective("accuracy"), metrics.accuracy_score),
        (Objective("balanced_accuracy"), metrics.balanced_accuracy_score),
        (Objective("expected_cost", 3), lambda y, d: np.mean(3 * (d > y) + (d < y))),
    ],
)
def test_a_range_is_the_least_and_the_most_over_every_filling(figure, oracle):
    figures, values = figures_of([7, 4]), [oracle(*each) for each in fillings(7, 4)]
    is_objective = isinstance(figure, Objective)
    found = figures.value_range(figure) if is_objective else figures.ranges(figure)[0]
    assert (found.low, found.high) == pytest.approx((min(values), max(values)))


def test_what_no_unknown_outcome_can_move_is_a_fact():
    incumbent = figures_of([40, 0])
    assert cell(incumbent.ranges(BAD)[0]) == "16.7%"
    assert not incumbent.ranges(SELECTION)[0].is_open
    assert cell(incumbent.ranges(TRUE_POSITIVE)[0]) == "52.2% to 80.0%"


def test_no_range_tells_the_decisions_of_a_few_people_with_no_outcome():
    figures = figures_of([2, 1], [20, 10], [40, 30])
    few, complement, shown = figures.ranges(PRECISION, 0)
    assert few.to_json() is None
    assert cell(few) == "83.3%"
    # With everyone's range and the others', this one would give the few back.
    assert math.isnan(complement.known)
    assert shown == pytest.approx(Range(60 / 72, 60 / 102, 90 / 102))
    assert figures.ranges(PRECISION)[0].is_open


def test_a_withheld_rate_has_no_range():
    table = np.array([[[30, 12], [15, 60], [20, 20]], [[3, 2], [15, 60], [20, 20]]])
    figures = Figures(Counts.of(table.sum(axis=0), [table]))
    stored = figures.ranges_to_json(Objective(), ["sex"], [["F", "M"]])
    assert stored["groups"]["sex"]["M"]["false_positive_rate"] is None
    assert stored["unlabelled_approvals"] == pytest.approx(40 / 174)


@pytest.mark.parametrize(("blanks", "shown"), [(3, "76.9%"), (300, "\N{EN DASH}")])
def test_a_certificate_s_known_outcomes_stand_for_a_withheld_range_only_if_few_lack_one(
    blanks, shown
):
    counts = figures_of([blanks, 0], [0, 0]).counts
    scope = Scope(0.95, Objective(), ("sex",), (("F", "M"),), counts.rows, 1, "hash")
    evidence = bound_limits([Limit("demographic_parity_difference", 0.1)], counts, 0.95)
    issued = Certificate.issue(scope, "inconclusive", evidence, counts, counts)
    ranges = {"objective": None, "overall": {PRECISION.name: None}}
    certificate = replace(issued, ranges=ranges, unlabelled_rows=blanks)
    assert cell(certificate.objective_range) == shown
    assert math.isnan(certificate.range(PRECISION).known) == (blanks == 300)
    assert certificate.range(SELECTION).known == issued.rate(SELECTION)
