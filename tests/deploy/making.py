"""Models, certificates and registered versions, made without a search."""

from dataclasses import replace
from functools import cache

import numpy as np

from fairops.evidence.certificate import Certificate, Scope
from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import count
from fairops.learners.table import default_learner
from fairops.methods.table import METHODS
from fairops.model.model import Model
from tests.support import columns, encoded, goal_for, loans

LIMIT = "demographic_parity_difference<=0.1"


def models(method="baseline", frame=None, params=None, limits=(LIMIT,), **options):
    """A model for each of the choices of a method's first trial, and the rows it was fitted on."""
    schema, encoder, sample = encoded(loans() if frame is None else frame)
    goal, how = goal_for(sample, *limits, **options), METHODS[method]
    params = params or how.starts(goal)[0]
    fit = how.fit(sample, params, goal)
    choices = how.choices([fit, fit], [sample, sample], params, goal)
    return [Model(method, schema, encoder, how.rule(fit, c.setting, goal)) for c in choices]


def priced(frame, price, limits=(LIMIT,)):
    """Trees, against a threshold that rises by up to `price` with the estimated group's code."""
    params = {**default_learner("lightgbm"), "plugin_group": "estimate"}
    [model] = models("plugin", frame, params, limits)
    prices = np.linspace(-price, price, len(model.rule.prices))
    return replace(model, rule=replace(model.rule, prices=prices))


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
