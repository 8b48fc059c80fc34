"""One real run, shared by the tests that read its report or its store."""

import pytest

import fairops

from .reading import SCRIPT, applicants


@pytest.fixture(scope="session")
def _tuned(tmp_path_factory, _empty_database):
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "mlflow.db").write_bytes(_empty_database)
    applicants().to_csv(folder / "loans.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        patch.delenv("MLFLOW_RUN_ID", raising=False)
        outcome = fairops.tune(
            data=folder / "loans.csv",
            target="repaid",
            favourable="good",
            sensitive="sex",
            protected="origin",
            limit="demographic_parity_difference<=0.15",
            methods="baseline,plugin",
            trials=1,
            folds=2,
            jobs=1,
            evidence="sealed",
        )
    assert SCRIPT in outcome.findings.certificate.names[0]
    return folder, outcome


@pytest.fixture
def tuned(_tuned, monkeypatch):
    """The run's outcome, with its folder as the working directory and its store as the store."""
    folder, outcome = _tuned
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
    return outcome
