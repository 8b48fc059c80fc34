"""Under a `tune` run: a child for each method, and under that a run for each trial."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time

from mlflow.entities import Metric

from ..certify.certificate import defined
from ..fairness.counts import Counts
from ..fairness.metrics import summarise
from ..selection.candidates import Candidate, Trial, best_feasible, candidates_of
from ..selection.findings import Findings
from ..selection.problem import Problem
from ..selection.trials import Fitted
from .family import KIND_TAG, ROOT_TAG, descendants
from .figures import figures, history_metrics, metrics
from .runs import Run
from .saving import save_pyfunc


class TrialLog:
    def __init__(self, run: Run, problem: Problem, finished: Sequence[Trial]) -> None:
        """`finished` is what the studies hold. A resumed run's children are brought in line."""
        self._run, self._problem, self._client = run, problem, run.client
        self._methods: dict[str, Run] = {}
        self._trials: dict[tuple[str, int], Run] = {}
        known = {(trial.method, trial.number): trial for trial in finished}
        for found in descendants(run.client, run.id):
            child, tags = Run(run.client, found.info.run_id, run.experiment), found.data.tags
            if tags[KIND_TAG] == "method":
                self._methods[tags["method"]] = child
            elif trial := known.get((tags["method"], int(tags["trial"]))):
                self._trials[trial.method, trial.number] = child
                if found.info.status != _status(trial):
                    self._client.set_terminated(child.id, _status(trial))
            else:  # cut off while it was being logged, and about to be fitted again
                self._client.set_terminated(child.id, "KILLED")
                self._client.delete_run(child.id)

    @contextmanager
    def logging(self, fitted: Fitted) -> Iterator[None]:
        """Log a trial whole. Its run ends only after the caller has told the study."""
        trial = fitted.trial
        if trial.method not in self._methods:
            tags = {KIND_TAG: "method", "method": trial.method}
            self._methods[trial.method] = self._start(self._run, trial.method, trial.seconds, tags)
        tags = {KIND_TAG: "trial", "method": trial.method, "trial": str(trial.number)}
        run = self._start(self._methods[trial.method], trial.title, trial.seconds, tags)
        self._trials[trial.method, trial.number] = run
        if trial.failure:
            run.log(params=trial.params, tags={"failure": trial.failure[:2000]})
        else:
            self._log_fit(run, fitted)
        yield
        self._client.set_terminated(run.id, _status(trial))

    def conclude(self, findings: Findings) -> None:
        marks = {
            "front": findings.front,
            "ladder": [rung.candidate for rung in findings.ladder],
            "chosen": [findings.chosen],
        }
        for key, run in self._trials.items():
            tags = {m: True for m, all_ in marks.items() if key in {c.key for c in all_}}
            if tags:
                run.log(tags=tags)
        for method, run in self._methods.items():
            if own := [c for c in candidates_of(findings.trials) if c.method == method]:
                best = best_feasible(own)
                run.log(self._metrics(best.counts), tags={"candidate": best.title})
            self._client.set_terminated(run.id, "FINISHED" if own else "FAILED")

    def _start(self, parent: Run, name: str, seconds_ago: float, tags: Mapping[str, str]) -> Run:
        tags = {**tags, ROOT_TAG: self._run.id, "mlflow.parentRunId": parent.id}
        started = int(1000 * (time() - seconds_ago))
        made = self._client.create_run(parent.experiment, started, tags, name)
        return Run(self._client, made.info.run_id, parent.experiment)

    def _log_fit(self, run: Run, fitted: Fitted) -> None:
        trial = fitted.trial
        best = best_feasible(trial.candidates)
        values = self._metrics(best.counts) + metrics({"seconds": trial.seconds})
        for fold, counts in enumerate(fitted.fold_counts):
            values += self._metrics(counts, "fold/", fold)
        values += history_metrics(fitted.histories)
        tags = {"candidate": best.name, "feasible": best.feasible, "eligible": not best.barred}
        run.log(values, trial.params, tags)
        with TemporaryDirectory() as folder:
            for fold, content in enumerate(fitted.fold_models):
                save_pyfunc(content, Path(folder) / f"fold-{fold}")
            (Path(folder) / "candidates.json").write_text(_table(trial.candidates))
            self._client.log_artifacts(run.id, folder)

    def _metrics(self, counts: Counts, prefix: str = "", step: int = 0) -> list[Metric]:
        problem = self._problem
        return metrics(figures(counts, problem.sample.groups, problem.goal.objective), prefix, step)


def _status(trial: Trial) -> str:
    return "FAILED" if trial.failure else "FINISHED"


def _table(candidates: Sequence[Candidate]) -> str:
    """In the form of MLflow's `log_table`."""
    rows = [
        {"candidate": c.name, "feasible": c.feasible, "ruled_out_because": c.barred}
        | {name: defined(value) for name, value in summarise(c.counts).items()}
        for c in candidates
    ]
    return json.dumps({"columns": list(rows[0]), "data": [list(row.values()) for row in rows]})
