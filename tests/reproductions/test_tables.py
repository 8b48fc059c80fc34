from functools import cache

import numpy as np
import pandas as pd
import pytest

from fairops.fairness.groups import Groups
from fairops.model.schema import Column
from fairops.population.dataset import Rows
from fairops.reproductions.encoding import as_in_thesis
from fairops.reproductions.tables import THESIS, OuterFold, read, whole


@cache
def table(name):
    return whole(read(name, THESIS[name])[0], THESIS[name])


# The thesis's tables 5.2, 5.3, 5.5, 5.6 and 5.8, by [A, Y].
@pytest.mark.parametrize(
    ("name", "first", "counts"),
    [
        ("adult", "Female", [[9592, 1179], [15128, 6662]]),
        ("bank", "under 25 or over 60", [[1288, 709], [38634, 4580]]),
        ("credit", "male", [[191, 499], [109, 201]]),
        ("hepatitis", "female", [[0, 16], [32, 107]]),
        ("nursery", "inconv", [[2160, 4320], [2160, 4320]]),
    ],
)
def test_groups_by_label_are_the_thesis_s(name, first, counts):
    assert table(name).rows.groups.names[0][0] == first
    by_outcome = table(name).rows.truth.tables[0].sum(axis=-1)
    assert by_outcome.tolist() == [[*group, 0] for group in counts]  # none lacks an outcome


@pytest.mark.parametrize(
    ("name", "features", "among_them"),
    [("adult", 13, {"fnlwgt", "race"}), ("bank", 15, {"duration"}), ("hepatitis", 15, {"sgot"})],
)
def test_the_thesis_s_columns_are_back(name, features, among_them):
    names = {column.name for column in table(name).columns}
    assert len(names) == features and among_them <= names


def test_compas_keeps_its_charges_though_most_are_rare(tmp_path):
    rng, size = np.random.default_rng(0), 1500
    features = THESIS["compas"].changes["features"]
    people = pd.DataFrame({name: rng.integers(9, size=size) for name in features}).assign(
        sex=rng.choice(["Female", "Male"], size),
        race=rng.choice(["African-American", "Caucasian"], size),
        is_recid=rng.integers(2, size=size),
        c_charge_desc=[f"charge {number}" for number in rng.geometric(0.02, size)],
    )
    people.to_csv(tmp_path / "compas.csv", index=False)
    dataset, _ = read("compas", THESIS["compas"], str(tmp_path / "compas.csv"))
    assert {column.name for column in dataset.schema.features} == set(features)


def test_folds_hold_out_each_row_once_and_in_proportion():
    folds = [table("credit").fold(k, 10, seed=0) for k in range(10)]
    held_out = np.concatenate([fold.held_out.positions for fold in folds])
    assert sorted(held_out) == list(range(1000))
    for fold in folds:
        assert not set(fold.train.positions) & set(fold.held_out.positions)
        assert (fold.held_out.groups.codes == 0).sum() in (68, 69, 70)


def rows(**typed):
    size = len(typed["amount"])
    groups = Groups((np.arange(size) % 2)[:, None], ("sex",), (("f", "m"),))
    arrays = {k: np.array(v, float if k == "amount" else object) for k, v in typed.items()}
    return Rows(np.arange(size), arrays, np.arange(size) < 2, groups, groups)


def test_the_encoding_is_section_5_1_1_s_and_sees_only_training_rows():
    train = rows(
        amount=[10, 30, np.nan, *[20] * 8],
        few=["b", None, *"aaaaaaaaa"],
        many=[*"xxabcdefghi"],
    )
    held_out = rows(amount=[50, np.nan, 10], few=["b", "new", None], many=["x", "new", "a"])
    columns = (Column("amount", "number"), Column("few", "category"), Column("many", "category"))
    data = as_in_thesis(OuterFold(columns, train, held_out, 0), with_group=True)
    assert data.train.features.levels == (0, 2, 0, 0)
    assert data.train.features.matrix[:3].tolist() == [[0, 1, 1, 0], [1, 0, 1, 1], [0.5, 0, 0, 0]]
    assert data.held_out.features.matrix.tolist() == [[2, 1, 1, 0], [0.5, 0, 0, 1], [0, 0, 0, 0]]
    blind = as_in_thesis(OuterFold(columns, train, held_out, 0), with_group=False)
    assert blind.train.features.matrix.shape == (11, 3)
