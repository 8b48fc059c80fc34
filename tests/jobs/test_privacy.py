"""Markers are planted in a table, and must not be found in anything that a run stores."""

import re
import struct

import lightgbm
import numpy as np

import fairops
from fairops.model import file
from fairops.model.encoder import MIN_ROWS
from fairops.model.parts import BY_KIND
from fairops.model.scorers import Trees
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
        sex=frame["sex"].mask(who == 20, "Declined, says zqxwv"),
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
    outcome = fairops.tune(frame, **QUICK | options)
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
    (bonus,) = (f for f in outcome.model.encoder.features if f.column == "bonus")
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
