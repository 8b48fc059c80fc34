"""What the sealed rows showed about one model, in figures and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..fairness.bounds import Evidence
from ..fairness.constraints import Constraints
from ..fairness.counts import Counts, divide, rates
from ..fairness.limits import Limit
from ..fairness.metrics import RATES
from ..fairness.objective import Objective
from ..fairness.power import growth_needed, people_for, round_up
from .assessment import Assessment, Verdict

EvidenceKind = Literal["sealed", "cross-fitted"]
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Certificate:
    verdict: Verdict
    limits: tuple[Limit, ...]
    confidence: float
    objective: Objective
    groupings: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]
    counts: Counts  # the model's, on the sealed rows
    unconstrained: Counts  # the best blind baseline's, on the same rows
    total_rows: int
    looks: int  # runs that have opened this data's sealed rows, this one included
    data_hash: str
    evidence_kind: EvidenceKind = "sealed"

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return Assessment(self.limits, self.counts, self.confidence).evidence

    @property
    def objective_value(self) -> float:
        """The figure to report for the model."""
        return self.objective.value(self.counts)

    @property
    def rows_name(self) -> str:
        """What to call the rows that vouch for the model, as in "2,500 sealed rows"."""
        return f"{self.evidence_kind} rows"

    @property
    def unknown_share(self) -> float:
        """The share of sealed rows that enter no limit, in the grouping that has most."""
        return (
            1 - min(int(table.sum()) for table in self.counts.unweighted.tables) / self.counts.rows
        )

    @cached_property
    def _growth_needed(self) -> tuple[float, float]:
        """Times these sealed rows for a good chance: at the rates seen, and with no gap at all."""
        pairs = Constraints.on(self.limits, self.counts)
        hits, sizes = pairs.tally(self.counts)
        equal = np.array([rates(self.counts.overall, event.condition) for event in pairs.events])
        seen = growth_needed(pairs, divide(hits, sizes), sizes, self.confidence)
        return seen, growth_needed(pairs, equal, sizes, self.confidence)

    def in_words(self) -> str:
        limits = " and ".join(f"'{limit}'" for limit in self.limits)
        rows, level = f"{self.counts.rows:,} sealed rows", f"{100 * self.confidence:g}% confidence"
        if self.verdict == "certified":
            return f"The {rows} show, with {level}, that this model keeps {limits} on new people."
        if self.verdict == "violated":
            broken = " and ".join(f"'{e.limit}'" for e in self.evidence if e.refuted)
            return f"The {rows} show, with {level}, that this model breaks {broken}."
        opening = f"The {rows} can neither show nor refute that this model keeps {limits}."
        if all(evidence.shown for evidence in self.evidence):
            opening = (
                f"This model is not certified for {limits}. Its own bound is inside, but the "
                "safest candidate failed first, and a second chance would double the risk of a "
                "false certificate."
            )
        return f"{opening} {self._advice()}"

    def _advice(self) -> str:
        seen, best = self._growth_needed

        def rows(growth: float) -> str:
            sealed = round_up(growth * self.counts.rows)
            return f"about {sealed:,} sealed rows, from a table of {people_for(sealed):,.0f} people"

        if 1 < seen < math.inf:
            floor = f" Even with no gap it takes {rows(best)}." if 1 < best < seen / 1.1 else ""
            return f"At the rates seen, a certificate takes {rows(seen)}.{floor}"
        if math.isinf(best):
            return "A rate that the limit needs is undefined on these rows, so more are needed."
        if best > 1:
            return f"Even a model with no gap needs {rows(best)}."
        return (
            f"A model with no gap would need only {rows(best)}, so this one may lie too near the "
            "limit: try on new rows, or with a looser limit."
        )

    def to_json(self) -> dict[str, Any]:
        """Valid JSON: what is undefined is null."""
        return {
            "format": FORMAT_VERSION,
            "verdict": self.verdict,
            "evidence": self.evidence_kind,
            "explanation": self.in_words(),
            "confidence": self.confidence,
            "objective": {
                "name": self.objective.name,
                "value": defined(self.objective_value),
                "unconstrained": defined(self.objective.value(self.unconstrained)),
                "cost_ratio": self.objective.cost_ratio,
            },
            "limits": [
                {"limit": str(e.limit), "estimate": defined(e.estimate), "bound": defined(e.bound)}
                for e in self.evidence
            ],
            "rows": {
                "total": self.total_rows,
                "sealed": self.counts.rows,
                "unknown_share": self.unknown_share,
            },
            "looks": self.looks,
            "data_hash": self.data_hash,
            "groups": {
                grouping: {
                    name: {"rows": int(cells.sum())}
                    | {rate: defined(rates(cells, given)) for rate, given in RATES.items()}
                    for name, cells in zip(names, table, strict=True)
                }
                for grouping, names, table in zip(
                    self.groupings, self.names, self.counts.tables, strict=True
                )
            },
            "counts": {
                "groupings": list(self.groupings),
                "names": [list(names) for names in self.names],
                "model": self.counts.to_json(),
                "unconstrained": self.unconstrained.to_json(),
            },
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Certificate:
        if stored["format"] > FORMAT_VERSION:
            raise ValueError("This certificate has a newer format. Upgrade fairops to open it.")
        counts = stored["counts"]
        return cls(
            verdict=stored["verdict"],
            limits=tuple(Limit.parse(entry["limit"]) for entry in stored["limits"]),
            confidence=stored["confidence"],
            objective=Objective(stored["objective"]["name"], stored["objective"]["cost_ratio"]),
            groupings=tuple(counts["groupings"]),
            names=tuple(tuple(names) for names in counts["names"]),
            counts=Counts.from_json(counts["model"]),
            unconstrained=Counts.from_json(counts["unconstrained"]),
            total_rows=stored["rows"]["total"],
            looks=stored["looks"],
            data_hash=stored["data_hash"],
            evidence_kind=stored.get("evidence", "sealed"),
        )


def defined(value: Any) -> float | None:
    """A figure for JSON: None where it is undefined."""
    return float(value) if math.isfinite(value) else None
