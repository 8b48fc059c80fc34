"""Drift, on made-up applicants who are shifted in known ways."""

import numpy as np
import pytest

from fairops.auditing.drift import find_drift
from fairops.auditing.profile import Profile, make_profile, observe, rough_profile
from fairops.fairness.groups import Groups
from fairops.model.encoder import Encoder
from fairops.model.schema import Column

from ..support import loans

COLUMNS = [
    *(Column(name, "number") for name in ("income", "debts", "hours", "gains")),
    *(Column(name, "category") for name in ("job", "postcode")),
]


def applicants(rows, seed):
    rng = np.random.default_rng(seed + 1000)
    gains = np.where(rng.random(rows) < 0.8, 0.1, rng.lognormal(8, 1, rows))
    return loans(rows, seed).assign(gains=gains, postcode=rng.integers(300, size=rows).astype(str))


def typed(frame):
    return {column.name: column.coerce(frame[column.name].to_numpy()) for column in COLUMNS}


TUNED = applicants(3000, 0)
ENCODER = Encoder.fit(COLUMNS, typed(TUNED))


def observed(frame, weights=None):
    codes = (frame[["sex"]] == "Male").to_numpy(int)
    groups = Groups(codes, ("sex",), (("Female", "Male"),), weights=weights)
    labels = (frame.repaid == "good").to_numpy()
    return observe(ENCODER, typed(frame), labels.astype(int), groups)


PROFILE = Profile.loads(make_profile(observed(TUNED), ENCODER, "repaid").dumps())
ROUGH = rough_profile(ENCODER, len(TUNED))


@pytest.mark.parametrize("profile", [PROFILE, ROUGH], ids=["stored", "rough"])
def test_like_rows_raise_few_alarms(profile):
    sizes = [60, 300, 3000] * 12 + [40_000]
    samples = (observed(applicants(rows, seed)) for seed, rows in enumerate(sizes, 1))
    assert sum(bool(find_drift(profile, people)) for people in samples) <= 1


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
    cut = float(drift.share.split()[-1])
    before, after = ((f.hours[f.sex == drift.group] <= cut).mean() for f in (TUNED, swapped))
    assert (drift.before, drift.after) == pytest.approx((before, after), abs=0.011)
    assert abs(before - after) > 0.5


def test_typical_values_alone_show_a_large_shift():
    frame = applicants(3000, 1)
    found = find_drift(ROUGH, observed(frame.assign(income=frame.income * 0.8, job="care")))
    assert {drift.column for drift in found} == {"income", "job"}


def test_weights_undo_a_rebalanced_file():
    frame = applicants(9000, 1)
    frame = frame[(frame.repaid == "bad") | (frame.index % 4 == 0)]
    assert find_drift(PROFILE, observed(frame))
    assert not find_drift(PROFILE, observed(frame, np.where(frame.repaid == "bad", 1.0, 4.0)))


def test_a_profile_counts_people_only_in_tens():
    for part in PROFILE.parts:
        people = np.multiply(part.low, part.rows)
        assert np.abs(people - people.round(-1)).max() < 0.2
        assert (np.mod(part.rows, 10) == 0).all()
