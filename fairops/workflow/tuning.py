"""The main job: from a table to a registered model and its verdict."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

from ..config.settings import Settings
from ..data.dataset import Dataset
from ..data.prepare import prepare
from ..gates.check import run_gates
from ..gates.results import GateReport
from ..model.model import Model
from ..output.atomic import atomic_write
from ..report.run import render_run, render_stopped
from ..search.schedule import finished, open_workers, search
from ..search.storage import open_studies
from ..search.study import Study
from ..selection.candidates import Candidate, Trial
from ..selection.conclusion import certify, fit_ladder
from ..selection.ladder import Ladder
from ..selection.plan import Plan
from ..selection.problem import Problem
from ..selection.trials import Fitted
from ..selection.workers import Inline
from ..tracking.looks import has_looked, record_look, take_look
from ..tracking.registry import register
from ..tracking.runs import Run, log_findings, log_gates, tune_run
from ..tracking.store import store_folder
from ..tracking.trials import TrialLog
from .outcome import Outcome

_CHECKED_ROWS = 1000  # that the registered model must decide as the tested one does


class Watcher:
    """Is told how a run advances."""

    def checked(self, dataset: Dataset, gates: GateReport) -> None: ...

    def note(self, text: str) -> None: ...

    def advanced(self, done: int, planned: int) -> None: ...


def tune(
    settings: Settings,
    table: pd.DataFrame | None = None,
    watcher: Watcher | None = None,
    started: float | None = None,
) -> Outcome:
    """`started`, on `time.monotonic`, is when the time budget began to run."""
    watcher = watcher or Watcher()
    deadline = settings.time_budget and (started or time.monotonic()) + settings.time_budget
    plan = Plan.of(settings)
    dataset = prepare(settings, table)
    gates = run_gates(dataset, settings)
    watcher.checked(dataset, gates)

    with tune_run(settings, dataset) as (run, resumed):
        if settings.resume:
            watcher.note(
                f"Resuming run {run.id}." if resumed else "No run to resume: starting one."
            )
        log_gates(run, gates)
        if gates.stops:
            report = _publish(run, settings, render_stopped(run.id, settings, dataset, gates))
            watcher.note(f"Report: {report}")
        gates.require_passed()

        problem = Problem.of(dataset, settings, plan)
        log, trials, ladder, models = _develop(run, problem, plan, settings, deadline, watcher)

        look = take_look(run.client, run.id, settings, dataset.hash)
        findings = certify(problem, trials, ladder, models, dataset, look.number)
        record_look(run.client, run.id, settings, findings)
        log_findings(run, findings, dataset)
        log.conclude(findings)
        report = _publish(run, settings, render_run(run.id, settings, dataset, gates, findings))

        rows = dataset.table.iloc[dataset.development.positions[:_CHECKED_ROWS]]
        version = register(
            run.client,
            run.id,
            settings.name,
            findings.model,
            findings.certificate,
            {name: rows[name].to_numpy() for name in findings.model.columns},
            may_be_champion=not look.second_chance,
        )
    return Outcome(
        run_id=run.id,
        settings=settings,
        dataset=dataset,
        gates=gates,
        findings=findings,
        version=version.version,
        aliases=version.aliases,
        second_chance=look.second_chance,
        report=report,
    )


def _develop(
    run: Run,
    problem: Problem,
    plan: Plan,
    settings: Settings,
    deadline: float | None,
    watcher: Watcher,
) -> tuple[TrialLog, list[Trial], Ladder, dict[Candidate, Model]]:
    """All that happens on the development rows: the studies, the ladder and its models."""
    with (
        open_studies(store_folder()) as storage,
        closing(open_workers(problem, settings.jobs, settings.cluster, bool(deadline))) as workers,
    ):
        studies = [Study(storage, run.id, method, problem.goal) for method in plan.trials]
        log = TrialLog(run, problem, finished(studies))
        # Once the sealed rows have been opened, the ladder must stay as it was.
        looked = has_looked(run.client, run.id)
        wanted = {study.method: study.asked for study in studies} if looked else plan.trials

        @contextmanager
        def logging(fitted: Fitted) -> Iterator[None]:
            with log.logging(fitted):
                yield
            watcher.advanced(len(finished(studies)), sum(wanted.values()))

        watcher.advanced(len(finished(studies)), sum(wanted.values()))
        trials, cut_short = search(studies, wanted, workers, logging, deadline)
        if cut_short:
            workers.close()  # they are still busy with the trials that were dropped
        return log, trials, *fit_ladder(trials, Inline(problem) if cut_short else workers)


def _publish(run: Run, settings: Settings, page: str) -> Path:
    path = Path("reports", f"{settings.name}-{run.id[:8]}.html").resolve()
    path.parent.mkdir(exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
    run.attach({"report.html": page.encode()})
    return path
