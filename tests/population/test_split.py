import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairops.fairness.groups import Groups
from fairops.population.split import split_rows
from tests.population.helpers import prepared
from tests.support import loans

SHARES = st.floats(0.05, 0.9)


def population(rows, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.choice([-1, 0, 1, 2], rows, p=[0.05, 0.7, 0.2, 0.05])
    return rng.random(rows) < 0.3, Groups(codes[:, None], ("g",), (("a", "b", "c"),))


@given(st.integers(40, 900), SHARES, SHARES, st.integers(0, 2**31 - 1))
def test_the_seal_is_nested_stratified_and_deaf_to_the_seed(rows, one, other, seed):
    labels, groups = population(rows)
    small = split_rows(labels, groups, share=min(one, other), folds=5, seed=0)
    large = split_rows(labels, groups, share=max(one, other), folds=3, seed=seed)
    assert set(small.sealed) <= set(large.sealed)
    assert sorted([*large.sealed, *large.development]) == list(range(rows))
    strata = 2 * (groups.codes[:, 0] + 1) + labels
    sealed = np.bincount(strata[large.sealed], minlength=8)
    assert np.abs(sealed - max(one, other) * np.bincount(strata, minlength=8)).max() < 4
    by_fold = pd.crosstab(strata[large.development], large.folds).to_numpy()
    assert np.ptp(by_fold, axis=1).max() <= 1


def test_the_seed_moves_the_folds_only():
    first, second = (split_rows(*population(500), share=0.3, folds=5, seed=seed) for seed in (0, 1))
    np.testing.assert_array_equal(first.sealed, second.sealed)
    assert (first.folds != second.folds).mean() > 0.7


def test_the_seal_is_spread_through_the_file():
    sealed = split_rows(*population(20_000), share=0.25, folds=5, seed=0).sealed
    assert np.abs(np.bincount(sealed // 2000) - 500).max() < 80


@pytest.mark.parametrize(("rows", "sealed"), [(1000, 500), (12_000, 5000), (48_842, 12_211)])
def test_the_default_share(rows, sealed):
    assert len(split_rows(*population(rows), share=None, folds=5, seed=0).sealed) == sealed


def test_a_person_is_on_one_side_of_every_split_with_all_their_rows():
    who = np.random.default_rng(0).permutation(1200) // 4
    spelt = [f"P{person}" if row % 2 else f" p{person}" for row, person in enumerate(who)]
    dataset = prepared(loans(1200).assign(who=spelt), person="who", evidence="sealed")
    sealed, development = who[dataset.sealed.positions], who[dataset.development.positions]
    assert (len(sealed), len(set(sealed))) == (600, 150)
    assert not set(sealed) & set(development)
    assert pd.Series(dataset.folds).groupby(development).nunique().max() == 1


def test_rows_with_no_person_are_not_one_person():
    dataset = prepared(loans(400).assign(who=None), person="who", evidence="sealed")
    assert len(dataset.sealed) == len(dataset.development) == 200


def test_the_latest_rows_are_sealed():
    hours = np.random.default_rng(0).permutation(600)
    when = pd.Timestamp("2023-12-20") + pd.to_timedelta(hours, "h")
    frame = loans(600).assign(when=when.strftime("%d/%m/%Y %H:%M"), who=np.arange(600) // 2)
    assert set(hours[prepared(frame, time="when").sealed.positions]) == set(range(300, 600))

    both = prepared(frame, time="when", person="who")
    arrival = np.repeat(hours.reshape(-1, 2).min(axis=1), 2)
    assert arrival[both.sealed.positions].min() > arrival[both.development.positions].max()


def test_ties_in_time_are_broken_at_random():
    frame = loans(1000).assign(year=[2023] * 200 + [2024] * 800).sort_values(["repaid", "income"])
    dataset = prepared(frame, time="year", sealed_share=0.25)
    late, sealed = frame[frame.year == 2024], frame.iloc[dataset.sealed.positions]
    assert set(sealed.year) == {2024}
    assert dataset.sealed.labels.mean() == pytest.approx((late.repaid == "good").mean(), abs=0.04)
    assert sealed.income.mean() == pytest.approx(late.income.mean(), rel=0.04)


CHANGES = {
    "sorted": (lambda f: f.sort_values(["job", "hours"]), {}, 1),
    "numbered afresh": (lambda f: f[::-1].assign(row=range(len(f))), {}, 1),
    "a column removed": (lambda f: f.drop(columns="hours"), {}, 0.97),
    "a cell edited": (lambda f: f.assign(income=f.income.mask(f.index == 7, 1.0)), {}, 0.99),
    "rows removed": (lambda f: f.iloc[100:], {}, 0.9),
    "other groups": (lambda f: f, {"sensitive": "job"}, 0.9),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_same_people_stay_sealed(change):
    def sealed(frame, **options):
        return set(frame.index[prepared(frame, evidence="sealed", **options).sealed.positions])

    frame, (changed, options, least) = loans(2000), CHANGES[change]
    before, after = sealed(frame), sealed(changed(frame), **options)
    assert len(before & after) >= least * len(after)


def test_equal_rows_are_not_drawn_together():
    frame = loans(4000)[["job", "sex", "repaid"]]
    dataset = prepared(frame, sealed_share=0.5)
    shares = frame.iloc[dataset.sealed.positions].value_counts() / frame.value_counts()
    assert shares.between(0.3, 0.7).all()


def test_a_table_keeps_the_hash_that_stores_know_it_by():
    frame = pd.DataFrame(
        {
            "income": ["1,200.50", "", "-0.0", "7"] * 5,
            "term": ["36 months", "60 months"] * 10,
            "day": ["2024-01-31", "?"] * 10,
            "job": ["Care ", "care", "unknown", "Café", "x  y"] * 4,
            "flag": ["Y", "n"] * 10,
            "sex": ["F"] * 9 + ["M"] * 11,
            "repaid": ["good", "bad", "bad", "good"] * 5,
        }
    )
    assert (
        prepared(frame).hash == "8f7e1de09bb389cbdb3cdb86a98eb06c918b0437e9011793bd91c7e71abaad80"
    )
