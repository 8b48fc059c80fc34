"""`tune --renew`, through the real store."""

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import fairops
from fairops.errors import InputError
from fairops.model import file
from tests.support import LOAN_OPTIONS, loans, run

NEW = loans(20_000, seed=99)
OPTIONS = {
    "target": "repaid",
    "favourable": "good",
    "sensitive": "sex",
    "limit": "demographic_parity_difference<=0.15",
    "methods": "plugin",
    "free": "hours",
    "trials": 1,
    "folds": 3,
    "jobs": 1,
}


def changed(one, other):
    return np.mean(np.array(one.predict(NEW)[0]) != other.predict(NEW)[0])


def accuracy(model, people):
    return np.mean(np.array(model.predict(people)[0]) == people["repaid"])


def cuts(model):
    columns = model.card.bins.columns if model.card else ()
    return {(column.amount, cut) for column in columns for cut in column.cuts}


@pytest.mark.parametrize("learner", ["lightgbm", "scorecard"])
def test_a_renewal_changes_few_decisions_and_does_not_grow(store, learner):
    reasons = {"R1": {"columns": ["debts"], "text": "Debts"}}
    old = fairops.tune(loans(2500), name="loans", learners=learner, reasons=reasons, **OPTIONS)
    second = fairops.tune(loans(2500, 1), renew="loans/1", new_people=True, jobs=1)
    third = fairops.tune(loans(2500, 2), renew="loans/2", new_people=True, jobs=1)
    fresh = fairops.tune(loans(2500, 1), name="fresh", learners=learner, **OPTIONS)
    assert (second.verdict, second.version) == ("certified", 2)
    assert second.settings.limit == old.settings.limit and second.settings.reasons
    assert third.model.directions == tuple(
        (name, way) for name, way in old.model.directions if name in third.model.columns
    )
    assert changed(old.model, second.model) < 0.7 * changed(old.model, fresh.model)
    assert accuracy(second.model, NEW) > accuracy(fresh.model, NEW) - 0.01
    assert len(file.dumps(third.model)) < 1.2 * len(file.dumps(second.model))
    assert bool(third.model.card) == (learner == "scorecard")
    assert cuts(third.model) <= cuts(old.model)
    said = second.to_json()["renewal"]
    assert said["changed"] == pytest.approx(changed(old.model, second.model), abs=0.012)
    assert set(said["groups"]["sex"]) == {"Female", "Male"}


def test_a_card_follows_a_shift_to_another_column_and_a_bad_table_writes_nothing(store):
    def shifted(frame):
        """What debts told is now in another column."""
        return frame.assign(
            debts=frame["debts"].sample(frac=1, random_state=0).values, hours=frame["debts"] * 8
        )

    fairops.tune(loans(2500), name="loans", learners="scorecard", directions="given", **OPTIONS)
    client = MlflowClient()

    def runs():
        return len(client.search_runs([e.experiment_id for e in client.search_experiments()]))

    before = runs()
    with pytest.raises(InputError, match="was tuned on"):
        fairops.tune(loans(2500), renew="loans/1")
    loans(2500, 1).drop(columns="debts").to_csv("thin.csv", index=False)
    refused = run("tune", "--renew", "loans/1", "--data", "thin.csv", *LOAN_OPTIONS)
    assert refused.status == 2 and "'debts'" in refused.stderr
    assert runs() == before

    frame, new = shifted(loans(2500, 1)), shifted(NEW)
    renewed = fairops.tune(frame, renew="loans/1", new_people=True, jobs=1)
    fresh = fairops.tune(frame, name="fresh", learners="scorecard", directions="given", **OPTIONS)
    assert accuracy(renewed.model, new) > accuracy(fresh.model, new) - 0.005


def test_a_card_keeps_its_bins_while_it_predicts_as_well_as_a_new_one(store):
    old = fairops.tune(loans(2500), name="loans", learners="scorecard", **OPTIONS).model
    frame = loans(4000, 1)
    by_lot = np.random.default_rng(0).random(len(frame)) < 0.5
    fewer_good = frame[by_lot | (frame["repaid"] == "bad")]
    # Debts keep their spread, and no longer say anything.
    blurred = frame.assign(debts=np.random.default_rng(1).permutation(frame["debts"]))

    def renewed(table):
        return fairops.tune(table, renew="loans/1", new_people=True, jobs=1).model

    assert cuts(renewed(fewer_good)) <= cuts(old)
    assert not cuts(renewed(blurred)) <= cuts(old)


def test_without_the_user_s_word_a_renewal_keeps_the_settings_and_does_not_lean(store):
    old = fairops.tune(loans(2500), name="loans", learners="scorecard", **OPTIONS)
    returning = pd.concat([loans(2500).head(1500), loans(1500, 1)], ignore_index=True)
    renewed = fairops.tune(returning, renew="loans", jobs=1)

    assert renewed.settings.limit == old.settings.limit and renewed.model.card
    assert not cuts(renewed.model) <= cuts(old.model)
    said = renewed.to_json()
    assert not said["renewal"]["leans"] and "--new-people" in said["renewal"]["explanation"]
    assert said["renews"] == "loans/1" and "Version 2 renews loans/1." in run("models").stdout
    assert "It renews [loans/1]" in MlflowClient().get_model_version("loans", 2).description


def test_what_was_a_category_or_a_special_code_stays_one(store):
    def bureau(seed, letters, coded):
        frame = loans(2500, seed)
        branch = (frame.index % 4 + 101).astype(str)
        return frame.assign(
            branch=branch.where(frame.index % 4 >= letters, "V" + branch),
            hours=frame["hours"].mask(frame.index < coded, -7),
        )

    def reading(outcome):
        return {c.name: (c.kind, c.codes and c.codes.values) for c in outcome.model.schema.features}

    first = reading(fairops.tune(bureau(0, 3, 100), name="loans", learners="logistic", **OPTIONS))
    assert (first["branch"], first["hours"]) == (("category", None), ("number", (-7,)))
    assert reading(fairops.tune(bureau(1, 0, 2), renew="loans/1", jobs=1)) == first
    without = fairops.tune(bureau(2, 0, 2), renew="loans/1", drop=["branch", "hours"], jobs=1)
    assert reading(without).keys() == first.keys() - {"branch", "hours"}
