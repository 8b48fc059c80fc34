"""Everything that a run found, for the terminal, the report and Python callers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .data.dataset import Dataset
from .fairness.bounds import Evidence
from .fairness.certificate import Certificate
from .fairness.counts import Counts
from .gates.results import GateReport
from .model.model import Model
from .search.candidates import Candidate, Trial
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Rung:
    candidate: Candidate
    evidence: tuple[Evidence, ...] | None  # None if the test stopped before it

    @property
    def passed(self) -> bool:
        return self.evidence is not None and all(e.shown for e in self.evidence)


@dataclass(frozen=True, eq=False)
class Findings:
    """What the search and the sealed rows gave."""

    trials: tuple[Trial, ...]
    front: tuple[Candidate, ...]  # of the eligible candidates, smallest gap first
    ladder: tuple[Rung, ...]  # safest first
    chosen: Candidate
    unconstrained: Candidate
    without_estimate: Candidate | None  # if `chosen` estimates the group: the best that does not
    model: Model
    certificate: Certificate
    protected: Counts  # the model's sealed counts by `Dataset.sealed.protected`
    protected_unconstrained: Counts


@dataclass(frozen=True, eq=False)
class Outcome:
    run_id: str
    settings: Settings
    dataset: Dataset
    gates: GateReport
    findings: Findings
    version: int
    aliases: tuple[str, ...]
    report: Path

    @property
    def model(self) -> Model:
        return self.findings.model

    @property
    def verdict(self) -> str:
        return self.findings.certificate.verdict

    def to_json(self) -> dict[str, Any]:
        certificate = self.findings.certificate.to_json()
        del certificate["format"], certificate["counts"]
        return {
            "run_id": self.run_id,
            "model": self.settings.name,
            "version": self.version,
            "aliases": list(self.aliases),
            "method": self.model.method,
            **certificate,
            "features": list(self.model.columns),
            "estimates_group": self.model.rule.estimates_group,
            "chosen": self.findings.chosen.title,
            "ladder": [rung.candidate.title for rung in self.findings.ladder],
            "report": str(self.report),
        }
