"""What the held-out rows showed about one model, in figures and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from ..fairness.bounds import Evidence, Part, bound_limits
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.rates import BAD, PRECISION, RATES, SELECTION
from .assessment import Verdict
from .disclosure import disclose_evidence, disclose_for, disclose_rates, disclose_value, is_exact
from .outlook import Outlook
from .wording import quoted, unlike_sentence, verdict_sentence

EvidenceKind = Literal["sealed", "cross-fitted"]
FORMAT_VERSION = 3


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """A verdict with its grounds. A run's own has exact counts; `disclosed` is what others see."""

    verdict: Verdict
    evidence: tuple[Evidence, ...]  # for each limit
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
    loss_optimism: float = 0.0  # by how much the choice among trials flatters the counts' loss
    outlook: Outlook | None = None
    unlabelled_rows: int = 0  # of `total_rows`
    within: str | None = None  # the column of the strata
    unlike: tuple[str, ...] = ()  # columns in which the rows with no outcome differ from the rest
    explanation: str | None = None  # the words that it was stored with
    is_disclosed: bool = False  # so its figures have been rounded or withheld, if any had to be
    is_rounded: bool = False  # some did have to be
    groups: dict[str, Any] | None = None  # once disclosed: each group's rows and rates
    values: tuple[float, float] | None = None  # likewise: the objective's, here and with no limit

    def __repr__(self) -> str:
        limits = ", ".join(map(str, self.limits))
        return f"Certificate({self.verdict}, {limits}, {self.counts.rows:,} {self.rows_name})"

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(each.limit for each in self.evidence)

    @cached_property
    def disclosed(self) -> Certificate:
        """With its figures as they may be stored or shown."""
        if self.is_disclosed:
            return self
        return replace(
            self,
            evidence=tuple(disclose_evidence(each, self.counts) for each in self.evidence),
            counts=disclose_for(self.limits, self.counts),
            unconstrained=disclose_for(self.limits, self.unconstrained),
            explanation=self.in_words(),
            groups=self._groups(),
            values=(
                disclose_value(self.objective, self.counts) + self._optimism,
                disclose_value(self.objective, self.unconstrained),
            ),
            is_disclosed=True,
            is_rounded=not is_exact(self.counts),
        )

    def _groups(self) -> dict[str, Any]:
        rates = (*RATES.values(), PRECISION, BAD)
        shown = {rate: disclose_rates(self.counts, rate) for rate in rates}
        return {
            grouping: {
                name: {"rows": int(shown[SELECTION].unweighted.tables[at][group].sum())}
                | {rate.name: defined(rate.of(shown[rate].tables[at][group])) for rate in rates}
                for group, name in enumerate(self.names[at])
            }
            for at, grouping in enumerate(self.groupings)
        }

    @property
    def objective_value(self) -> float:
        """The figure to report for the model."""
        return self.values[0] if self.values else self.objective.value(self.counts) + self._optimism

    @property
    def unconstrained_value(self) -> float:
        return self.values[1] if self.values else self.objective.value(self.unconstrained)

    @property
    def _optimism(self) -> float:
        return self.loss_optimism * (-1 if self.objective.higher_is_better else 1)

    @property
    def rows_name(self) -> str:
        """What to call the held-out rows, as in "2,500 sealed rows"."""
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
        about = "about " * (self.evidence_kind == "cross-fitted")
        opening = verdict_sentence(
            self.verdict,
            self.evidence,
            self.counts,
            self.groupings,
            within=self.within,
            rows="held-out rows",
            level=f"{about}{100 * self.confidence:g}% confidence",
            people="new people",
        )
        if self.verdict == "inconclusive" and all(evidence.shown for evidence in self.evidence):
            why = (
                "Each limit seems kept on its own, but together they leave too much risk."
                if about
                else "It seems to keep it, but the first model to be tested failed, and a "
                "second chance would double the risk of a false certificate."
            )
            opening = f"This model is not certified for {quoted(self.evidence)}. {why}"
        if self.unlike:
            measured = self.objective.name if self.objective.needs_outcomes else "accuracy"
            opening += (
                f" {unlike_sentence(disclose_for((), self.counts), measured.replace('_', ' '))}"
            )
        if self.verdict != "inconclusive" or not self.outlook:
            return opening
        if not self.outlook.has_enough_rows:
            return f"{opening} {self.outlook.in_words()}"
        where = (
            "lies too near the limit. `fairops check` can test it on new rows"
            if self.is_inside
            else "was not measured inside the limit, so more rows alone are unlikely to certify it"
        )
        return (
            f"{opening} A model with no gap would need about {self.outlook.rows_needed:,} rows, "
            f"which the table has, but this one {where}."
        )

    @property
    def is_inside(self) -> bool:
        """Whether the measures themselves keep every limit, whatever their bounds do."""
        return all(each.limit.admits(each.estimate) for each in self.evidence)

    def to_json(self) -> dict[str, Any]:
        """Valid JSON of the `disclosed` figures: what is undefined or withheld is null."""
        if not self.is_disclosed:
            stored = self.disclosed.to_json()
            for entry, exact in zip(stored["limits"], self.evidence, strict=True):
                entry["shown"] = exact.shown
            return stored
        counts, unconstrained = self.counts, self.unconstrained
        return {
            "format": FORMAT_VERSION,
            "verdict": self.verdict,
            "evidence": self.evidence_kind,
            "explanation": self.in_words(),
            "confidence": self.confidence,
            "objective": {
                "name": self.objective.name,
                "value": defined(self.objective_value),
                "unconstrained": defined(self.unconstrained_value),
                "cost_ratio": self.objective.cost_ratio,
                "approve": self.objective.approve,
                "tiers": list(self.objective.tiers),
                "optimism": self.loss_optimism,
            },
            "limits": list(map(evidence_to_json, self.evidence)),
            "rounded": self.is_rounded,
            "within": self.within,
            "unlike": list(self.unlike),
            "rows": {
                "total": self.total_rows,
                "sealed": self.counts.rows if self.evidence_kind == "sealed" else 0,
                "unlabelled": self.unlabelled_rows,
                "held_out": self.counts.rows,
                "unknown_share": self.unknown_share,
            },
            "outlook": self.outlook and self.outlook.to_json(),
            "looks": self.looks,
            "data_hash": self.data_hash,
            "groups": self.groups,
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
        outlook, own = stored.get("outlook"), Counts.from_json(counts["model"])
        evidence = tuple(map(_evidence_from_json, stored["limits"]))
        if stored["format"] < 3:  # they did not say which limit was refuted, but their counts do
            plain = bound_limits([each.limit for each in evidence], own, stored["confidence"])
            evidence = tuple(
                replace(each, refuted=other.refuted)
                for each, other in zip(evidence, plain, strict=True)
            )
        return cls(
            verdict=stored["verdict"],
            evidence=evidence,
            confidence=stored["confidence"],
            objective=Objective(
                objective["name"],
                objective["cost_ratio"],
                objective.get("approve"),
                tuple(objective.get("tiers", ())),
            ),
            groupings=tuple(counts["groupings"]),
            names=tuple(tuple(names) for names in counts["names"]),
            counts=own,
            unconstrained=Counts.from_json(counts["unconstrained"]),
            total_rows=stored["rows"]["total"],
            looks=stored["looks"],
            data_hash=stored["data_hash"],
            evidence_kind=stored.get("evidence", "sealed"),
            loss_optimism=objective.get("optimism", 0.0),
            outlook=Outlook.from_json(outlook) if outlook else None,
            unlabelled_rows=stored["rows"].get("unlabelled", 0),
            within=stored.get("within"),
            unlike=tuple(stored.get("unlike", ())),
            explanation=stored["explanation"],
            is_disclosed=True,
            is_rounded=stored.get("rounded", False),
            groups=stored["groups"],
            values=(_or_nan(objective["value"]), _or_nan(objective["unconstrained"])),
        )


def evidence_to_json(evidence: Evidence) -> dict[str, Any]:
    """An entry of `limits`, in the results of `tune`, `check` and `audit` alike."""

    def figures(of: Evidence | Part) -> dict[str, Any]:
        return {"estimate": defined(of.estimate), "bound": defined(of.bound)}

    parts = [{"stratum": p.stratum, "tier": p.tier, **figures(p)} for p in evidence.parts]
    found = {"shown": evidence.shown, "refuted": evidence.refuted, "parts": parts}
    return {"limit": str(evidence.limit), **figures(evidence), **found}


def _evidence_from_json(stored: dict[str, Any]) -> Evidence:
    def figures(of: dict[str, Any]) -> tuple[float, float]:
        return _or_nan(of["estimate"]), _or_nan(of["bound"])

    parts = tuple(Part(p["stratum"], p["tier"], *figures(p)) for p in stored.get("parts", ()))
    return Evidence(
        Limit.parse(stored["limit"]), *figures(stored), stored.get("refuted", False), parts
    )


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def defined(value: Any) -> float | None:
    """A figure for JSON: None where it is undefined."""
    return float(value) if math.isfinite(value) else None
