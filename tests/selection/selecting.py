"""The whole choice and its certificate, in this process and with no store."""

from fairops.config.pipeline import load_settings
from fairops.fairness.objective import Objective
from fairops.methods.goal import Goal
from fairops.methods.table import METHODS
from fairops.population.prepare import prepare
from fairops.selection.in_process import select
from fairops.selection.plan import Plan

LOANS = {"target": "repaid", "favourable": "good", "sensitive": "sex"}
SMALL = {"lightgbm_trees": 40, "lightgbm_leaves": 6, "lightgbm_rate": 0.15, "svm_features": 64}


def prepared(frame, **options):
    defaults = {"methods": "plugin", "learners": "logistic", "folds": 3}
    settings = load_settings(None, LOANS | defaults | options, has_table=True)
    return prepare(settings, frame), settings


def selected(frame, trials=1, settings=None, **options):
    own = SMALL | (settings or {})
    dataset, settings = prepared(frame, **options)
    goal = Goal(
        settings.limits,
        Objective(),
        dataset.development.truth,
        len(frame),
        Plan.of(settings).learners,
        may_read_group=settings.allow_sensitive_at_predict,
    )
    grid = {
        name: [{**start, **own} for start in METHODS[name].starts(goal)[:trials]]
        for name in dict.fromkeys(("baseline", *settings.methods))
    }
    return select(dataset, settings, grid)


def favoured(findings, people):
    return findings.model.predict(people)[1] >= 0.5


def selection_rates(findings, people, by="sex"):
    return people.assign(favoured=favoured(findings, people)).groupby(by)["favoured"].mean()
