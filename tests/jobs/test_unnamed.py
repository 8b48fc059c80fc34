"""People whom a limit does not name, through a whole run and a check."""

import numpy as np
import pandas as pd
import pytest

import fairops

from .runs import QUICK

pytestmark = pytest.mark.usefixtures("store")

OPTIONS = QUICK | {"methods": "plugin", "limit": "demographic_parity_ratio>=0.7"}


def applicants(rows, seed, jobs=("sales", "care", "a", "b"), shares=(0.42, 0.42, 0.08, 0.08)):
    rng = np.random.default_rng(seed)
    merit = rng.normal(size=rows).round(3)
    return pd.DataFrame(
        {
            "merit": merit,
            "job": rng.choice(jobs, rows, p=shares),
            "sex": rng.choice(["Female", "Male"], rows),
            "repaid": np.where(2 * merit + rng.logistic(size=rows) > 0, "good", "bad"),
        }
    )


def test_a_run_is_not_certified_if_those_of_unknown_group_refute_its_limit():
    frame = applicants(6000, 0)
    frame.loc[(frame["merit"] < -0.5) & (frame.index % 5 == 0), "sex"] = "Prefer not to say"
    result = fairops.tune(frame, name="loans", **OPTIONS)
    document = result.to_json()

    assert all(limit["shown"] for limit in document["limits"])
    assert result.verdict == "inconclusive"
    assert "champion" not in document["aliases"]
    assert [doubt["cause"] for doubt in document["doubts"]] == ["unknown_group"]
    assert "add --keep-group 'sex=Prefer not to say'" in document["explanation"]


def test_a_check_is_violated_by_a_new_job_that_falls_into_the_pool():
    tuned = fairops.tune(applicants(8000, 1), name="jobs", within="job", pool_below=0.1, **OPTIONS)
    lawyers = applicants(600, 2, ["legal"], [1])
    lawyers.loc[lawyers["sex"] == "Female", "merit"] -= 1
    found = fairops.check("jobs/1", pd.concat([applicants(30_000, 3), lawyers], ignore_index=True))
    document = found.to_json()

    assert (tuned.verdict, found.verdict, found.standing) == ("certified", "violated", "violated")
    assert all(limit["shown"] for limit in document["limits"])
    assert [(d["cause"], d["value"]) for d in document["doubts"]] == [("pooled_stratum", "legal")]
