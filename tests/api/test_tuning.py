"""`tune`, `validate` and `load` as a notebook uses them."""

import json
import subprocess
import sys
import warnings
from contextlib import redirect_stderr
from dataclasses import fields, replace
from html import unescape
from io import StringIO

import pandas as pd
import polars as pl
import pytest

import fairops
from fairops.api.watching import GateWarning
from fairops.errors import GateError, InputError
from tests.jobs.runs import QUICK
from tests.support import LOAN_OPTIONS, loans, run

ROLES = {"target": "repaid", "favourable": "good", "sensitive": "sex"}


@pytest.fixture(scope="module")
def _session(tmp_path_factory, _empty_database):
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "mlflow.db").write_bytes(_empty_database)
    frame = loans()
    frame.loc[::4, "sex"] = None  # so that a gate warns
    with (
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(record=True) as warned,
        redirect_stderr(StringIO()) as shown,
    ):
        warnings.simplefilter("always", GateWarning)
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        patch.delenv("MLFLOW_RUN_ID", raising=False)
        options = QUICK | {"methods": "plugin", "limit": "demographic_parity_difference<=0.2"}
        outcome = fairops.tune(pl.from_pandas(frame), name="loans", **options)
    return folder, outcome, shown.getvalue(), [w for w in warned if w.category is GateWarning]


@pytest.fixture
def outcome(_session, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{_session[0] / 'mlflow.db'}")
    return _session[1]


def test_tune_shows_its_progress_and_each_gates_warning(_session):
    _, outcome, shown, warned = _session
    expected = [gate for gate in outcome.gates.gates if gate.status == "warning"]

    assert "Tuning: 2 of 2 trials" in shown
    assert len(warned) == len(expected) > 0
    for gate, warning in zip(expected, warned, strict=True):
        assert gate.message in str(warning.message)
        assert warning.filename == __file__


def test_load_gives_the_outcomes_model(outcome):
    model, rows = fairops.load("loans@champion"), loans(200, seed=5)

    assert type(model) is type(outcome.model)
    decisions, scores = model.predict(rows)
    assert decisions == outcome.model.predict(rows)[0]
    assert scores.tolist() == outcome.model.predict(rows)[1].tolist()
    with pytest.raises(InputError, match="Did you mean 'loans'"):
        fairops.load("loan")


def test_an_outcome_and_all_on_it_print_briefly(outcome):
    parts = [getattr(outcome, field.name) for field in fields(outcome)]
    parts += [outcome.model, outcome.findings.certificate, outcome.findings.chosen]

    assert repr(outcome).startswith("Outcome(loans/1, certified, accuracy 0.")
    assert [type(part) for part in (outcome, *parts) if len(repr(part)) > 400] == []


def test_a_notebook_gets_the_report_in_a_frame_and_the_front_as_a_table(outcome):
    cell = outcome._repr_html_()

    assert cell.count("<") == 2  # nothing of the page reaches the notebook's own
    assert outcome.report.read_text("utf-8").partition("<head>")[2] in unescape(cell)
    assert outcome.front.query("chosen")["candidate"].tolist() == [outcome.findings.chosen.title]
    assert outcome.plot_front().axes


def test_any_certified_point_can_be_listed_and_registered(outcome):
    points, safest = outcome.points(), outcome.findings.certified[0]

    assert points["accuracy"].tolist() == [
        point.certificate.objective_value for point in outcome.findings.certified
    ]
    assert points["version"].fillna(0).tolist() == [0] * (len(points) - 1) + [1]
    chosen, rows = outcome.choose(1), loans(200, seed=5)
    assert chosen.version == outcome.points().loc[1, "version"] == 2
    assert fairops.load("loans/2").predict(rows)[0] == safest.model.predict(rows)[0]
    with pytest.raises(InputError, match="not from run"):
        replace(outcome, run_id="of another store").choose(1)


def test_the_json_names_the_evidence_and_the_directions(outcome):
    result = outcome.to_json()

    assert (result["evidence"], result["incumbent"]) == ("sealed", None)
    assert list(result["directions"].items()) == list(outcome.model.directions)


def test_a_renewal_needs_only_the_model_and_the_new_table(outcome, tmp_path):
    loans(1000, seed=6).to_csv(tmp_path / "june.csv", index=False)
    found = fairops.validate(tmp_path / "june.csv", renew="loans", seed=3).settings

    assert (found.name, found.seed, found.data) == ("loans", 3, str(tmp_path / "june.csv"))
    for key in ("target", "favourable", "sensitive", "limit", "learners", "folds", "evidence"):
        assert getattr(found, key) == getattr(outcome.settings, key)
    assert run("validate", "--renew", "loans", "--data", tmp_path / "june.csv").status == 0
    with pytest.raises(InputError, match="Did you mean 'loans'"):
        fairops.validate(tmp_path / "june.csv", renew="loan")


def test_validate_gives_what_the_command_prints_from_any_kind_of_table(tmp_path):
    frame, path = loans(1000), tmp_path / "loans.csv"
    frame.to_csv(path, index=False)
    printed = run("validate", "--data", path, *LOAN_OPTIONS, "--json").json

    for data in (frame, pl.from_pandas(frame), path):
        found = fairops.validate(data, **ROLES)
        assert json.loads(json.dumps(found.to_json())) == printed
    assert repr(found).startswith("Validated(passed=True, 1,000 rows")
    assert "No gate stops the run" in found._repr_html_()
    assert list(tmp_path.iterdir()) == [path]


def test_a_gates_warning_reaches_a_plain_scripts_standard_error(tmp_path):
    # In a process of its own, since pytest replaces the machinery that shows warnings.
    frame = loans(600)
    frame.loc[::4, "sex"] = None
    frame.to_csv(tmp_path / "loans.csv", index=False)
    script = f"import fairops, sys; fairops.validate(sys.argv[1], **{ROLES})"
    command = [sys.executable, "-c", script, tmp_path / "loans.csv"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "GateWarning: The gate unknown_group warns." in ran.stderr


def test_validate_returns_a_stop_and_warns_of_it():
    frame = loans(1000).assign(paid=lambda rows: rows["repaid"] == "good")
    with pytest.warns(GateWarning, match="stops the run.*'paid'") as warned:
        found = fairops.validate(frame, **ROLES)

    assert {w.filename for w in warned if w.category is GateWarning} == {__file__}
    assert not found.passed
    with pytest.raises(GateError, match="paid"):
        found.require_passed()


@pytest.mark.parametrize(
    ("data", "words"),
    [(pl.LazyFrame({"a": [1]}), "collect"), (pd.Series([1]), "got Series"), ([[1]], "got list")],
)
def test_what_is_not_a_table_is_named(data, words):
    with pytest.raises(InputError, match=words):
        fairops.validate(data, **ROLES)
