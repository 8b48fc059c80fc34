"""A run's report: one HTML file that needs nothing else and holds only aggregates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..config.settings import Settings
from ..errors import NoModelError
from ..evidence.incumbent import IncumbentComparison
from ..gates.results import GateReport
from ..population.dataset import Dataset
from ..selection.candidates import Candidate, Trial
from ..selection.findings import Findings
from . import card, coverage, front, wording
from .alternatives import alternatives, without_secrets
from .changes import Changes
from .directions import directions, profiles, undirected
from .drivers import find_drivers
from .page import render
from .remedies import NO_REMEDY, remedies
from .scores import Quality


def render_run(
    run_id: str,
    settings: Settings,
    dataset: Dataset,
    gates: GateReport,
    findings: Findings,
    incumbent: IncumbentComparison | None = None,
) -> str:
    certificate, model = findings.certificate, findings.model
    changes = Changes.of(findings)
    drivers = find_drivers(model, dataset.development)
    directed = directions(model, settings)

    def measures(candidate: Candidate) -> str:
        if changes.limit_withheld:
            return wording.WITHHELD
        return wording.measures(certificate.limits, candidate.counts)

    return render(
        "run.html",
        **_common(run_id, settings, dataset, gates),
        findings=findings,
        incumbent=incumbent,
        certificate=certificate,
        certified=certificate.verdict == "certified",
        objective=certificate.objective,
        references=wording.references_of(
            certificate.groupings, certificate.names, certificate.counts
        ),
        caveats=list(coverage.caveats(settings, dataset, certificate, changes)),
        # The version is registered after its report is written, so it has no number yet.
        remedies=remedies(settings, findings, f"{settings.name}/VERSION"),
        NO_REMEDY=NO_REMEDY,
        approval=coverage.approval(certificate),
        use_of_group=list(coverage.use_of_group(model, dataset)),
        overview=front.overview(findings),
        close_up=front.close_up(findings),
        measures=measures,
        changes=changes,
        drivers=drivers,
        directions=directed,
        undirected=undirected(model),
        profiles=profiles(directed, [d.column for d in drivers.ranked], findings.held_out),
        quality=Quality.of(findings.held_out),
        alternatives=alternatives(findings.trials),
        params={name: card.setting_text(value) for name, value in findings.chosen.params.items()},
    )


def render_stopped(run_id: str, settings: Settings, dataset: Dataset, gates: GateReport) -> str:
    return render("stopped.html", **_common(run_id, settings, dataset, gates))


def render_no_model(
    run_id: str,
    settings: Settings,
    dataset: Dataset,
    gates: GateReport,
    trials: Sequence[Trial],
    error: NoModelError,
) -> str:
    return render(
        "no_model.html",
        **_common(run_id, settings, dataset, gates),
        reason=without_secrets(str(error)),
        alternatives=alternatives(trials),
    )


def _common(run_id: str, settings: Settings, dataset: Dataset, gates: GateReport) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "settings": settings,
        "dataset": dataset,
        "gates": gates,
        "source": wording.file_name(settings.data or ""),
        "shown_settings": card.shown_settings(settings),
        "versions": card.versions(),
    }
