"""Drift, on made-up applicants who are shifted in known ways."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from fairops.auditing.drift import Stability
from fairops.auditing.profile import Profile, distributions_of
from fairops.auditing.stability import Observed, with_blanks
from fairops.evidence.figures import Figures
from fairops.fairness.groups import Groups
from fairops.model.card import Binning, Bins
from fairops.model.encoder import Encoder
from fairops.model.model import Model
from fairops.model.rules import Points
from fairops.model.schema import Column, Schema
from fairops.population.dataset import Rows

from ..support import loans

COLUMNS = [
    *(Column(name, "number") for name in ("income", "debts", "hours", "gains", "flag")),
    *(Column(name, "category") for name in ("job", "postcode")),
]


def applicants(rows, seed):
    rng = np.random.default_rng(seed + 1000)
    gains = np.where(rng.random(rows) < 0.8, 0.1, rng.lognormal(8, 1, rows))
    postcode, flag = rng.integers(300, size=rows).astype(str), 1 * (rng.random(rows) < 0.01)
    return loans(rows, seed).assign(gains=gains, postcode=postcode, flag=flag)


def typed(frame):
    return {column.name: column.coerce(frame[column.name].to_numpy()) for column in COLUMNS}


TUNED = applicants(3000, 0)
ENCODER = Encoder.fit(COLUMNS, typed(TUNED))
SCHEMA = Schema(
    features=tuple(COLUMNS), groupings=(), target="repaid", favourable="good", unfavourable="bad"
)
MODEL = Model("baseline", SCHEMA, ENCODER, rule=None)


def observed(frame, **counted):
    codes = frame[["sex"]].map({"Female": 0, "Male": 1, "Declined": -1}.get).to_numpy()
    groups = Groups(codes, ("sex",), (("Female", "Male"),), **counted)
    matrix = with_blanks(ENCODER, typed(frame), ENCODER.encode(typed(frame)))
    scores = (frame.income / (frame.income + 40_000)).to_numpy()
    return Observed(matrix, scores, 1 * (frame.repaid == "good").to_numpy(), groups)


def profiled(frame, model=MODEL, **counted):
    people = observed(frame, **counted)
    rows = Rows(np.arange(len(frame)), {}, people.outcomes, people.groups, people.groups)
    profile = Profile(tuple(distributions_of(model, rows, people, Figures(rows.truth))))
    return Profile.loads(profile.dumps(), model)


def find_drift(profile, people):
    return Stability.of(profile.distributions, people).drift


def index_of(before, after, cuts):
    """The index is the sum of Kullback and Leibler's divergence and its reverse."""
    edges = [-np.inf, *cuts, np.inf]
    then, now = (np.histogram(values, edges)[0] for values in (before, after))
    return entropy(then, now) + entropy(now, then)


PROFILE = profiled(TUNED)
ROUGH = Profile.without_file(MODEL, len(TUNED))


@pytest.mark.parametrize("profile", [PROFILE, ROUGH], ids=["stored", "rough"])
def test_like_rows_raise_few_alarms(profile):
    sizes = [60, 300, 3000] * 12 + [40_000]
    samples = (observed(applicants(rows, seed)) for seed, rows in enumerate(sizes, 1))
    assert sum(bool(find_drift(profile, people)) for people in samples) <= 1


def test_a_cards_index_is_on_its_own_bins_and_the_scores_on_its_tenths():
    cuts = (30_000.0, 38_000.0, 52_000.0)
    card = Points(Bins((Binning(0, cuts, missing=1),)), np.zeros((1, 4), int), np.zeros(1, int), 0)
    frame = applicants(2000, 1).assign(income=lambda f: 0.9 * f.income)
    before, after = observed(TUNED), observed(frame)
    tenths = np.quantile(before.scores, np.arange(1, 10) / 10).round(4)

    found = Stability.of(profiled(TUNED, replace(MODEL, rule=card)).distributions, after).to_json()

    assert found["columns"]["income"] == pytest.approx(index_of(TUNED.income, frame.income, cuts))
    assert found["score"] == pytest.approx(index_of(before.scores, after.scores, tenths))
    assert next(iter(found["columns"])) == "income" and len(found["columns"]) == len(COLUMNS)


def test_a_categorys_index_is_on_its_values():
    frame = applicants(2000, 1)
    frame = frame[(frame.job != "care") | (frame.index % 2 == 0)]
    then, now = pd.concat([TUNED.job.value_counts(), frame.job.value_counts()], axis=1).T.to_numpy()

    found = Stability.of(PROFILE.distributions, observed(frame))

    assert found.columns["job"] == pytest.approx(entropy(then, now) + entropy(now, then))


def test_a_rare_flag_that_trebles_is_named_though_its_index_is_small():
    frame = applicants(3000, 1).assign(flag=1 * (np.arange(3000) % 33 == 0))
    (drift,) = find_drift(PROFILE, observed(frame))

    assert (drift.column, drift.group, drift.share) == ("flag", None, "at 1 or more")
    assert (drift.before, drift.after) == pytest.approx((TUNED.flag.mean(), frame.flag.mean()))
    assert drift.index < 0.05


def test_a_flag_of_a_few_people_has_no_share_and_is_still_watched():
    profile = profiled(TUNED.assign(flag=1 * (TUNED.index < 4)))
    few, many = (applicants(3000, 1).assign(flag=1 * (np.arange(3000) < n)) for n in (9, 150))
    (drift,) = find_drift(profile, observed(many))

    assert not find_drift(profile, observed(few))
    assert drift.in_words().endswith("rose from under 10 people to 5.0%")
    assert drift.to_json()["before"] is None


def test_people_who_repeat_are_not_taken_for_drift():
    def panel(seed):
        frame = applicants(150, seed)
        return frame.loc[frame.index.repeat(20)].reset_index(drop=True)

    units = np.arange(3000) // 20
    assert find_drift(profiled(panel(1)), observed(panel(2)))
    assert not find_drift(profiled(panel(1), units=units), observed(panel(2), units=units))


def among_women(frame, column, values):
    return frame.assign(**{column: frame[column].mask(frame.sex == "Female", values)})


SHIFTS = {
    "one group's number": (lambda f: among_women(f, "income", f.income - 4000), "income", "Female"),
    "everyone's number": (lambda f: f.assign(hours=f.hours + 3), "hours", None),
    "one group's category": (lambda f: among_women(f, "job", "care"), "job", "Female"),
    "gone missing": (lambda f: f.assign(debts=f.debts.where(f.index % 4 > 0)), "debts", None),
    "respelt codes": (lambda f: f.assign(postcode="z" + f.postcode), "postcode", None),
    "one group's label": (lambda f: among_women(f, "repaid", "bad"), "repaid", "Female"),
}


@pytest.mark.parametrize(("shift", "column", "group"), SHIFTS.values(), ids=SHIFTS)
def test_a_shift_is_named_with_its_group_and_nothing_else_is(shift, column, group):
    found = find_drift(PROFILE, observed(shift(applicants(3000, 1))))
    assert [(drift.column, drift.group) for drift in found] == [(column, group)]


def test_opposite_shifts_that_cancel_overall_are_found():
    frame = applicants(3000, 1)
    swapped = frame.assign(hours=76 - frame.hours)
    (drift,) = find_drift(PROFILE, observed(swapped))
    overall = Stability.of(PROFILE.distributions, observed(swapped)).columns["hours"]

    assert drift.column == "hours" and drift.group and drift.index > 10 * overall


def test_typical_values_alone_show_a_large_shift():
    frame = applicants(3000, 1)
    found = find_drift(ROUGH, observed(frame.assign(income=frame.income * 0.8, job="care")))
    assert {drift.column for drift in found} == {"income", "job"}


def test_a_profile_of_an_earlier_release_still_shows_drift():
    """As 0.3.0 wrote it: shares at or under each cut, each known to within ten people."""
    cuts = [30_000, 36_000, 42_000, 50_000]
    about = {"column": "income", "source": "feature", "position": 0, "slack": 0}
    shares = [about | {"test": "at most", "mark": cut, "words": "-"} for cut in cuts]
    shares.append(about | {"test": "missing", "mark": 0, "words": "with no value"})
    low = np.array([(TUNED.income <= cut).sum() // 10 / 300 for cut in cuts] + [0])
    part = {"grouping": None, "group": None, "rows": [3000] * 5}
    part |= {"low": low.tolist(), "high": (low + 1 / 300).tolist()}
    profile = Profile.loads(json.dumps({"format": 2, "shares": shares, "parts": [part]}), MODEL)
    like = applicants(3000, 1)
    poorer = like.assign(income=0.85 * like.income)
    found = Stability.of(profile.distributions, observed(poorer))

    assert not find_drift(profile, observed(like)) and not profile.is_exact
    assert [drift.column for drift in found.drift] == ["income"]
    assert found.to_json()["score"] is None
    exact = index_of(TUNED.income, poorer.income, np.add(cuts, 0.001))
    assert found.columns["income"] == pytest.approx(exact, rel=0.05)


def test_weights_undo_a_rebalanced_file():
    frame = applicants(9000, 1)
    frame = frame[(frame.repaid == "bad") | (frame.index % 4 == 0)]
    assert find_drift(PROFILE, observed(frame))
    assert not find_drift(
        PROFILE, observed(frame, weights=np.where(frame.repaid == "bad", 1.0, 4.0))
    )


def test_a_profile_has_no_share_of_under_ten_people():
    spreads = [spread for each in PROFILE.distributions for spread in each.spreads]
    people = np.concatenate([np.multiply(spread.shares, spread.rows) for spread in spreads])

    assert np.isnan(people).any() and np.nanmin(people) > 9.99


def test_three_people_with_no_group_cannot_be_found_by_subtraction():
    profile = profiled(TUNED.assign(sex=TUNED.sex.mask(TUNED.index < 3, "Declined")))

    for distribution in profile.distributions:
        if distribution.subject == "column":
            everyone, *groups = distribution.spreads
            assert everyone.rows == sum(group.rows for group in groups) == 2997
