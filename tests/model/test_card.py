import math
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fairops.learners.base import Task
from fairops.learners.binning import MOST_BINS, MOST_COLUMNS, basis_of
from fairops.learners.features import Features
from fairops.learners.merging import merged
from fairops.learners.points import in_points
from fairops.learners.scorecard import bins_like, choose_bins
from fairops.learners.table import fit_learner
from fairops.model import file
from fairops.model.card import Binning, Bins, Card
from fairops.model.encoder import Encoder
from fairops.model.points_table import points_table
from fairops.model.rules import Blend, Inputs, Threshold
from tests.model.cards import COLUMNS, DIRECTIONS, applicants, card, training, unrounded

CARD = {"learner": "scorecard", "scorecard_penalty": 2.0}
POINTS = 20 / math.log(2)


def plain(matrix, **options):
    return Features(matrix, (0,) * matrix.shape[1], **options)


def test_without_directions_it_is_scikit_learn_s_ridge_logistic_regression_on_the_steps():
    _, features, labels = training()
    features, weights = replace(features, directions=()), np.resize([0.5, 1.5], len(labels))
    steps = basis_of(features.bins, features).dense.astype(float)
    oracle = LogisticRegression(C=1 / 2, tol=1e-8, max_iter=999).fit(steps, labels, weights)
    ours = fit_learner(Task(features, labels, weights), CARD).raw(features.matrix)[:, 0]
    assert ours == pytest.approx(oracle.decision_function(steps), abs=0.01)


def test_the_labels_place_a_round_cut_in_a_tail_and_noise_is_left_out():
    rng = np.random.default_rng(0)
    gains = np.where(rng.random(8000) < 0.9, 0, rng.uniform(1, 9999, 8000))
    labels = rng.random(8000) < np.where(gains >= 7000, 0.98, 0.2)
    features = plain(np.column_stack([gains, rng.integers(2, size=(8000, 3))]))
    first, *others = choose_bins(features, labels, None).columns
    assert 7000 in first.cuts and all(cut == float(f"{cut:.2g}") for cut in first.cuts)
    assert len(others) < 3
    assert len(choose_bins(features, labels, None, keep=(1, 2, 3)).columns) == 4


def test_a_wide_table_gives_a_short_card():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(4000, 30))
    labels = matrix @ np.linspace(3, 0.3, 30) + rng.logistic(size=4000) > 0
    columns = choose_bins(plain(matrix), labels, None).columns
    assert len(columns) == MOST_COLUMNS and max(c.size for c in columns) <= MOST_BINS
    assert {c.amount for c in columns} >= set(range(8))


@pytest.mark.parametrize("visits", [1, 8])
def test_no_bin_holds_under_ten_people(visits):
    frame = applicants(250).loc[lambda rows: rows.index.repeat(visits)]
    people = frame.index.to_numpy()
    _, features, _ = training(frame, people)
    places = features.bins.of(features.matrix)
    sizes = [len(set(people[(places == n).any(axis=0)])) for n in range(features.bins.size)]
    assert len(sizes) > 20 and min(sizes) >= 10


def test_rows_that_tell_nothing_give_a_card_of_base_points_alone():
    features, labels = plain(np.ones((40, 1))), np.arange(40) < 30
    for own in (labels, np.ones(40, bool)):
        rule, _ = in_points(Threshold(fit_learner(Task(features, own), CARD)))
        assert not rule.bins.columns and (rule.margin(Inputs(features.matrix)) > 0).all()


@pytest.mark.parametrize("within", [False, True])
def test_the_table_is_the_whole_rule_to_within_its_rounding(within):
    (exact, inputs), model = unrounded(within), card(within)
    before, points = exact.rule.margin(inputs), model.answer(inputs).points
    assert merged(exact.rule).margin(inputs) == pytest.approx(before)
    errors = points - 599.5 - POINTS * before
    assert points.dtype.kind == "i" and np.abs(errors).max() < 5 and errors.std() < 1.3
    shares = [np.mean(before >= tier) for tier in (2.0, 0.8, 0)]
    assert model.passes(inputs).mean(axis=1) == pytest.approx(shares, abs=0.005)
    least = np.array(points_table(model).cut_offs)[:, None]
    assert (model.passes(inputs) == (points >= least)).all() and (points == least).any(axis=1).all()


def test_only_cards_on_the_same_bins_make_a_table():
    mixed, cards = unrounded(learner="logistic")[0].rule, unrounded()[0].rule
    _, features, labels = training(applicants(500, seed=3))
    other = Threshold(fit_learner(Task(features, labels), CARD))
    for rule in (mixed, Blend((cards, other), (0.5, 0.5))):
        with pytest.raises(ValueError, match="cards"):
            in_points(rule)


@pytest.mark.parametrize("within", [False, True])
def test_rounding_keeps_each_direction_and_a_special_code_is_outside_it(within):
    model, rows = card(within), applicants(50, seed=2)
    for column, sign in DIRECTIONS.items():
        values = np.linspace(0, applicants()[column].max(), 40)
        points = [model.decisions(rows.assign(**{column: value})).points for value in values]
        assert (sign * np.diff(points, axis=0) >= 0).all() and np.ptp(points, axis=0).all()
    never, longest, unknown = (
        model.decisions(rows.assign(**{"months clean": value})).points for value in (-7, 59, -8)
    )
    assert (never > longest).all() and (longest > unknown).all()


@pytest.mark.parametrize("within", [False, True])
def test_a_reader_who_adds_up_the_table_gets_the_model_s_points(within):
    model, frame = card(within), applicants(60, seed=4)
    frame.loc[:9, ["income", "job", "months clean"]] = None, "astronaut", -99
    days = frame["applied"].astype("M8[s]") - frame["opened"].astype("M8[s]")
    frame["days from opened to applied"] = days.dt.days

    def describes(words, value, beside):
        if value is None or value != value:
            return "missing" in words.split("; ")
        if isinstance(value, bool):
            return ("yes" if value else "no") in words.split("; ")
        if isinstance(value, str):
            name = " ".join(value.split()).casefold().replace("²", "2")
            return (
                name if any(name in b.split("; ") for b in beside) else "any other"
            ) in words.split("; ")
        if value < 0:
            return ("any other code" if value == -99 else f"code {value}") in words.split("; ")
        pattern = r"(?:([\d.]+) (?:to|or more) ?)?(?:under ([\d.]+))?"
        found = re.fullmatch(pattern, words.split("; ")[0].replace(",", ""))
        return bool(found) and float(found[1] or "-inf") <= value < float(found[2] or "inf")

    table, expected = points_table(model), model.decisions(frame).points
    strata = {row.stratum for row in table.rows}
    for person, points in zip(frame.to_dict("records"), expected, strict=True):
        own = [r for r in table.rows if not within or describes(r.stratum, person["job"], strata)]
        bins = {row.column: [r.bin for r in own if r.column == row.column] for row in own}
        used = [
            r for r in own if not r.column or describes(r.bin, person[r.column], bins[r.column])
        ]
        assert [row.column for row in used] == list(bins)
        assert sum(row.points for row in used) == points


def test_an_old_card_s_bins_hold_the_same_people_under_a_new_encoder():
    old, frame = card(), applicants(900, seed=7)
    typed, turned = old.schema.coerce(frame), (*COLUMNS[9::-1], *COLUMNS[10:])
    encoder = Encoder.fit(turned, typed)
    after = bins_like(old, encoder).of(encoder.encode(typed))
    assert (after == old.card.bins.of(old.encoder.encode(typed))).all()


def test_a_card_comes_back_whole_from_its_file():
    model, frame = card(True, True), applicants(99, seed=1)
    opened = file.loads(file.dumps(model))
    np.testing.assert_equal(opened.decisions(frame)._asdict(), model.decisions(frame)._asdict())
    assert opened.comparison.topics == model.comparison.topics


def test_a_column_of_many_bins_is_pooled_into_ten_in_their_order():
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.uniform(0, 30, 5000), rng.integers(30, size=5000)])
    ranges = Binning(0, tuple(map(float, range(1, 30))))
    bins = Bins((ranges, Binning(category=1, by_code=tuple(range(30)))))
    rule = Threshold(Card(bins, np.append(np.arange(30), rng.permutation(30)) / 10, -2.9))
    table, _ = in_points(rule, (), inputs := Inputs(matrix))
    assert [column.size for column in table.bins.columns] == [10, 10]
    assert (np.diff(table.points[0, :10]) > 0).all()
    assert np.abs(table.margin(inputs) - rule.margin(inputs)).mean() < 0.12
