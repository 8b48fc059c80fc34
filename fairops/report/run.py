"""A run's report: one HTML file that needs nothing else and holds only aggregates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..config.settings import Settings
from ..data.dataset import Dataset
from ..errors import NoModelError
from ..gates.results import GateReport
from ..selection.candidates import Trial
from ..selection.findings import Findings
from . import card, changes, front
from .alternatives import alternatives, without_secrets
from .drivers import find_drivers
from .page import render
from .wording import file_name


def render_run(
    run_id: str, settings: Settings, dataset: Dataset, gates: GateReport, findings: Findings
) -> str:
    certificate, rows = findings.certificate, dataset.held_out
    confidence = certificate.confidence
    return render(
        "run.html",
        **_common(run_id, settings, dataset, gates),
        findings=findings,
        certificate=certificate,
        objective=certificate.objective,
        overview=front.overview(findings),
        close_up=front.close_up(findings),
        limited=changes.compare(
            rows.groups, certificate.unconstrained, certificate.counts, confidence
        ),
        protected=changes.compare(
            rows.protected, findings.protected_unconstrained, findings.protected, confidence
        ),
        shifts=changes.shifts(certificate),
        alternatives=alternatives(findings.trials),
        drivers=find_drivers(findings.model, dataset.development),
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
    common = _common(run_id, settings, dataset, gates)
    return render("no_model.html", **common, reason=without_secrets(str(error)))


def _common(run_id: str, settings: Settings, dataset: Dataset, gates: GateReport) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "settings": settings,
        "dataset": dataset,
        "gates": gates,
        "source": file_name(settings.data or ""),
        "shown_settings": card.shown_settings(settings),
        "versions": card.versions(),
    }
