"""A run's report: one HTML file that needs nothing else and holds only aggregates."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from ..auditing.card import card_figures
from ..config.settings import Settings
from ..errors import NoModelError
from ..gates.results import GateReport
from ..model.points_table import points_table
from ..population.dataset import Dataset
from ..selection.candidates import Trial
from ..selection.findings import Findings
from . import front, mechanism, record, summary, wording
from .caveats import caveats
from .changes import Changes
from .groups import RunFigures
from .page import render
from .remedies import NO_REMEDY, remedies
from .validation import Validation, share_axis


def render_run(
    run_id: str,
    settings: Settings,
    dataset: Dataset,
    gates: GateReport,
    findings: Findings,
    *,
    version: int | str,
    picture: bytes,
) -> str:
    """The page of a run that registered a model.

    `version` is the model's number in the registry, and `picture` is `front_picture`'s.
    """
    figures, model = RunFigures(findings), findings.model
    name = f"{settings.name}/{version}"
    certificate, table = figures.certificate, points_table(model)
    terms = [] if table else mechanism.coefficients(model)
    return render(
        "run.html",
        **_common(run_id, settings, dataset, gates),
        name=name,
        findings=findings,
        figures=figures,
        labels=figures.labels,
        certificate=certificate,
        objective=certificate.objective,
        references=wording.references_of(
            certificate.groupings, certificate.names, certificate.references
        ),
        summary=summary,
        caveats=caveats(model, dataset, figures),
        front=front,
        remedies=remedies(settings, gates, findings, name),
        NO_REMEDY=NO_REMEDY,
        points=table,
        terms=terms,
        drivers=[] if table else mechanism.find_drivers(model, dataset.development),
        directions=mechanism.directions(model, settings),
        undirected=mechanism.undirected(model),
        validation=Validation(findings, figures, dataset, settings),
        share_axis=share_axis,
        changes=Changes(findings, figures, dataset),
        bins=card_figures(findings),
        picture=b64encode(picture).decode(),
        attempts=front.attempts(findings.trials),
        params={key: record.setting_text(value) for key, value in findings.chosen.params.items()},
    )


def render_stopped(run_id: str, settings: Settings, dataset: Dataset, gates: GateReport) -> str:
    """The page of a run that a gate stopped."""
    return render(
        "no_model.html", **_common(run_id, settings, dataset, gates), reason=None, attempts=[]
    )


def render_no_model(
    run_id: str,
    settings: Settings,
    dataset: Dataset,
    gates: GateReport,
    trials: Sequence[Trial],
    error: NoModelError,
) -> str:
    """The page of a run whose search gave no model."""
    return render(
        "no_model.html",
        **_common(run_id, settings, dataset, gates),
        reason=front.without_secrets(str(error)),
        attempts=front.attempts(trials),
    )


def _common(run_id: str, settings: Settings, dataset: Dataset, gates: GateReport) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "settings": settings,
        "dataset": dataset,
        "gates": gates,
        "source": wording.file_name(settings.data or ""),
        "shown_settings": record.shown_settings(settings),
        "versions": record.versions(),
    }
