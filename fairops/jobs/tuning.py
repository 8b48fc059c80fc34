"""The main job: from a table to a registered model and its verdict."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

import pandas as pd

from ..auditing.profile import PROFILE_FILE, profile_of
from ..config.settings import Settings
from ..errors import NoModelError
from ..gates.results import GateReport
from ..gates.running import run_gates
from ..population.dataset import Dataset
from ..population.prepare import prepare
from ..report.front import front_picture, front_table
from ..report.run import render_no_model, render_run, render_stopped
from ..report.summary import why_not_champion
from ..search.schedule import started_early
from ..selection.conclusion import conclude
from ..selection.findings import Findings
from ..selection.plan import Plan
from ..selection.problem import Problem
from ..tracking.artifacts import as_json
from ..tracking.looks import record_look, take_look
from ..tracking.points import RUN_TO_COME, VERSION_TO_COME, log_points
from ..tracking.registry import register
from ..tracking.results import log_findings, log_front, log_gates, log_incumbent
from ..tracking.runs import tune_run
from ..tracking.version import Version
from .development import Development
from .outcome import Outcome
from .publishing import publish
from .renewing import Former, former_schema

# Before it is registered, the stored model must decide this many rows as the tested one does.
_CHECKED_ROWS = 1000


class Watcher:
    """A listener to a run's progress. This one ignores it all."""

    def checked(self, dataset: Dataset, gates: GateReport) -> None: ...

    def note(self, text: str) -> None: ...

    def advanced(self, done: int, planned: int) -> None: ...


def tune(
    settings: Settings,
    table: pd.DataFrame | None = None,
    watcher: Watcher | None = None,
    started: float | None = None,
) -> Outcome:
    """Check a table, search for a model, test it, register it and write its report.

    Args:
        started: When the time budget began to run, on `time.monotonic`. Default: now.
    """
    watcher = watcher or Watcher()
    deadline = None
    if settings.time_budget:
        deadline = (started or time.monotonic()) + settings.time_budget
    plan = Plan.of(settings)
    dataset = prepare(settings, table, former_schema(settings))
    former = Former.of(settings.renew, dataset, settings.new_people) if settings.renew else None
    gates = run_gates(dataset, settings)
    watcher.checked(dataset, gates)

    with started_early(settings) as spares, tune_run(settings, dataset) as (run, resumed):
        if settings.resume:
            watcher.note(
                f"Resuming run {run.id}." if resumed else "No run to resume: starting one."
            )
        log_gates(run, gates)
        if gates.stops:
            report = publish(run, settings.name, render_stopped(run.id, settings, dataset, gates))
            watcher.note(f"Report: {report}")
        gates.require_passed()

        problem = _problem(dataset, settings, plan, former)
        development = Development(problem, plan, settings, spares)
        try:
            shortlist = development.run(run, deadline, watcher.advanced)
        except NoModelError as error:
            page = render_no_model(run.id, settings, dataset, gates, development.trials, error)
            watcher.note(f"Report: {publish(run, settings.name, page)}")
            raise

        look = take_look(run.client, run.id, settings, dataset)
        findings = conclude(problem, development.trials, shortlist, dataset, settings, look.number)
        if former:
            renewal = former.changes(findings.model, dataset)
            findings = replace(findings, renewal=renewal)
            run.attach({"renewal.json": as_json(renewal.to_json())})
        record_look(run.client, run.id, settings, findings)

        log_findings(run, findings, dataset)
        picture = front_picture(findings)
        log_front(run, front_table(findings), picture)
        development.log.conclude(findings)
        if findings.incumbent:
            log_incumbent(run, findings.incumbent)
        run.attach({PROFILE_FILE: profile_of(dataset, findings, settings.time).dumps()})
        report_of = partial(
            render_run, settings=settings, dataset=dataset, gates=gates, picture=picture
        )
        # `choose` has no table, so each other point's report and profile are made now.
        others = [findings.of_point(point) for point in findings.certified[:-1]]
        drafts = [
            report_of(RUN_TO_COME, findings=other, version=VERSION_TO_COME) for other in others
        ]
        profiles = [profile_of(dataset, other, settings.time).dumps() for other in others]
        log_points(run, findings.certified, drafts, profiles)

        rows = dataset.table.iloc[dataset.development.positions[:_CHECKED_ROWS]]
        version = register(
            run.client,
            run.id,
            settings.name,
            findings.model,
            findings.certificate,
            {name: rows[name].to_numpy() for name in findings.model.columns},
            may_be_champion=not (look.second_chance or why_not_champion(findings)),
            renews=str(former.version) if former else None,
        )
        findings = _as_it_stands(findings, version)
        page = report_of(run.id, findings=findings, version=version.version)
        report = publish(run, settings.name, page)
    return Outcome(
        run_id=run.id,
        settings=settings,
        dataset=dataset,
        gates=gates,
        findings=findings,
        version=version.version,
        aliases=version.aliases,
        standing=version.standing,
        second_chance=look.second_chance,
        report=report,
        incumbent=findings.incumbent,
    )


def _problem(dataset: Dataset, settings: Settings, plan: Plan, former: Former | None) -> Problem:
    """The problem to solve, with whatever a renewal may take from the `former` version."""
    if former is None:
        return Problem.of(dataset, settings, plan)
    return Problem.of(
        dataset,
        settings,
        plan,
        former=former.model if former.may_lean else None,
        in_use=former.shares_to_keep(dataset),
    )


def _as_it_stands(findings: Findings, version: Version) -> Findings:
    """The findings, with the registered version's verdict if that differs.

    It does if an earlier run made this very model, and a check then found it violated.
    """
    if version.verdict == findings.certificate.verdict:
        return findings
    return replace(findings, certificate=version.certificate())
