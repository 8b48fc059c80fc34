"""A second run on the same table is counted, however the store has been tidied."""

from types import SimpleNamespace

import pytest

from fairops.config.pipeline import load_settings
from fairops.population.prepare import prepare
from fairops.tracking.looks import Look, keep_with_model, record_look, take_look
from fairops.tracking.store import open_store
from tests.deploy.making import certificate_of, linear, new_run
from tests.jobs.runs import LIMIT, QUICK
from tests.support import loans
from tests.tracking.stores import collect_garbage

pytestmark = pytest.mark.usefixtures("store")


def look(frame, run_id=None, fails=False, **options):
    client, settings = open_store(), load_settings(None, QUICK | options, has_table=True)
    run_id = run_id or new_run(client)
    taken = take_look(client, run_id, settings, prepare(settings, frame))
    if fails:  # with no ladder, as when the evidence is cross-fitted
        certificate = certificate_of(linear(), "violated", [LIMIT])
        record_look(client, run_id, settings, SimpleNamespace(ladder=(), certificate=certificate))
    return taken


def test_no_other_name_or_order_of_columns_hides_a_failed_look():
    frame = loans()
    assert look(frame, fails=True, evidence="cross-fitted") == Look(1, False)
    changes = [(frame, {"sensitive": "Sex"}), (frame.iloc[:, ::-1], {"name": "another"})]
    for number, (table, options) in enumerate([*changes, (frame, {"drop": "job"})], 2):
        assert look(table, **options) == Look(number, True), number


def test_other_people_and_a_looser_limit_are_no_second_chance():
    first = new_run(open_store())
    look(loans(), first, fails=True)
    assert look(loans(seed=1)) == Look(1, False)
    assert look(loans(), limit="demographic_parity_difference<=0.2") == Look(2, False)
    assert look(loans(), sensitive="job", protected="sex") == Look(3, False)
    assert look(loans(), first) == Look(1, False)  # resumed


def test_a_look_outlasts_its_run_and_its_experiment():
    client = open_store()
    experiment = client.create_experiment("thrown away")
    of_run, of_experiment = new_run(client), client.create_run(experiment).info.run_id
    look(loans(), of_run)
    look(loans(), of_experiment, fails=True)
    client.create_registered_model("loans")
    keep_with_model(client, of_experiment, "loans")
    client.delete_run(of_run)
    client.delete_experiment(experiment)
    collect_garbage()
    assert client.get_experiment_by_name("thrown away") is None
    assert look(loans()) == Look(3, True)
