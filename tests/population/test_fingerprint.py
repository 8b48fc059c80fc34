import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fairops.population import fingerprint as sketches
from fairops.population.fingerprint import overlap
from fairops.tables.reading import as_table, read_table
from tests.population.helpers import prepared
from tests.population.test_people import coarse, visits
from tests.support import loans

EVERYONE = loans(4000)
TUNED = EVERYONE.head(1500)


@pytest.fixture(scope="module")
def record():
    return prepared(TUNED).fingerprint()


@pytest.mark.parametrize(
    ("frame", "shared"),
    [
        (TUNED.sort_values("hours"), 1500),
        (TUNED.rename(columns=str.upper).drop(columns="REPAID").iloc[5:], 1495),
        (TUNED.assign(debts=TUNED.debts.mask(TUNED.index < 9, 1.0)).iloc[5:], 1486),
        (TUNED.drop(columns="hours").iloc[5:], 1495),
        (TUNED.sample(700, random_state=0), 700),
        (EVERYONE.head(3000), 1500),
    ],
)
def test_the_same_people_are_known_again(record, frame, shared):
    found = overlap(record, as_table(frame))
    assert found.is_largely_same
    assert found.people == pytest.approx(shared, rel=0.35)


@pytest.mark.parametrize("column", list(TUNED))
def test_any_one_column_may_go(record, column):
    assert overlap(record, as_table(TUNED.drop(columns=column)[::-1])).is_largely_same


def test_the_form_of_the_file_does_not_count(record, tmp_path):
    TUNED.iloc[5:].to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    assert overlap(record, read_table(tmp_path / "t.csv")).is_largely_same


def test_a_minority_of_old_rows_shows(record):
    found = overlap(record, as_table(EVERYONE.iloc[900:2900]))
    assert found.people == pytest.approx(600, rel=0.4)
    assert not found.is_largely_same


@pytest.mark.parametrize("values", [2, 4, 7, 12])
def test_strangers_who_are_alike_by_chance_are_not_shared(values):
    frame = coarse(3000, values)
    record = prepared(frame).fingerprint()
    for seed, rows in enumerate((300, 3000, 20_000), 1):
        assert overlap(record, as_table(coarse(rows, values, seed))).people == 0
    frame.loc[0, "a"] += 1
    assert overlap(record, as_table(frame.sort_values("b"))).is_largely_same


def test_people_who_repeat_count_once():
    frame, who = visits(900)
    dataset = prepared(frame.assign(v7=who))
    found = overlap(dataset.fingerprint(), dataset.table.iloc[5:], dataset.people[5:])
    assert found.people == pytest.approx(900, rel=0.35)


def test_a_wide_table_s_record_fits_a_tag_and_is_the_same_each_time():
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(5000, 40))).add_prefix("x" * 80)
    first, second = (sketches.fingerprint(as_table(f), list(f)) for f in (frame, frame[::-1]))
    assert len(first) <= 4000
    assert first == second


def test_someone_who_knows_a_row_cannot_tell_whether_it_was_there(monkeypatch):
    """The attack asks of each row alone how much it matches, with the threshold taken away."""
    frame = EVERYONE.head(400)
    everyone = as_table(frame)

    def area(noise):
        monkeypatch.setattr(sketches, "_NOISE", noise)
        head, counts = sketches.unpack(sketches.fingerprint(everyone.head(200), list(frame)[:4]))
        contents = sketches.Contents(sketches.ColumnParser(everyone))
        names = {sketches._short(name): name for name in frame}
        columns = [contents[names[short]].hashes for short, *_ in head["columns"]]
        matches = np.zeros(400)
        for at, (chosen, *_) in enumerate(head["sketches"]):
            keys = sketches.combined(columns[column] for column in chosen)
            own = np.array(
                [sketches._sketch(keys[[row]], at, counts.shape[1]) for row in range(400)]
            )
            matches += own @ counts[at]
        return roc_auc_score(np.arange(400) < 200, matches)

    # 0.5-GDP allows an AUC of 0.64.
    assert area(sketches._NOISE) < 0.7
    assert area(0.01) > 0.9
