"""Everything that a run found, for the terminal, the report and Python callers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.settings import Settings
from ..data.dataset import Dataset
from ..errors import NoModelError
from ..gates.results import GateReport
from ..model.model import Model
from ..selection.findings import Findings


@dataclass(frozen=True, eq=False)
class Outcome:
    run_id: str
    settings: Settings
    dataset: Dataset
    gates: GateReport
    findings: Findings
    version: int
    aliases: tuple[str, ...]
    second_chance: bool  # an earlier look at this data failed one of these limits
    report: Path

    @property
    def model(self) -> Model:
        return self.findings.model

    @property
    def verdict(self) -> str:
        return self.findings.certificate.verdict

    def require_verdict(self) -> None:
        if self.settings.require_certified and self.verdict != "certified":
            raise NoModelError(
                f"{self.settings.name}/{self.version} is {self.verdict}, and a certified model "
                "was required."
            )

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
