"""What the sealed rows showed about one model, in figures and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .bounds import Evidence, weigh
from .constraints import Constraints
from .counts import Counts, divide, rates
from .limits import Limit
from .metrics import RATES
from .objective import Objective
from .power import growth_needed

Verdict = Literal["certified", "inconclusive", "violated"]
FORMAT_VERSION = 1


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

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return weigh(self.limits, self.counts, self.confidence)

    @property
    def unknown_share(self) -> float:
        """The share of sealed rows that enter no limit, in the grouping that has most."""
        return 1 - min(int(table.sum()) for table in self.counts.tables) / self.counts.rows

    @cached_property
    def rows_needed(self) -> tuple[int | None, int | None]:
        """Rows in all for a good chance to certify: at the rates seen, and with no gap at all."""
        pairs = Constraints.of(self.limits, [len(names) for names in self.names])
        hits, sizes = pairs.tally(self.counts)
        equal = np.array([rates(self.counts.overall, event.condition) for event in pairs.events])
        seen, best = (
            _rounded(self.total_rows * growth_needed(pairs, guess, sizes, self.confidence))
            for guess in (divide(hits, sizes), equal)
        )
        return seen, best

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
        seen, best = self.rows_needed
        have = f"you have {self.total_rows:,}"
        if seen and seen > self.total_rows:
            floor = f", and even a model with no gap about {best:,}" if best and best < seen else ""
            return f"At the rates seen, that takes about {seen:,} rows in all{floor}; {have}."
        if best and best > self.total_rows:
            return f"Even a model with no gap needs about {best:,} rows in all; {have}."
        if best:
            return (
                f"A model with no gap would need about {best:,} rows and {have}, so this model "
                "may lie too near the limit: try on new rows, or with a looser limit."
            )
        return "A rate that the limit needs is undefined on these rows, so more rows are needed."

    def to_json(self) -> dict[str, Any]:
        """Valid JSON: what is undefined is null."""
        return {
            "format": FORMAT_VERSION,
            "verdict": self.verdict,
            "explanation": self.in_words(),
            "confidence": self.confidence,
            "objective": {
                "name": self.objective.name,
                "value": defined(self.objective.value(self.counts)),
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
        )


def defined(value: Any) -> float | None:
    """A figure for JSON: None where it is undefined."""
    return float(value) if math.isfinite(value) else None


def _rounded(rows: float) -> int | None:
    """Up to two significant figures, which is all that the approximation supports."""
    if not math.isfinite(rows):
        return None
    unit = 10 ** max(len(str(int(rows))) - 2, 0)
    return int(math.ceil(rows / unit) * unit)
