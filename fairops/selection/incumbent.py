"""The chosen model against the system in use, on the held-out rows."""

from __future__ import annotations

from ..config.settings import Settings
from ..evidence.comparison import compare
from ..evidence.incumbent import IncumbentComparison
from ..evidence.paired import Paired
from .findings import Findings

# Cross-fitted rows pick the trial and its cut-off, so the error is divided among the trials: by at
# least 4, for the cut-off, and by at most 20, since good trials agree on most rows.
FEWEST_CHOICES, MOST_CHOICES = 4, 20


def compare_with_incumbent(findings: Findings, settings: Settings) -> IncumbentComparison | None:
    """None unless the settings name an incumbent."""
    held_out, certificate = findings.held_out, findings.certificate
    rows = held_out.rows
    if settings.incumbent is None or rows.incumbent is None:
        return None
    decided = rows.incumbent >= 0
    paired = Paired(rows.incumbent == 1, held_out.decisions, rows.outcomes, rows.groups)
    choices = min(max(len(findings.trials), FEWEST_CHOICES), MOST_CHOICES)
    if certificate.evidence_kind == "sealed":
        choices = len(findings.ladder) + 1  # its rungs and its fallback, all fixed beforehand
    comparison = compare(
        paired.take(decided),
        certificate.limits,
        certificate.objective,
        certificate.confidence,
        choices=choices,
    )
    return IncumbentComparison(
        settings.incumbent,
        comparison,
        int((~decided).sum()),
        settings.tolerance,
        certificate.evidence_kind,
    )
