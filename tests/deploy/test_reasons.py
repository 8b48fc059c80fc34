import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairops.config.records import ReasonWording
from fairops.methods.table import METHODS
from fairops.model import file
from fairops.model.card import POINTS_PER_LOG_ODDS
from fairops.model.comparison import profiles, with_reasons
from fairops.model.factors import factors_of, standings_of, topics_of
from fairops.model.points_table import points_table
from fairops.model.reasons import explain
from fairops.model.rules import Blend, Inputs, Lottery, Rule, Threshold
from fairops.model.scorers import Network
from fairops.model.typical import BEST, LOWER_TIER
from tests.deploy.making import linear, models
from tests.model.cards import TOWN, WORDINGS, applicants, card, unrounded
from tests.support import loans

ROWS = loans(40, seed=5).dropna()


def explained(model, frame=ROWS):
    return explain(model, frame, model.inputs(frame))


def measured(model, frame=None, people=None, **wordings):
    wordings = {code: ReasonWording(**words) for code, words in wordings.items()}
    return with_reasons(model, model.inputs(loans() if frame is None else frame), people, wordings)


def by_hand(**per_deviation):
    """A linear scorer on standardised columns, with nothing on any other."""
    design = linear().rule.scorer.design
    weights = np.zeros((design.width, 1))
    weights[:3, 0] = [per_deviation.get(name, 0) for name in ("income", "debts", "hours")]
    return Network(design, (weights,), (np.zeros(1),))


@cache
def of_kind(kind, threshold):
    if kind in ("card", "strata"):
        return card(kind == "strata", True, threshold)
    return with_reasons(*unrounded(False, kind, threshold), None, WORDINGS)


@given(
    st.sampled_from(["card", "strata", "lightgbm", "svm"]),
    st.sampled_from([-3.0, 0.0, 4.0]),
    st.integers(1, 10**6),
)
def test_giving_a_person_the_comparison_s_values_moves_the_margin_by_the_weight(
    kind, threshold, seed
):
    model, frame = of_kind(kind, threshold), applicants(4, seed).astype(object)
    factors, scale = factors_of(model), POINTS_PER_LOG_ODDS if model.card else 1
    topic_of = {factors[n].column: own for own in topics_of(model, factors).values() for n in own}
    for row, reasons in enumerate(explained(model, frame)):
        person = frame.iloc[[row]]
        inputs = model.inputs(person)
        [before] = model.rule.margin(inputs)
        standing = standings_of(model, before)
        profile = profiles(model)[model.card.stratum(inputs)[0] if model.card else 0, standing]
        assert reasons and [r.weight for r in reasons] == sorted(
            (r.weight for r in reasons), reverse=True
        )
        for reason in reasons:
            own = [factors[n] for n in topic_of[reason.column]]
            if own[0].form not in ("number", "category"):
                continue  # no one date has a given month, weekday and distance from another
            is_blank = reason.value is None
            own = [each for each in own if person[each.column].isna().item() == is_blank]
            changed = person.assign(**{each.column: each.decode(profile) for each in own})
            [after] = model.rule.margin(model.inputs(changed))
            moved = scale * (before - after if standing == BEST else after - before)
            assert moved > 0 and moved == pytest.approx(reason.weight)


def test_a_refusal_is_measured_against_the_nearer_half_of_the_approved():
    model = measured(replace(linear(), rule=Threshold(by_hand(income=2), 2.0)))
    approved = loans()["income"][model.decisions(loans()).score >= 0.5]
    [[reason]] = explained(model, ROWS[:1].assign(income=45_000))
    usual = profiles(model)[0, 0, 0]
    assert usual == pytest.approx(approved.quantile(0.25), abs=600)
    assert reason[:4] == (
        "income",
        f"income is 45,000, which is lower than the {usual:,.0f} of a typical person who "
        "qualifies.",
        "income",
        45_000,
    )
    [[reason]] = explained(model, ROWS[:1].assign(income=90_000))
    assert "90,000, which is higher than" in reason.text and "falls short" in reason.text


def test_a_value_that_most_of_the_approved_have_is_not_blamed():
    frame = loans().assign(hours=lambda rows: np.where(rows["hours"] > 50, 90, 0))
    model = measured(replace(linear(), rule=Threshold(by_hand(income=2, hours=0.2), -1.0)), frame)
    refused = frame[model.decisions(frame).score < 0.5]
    assert {reason.column for own in explained(model, refused) for reason in own} == {"income"}


@pytest.mark.parametrize("share", [0.002, 0.03, 0.5, 0.99])
@pytest.mark.parametrize("prepare", [measured, lambda model: model], ids=["stored", "typical"])
def test_every_refusal_has_a_reason_however_few_are_approved(share, prepare):
    frame, scorer = loans(), linear().rule.scorer
    cut = np.quantile(linear().rule.margin(linear().inputs(frame)), 1 - share)
    model = prepare(replace(linear(), rule=Threshold(scorer, cut)))
    assert all(explained(model, frame[model.decisions(frame).score < 0.5]))


def test_a_refusal_that_no_one_column_would_change_names_one_that_it_needs():
    class NeedsBoth(Rule):
        def margin(self, inputs):
            return np.where((inputs.matrix[:, 0] > 45_000) & (inputs.matrix[:, 2] > 42), 1.0, -1.0)

    model = measured(replace(linear(), rule=NeedsBoth()))
    [found] = explained(model, ROWS[:1].assign(income=20_000, hours=20))
    assert [reason.column for reason in found] == ["hours"]


def test_a_refusal_in_a_tie_names_the_column_that_broke_it_however_lightly():
    tie_break = Threshold(by_hand(income=1))
    model = measured(replace(linear(), rule=Blend((tie_break,), (1e-10,))))
    is_refused = model.rule.margin(model.inputs(ROWS)) < 0
    reasons = explained(model, ROWS[is_refused])
    assert reasons and all([reason.column for reason in given] == ["income"] for given in reasons)


def test_no_value_of_the_comparison_is_one_person_s():
    frame = loans(400).assign(income=lambda rows: rows["income"] + 0.37)
    frame = pd.concat([frame, *[frame.nlargest(1, "income").assign(job="judge")] * 300])
    model = replace(linear(), rule=Threshold(by_hand(income=1), 1.0))
    stored = measured(model, frame, frame.index.to_numpy()).comparison.profiles
    assert not np.isin(stored[..., 0], frame["income"]).any() and stored[..., 0].max() < 60_000


def test_a_card_s_reasons_are_the_points_lost_in_its_table():
    model, person = card(), applicants(1, seed=3).assign(income=1000, **{"months clean": -8})
    rows = [row for row in points_table(model).rows if row.column == "income"]
    [reason] = (each for each in explained(model, person)[0] if each.column == "income")
    assert type(reason.weight) is int
    assert reason.weight in [row.points - rows[0].points for row in rows]


def test_the_pipeline_s_codes_and_words_are_used_and_months_of_one_field_are_one_reason():
    frame = applicants(600, seed=2)
    model = card(worded=True)
    pairs = list(zip(model.decisions(frame).tier, explained(model, frame), strict=True))
    for tier in (None, 3, 2):
        said = {(r.code, r.column, r.text) for at, own in pairs for r in own if at == tier}
        assert {each for each in said if each[0] in WORDINGS} == {
            ("R'1", "income", "Earns"),
            ("R'1", "debts", "Owes"),
            ("R2", TOWN, "Address"),
        }
    assert all(own for tier, own in pairs if tier != 1)
    favourable = [r for tier, own in pairs for r in own if tier == 1]
    assert favourable and all(
        r.code not in WORDINGS and "falls short" in r.text for r in favourable
    )
    said = {(r.code, r.column, r.text) for _, own in pairs for r in own}
    assert max(sum(r.code.startswith("late_") for r in own) for _, own in pairs) == 1
    assert any(text.startswith("months clean is code -8, which scores lower") for *_, text in said)


class Sum(Rule):
    """Income in tens of thousands, plus functions of debts and of hours."""

    def __init__(self, debts, hours=np.zeros_like):
        self.debts, self.hours = debts, hours

    def margin(self, inputs):
        income, debts, hours = inputs.matrix[:, :3].T
        return (income - 35_000) / 10_000 + self.debts(debts) + self.hours(hours)


@pytest.mark.parametrize("share", [0.15, 0.9])
def test_a_blank_that_costs_points_is_a_reason_of_its_own_however_common(share):
    frame = loans()
    frame["debts"] = frame["debts"].mask(np.random.default_rng(1).random(len(frame)) < share)
    model = replace(linear(), rule=Sum(lambda debts: np.where(np.isnan(debts), -1, -debts / 50)))
    owes = {"columns": ["debts", "hours"], "text": "Owes too much"}
    thin = ROWS[:1].assign(income=30_000, debts=np.nan)
    [found] = explained(measured(model, frame, R1=owes), thin)
    assert {reason.code for reason in found} == {"income", "debts missing"}
    assert any(reason.text.startswith("debts is missing, which scores lower") for reason in found)
    worded = measured(model, frame, R1=owes, R2={"columns": ["debts"], "missing": "No file"})
    assert ("R2", "No file", "debts", None) in [r[:4] for r in explained(worded, thin)[0]]


def test_a_blank_and_an_amount_under_one_code_are_two_reasons():
    rule = Sum(lambda debts: np.where(np.isnan(debts), -1, 0), lambda hours: (40 - hours) / 20)
    model = measured(replace(linear(), rule=rule), R1={"columns": ["debts", "hours"], "text": "X"})
    [found] = explained(model, ROWS[:1].assign(income=50_000, debts=np.nan, hours=80))
    assert [(r.code, r.column) for r in found] == [("R1", "hours"), ("debts missing", "debts")]
    assert found[1].weight == pytest.approx(1)


def test_a_blank_that_most_have_and_that_helps_makes_any_amount_a_reason():
    frame = loans()
    frame["debts"] = frame["debts"].mask(np.random.default_rng(1).random(len(frame)) < 0.8)
    model = replace(linear(), rule=Sum(lambda debts: np.where(np.isnan(debts), 0, -1 - debts / 50)))
    model = measured(model, frame, R1={"columns": ["debts"], "high": "Owes"})
    assert [r.code for r in explained(model, ROWS[:1].assign(income=44_000))[0]] == ["R1"]


@pytest.mark.parametrize("key", ["text", "high"])
def test_words_for_too_much_never_go_to_someone_with_too_little(key):
    rule = Sum(lambda debts: np.where(debts < 0.01, -3, -np.nan_to_num(debts) / 5))
    model = measured(replace(linear(), rule=rule), R1={"columns": ["debts"], key: "Owes"})
    [none], [much] = explained(model, ROWS[:2].assign(income=60_000, debts=[0, 30]))
    assert (much.code, much.text) == ("R1", "Owes")
    assert none.code == "debts" and none.text.startswith("debts is 0, which is lower")


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_lower_tier_is_compared_with_the_best_also_in_a_model_that_stored_no_such(is_stored):
    model = measured(replace(linear(), rule=Sum(np.zeros_like), tiers=(2.0, 1.0)))
    if not is_stored:
        older = replace(model.comparison, profiles=model.comparison.profiles[:, :LOWER_TIER])
        model = replace(model, comparison=older)
    found = explained(model, ROWS[:3].assign(income=[36_000, 54_000, 56_000]))
    [third], [second], [first] = found
    assert third.weight == pytest.approx(second.weight + 1.8)
    assert "54,000, which is lower" in second.text and second.text.endswith("in the best tier.")
    assert first.text.endswith("falls short.")


def test_numbered_columns_that_do_not_move_together_stay_apart():
    model, inputs = unrounded()
    assert [topic.columns for topic in card().comparison.topics] == [("late_1", "late_2")]
    shuffled = np.random.default_rng(0).permuted(inputs.matrix, axis=0)
    assert with_reasons(model, Inputs(shuffled)).comparison.topics == ()


def test_a_lottery_is_explained_by_the_member_that_was_drawn():
    members = (by_hand(income=1), by_hand(hours=1))
    model = measured(replace(linear(), rule=Lottery(members, (0.5, 0.5))))
    first = replace(model, rule=Threshold(members[0]))
    by_first = model.predict(ROWS)[1] == first.predict(ROWS)[1]
    assert 0 < by_first.sum() < len(ROWS)
    named = [[reason.column for reason in own] for own in explained(model)]
    assert named == [["income" if is_first else "hours"] for is_first in by_first]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_names_the_column_that_sank_a_row_whoever_else_is_in_the_batch(method):
    frame = ROWS.assign(income=15_000, debts=5.0)
    choices = models(method, loans(1000), may_read_group=method == "decoupled")
    for model in map(measured, (choices[0], choices[-1])):
        found = explained(model, frame)
        heaviest = [next(r.column for r in own if r.column != "sex") for own in found]
        assert heaviest.count("income") > 0.8 * len(frame)
        assert {reason.column for own in found for reason in own} <= set(model.columns)
        assert explained(model, frame[7:8]) == found[7:8]


def test_a_model_that_reads_the_group_gives_the_group_as_a_reason():
    model = models("plugin", loans(1000), {"learner": "logistic", "plugin_group": "read"})[0]
    prices = np.array([0.0, 0.7])  # the second group, Male, faces a higher threshold
    model = measured(replace(model, rule=replace(model.rule, prices=prices)))
    frame = ROWS.assign(income=30_000, debts=6.0)
    blamed = [[r.value for r in own if r.column == "sex"] for own in explained(model, frame)]
    assert blamed == [["Male"] if sex == "Male" else [] for sex in frame["sex"]]


def test_no_rows_have_no_reasons():
    assert explained(linear(), ROWS[:0]) == []


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parents[1].glob("model/stored/*")), ids=lambda p: p.name
)
def test_every_stored_model_gives_each_refusal_a_reason(folder):
    rows = json.loads((folder / "rows.json").read_text())
    for path in folder.glob("*.zip"):
        model = file.loads(path.read_bytes())
        pairs = zip(model.decisions(rows).score, explained(model, rows), strict=True)
        assert all(own for score, own in pairs if score < 0.5), path.name
