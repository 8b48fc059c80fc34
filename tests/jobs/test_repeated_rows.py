"""Copies and repeated people must not make a false certificate likelier than its stated error."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from fairops.fairness.bounds import bound_limits
from fairops.fairness.counts import count
from fairops.fairness.groups import Groups
from fairops.learners.logistic import Logistic
from fairops.population.prepare import prepare
from fairops.selection.in_process import select
from tests.population.helpers import settings_for

PEOPLE, TIMES = 600, 8


def people(rng, size, lean=0.6):
    is_male = rng.random(size) < 0.5
    income, debts = rng.normal(lean * is_male), rng.normal(size=size)
    is_good = 1.5 * (income - lean / 2) - debts + rng.logistic(size=size) > 0
    return pd.DataFrame(
        {
            "income": income,
            "debts": debts,
            "sex": np.where(is_male, "Male", "Female"),
            "repaid": np.where(is_good, "good", "bad"),
        }
    )


def copies(rng, frame):
    rows = frame.sample(TIMES * len(frame), replace=True, random_state=rng)
    return rows.assign(**{"Unnamed: 0": np.arange(len(rows))})


def visits(rng, frame):
    """A person's figures move a little between visits, and their code has a meaningless name."""
    rows = frame.assign(v7=rng.choice(10**8, len(frame), replace=False)).loc[
        frame.index.repeat(TIMES)
    ]
    noise = rng.normal(0, 0.05, (2, len(rows)))
    return rows.assign(income=rows.income + noise[0], debts=rows.debts + noise[1])


@pytest.mark.parametrize("repeat", [copies, visits])
def test_a_rule_just_past_the_limit_is_seldom_shown_to_keep_it(repeat):
    """Approving incomes over 0 has a true gap of Phi(0.26) - 0.5 = 0.1026."""
    settings = settings_for(limit="demographic_parity_difference<=0.1", evidence="cross-fitted")

    def is_shown(labels, income, groups):
        counts = count(labels, income > 0, groups)
        return bound_limits(settings.limits, counts, 0.95)[0].shown

    draws, by_people, by_rows = 60, 0, 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        frame = repeat(rng, people(rng, PEOPLE, lean=0.26))
        rows = prepare(settings, frame).held_out
        by_people += is_shown(rows.labels, rows.typed["income"], rows.groups)
        sexes = Groups((frame[["sex"]] == "Male").to_numpy(int), ("sex",), (("Female", "Male"),))
        by_rows += is_shown((frame.repaid == "good").to_numpy(), frame.income.to_numpy(), sexes)
    assert by_people <= binom.ppf(0.95, draws, 0.05) < by_rows


def false_certificates(repeat, evidence, draws):
    """How many whole runs were certified, and how many of those break the limit on new people."""
    settings = settings_for(
        limit="demographic_parity_difference<=0.15",
        evidence=evidence,
        methods="plugin",
        learners="logistic",
        folds=3,
    )
    others = people(np.random.default_rng(10**6), 50_000)
    params = {"learner": "logistic", **Logistic.defaults}
    certified = broken = 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        dataset = prepare(settings, repeat(rng, people(rng, PEOPLE * (1 + (evidence == "sealed")))))
        findings = select(dataset, settings, {"baseline": [params], "plugin": [params]})
        if findings.certificate.verdict == "certified":
            approved = pd.Series(findings.model.decisions(others).decision) == "good"
            certified += 1
            broken += np.ptp(approved.groupby(others["sex"]).mean()) > 0.15
    return certified, broken


@pytest.mark.parametrize(("repeat", "evidence"), [(copies, "sealed"), (visits, "cross-fitted")])
def test_whole_runs_keep_their_limit(repeat, evidence):
    certified, broken = false_certificates(repeat, evidence, draws=12)
    assert certified >= 4
    assert broken <= binom.ppf(0.95, 12, 0.05)
