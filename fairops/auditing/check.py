"""What one check of a registered version found."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..evidence.assessment import Verdict
from ..evidence.certificate import defined, evidence_to_json
from ..evidence.comparison import Comparison, rounded_rate, rounded_rows
from ..evidence.sequential import Retest
from ..fairness.bounds import Evidence
from ..fairness.groups import Groups
from ..fairness.rates import Bools
from ..model.encoder import MIN_ROWS
from .drift import Drift


class GroupRate(NamedTuple):
    """Rounded as a `Movement` is."""

    grouping: str
    group: str
    rows: int
    selection_rate: float


class Against(NamedTuple):
    """The comparison with another version, which is its `old` rule."""

    model: str
    version: int
    comparison: Comparison

    @property
    def title(self) -> str:
        return f"{self.model}/{self.version}"

    def in_words(self) -> str:
        paired = self.comparison
        return (
            f"Against {self.title}, with {100 * paired.confidence:g}% confidence, "
            f"{paired.gaps_in_words()}, and {paired.cost_in_words()}."
        )

    def to_json(self) -> dict[str, Any]:
        about = {"model": self.model, "version": self.version, "explanation": self.in_words()}
        return about | self.comparison.to_json("against")


@dataclass(frozen=True, eq=False)
class CheckFindings:
    model: str
    version: int
    source: str  # the file's name; empty for a data frame
    retest: Retest
    groups: tuple[GroupRate, ...]
    drift: tuple[Drift, ...]
    against: Against | None
    notes: tuple[str, ...]  # sentences on what was left out, and on what the verdict is not about

    @property
    def title(self) -> str:
        return f"{self.model}/{self.version}"

    @property
    def verdict(self) -> Verdict:
        return self.retest.verdict

    def to_json(self) -> dict[str, Any]:
        retest, tuned = self.retest, self.retest.tuned
        groups: dict[str, dict[str, Any]] = {}
        for each in self.groups:
            figures = {"rows": each.rows, "selection_rate": each.selection_rate}
            groups.setdefault(each.grouping, {})[each.group] = figures
        return {
            "model": self.model,
            "version": self.version,
            "source": self.source,
            "number": retest.number,
            "verdict": self.verdict,
            "explanation": retest.in_words(),
            "confidence": tuned.confidence,
            "confidence_of_bounds": retest.confidence,
            "limits": [
                evidence_to_json(_withheld(e) if retest.is_withheld(e.limit) else e)
                for e in retest.evidence
            ],
            "objective": {
                "name": tuned.objective.name,
                "value": defined(retest.objective_value),
                "when_tuned": defined(tuned.objective_value),
                "cost_ratio": tuned.objective.cost_ratio,
            },
            "rows": {"total": retest.counts.rows, "labelled": retest.labelled_rows},
            "groups": groups,
            "drift": [drift.to_json() for drift in self.drift],
            "against": self.against.to_json() if self.against else None,
            "notes": list(self.notes),
        }


def _withheld(evidence: Evidence) -> Evidence:
    return replace(evidence, estimate=math.nan, bound=math.nan, parts=())


def group_rates(decisions: Bools, groups: Groups) -> tuple[GroupRate, ...]:
    """Of the groups of at least ten people."""
    found = []
    for grouping, names, codes in zip(groups.groupings, groups.names, groups.codes.T, strict=True):
        for code, name in enumerate(names):
            if (rows := int((own := codes == code).sum())) >= MIN_ROWS:
                rate = rounded_rate(decisions[own], groups.take(own).weights)
                found.append(GroupRate(grouping, name, rounded_rows(rows), rate))
    return tuple(found)
