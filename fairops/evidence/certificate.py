"""What the held-out rows showed about one model, in figures and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from ..fairness.bounds import Evidence
from ..fairness.counts import Counts, rates
from ..fairness.limits import Limit
from ..fairness.metrics import RATES
from ..fairness.objective import Objective
from .assessment import Assessment, Verdict
from .disclosure import storable
from .outlook import Outlook

EvidenceKind = Literal["sealed", "cross-fitted"]
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    verdict: Verdict
    limits: tuple[Limit, ...]
    confidence: float
    objective: Objective
    groupings: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]
    counts: Counts  # the model's, on the held-out rows
    unconstrained: Counts  # the best blind baseline's, on the same rows
    total_rows: int
    looks: int  # runs that have opened these people's held-out rows, this one included
    data_hash: str
    evidence_kind: EvidenceKind = "sealed"
    bounds: tuple[float, ...] | None = None  # if cross-fitted, since the counts alone lack them
    loss_optimism: float = 0.0  # by how much the choice among trials flatters the counts' loss
    outlook: Outlook | None = None
    explanation: str | None = None  # the words of a certificate of format 1

    def __repr__(self) -> str:
        limits = ", ".join(map(str, self.limits))
        return f"Certificate({self.verdict}, {limits}, {self.counts.rows:,} {self.rows_name})"

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        plain = Assessment(self.limits, self.counts, self.confidence).evidence
        if self.bounds is None:
            return plain
        return tuple(replace(e, bound=bound) for e, bound in zip(plain, self.bounds, strict=True))

    @property
    def objective_value(self) -> float:
        """The figure to report for the model."""
        sign = -1 if self.objective.higher_is_better else 1
        return self.objective.value(self.counts) + sign * self.loss_optimism

    @property
    def rows_name(self) -> str:
        """What to call the rows that vouch for the model, as in "2,500 sealed rows"."""
        return f"{self.evidence_kind} rows"

    @property
    def unknown_share(self) -> float:
        """The share of held-out rows that enter no limit, in the grouping that has most."""
        return (
            1 - min(int(table.sum()) for table in self.counts.unweighted.tables) / self.counts.rows
        )

    def in_words(self) -> str:
        if self.explanation:
            return self.explanation
        limits = " and ".join(f"'{limit}'" for limit in self.limits)
        rows = f"{self.counts.rows:,} {self.rows_name}"
        about = "about " * (self.evidence_kind == "cross-fitted")
        level = f"{about}{100 * self.confidence:g}% confidence"
        if self.verdict == "certified":
            return f"The {rows} show, with {level}, that this model keeps {limits} on new people."
        if self.verdict == "violated":
            broken = " and ".join(f"'{e.limit}'" for e in self.evidence if e.refuted)
            return f"The {rows} show, with {level}, that this model breaks {broken}."
        opening = f"The {rows} can neither show nor refute that this model keeps {limits}."
        if all(evidence.shown for evidence in self.evidence):
            why = (
                "Each bound is inside on its own, but together they leave too much risk."
                if about
                else "Its own bound is inside, but the first candidate to be tested failed, and a "
                "second chance would double the risk of a false certificate."
            )
            opening = f"This model is not certified for {limits}. {why}"
        if not self.outlook:
            return opening
        if not self.outlook.has_enough_rows:
            return f"{opening} {self.outlook.in_words()}"
        return (
            f"{opening} A model with no gap would need about {self.outlook.rows_needed:,} rows, "
            "which the table has, but this one lies too near the limit. `fairops check` can test "
            "it on new rows."
        )

    def to_json(self) -> dict[str, Any]:
        """Valid JSON: what is undefined is null."""
        counts, unconstrained = (
            storable(c, self.limits) for c in (self.counts, self.unconstrained)
        )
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
                "approve": self.objective.approve,
                "optimism": self.loss_optimism,
            },
            "limits": [
                {"limit": str(e.limit), "estimate": defined(e.estimate), "bound": defined(e.bound)}
                for e in self.evidence
            ],
            "rows": {
                "total": self.total_rows,
                "sealed": self.counts.rows if self.evidence_kind == "sealed" else 0,
                "held_out": self.counts.rows,
                "unknown_share": self.unknown_share,
            },
            "outlook": self.outlook and self.outlook.to_json(),
            "looks": self.looks,
            "data_hash": self.data_hash,
            "groups": {
                grouping: {
                    name: {"rows": int(people.sum())}
                    | {rate: defined(rates(cells, given)) for rate, given in RATES.items()}
                    for name, cells, people in zip(names, table, sizes, strict=True)
                }
                for grouping, names, table, sizes in zip(
                    self.groupings,
                    self.names,
                    counts.tables,
                    counts.unweighted.tables,
                    strict=True,
                )
            },
            "counts": {
                "groupings": list(self.groupings),
                "names": [list(names) for names in self.names],
                "model": counts.to_json(),
                "unconstrained": unconstrained.to_json(),
            },
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Certificate:
        if stored["format"] > FORMAT_VERSION:
            raise ValueError("This certificate has a newer format. Upgrade fairops to open it.")
        counts, objective = stored["counts"], stored["objective"]
        kind, outlook = stored.get("evidence", "sealed"), stored.get("outlook")
        bounds = (math.nan if e["bound"] is None else e["bound"] for e in stored["limits"])
        return cls(
            verdict=stored["verdict"],
            limits=tuple(Limit.parse(entry["limit"]) for entry in stored["limits"]),
            confidence=stored["confidence"],
            objective=Objective(
                objective["name"], objective["cost_ratio"], objective.get("approve")
            ),
            groupings=tuple(counts["groupings"]),
            names=tuple(tuple(names) for names in counts["names"]),
            counts=Counts.from_json(counts["model"]),
            unconstrained=Counts.from_json(counts["unconstrained"]),
            total_rows=stored["rows"]["total"],
            looks=stored["looks"],
            data_hash=stored["data_hash"],
            evidence_kind=kind,
            bounds=tuple(bounds) if kind == "cross-fitted" else None,
            loss_optimism=objective.get("optimism", 0.0),
            outlook=Outlook.from_json(outlook) if outlook else None,
            explanation=stored["explanation"] if stored["format"] == 1 else None,
        )


def defined(value: Any) -> float | None:
    """A figure for JSON: None where it is undefined."""
    return float(value) if math.isfinite(value) else None
