"""Markers and small cells are planted in a table, and must not be found in what a run stores."""

import json
import re
import sqlite3
import struct
from contextlib import closing

import lightgbm
import numpy as np
import pytest

import fairops
from fairops.fairness.counts import Counts
from fairops.fairness.rates import PRECISION, RATES, SELECTION
from fairops.model import file
from fairops.model.encoder import MIN_ROWS
from fairops.model.parts import BY_KIND
from fairops.model.scorers import Trees
from fairops.selection.candidates import candidates_of
from tests.evidence.test_figures import readings
from tests.jobs.runs import QUICK
from tests.jobs.test_project import unpacked
from tests.support import loans, run

PEOPLE, VISITS, LONE = 500, 12, 987_654.32


def marked():
    """Twelve rows a person, so that whatever one person has is in over ten rows."""
    rng = np.random.default_rng(1)
    who = np.arange(PEOPLE * VISITS) // VISITS
    frame = loans(PEOPLE).iloc[who].reset_index(drop=True)
    frame["income"] += rng.normal(0, 500, len(who)).round()
    return frame.assign(
        who=who,
        name=[f"zqxwv{person}" for person in who],
        job=frame["job"].mask(who < 9, "zqxwvjob"),
        bonus=np.where(who == 0, LONE, 0.0),
        race=np.where(who < 3, "zqxwvrace", np.where(who % 3, "a", "b")),
        sex=frame["sex"].mask(who == 20, "Declined"),
    )


def trees_in(part):
    if isinstance(part, Trees):
        yield part
    elif isinstance(part, tuple):
        for each in part:
            yield from trees_in(each)
    elif type(part) in BY_KIND:
        for field in BY_KIND[type(part)].keys:
            yield from trees_in(getattr(part, field))


def test_no_person_can_be_found_in_the_store_or_the_bento(store):
    frame = marked()
    options = {"methods": "plugin", "learners": "lightgbm", "evidence": "auto", "name": "m"}
    options |= {"person": "who", "protected": "race", "limit": "demographic_parity_difference<=0.3"}
    outcome = fairops.tune(frame, free="hours", **QUICK | options)
    assert run("package", "m").status == 0
    stored = {
        f"{path.relative_to(store)}[{number}]": content
        for path in store.rglob("*")
        if path.is_file()
        for number, content in enumerate(unpacked(path.read_bytes()))
    }
    assert any("bentoml" in name for name in stored)

    # A tree would split halfway to the lone value.
    forms = [b"zqxwv", b"987654.3", b"987,654", b"9.87654e", b"493827.1", struct.pack("<d", LONE)]
    assert [name for name, text in stored.items() if any(f in text.lower() for f in forms)] == []

    # A mean that takes in the lone value gives it back, to one who knows that the rest are 0.
    (bonus,) = (f for f in outcome.findings.folds[0].encoder.features if f.column == "bonus")
    assert {value for value, _ in bonus.typical} == {0}

    # With the certificate's counts, each row's fold would tell its group and label.
    assert [name for name, text in stored.items() if len(re.findall(rb"fold-\d", text)) > 400] == []
    assert not [name for name in stored if "split" in name]

    dataset = outcome.dataset
    for fold, content in enumerate(outcome.findings.fold_models):
        model, rows = file.loads(content), dataset.development.take(dataset.folds != fold)
        matrix, found = model.encoder.encode(rows.typed), list(trees_in(model))
        assert found
        for trees in found:
            leaves = lightgbm.Booster(model_str=trees.text).predict(matrix, pred_leaf=True)
            for leaf in leaves.reshape(len(rows), -1).T:
                holders = [len(set(rows.people[leaf == each])) for each in np.unique(leaf)]
                assert min(holders) >= MIN_ROWS

    # The split is not stored, and whoever has the table gets it again.
    split = fairops.validate(frame, **QUICK | options).split
    assert split["part"].tolist() == [f"fold-{fold}" for fold in dataset.folds]


def stored_texts(store):
    """Every file's text, and every cell of every database."""
    for path in filter(lambda path: path.is_file(), store.rglob("*")):
        if not (content := path.read_bytes()).startswith(b"SQLite format"):
            yield from (each.decode(errors="ignore") for each in unpacked(content))
            continue
        with closing(sqlite3.connect(path)) as database:
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                rows = database.execute(f'SELECT * FROM "{table}"')
                yield from (str(cell) for row in rows for cell in row)


def tables_in(text):
    decoder = json.JSONDecoder()
    for found in re.finditer(r'\{\s*"overall"', text):
        yield Counts.from_json(decoder.raw_decode(text, found.start())[0])


def with_one_of_unknown_group(frame, rng):
    frame.loc[rng.integers(len(frame)), "sex"] = "Prefer not to say"
    return {"limit": "equal_opportunity_difference<=0.2", "evidence": "cross-fitted"}


def with_a_few_in_no_stratum_and_a_thin_tier(frame, rng):
    frame["site"] = rng.choice(["north", "south"], len(frame)).astype(object)
    frame.loc[rng.choice(len(frame), 3, replace=False), "site"] = None
    return {"within": "site", "approve": "0.5,0.505", "evidence": "cross-fitted"}


def with_three_deserving_in_a_group(frame, rng):
    deserving = frame.index[(frame["sex"] == "Other") & (frame["repaid"] == "good")]
    frame.loc[rng.permutation(deserving)[3:], "repaid"] = "bad"
    return {"limit": "demographic_parity_difference<=0.3", "approve": 0.3}


@pytest.mark.parametrize(
    ("seed", "plant"),
    [
        (0, with_one_of_unknown_group),
        (1, with_a_few_in_no_stratum_and_a_thin_tier),
        (2, with_three_deserving_in_a_group),
    ],
)
def test_no_small_cell_can_be_read_or_subtracted_from_what_a_run_stores(store, seed, plant):
    frame = loans(1500, seed, ("Female", "Male", "Other")[: 2 + (seed == 2)])
    options = {
        "methods": "covariance",
        "name": "m",
        **plant(frame, np.random.default_rng(9 + seed)),
    }
    findings = fairops.tune(frame, **QUICK | options).findings
    exact = [c.counts for c in (*candidates_of(findings.trials), findings)]
    texts = list(stored_texts(store))

    def small(counts):
        found = readings(counts)
        return found[(found > 0) & (found < MIN_ROWS)].tolist()

    assert all(map(small, exact[:-1]))
    assert [cell for text in texts for table in tables_in(text) for cell in small(table)] == []

    # A figure at full precision is a fraction, which gives its own counts back.
    numbers = np.array([float(n) for t in texts for n in re.findall(r"\b0\.\d{7,}", t)])

    def is_stored(value):
        return round(value, 6) != value and bool((abs(numbers - value) < 1e-9).any())

    assert is_stored(findings.certificate.evidence[0].estimate)
    for counts in exact if seed == 2 else ():
        assert not is_stored(float(RATES["true_positive_rate"].of(counts.tables[0])[2]))
    # The few people's approvals are the whole's less the parts', so one of those must be absent.
    for counts in exact if seed < 2 else ():
        tables = counts.cells[-1, 0] if seed == 0 else counts.cells[-1, :, 0]
        for rate in (SELECTION, PRECISION):
            assert not all(map(is_stored, rate.of(tables).tolist()))
