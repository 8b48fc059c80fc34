"""What a reproduction found, as JSON and as a page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .claims import Claim
from .results import Results

QUICK_WARNING = "A quick run uses few rows and short fits. It checks the machinery, not the claims."


@dataclass(frozen=True, eq=False)
class Reproduction:
    experiment: str
    run_id: str
    folder: Path
    settings: Mapping[str, Any]
    results: Results
    claims: Sequence[Claim]
    shortcuts: Mapping[str, Sequence[str]]  # by data set, as are the next two
    gates: Mapping[str, Mapping[str, str]]  # the status of each that did not pass
    skipped: Mapping[str, str]
    jobs: Mapping[str, int]  # how many were fitted now, and how many resumed
    seconds: float  # of CPU in all its jobs, resumed ones too

    def to_json(self) -> dict[str, Any]:
        results = {
            title: {name: result.to_json() for name, result in models.items()}
            for title, models in self.results.items()
        }
        claims = [claim.to_json() for claim in self.claims]
        return vars(self) | {"folder": str(self.folder), "results": results, "claims": claims}

    def to_markdown(self, images: Sequence[str]) -> str:
        rows = [("Claim", "Cases, and when one agrees", "Mark", "Agree", "Median (range)")]
        rows += [("---",) * 5] + [
            (c.statement, c.rule, c.mark, c.tally, c.numbers) for c in self.claims
        ]
        notes = [f"- {title}: {' '.join(own)}" for title, own in self.shortcuts.items() if own]
        notes += [f"- {title} was skipped." for title in self.skipped]
        parts = [
            f"# {self.experiment}",
            QUICK_WARNING * self.settings["quick"],
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
            "Rates and ratios are in percentage points.",
            "\n".join(notes),
            *(f"![{Path(name).stem}]({name})" for name in images),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"
