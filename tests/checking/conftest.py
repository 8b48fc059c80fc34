import shutil

import numpy as np
import pandas as pd
import pytest

import fairops
from tests.jobs.runs import QUICK
from tests.support import loans

SEARCH = QUICK | {"methods": "plugin"}
TIERS_LIMITS = ["demographic_parity_difference<=0.2", "equal_opportunity_difference<=0.3"]


def teams(rows, seed):
    """So few distinct rows that nobody can be known again."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"grade": rng.integers(12, size=rows), "years": rng.integers(5, size=rows)}
    )
    merit = frame["grade"] + 0.7 * frame["years"] + 2 * rng.logistic(size=rows)
    return frame.assign(
        team=rng.choice(["day", "night"], rows),
        sex=rng.choice(["Female", "Male"], rows),
        repaid=np.where(merit > 7, "good", "bad"),
    )


def with_incumbent(frame):
    """A lender who looks only at income, and has no decision for one applicant in twenty."""
    decided = np.where(frame["income"] > 41_000, "good", "bad")
    return frame.assign(today=np.where(frame.index % 20 == 0, None, decided))


def staff(rows, seed):
    """Age has nothing to do with the rest, so any model's true gap by age is 0."""
    frame, rng = loans(rows, seed), np.random.default_rng(seed + 500)
    late = np.where(frame["repaid"] == "good", 0, rng.integers(1, 9, rows))
    extra = {
        "age": rng.integers(20, 70, rows),
        "late": late,
        "staff_id": frame.index + seed * 10**6,
    }
    extra["site"] = rng.choice(["north", "south", "test"], rows, p=[0.45, 0.45, 0.1])
    return frame.drop(columns=["sex", "repaid"]).assign(**extra)


@pytest.fixture(scope="package")
def _tuned(tmp_path_factory, _empty_database):
    """loans/1, the champion; loans/2, looser; staff/1, on too few rows; and tiers/1."""
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "mlflow.db").write_bytes(_empty_database)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        for name in ("RUN_ID", "REGISTRY_URI", "EXPERIMENT_ID", "EXPERIMENT_NAME"):
            patch.delenv(f"MLFLOW_{name}", raising=False)
        patch.delenv("FAIROPS_STUDIES_URI", raising=False)
        options = SEARCH | {"incumbent": "today", "tolerance": 0.1, "free": "hours"}
        first = fairops.tune(with_incumbent(loans(6000)), name="loans", **options)
        looser = {"limit": "demographic_parity_difference<=0.3", "free": "hours"}
        fairops.tune(loans(2000, 1), name="loans", **SEARCH | looser)
        derived = {
            "target": "record",
            "sensitive": "band",
            "limit": "demographic_parity_difference<=0.05",
            "derive": {
                "record": {"column": "late", "cases": {"good": {"max": 0}}, "otherwise": "bad"},
                "band": {"column": "age", "cases": {"older": {"min": 45}}, "otherwise": "younger"},
            },
            "drop_rows": {"site": ["test"]},
            "person": "staff_id",
        }
        fairops.tune(staff(1000, 2), name="staff", **SEARCH | derived)
        parts = {"within": "team", "approve": [0.25, 0.5], "limit": TIERS_LIMITS, "time": "month"}
        dated = teams(3000, 3).assign(month=np.arange(3000) // 250)
        fairops.tune(dated, name="tiers", **SEARCH | parts)
    return folder, first


@pytest.fixture
def registry(store, _tuned):
    """A copy of that folder, as the working directory."""
    shutil.copytree(_tuned[0], store, dirs_exist_ok=True)
    return store


@pytest.fixture
def challenged(_tuned):
    """The outcome of the run that had an incumbent."""
    return _tuned[1]
