"""Paired bounds, against a population whose true changes are known."""

import json

import numpy as np
import pytest
from fairlearn import metrics as oracle
from scipy.stats import norm

from fairops.evidence.comparison import compare
from fairops.evidence.incumbent import IncumbentComparison
from fairops.evidence.paired import Paired, metric_change, objective_change
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.fairness.limits import Limit, measure
from fairops.fairness.objective import Objective
from fairops.selection.conclusion import MOST_CHOICES

PARITY = Limit.parse("demographic_parity_difference<=0.05")
RATIO = Limit.parse("demographic_parity_ratio>=0.8")
ODDS = Limit.parse("equalized_odds_difference<=0.1")
DRAWS = 300
MOST_MISSES = 23  # an error of 5% passes this in 2% of seeds, and one of 10% stays under it in 10%


def population(shares=((0.5, 0.5),), noise=0.4, mend=0.6, bias=0.5, cut=0.0, rows=60_000, **given):
    """The old rule favours later groups by `bias`. The new one takes back a share `mend` of it."""
    rng = np.random.default_rng(0)
    codes = np.column_stack([rng.choice(len(p), rows, p=p) for p in shares])
    lean = bias * (codes / [len(p) - 1 for p in shares] - 0.5).sum(axis=1)
    merit = rng.normal(size=rows) + lean
    names = tuple(tuple("abcdef"[: len(p)]) for p in shares)
    groups = Groups(codes, tuple("xyz"[: len(shares)]), names, **given)
    new = merit - mend * lean + noise * rng.normal(size=rows) > cut
    return Paired(merit > cut, new, merit + rng.normal(size=rows) > cut, groups)


def samples(people, size, weighted):
    rng = np.random.default_rng(1)
    # Oversampling those whom the old rule refused, and unevenly, biases any unweighted figure.
    odds = np.where(people.old, 1, 3) * rng.lognormal(0, 0.6, len(people.old))
    drawn = rng.choice(len(odds), (DRAWS, size), p=odds / odds.sum() if weighted else None)
    for rows in drawn:
        taken = people.take(rows)
        groups = taken.groups
        weights = 1 / odds[rows] if weighted else None
        groups = Groups(groups.codes, groups.groupings, groups.names, groups.references, weights)
        yield Paired(taken.old, taken.new, taken.outcomes, groups)


def misses(changes, truth):
    return sum(c.lower > truth for c in changes), sum(c.upper < truth for c in changes)


CASES = {
    "two groups": (PARITY, 1500, False, {}),
    "rules that nearly agree": (PARITY, 300, False, {"noise": 0.03, "mend": 0.1}),
    "no gap under either": (PARITY, 600, False, {"bias": 0}),
    "a small group, few favoured": (RATIO, 500, False, {"shares": [(0.1, 0.9)], "cut": 0.8}),
    "two groupings": (ODDS, 1500, False, {"shares": [(0.5, 0.5), (0.2, 0.2, 0.6)]}),
    "a reference": (RATIO, 800, False, {"shares": [(0.2, 0.3, 0.5)], "references": (2,)}),
    "the reference lowest": (PARITY, 800, False, {"references": (0,), "mend": 1.3}),
    "weights": (RATIO, 1000, True, {}),
}


@pytest.mark.parametrize(("limit", "size", "weighted", "shape"), CASES.values(), ids=CASES)
def test_bounds_on_the_gap_keep_their_error(limit, size, weighted, shape):
    people = population(**shape)
    old, new = (
        measure(limit.metric, count(people.outcomes, d, people.groups))
        for d in (people.old, people.new)
    )
    changes = [metric_change(rows, limit, 0.95) for rows in samples(people, size, weighted)]
    assert np.isfinite(changes).all(axis=1).mean() > 0.95
    assert max(misses(changes, new - old)) <= MOST_MISSES


@pytest.mark.parametrize(
    ("objective", "size", "weighted", "shape"),
    [
        (Objective(), 2000, False, {}),
        (Objective(), 200, False, {"noise": 0.03, "mend": 0.1}),
        (Objective("balanced_accuracy"), 600, False, {"cut": 1.6}),
        (Objective("expected_cost", 5), 1000, True, {}),
    ],
)
def test_bounds_on_the_objective_keep_their_error(objective, size, weighted, shape):
    people = population(**shape)
    old, new = (
        objective.value(count(people.outcomes, d, people.groups)) for d in (people.old, people.new)
    )
    changes = [objective_change(r, objective, 0.95) for r in samples(people, size, weighted)]
    assert np.isfinite(changes).all()
    assert max(misses(changes, new - old)) <= MOST_MISSES


def test_on_many_rows_the_bounds_are_the_textbook_paired_ones():
    rows = population()
    group = rows.groups.codes[:, 0]
    moved = rows.new.astype(float) - rows.old
    error = np.sqrt(sum(moved[group == g].var() / (group == g).sum() for g in (0, 1)))
    gap = metric_change(rows, PARITY, 0.95)
    assert gap.new == pytest.approx(
        oracle.demographic_parity_difference(rows.outcomes, rows.new, sensitive_features=group)
    )
    assert gap.upper - gap.estimate == pytest.approx(norm.ppf(0.975) * error, rel=0.02)

    better = (rows.new == rows.outcomes).astype(float) - (rows.old == rows.outcomes)
    reach = norm.ppf(0.95) * better.std() / np.sqrt(len(better))
    accuracy = objective_change(rows, Objective(), 0.95)
    assert accuracy.estimate == pytest.approx(better.mean())
    assert accuracy.estimate - accuracy.lower == pytest.approx(reach, rel=0.03)


def test_the_best_of_many_rules_on_the_same_rows_keeps_the_error():
    """Fifty equally good rules, each unlike the rest on a sixth of the rows, as a search gives."""
    rng = np.random.default_rng(0)

    def draw(rows, rules):
        merit = rng.normal(size=rows)
        ours = merit + 0.5 * rng.normal(size=rows) + 0.35 * rng.normal(size=(rules, rows)) > 0
        return merit + 0.6 * rng.normal(size=rows) > 0, ours, merit + rng.normal(size=rows) > 0

    old, (new,), labels = draw(400_000, 1)
    truth = (new == labels).mean() - (old == labels).mean()
    groups = Groups(np.zeros((1000, 1), int), ("x",), (("a",),))
    plain = widened = 0
    for _ in range(DRAWS):
        old, ours, labels = draw(1000, 50)
        rows = Paired(old, ours[(ours == labels).mean(axis=1).argmax()], labels, groups)
        plain += objective_change(rows, Objective(), 0.95).lower > truth
        widened += objective_change(rows, Objective(), 1 - 0.05 / MOST_CHOICES).lower > truth
    assert widened <= MOST_MISSES < plain


def counted(**groups):
    """Each group's people: favoured by both rules, the new only, the old only, and neither."""
    kinds = [(True, True), (False, True), (True, False), (False, False)]
    rows = [
        (*kind, code)
        for code, sizes in enumerate(groups.values())
        for kind, size in zip(kinds, sizes, strict=True)
        for _ in range(size)
    ]
    old, new, codes = np.array(rows).T
    groups = Groups(codes[:, None], ("race",), (tuple(groups),))
    return Paired(old == 1, new == 1, old == 1, groups)


def test_figures_of_groups_are_exact_and_tell_nothing_of_a_few():
    def shown(**groups):
        return compare(counted(**groups), [PARITY], Objective(), 0.95).to_json("old")

    whole = shown(a=(100, 62, 21, 217), b=(200, 13, 53, 134))["groups"]["race"]
    assert [(each["gain"], each["lose"]) for each in whole.values()] == [(62, 21), (13, 53)]

    found = shown(a=(100, 62, 21, 217), b=(200, 3, 53, 144), tiny=(1, 2, 0, 3))
    assert found["groups_withheld"] == 1 and found["selection_rate"] == {"old": None, "model": None}
    a, b = found["groups"]["race"].values()
    assert a["selection_rate"] == {"old": 121 / 400, "model": 162 / 400}
    assert a["gain"] is b["gain"] is None


@pytest.mark.parametrize(
    ("mend", "tolerance", "found", "words"),
    [
        (0.9, 0.05, True, "A model fairer than the incumbent and within 5 points of its accuracy"),
        (0.9, 0.001, False, "is fairer than the incumbent, but was not shown to be within 0.1"),
        (0.9, 0.0, False, "but was not shown to be no worse in accuracy"),
        (-0.08, 0.05, False, "difference may be up to"),
        (-1, 0.0, False, "This model is less fair"),
    ],
)
def test_the_conclusion_needs_both_a_narrower_gap_and_the_tolerance(mend, tolerance, found, words):
    paired = compare(population(mend=mend, rows=5000), [PARITY], Objective(), 0.95)
    incumbent = IncumbentComparison("approved", paired, 3, tolerance, "sealed")
    assert incumbent.found is found
    assert words in incumbent.in_words()
    assert json.loads(json.dumps(incumbent.to_json(), allow_nan=False))["rows_missing"] == 3


@pytest.mark.parametrize("kept", [lambda codes: codes == 0, lambda codes: codes < 0])
def test_a_group_with_no_rows_leaves_the_gap_undefined_and_nothing_found(kept):
    rows = population(rows=500)
    paired = compare(rows.take(kept(rows.groups.codes[:, 0])), [RATIO], Objective(), 0.95)
    incumbent = IncumbentComparison("approved", paired, 0, 0.5, "cross-fitted")
    assert not incumbent.found
    assert json.loads(json.dumps(incumbent.to_json(), allow_nan=False))["approximate"]
    assert "too few people" in incumbent.in_words()
