"""The runs under a `tune`: a child for each method with its trials, and one for the front."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from mlflow.entities import Metric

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
        """`finished` is what the studies hold. A resumed run's children are brought in line."""
        self._run, self._problem, self._client = run, problem, run.client
        self._methods: dict[str, RunLog] = {}
        known = {(trial.method, str(trial.number)): trial for trial in finished}
        children = descendants(run.client, run.id)
        self._has_front = any(
            (found.data.tags[KIND_TAG], found.info.status) == ("front", "FINISHED")
            for found in children
        )
        for found in children:
            child, tags = RunLog(run.client, found.info.run_id, run.experiment), found.data.tags
            if tags[KIND_TAG] == "method":
                self._methods[tags["method"]] = child
            elif tags[KIND_TAG] != "trial":
                if not self._has_front:
                    self._discard(child)
            elif (trial := known.get((tags["method"], tags["trial"]))) is None:
                self._discard(child)
            elif found.info.status != _status(trial):
                child.end(_status(trial))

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
        is_method = f"AND tags.`{KIND_TAG}` = 'method'"
        for found in descendants(self._client, self._run.id, is_method):  # unless since deleted
            run = self._methods[method := found.data.tags["method"]]
            if candidates := [c for c in candidates_of(findings.trials) if c.method == method]:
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
            role, colour = next(iter(marks_held)), method_colour(candidate.method)
            colour = (_MARKED | {"front": colour}).get(role, _tint(colour))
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
                run.log(metrics(self._place(candidate)))
            run.end()
        parent.end()

    def _start(
        self, parent: RunLog, kind: str, name: str, tags: Mapping[str, Any], seconds_ago: float = 0
    ) -> RunLog:
        tune = self._run.short_id
        all_tags = {**tags, ROOT_TAG: self._run.id, "tune": tune}
        return parent.child(kind, f"{name[:230]} [{tune}]", all_tags, seconds_ago)

    def _discard(self, run: RunLog) -> None:
        """It was cut off while it was being logged, and is about to be logged again."""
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
        files = {f"{fold}/{name}": each for fold, folder in folds for name, each in folder.items()}
        run.attach(files | {"candidates.json": self._table(trial.candidates)})

    def _about(self, candidate: Candidate) -> dict[str, str]:
        return {"method": candidate.method, "tune": self._run.short_id}

    def _place(self, candidate: Candidate) -> dict[str, float]:
        """Where it lies in the chart. The UI would print every digit."""
        goal = self._problem.goal
        figures = Figures(candidate.counts, goal.limits)
        found = figures.headline(goal.objective) | {WORST_GAP: figures.worst_gap}
        return {key: round(value, 4) for key, value in found.items() if not np.isnan(value)}

    def _metrics(self, candidate: Candidate) -> list[Metric]:
        goal, groups = self._problem.goal, self._problem.sample.groups
        found = all_metrics(Figures(candidate.counts, goal.limits), goal.objective, groups)
        return metrics(found | self._place(candidate))

    def _fold_metrics(self, folds: Sequence[Counts]) -> list[Metric]:
        goal, groups = self._problem.goal, self._problem.sample.groups
        each = enumerate(fold_metrics(folds, groups, goal.objective, goal.limits))
        return [metric for fold, figures in each for metric in metrics(figures, "fold/", fold)]

    def _table(self, candidates: Sequence[Candidate]) -> bytes:
        """In the form of MLflow's `log_table`."""
        goal = self._problem.goal
        rows = [
            {"candidate": c.name, "feasible": c.feasible, "ruled_out_because": c.barred}
            | overall_metrics(Figures(c.counts, goal.limits), goal.objective)
            for c in candidates
        ]
        columns = list(dict.fromkeys(key for row in rows for key in row))
        table = {"columns": columns, "data": [list(map(row.get, columns)) for row in rows]}
        return json.dumps(table).encode()


def _candidate_tags(candidate: Candidate) -> dict[str, Any]:
    feasible, eligible = bool(candidate.feasible), not candidate.barred
    return {"candidate": candidate.name, "feasible": feasible, "eligible": eligible}


def _status(trial: Trial) -> str:
    return "FAILED" if trial.failure else "FINISHED"


def _tint(colour: str) -> str:
    return "#" + bytes(round(c + _TINT * (255 - c)) for c in bytes.fromhex(colour[1:])).hex()
