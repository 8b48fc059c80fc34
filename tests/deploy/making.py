"""Models, certificates and registered versions, made without a search."""

from functools import cache

import numpy as np

from fairops.evidence.certificate import Certificate, Scope
from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import count
from fairops.learners.base import Task
from fairops.learners.table import default_learner, fit_learner
from fairops.methods.table import METHODS
from fairops.model.model import Model
from fairops.model.rules import Priced, Shares
from tests.support import columns, encoded, goal_for, loans

LIMIT = "demographic_parity_difference<=0.1"


def models(method="baseline", frame=None, params=None, limits=(LIMIT,), **options):
    """A model for each rule that a method's first trial fits."""
    schema, encoder, sample = encoded(loans() if frame is None else frame)
    goal, how = goal_for(sample, *limits, **options), METHODS[method]
    fit = how.fit(sample, params or how.starts(goal)[0], goal)
    return [Model(method, schema, encoder, rule) for rule in (fit.plain, *fit.leaning)]


def priced(frame, price):
    """Trees, against a threshold that rises by up to `price` with the estimated group's code.

    Earlier releases made such models.
    """
    schema, encoder, sample = encoded(frame)
    label, group = (
        fit_learner(Task(sample.features, target), default_learner("lightgbm"))
        for target in (sample.labels, sample.groups.codes[:, 0] == 1)
    )
    shares = Shares(((0, 0, None), (0, 1, None)), (group,))
    return Model("plugin", schema, encoder, Priced(label, 0.5, shares, np.array([-price, price])))


@cache
def linear(seed=0):
    """Unmitigated, and so with a wide gap. It needs no LightGBM, which is slow to import."""
    return models(frame=loans(seed=seed), params=default_learner("logistic"))[0]


def certificate_of(model, verdict="certified", limits=(LIMIT,), frame=None, data_hash="abc"):
    frame = loans(seed=99) if frame is None else frame
    _, _, sample = encoded(frame)
    goal, groups = goal_for(sample, *limits), sample.groups
    counts = count(sample.labels, model.predict(columns(frame))[1] >= 0.5, groups)
    scope = Scope(
        0.95, goal.objective, groups.groupings, groups.names, 2 * len(frame), 1, data_hash
    )
    return Certificate.issue(
        scope, verdict, bound_limits(goal.limits, counts, 0.95), counts, counts
    )


def new_run(client):
    experiment = client.get_experiment_by_name("tests")
    identity = experiment.experiment_id if experiment else client.create_experiment("tests")
    return client.create_run(identity).info.run_id


def registered(model=None, name="loans", run_id=None, may_be_champion=True, **certificate):
    from fairops.tracking.registry import register
    from fairops.tracking.store import open_store

    client, model = open_store(create=True), model or linear()
    return register(
        client,
        run_id or new_run(client),
        name,
        model,
        certificate_of(model, **certificate),
        columns(loans(50)),
        may_be_champion=may_be_champion,
    )


def records(frame):
    """Rows as a request sends them."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
