"""The runs under a `tune`: a child for each method with its trials, and one for the front."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from mlflow.entities import Metric, Run

from ..evidence.figures import Figures
from ..fairness.counts import Counts
from ..output.palette import method_colour
from ..selection.candidates import Candidate, Trial, best_feasible, candidates_of
from ..selection.findings import Findings
from ..selection.problem import Problem
from ..selection.trials import Fitted
from .client import if_permitted
from .family import KIND_TAG, ROOT_TAG, descendants
from .figures import all_metrics, fold_metrics, history_metrics, metrics, overall_metrics
from .run_log import RunLog
from .saving import fold_folders
from .views import ROLE_TAG, WORST_GAP, save_views

_COLOUR_TAG = "mlflow.runColor"
# Colours that no method has, and that show in both MLflow's light mode and its dark one.
_MARKED = {"chosen": "#ff0033", "certified": "#9d4dff"}
_TINT = 0.62  # the share of white in the colour of a trial, so that the front stands out


class TrialLog:
    """Writes each method's and each trial's run as the search goes, and the front's at its end."""

    def __init__(self, run: RunLog, problem: Problem, finished: Sequence[Trial]) -> None:
        """Open the log. `finished` holds the trials that a resumed run's studies already have."""
        self._run, self._problem, self._client = run, problem, run.client
        self._methods: dict[str, RunLog] = {}
        children = descendants(run.client, run.id)
        self._has_front = any(
            child.data.tags[KIND_TAG] == "front" and child.info.status == "FINISHED"
            for child in children
        )
        self._reconcile(children, finished)

    def _reconcile(self, children: Sequence[Run], finished: Sequence[Trial]) -> None:
        """Bring the runs that an interrupted `tune` left in line with its studies."""
        trials = {(trial.method, str(trial.number)): trial for trial in finished}
        for child in children:
            run = RunLog(self._client, child.info.run_id, self._run.experiment)
            tags = child.data.tags
            if tags[KIND_TAG] == "method":
                self._methods[tags["method"]] = run
            elif tags[KIND_TAG] == "trial":
                trial = trials.get((tags["method"], tags["trial"]))
                if trial is None:
                    self._discard(run)
                elif child.info.status != _status(trial):
                    run.end(_status(trial))
            elif not self._has_front:  # part of a front that was not logged to its end
                self._discard(run)

    @contextmanager
    def logging(self, fitted: Fitted) -> Iterator[None]:
        """Log a trial whole. Its run ends only after the caller has told the study."""
        trial, method = fitted.trial, fitted.trial.method
        if method not in self._methods:
            method_tags = {"method": method, _COLOUR_TAG: method_colour(method)}
            self._methods[method] = self._start(
                self._run, "method", method, method_tags, trial.seconds
            )
        tags = {"method": method, "trial": trial.number, _COLOUR_TAG: _tint(method_colour(method))}
        tags[ROLE_TAG] = "trial"
        if trial.failure:
            tags["failure"] = trial.failure[:2000]
        else:
            tags |= _candidate_tags(best_feasible(trial.candidates))
        run = self._start(self._methods[method], "trial", trial.title, tags, trial.seconds)
        if trial.failure:
            run.log(params=trial.params)
        else:
            self._log_fit(run, fitted)
        yield
        run.end(_status(trial))

    def conclude(self, findings: Findings) -> None:
        """End each method's run with its best candidate, log the front, and save the UI's views."""
        is_method = f"AND tags.`{KIND_TAG}` = 'method'"
        for child in descendants(self._client, self._run.id, is_method):  # unless since deleted
            method = child.data.tags["method"]
            run = self._methods[method]
            if candidates := [
                candidate
                for candidate in candidates_of(findings.trials)
                if candidate.method == method
            ]:
                best = best_feasible(candidates)
                run.log(self._metrics(best), tags={"candidate": best.title})
            run.end("FINISHED" if candidates else "FAILED")
        if not self._has_front:
            self._log_front(findings)
        save_views(self._run, findings.certificate)

    def _log_front(self, findings: Findings) -> None:
        """A run for each candidate that matters, since a trial's run shows only one of its own."""
        parent, chosen = self._start(self._run, "front", "front", {}), findings.chosen
        marks = {
            "chosen": [chosen],
            "certified": [point.candidate for point in findings.certified],
            "front": findings.front,
            "ladder": [rung.candidate for rung in findings.ladder],
        }
        for candidate in dict.fromkeys(c for marked in marks.values() for c in marked):
            marks_held = {mark: True for mark, marked in marks.items() if candidate in marked}
            role = next(iter(marks_held))
            colour = _role_colour(role, candidate.method)
            tags: dict[str, Any] = {ROLE_TAG: role, "method": candidate.method, _COLOUR_TAG: colour}
            tags |= marks_held | _candidate_tags(candidate)
            name = f"{role}: {candidate.title}"
            if candidate in marks["certified"]:  # the number that `fairops choose` takes
                tags["point"] = marks["certified"].index(candidate) + 1
                name = f"{role}, point {tags['point']}: {candidate.title}"
            run = self._start(parent, "candidate", name, tags)
            if candidate is chosen:
                values = self._metrics(chosen) + self._fold_metrics(findings.fold_counts)
                run.log(values, chosen.params)
                run.log_models(fold_folders(findings.fold_models), self._about(chosen))
            else:
                run.log(metrics(self._chart_position(candidate)))
            run.end()
        parent.end()

    def _start(
        self, parent: RunLog, kind: str, name: str, tags: Mapping[str, Any], seconds_ago: float = 0
    ) -> RunLog:
        tune = self._run.short_id
        all_tags = {**tags, ROOT_TAG: self._run.id, "tune": tune}
        return parent.child(kind, f"{name[:230]} [{tune}]", all_tags, seconds_ago)

    def _discard(self, run: RunLog) -> None:
        """Delete a run that was cut off while it was being logged. It will be logged again."""
        run.end("KILLED")
        with if_permitted():
            self._client.delete_run(run.id)

    def _log_fit(self, run: RunLog, fitted: Fitted) -> None:
        trial = fitted.trial
        best = best_feasible(trial.candidates)
        values = self._metrics(best) + metrics({"seconds": trial.seconds})
        values += self._fold_metrics(fitted.fold_counts) + history_metrics(fitted.histories)
        run.log(values, trial.params)
        folds = fold_folders(fitted.fold_models).items()
        files = {
            f"{fold}/{name}": content for fold, folder in folds for name, content in folder.items()
        }
        run.attach(files | {"candidates.json": self._table(trial.candidates)})

    def _about(self, candidate: Candidate) -> dict[str, str]:
        return {"method": candidate.method, "tune": self._run.short_id}

    def _chart_position(self, candidate: Candidate) -> dict[str, float]:
        """The candidate's coordinates in the chart, rounded because the UI prints every digit."""
        goal = self._problem.goal
        figures = Figures(candidate.counts, goal.limits)
        values = figures.headline(goal.objective) | {WORST_GAP: figures.worst_gap}
        return {key: round(value, 4) for key, value in values.items() if not np.isnan(value)}

    def _metrics(self, candidate: Candidate) -> list[Metric]:
        goal, groups = self._problem.goal, self._problem.sample.groups
        values = all_metrics(Figures(candidate.counts, goal.limits), goal.objective, groups)
        return metrics(values | self._chart_position(candidate))

    def _fold_metrics(self, folds: Sequence[Counts]) -> list[Metric]:
        goal, groups = self._problem.goal, self._problem.sample.groups
        numbered = enumerate(fold_metrics(folds, groups, goal.objective, goal.limits))
        return [metric for fold, figures in numbered for metric in metrics(figures, "fold/", fold)]

    def _table(self, candidates: Sequence[Candidate]) -> bytes:
        """The candidates' figures as JSON, in the form that MLflow's `log_table` writes."""
        goal = self._problem.goal
        rows = [
            {
                "candidate": candidate.name,
                "feasible": candidate.feasible,
                "ruled_out_because": candidate.barred,
            }
            | overall_metrics(Figures(candidate.counts, goal.limits), goal.objective)
            for candidate in candidates
        ]
        columns = list(dict.fromkeys(key for row in rows for key in row))
        table = {"columns": columns, "data": [list(map(row.get, columns)) for row in rows]}
        return json.dumps(table).encode()


def _candidate_tags(candidate: Candidate) -> dict[str, Any]:
    feasible, eligible = bool(candidate.feasible), not candidate.barred
    return {"candidate": candidate.name, "feasible": feasible, "eligible": eligible}


def _status(trial: Trial) -> str:
    return "FAILED" if trial.failure else "FINISHED"


def _role_colour(role: str, method: str) -> str:
    if role in _MARKED:
        return _MARKED[role]
    colour = method_colour(method)
    return colour if role == "front" else _tint(colour)


def _tint(colour: str) -> str:
    """A paler form of a colour that is written as #rrggbb."""
    channels = bytes.fromhex(colour[1:])
    paler = bytes(round(channel + _TINT * (255 - channel)) for channel in channels)
    return f"#{paler.hex()}"
