import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fairops.population import fingerprint as sketches
from fairops.population.fingerprint import of_dataset
from fairops.tables.content import Contents
from fairops.tables.parsing import ColumnParser
from fairops.tables.reading import as_table, read_table
from tests.population.helpers import prepared
from tests.population.test_people import coarse, visits
from tests.support import loans

EVERYONE = loans(4000)
TUNED = EVERYONE.head(1500)


def contents(table):
    return Contents(ColumnParser(table))


def is_largely_same(found):
    return max(found.share_of_earlier, found.share_of_these) > 0.5


def overlap(record, table, people=None):
    return sketches.overlap(record, contents(table), people)


@pytest.fixture(scope="module")
def record():
    return of_dataset(prepared(TUNED))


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
    assert is_largely_same(found)
    assert found.people == pytest.approx(shared, rel=0.35)


@pytest.mark.parametrize("column", list(TUNED))
def test_any_one_column_may_go(record, column):
    assert is_largely_same(overlap(record, as_table(TUNED.drop(columns=column)[::-1])))


def test_the_form_of_the_file_does_not_count(record, tmp_path):
    TUNED.iloc[5:].to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    assert is_largely_same(overlap(record, read_table(tmp_path / "t.csv")))


def test_a_minority_of_old_rows_shows(record):
    found = overlap(record, as_table(EVERYONE.iloc[900:2900]))
    assert found.people == pytest.approx(600, rel=0.4)
    assert max(found.share_of_earlier, found.share_of_these) < 0.5


@pytest.mark.parametrize("values", [2, 4, 7, 12])
def test_strangers_who_are_alike_by_chance_are_not_shared(values):
    frame = coarse(3000, values)
    record = of_dataset(prepared(frame))
    for seed, rows in enumerate((300, 3000, 20_000), 1):
        assert overlap(record, as_table(coarse(rows, values, seed))).people == 0
    frame.loc[0, "a"] += 1
    assert is_largely_same(overlap(record, as_table(frame.sort_values("b"))))


def test_strangers_are_new_only_where_the_record_could_have_known_them(record):
    assert overlap(record, as_table(EVERYONE.iloc[1500:])).is_new
    assert not overlap(record, as_table(EVERYONE.iloc[1500:1520])).is_new
    blind = of_dataset(prepared(frame := coarse(3000, 3)))
    for rows in (frame.iloc[1:], coarse(3000, 3, 1), coarse(30_000, 3, 2)):
        found = overlap(blind, as_table(rows))
        assert (found.people, found.is_new, found.may_be_same) == (0, False, True)
    assert not overlap(blind, as_table(TUNED)).may_be_same


@pytest.mark.parametrize("role", ["person", "time"])
def test_a_person_or_time_column_shows_that_rows_are_new(role):
    def dated(start, seed=0):
        numbers = np.arange(start, start + 3000)
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers // 100, "D")
        return coarse(3000, 3, seed).assign(x=days.astype(str) if role == "time" else numbers)

    record = of_dataset(prepared(dated(0), **{role: "x"}))
    assert overlap(record, as_table(dated(3000, 1))).is_new
    last_day = dated(0).tail(100)
    blank = dated(3000, 1).assign(x=None)
    for rows in (dated(0).iloc[1:], dated(2000, 1), last_day, blank, blank.drop(columns="x")):
        assert not overlap(record, as_table(rows)).is_new


def test_people_who_repeat_count_once():
    frame, who = visits(900)
    dataset = prepared(frame.assign(v7=who))
    found = overlap(of_dataset(dataset), dataset.table.iloc[5:], dataset.people[5:])
    assert found.people == pytest.approx(900, rel=0.35)


def test_a_wide_table_s_record_fits_a_tag_and_is_the_same_each_time():
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(5000, 40))).add_prefix("x" * 80)
    first, second = (
        sketches.fingerprint(contents(as_table(f)), dict.fromkeys(f)) for f in (frame, frame[::-1])
    )
    assert len(first) <= 4000
    assert first == second


def test_someone_who_knows_a_row_cannot_tell_whether_it_was_there(monkeypatch):
    """The attack asks of each row alone how much it matches, with the threshold taken away."""
    frame = EVERYONE.head(400)
    everyone = as_table(frame)

    def area(noise):
        monkeypatch.setattr(sketches, "_NOISE", noise)
        head, counts = sketches.unpack(
            sketches.fingerprint(contents(everyone.head(200)), dict.fromkeys(list(frame)[:4]))
        )
        read = contents(everyone)
        names = {sketches._short(name): name for name in frame}
        columns = [read[names[short]].hashes for short, *_ in head["columns"]]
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


def test_a_person_column_that_names_nobody_hides_no_one():
    record = of_dataset(prepared(TUNED.assign(customer=None), person="customer"))
    found = overlap(record, as_table(TUNED.iloc[5:]))
    assert is_largely_same(found) and not found.is_new
