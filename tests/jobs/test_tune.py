import json
import shutil

import mlflow
import numpy as np
import optuna
import pytest
from fairlearn.metrics import demographic_parity_difference

import fairops
from fairops.config.pipeline import load_settings
from fairops.errors import GateError, NoModelError
from fairops.methods.covariance import Covariance
from fairops.population.prepare import prepare
from fairops.tracking.store import open_store
from tests.jobs.runs import LIMIT, QUICK, all_runs, essence, trial_runs, tune_options
from tests.support import loans, run

pytestmark = pytest.mark.usefixtures("store")


def tuned(frame, **options):
    return fairops.tune(frame, **QUICK | options)


def loaded(run_id, path):
    return mlflow.pyfunc.load_model(open_store().download_artifacts(run_id, path))


def test_the_result_is_what_the_registered_model_does_on_the_sealed_rows():
    result = run(*tune_options()).json
    assert (result["verdict"], result["aliases"]) == ("certified", ["challenger", "champion"])
    assert (result["model"], result["version"], result["looks"]) == ("loans", 1, 1)

    dataset = prepare(load_settings(None, QUICK | {"data": "loans.csv"}))
    sealed = loans().iloc[dataset.sealed.positions]
    favoured = loaded(result["run_id"], "model").predict(sealed)["decision"] == "good"
    good = sealed["repaid"] == "good"
    (limit,) = result["limits"]
    assert result["rows"]["sealed"] == len(sealed) == 1500
    assert result["objective"]["value"] == pytest.approx((favoured == good).mean())
    assert result["objective"]["value"] < result["objective"]["unconstrained"]
    gap = demographic_parity_difference(good, favoured, sensitive_features=sealed["sex"])
    assert limit["estimate"] == pytest.approx(gap)
    assert limit["estimate"] < limit["bound"] <= 0.12


def test_each_fold_s_model_reproduces_its_logged_metrics():
    frame, client = loans(groups=(">50K & <script>", "=1+1")), open_store()
    outcome = tuned(frame, learners="lightgbm")
    dataset = prepare(outcome.settings, frame)  # the split follows from the table
    trials = trial_runs(outcome.run_id)
    assert [t.data.tags["method"] for t in trials] == ["baseline", "covariance", "plugin"]
    for trial in trials:
        parent = client.get_run(trial.data.tags["mlflow.parentRunId"])
        assert parent.data.tags["mlflow.parentRunId"] == outcome.run_id
        for fold in range(3):
            rows = frame.iloc[dataset.development.positions[dataset.folds == fold]]
            decisions = loaded(trial.info.run_id, f"fold-{fold}").predict(rows)["decision"]
            by_group = (decisions == "good").groupby(rows["sex"]).mean()
            for key, value in {
                "accuracy": (decisions == rows["repaid"]).mean(),
                "demographic_parity_difference": np.ptp(by_group),
                "selection_rate/sex/_1_1": by_group["=1+1"],
            }.items():
                steps = client.get_metric_history(trial.info.run_id, f"fold/{key}")
                assert {m.step: m.value for m in steps}[fold] == pytest.approx(value)


def test_the_sealed_rows_features_change_no_trial_and_no_rung():
    frame, options = loans().assign(who=range(3000)), QUICK | {"person": "who"}
    sealed = prepare(load_settings(None, options, has_table=True), frame).sealed.positions
    changed = frame.copy()
    changed.loc[sealed, "income"] = 1e9
    changed.loc[sealed, ["debts", "job"]] = np.nan, "astronaut"
    first, second = (tuned(rows, trials=2, person="who").findings for rows in (frame, changed))

    def developed(findings):
        trials = [[c.to_json() for c in trial.candidates] for trial in findings.trials]
        return json.dumps([trials, [rung.candidate.to_json() for rung in findings.ladder]])

    assert developed(first) == developed(second)
    assert first.certificate.to_json()["objective"] != second.certificate.to_json()["objective"]


def test_one_job_and_two_give_the_same_trials_and_winner():
    one, two = (essence(run(*tune_options(trials=7, jobs=jobs)).json) for jobs in (1, 2))
    assert len(one["trials"]) == 15
    assert one == two


def test_each_study_has_two_objectives_and_the_limit_as_a_constraint():
    outcome = tuned(loans(), trials=2)
    for method, feasible in (("baseline", False), ("plugin", True)):
        name = f"{outcome.run_id}/{method}"
        trial = optuna.load_study(study_name=name, storage="sqlite:///optuna.db").trials[0]
        assert trial.constraints == {LIMIT: pytest.approx(trial.values[1] - 0.12)}
        assert (trial.constraints[LIMIT] <= 0) == feasible


def test_a_failed_trial_is_recorded_and_the_run_goes_on(monkeypatch):
    monkeypatch.setattr(Covariance, "fit_folds", lambda *_: 1 / 0)
    outcome = tuned(loans())
    assert outcome.verdict == "certified"
    (failed,) = all_runs("tags.failure != ''")
    assert failed.info.status == "FAILED" and "division by zero" in failed.data.tags["failure"]


def test_a_limit_of_one_gives_the_unconstrained_model():
    findings = tuned(
        loans(), limit="demographic_parity_difference<=1", methods="baseline,plugin"
    ).findings
    assert findings.chosen is findings.unconstrained
    assert findings.certificate.verdict == "certified"


def test_with_a_rare_label_the_objective_is_balanced_and_the_model_not_constant():
    frame = loans(6000)
    frame.loc[frame["income"] > 28_000, "repaid"] = "good"
    frame["income"] += np.random.default_rng(0).normal(0, 9000, len(frame)).round()
    result = tuned(frame).to_json()
    assert result["objective"]["name"] == "balanced_accuracy"
    assert result["objective"]["value"] > 0.6


def test_a_learner_that_memorises_noise_gives_no_model():
    frame = loans(500).assign(repaid=np.random.default_rng(7).choice(["good", "bad"], 500))
    with pytest.raises(NoModelError, match="constant answer"):
        tuned(frame, learners="lightgbm", methods="plugin")
    (root,) = all_runs("tags.`fairops.kind` = 'tune'")
    assert (root.info.status, root.data.tags["outcome"]) == ("FAILED", "no_model")
    assert not open_store().search_registered_models()
    assert not all_runs("status = 'RUNNING'")


def test_looks_are_counted_and_a_second_chance_makes_no_champion():
    frame = loans()
    failed = tuned(frame, confidence=0.9999999)
    assert (failed.verdict, failed.aliases) == ("inconclusive", ("challenger",))
    open_store().delete_run(failed.run_id)
    again = tuned(frame, seed=1)
    assert (again.verdict, again.aliases) == ("certified", ("challenger",))
    assert again.findings.certificate.looks == 2
    assert np.array_equal(failed.dataset.sealed.positions, again.dataset.sealed.positions)
    looser = tuned(frame, limit="demographic_parity_difference<=0.2")
    assert looser.aliases == ("challenger", "champion")
    assert tuned(frame, limit="demographic_parity_difference<=0.3").aliases == ("challenger",)


def test_an_uncertified_run_fails_only_when_a_certificate_is_required():
    loans(400).to_csv("few.csv", index=False)
    options = [*tune_options("few.csv"), "--free", "hours"]
    assert run(*options).json["verdict"] == "inconclusive"
    required = run(*options, "--require-certified")
    assert (required.status, json.loads(required.stdout)["version"]) == (4, 2)


def test_a_stopped_run_is_in_the_store_with_its_gates():
    frame = loans()
    frame.loc[:11, ["sex", "repaid"]] = "Other", "bad"
    with pytest.raises(GateError, match="Other"):
        tuned(frame)
    (root,) = all_runs()
    assert root.data.tags["outcome"] == "gate_stopped"
    stored = {file.path for file in open_store().list_artifacts(root.info.run_id)}
    assert {"gates.json", "report.html"} <= stored


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--data", "absent.csv"], "absent.csv"),
        (["--target", "repayed"], "repaid"),
        (["--target", "job", "--favourable", "care"], "trade"),
        (["--methods", "plugn"], "Did you mean 'plugin'"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(change, cause):
    ran = run(*tune_options(), *change)
    assert (ran.status, ran.stdout) == (2, "")
    assert cause in ran.stderr
    assert not all_runs() and not open_store().search_registered_models()


def test_a_time_budget_ends_with_a_verdict_and_no_open_run():
    options = tune_options()
    del options[(at := options.index("--trials")) : at + 2]
    result = run(*options, "--time-budget", 0.1).json
    assert result["verdict"] == "certified"
    assert len(trial_runs(result["run_id"])) < 10
    assert not all_runs("status = 'RUNNING'")


def test_a_moved_or_copied_folder_works_and_leaves_the_old_one_alone(store, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    first, copy, moved = store / "first one", store / "copy", store / "100% moved #2"
    first.mkdir()
    shutil.copy(store / "mlflow.db", first)
    monkeypatch.chdir(first)
    assert run(*tune_options()).json["version"] == 1
    before = sorted(first.rglob("*"))

    shutil.copytree(first, copy)
    monkeypatch.chdir(copy)
    assert run(*tune_options()).json["version"] == 2
    assert sorted(first.rglob("*")) == before

    first.rename(moved)
    monkeypatch.chdir(moved)
    assert run("predict", "loans", "loans.csv", "--out", "out.csv").status == 0
    assert run(*tune_options()).json["version"] == 2
    assert not first.exists()
