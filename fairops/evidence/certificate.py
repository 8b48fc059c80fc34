"""What the held-out rows showed about one model, in figures and in words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..fairness.bounds import Evidence, Part, bound_limits
from ..fairness.counts import Counts
from ..fairness.groups import References
from ..fairness.limits import Limit
from ..fairness.objective import Objective
from ..fairness.rates import SELECTION, Rate
from ..fairness.unnamed import UnnamedCounts
from ..model.encoder import MIN_ROWS
from .assessment import Verdict, find_doubts, verdict_for_everyone
from .figures import Figures, Range, defined
from .outlook import Outlook
from .pools import pools_of
from .wording import (
    assumption_sentence,
    doubts_in_words,
    overturned_sentence,
    quoted,
    unlike_sentence,
    verdict_sentence,
    whom_it_covers,
)

EvidenceKind = Literal["sealed", "cross-fitted"]
FORMAT_VERSION = 4
_PEOPLE = "new people"


@dataclass(frozen=True)
class Scope:
    """What the certificates of one run have in common: its question, and its table."""

    confidence: float
    objective: Objective
    groupings: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]  # of each grouping's groups
    total_rows: int
    looks: int  # runs that have opened this table's held-out rows, this one included
    data_hash: str
    evidence_kind: EvidenceKind = "sealed"
    loss_optimism: float = 0.0  # by how much the choice among trials flatters the counted loss
    outlook: Outlook | None = None
    unlabelled_rows: int = 0  # of `total_rows`
    within: str | None = None  # the column of the strata
    unlike: tuple[str, ...] = ()  # columns in which the rows with no outcome differ from the rest
    unlabelled_odds: tuple[float, ...] = ()  # at which training inferred labels, if it did


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Certificate(Scope):
    """A verdict with its grounds, as they are stored and shown. A withheld figure is NaN or None.

    Attributes:
        evidence: The estimate and the bound of each limit.
        groups: Each group's rows and rates, by grouping and name.
        overall: Everyone's rates, by name.
        objective_value: The objective's value, less the optimism of having chosen among trials.
        unconstrained_value: That of the best model with no limit, on the same rows.
        unknown_share: The share of held-out rows in no group, in the grouping that has most.
        is_rounded: Whether its figures are not exact, as in some of format 3.
        doubts: The people whom the limits do not name, and who refute one, as `Doubt.to_json`.
        pools: The rates of each pool's members, as `Pool.to_json`.
        covers: Whom the verdict is on, such as "new people whose sex is known".
        ranges: What the unknown outcomes leave open, as `Figures.ranges_to_json`.
    """

    verdict: Verdict
    explanation: str
    evidence: tuple[Evidence, ...]
    groups: dict[str, Any]
    overall: dict[str, float | None]
    objective_value: float
    unconstrained_value: float
    held_out_rows: int
    unknown_share: float
    references: References
    is_weighted: bool
    is_rounded: bool = False
    doubts: tuple[dict[str, Any], ...] = ()
    pools: tuple[dict[str, Any], ...] = ()
    covers: str = _PEOPLE
    ranges: dict[str, Any] | None = None

    @classmethod
    def issue(
        cls,
        scope: Scope,
        verdict: Verdict,
        evidence: Sequence[Evidence],
        counts: Counts,
        unconstrained: Counts,
        unnamed: UnnamedCounts | None = None,
    ) -> Certificate:
        """Write a certificate from the exact evidence and counts, which it does not keep.

        `verdict` is that on the named groups and strata. The `unnamed` can still overturn it.
        """
        limits, objective = [tested.limit for tested in evidence], scope.objective
        figures = Figures(counts, limits)
        optimism = -scope.loss_optimism if objective.higher_is_better else scope.loss_optimism
        doubts = find_doubts(limits, unnamed, scope.confidence)
        pools = list(pools_of(figures, unnamed))
        final = verdict_for_everyone(verdict, doubts)
        if final == verdict:
            sentences = [_explanation(scope, verdict, evidence, figures)]
        else:
            sentences = [overturned_sentence(final, evidence)]
        if doubts:
            sentences.append(doubts_in_words(doubts))
        sentences += [pool.in_words() for pool in pools]
        return cls(
            **vars(scope),
            verdict=final,
            explanation=" ".join(sentences),
            doubts=tuple(doubt.to_json() for doubt in doubts),
            pools=tuple(pool.to_json() for pool in pools),
            evidence=tuple(map(figures.evidence, evidence)),
            groups=figures.groups_to_json(scope.groupings, scope.names),
            overall=figures.overall_to_json(),
            covers=whom_it_covers(_PEOPLE, evidence, counts, scope.groupings),
            ranges=figures.ranges_to_json(objective, scope.groupings, scope.names),
            objective_value=figures.value(objective) + optimism,
            unconstrained_value=Figures(unconstrained, limits).value(objective),
            held_out_rows=counts.rows,
            unknown_share=_unknown_share(counts),
            references=counts.references,
            is_weighted=counts.is_weighted,
        )

    def __repr__(self) -> str:
        limits = ", ".join(map(str, self.limits))
        rows = f"{self.held_out_rows:,} {self.evidence_kind} rows"
        return f"Certificate({self.verdict}, {limits}, {rows})"

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(tested.limit for tested in self.evidence)

    @property
    def is_inside(self) -> bool:
        """Whether the measures themselves keep every limit, whatever their bounds do."""
        return _is_inside(self.evidence)

    def rate(self, rate: Rate) -> float:
        """One of everyone's rates."""
        return _or_nan(self.overall.get(rate.name))

    def range(self, rate: Rate) -> Range:
        """One of everyone's rates, with what the unknown outcomes leave open."""
        if not self.ranges or rate.name not in self.ranges["overall"]:
            return Range(self.rate(rate))
        return self._between(self.rate(rate), self.ranges["overall"][rate.name])

    @property
    def objective_range(self) -> Range:
        """The objective's value, with what the unknown outcomes leave open."""
        if not self.ranges:
            return Range(self.objective_value)
        return self._between(self.objective_value, self.ranges["objective"])

    def _between(self, known: float, ends: Sequence[float] | None) -> Range:
        """If the ends are withheld, the known outcomes speak for all only where few are unknown."""
        if ends is None and self.unlabelled_rows >= MIN_ROWS:
            return Range()
        return Range.from_json(known, ends)

    @property
    def is_mostly_unseen(self) -> bool:
        """Whether most favourable decisions go to rows with no outcome, and not by lot."""
        share = self.ranges["unlabelled_approvals"] if self.ranges else None
        return bool(self.unlike) and share is not None and share > 0.5

    @property
    def rough_selection_rate(self) -> float:
        """Everyone's selection rate, or if that is withheld, that of the groups which show one."""
        if math.isfinite(rate := self.rate(SELECTION)):
            return rate
        groups = self.groups[self.groupings[0]].values()
        shown = [group for group in groups if group[SELECTION.name] is not None]
        favoured = sum(group["rows"] * group[SELECTION.name] for group in shown)
        return favoured / sum(group["rows"] for group in shown) if shown else math.nan

    def in_words(self) -> str:
        return self.explanation

    def to_json(self) -> dict[str, Any]:
        """Valid JSON: what is undefined or withheld is null."""
        return {
            "format": FORMAT_VERSION,
            "verdict": self.verdict,
            "evidence": self.evidence_kind,
            "explanation": self.explanation,
            "covers": self.covers,
            "confidence": self.confidence,
            "objective": {
                "name": self.objective.name,
                "value": defined(self.objective_value),
                "unconstrained": defined(self.unconstrained_value),
                "cost_ratio": self.objective.cost_ratio,
                "approve": self.objective.approve,
                "tiers": list(self.objective.tiers),
                "by_stratum": self.objective.by_stratum,
                "optimism": self.loss_optimism,
            },
            "limits": list(map(evidence_to_json, self.evidence)),
            "doubts": list(self.doubts),
            "pools": list(self.pools),
            "rounded": self.is_rounded,
            "weighted": self.is_weighted,
            "within": self.within,
            "unlike": list(self.unlike),
            "unlabelled_odds": list(self.unlabelled_odds),
            "ranges": self.ranges,
            "rows": {
                "total": self.total_rows,
                "sealed": self.held_out_rows if self.evidence_kind == "sealed" else 0,
                "unlabelled": self.unlabelled_rows,
                "held_out": self.held_out_rows,
                "unknown_share": self.unknown_share,
            },
            "outlook": self.outlook and self.outlook.to_json(),
            "looks": self.looks,
            "data_hash": self.data_hash,
            "overall": self.overall,
            "groups": self.groups,
            "references": list(self.references),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Certificate:
        if stored["format"] > FORMAT_VERSION:
            raise ValueError("This certificate has a newer format. Upgrade fairops to open it.")
        if stored["format"] < FORMAT_VERSION:
            stored = _from_counts(stored)
        objective, rows, outlook = stored["objective"], stored["rows"], stored.get("outlook")
        return cls(
            verdict=stored["verdict"],
            explanation=stored["explanation"],
            evidence=tuple(map(_evidence_from_json, stored["limits"])),
            confidence=stored["confidence"],
            objective=Objective(
                objective["name"],
                objective["cost_ratio"],
                objective.get("approve"),
                tuple(objective.get("tiers", ())),
                by_stratum=objective.get("by_stratum", False),
            ),
            objective_value=_or_nan(objective["value"]),
            unconstrained_value=_or_nan(objective["unconstrained"]),
            loss_optimism=objective.get("optimism", 0.0),
            groupings=tuple(stored["groups"]),
            names=tuple(tuple(groups) for groups in stored["groups"].values()),
            references=tuple(stored["references"]),
            groups=stored["groups"],
            overall=stored["overall"],
            total_rows=rows["total"],
            held_out_rows=rows["held_out"],
            unlabelled_rows=rows.get("unlabelled", 0),
            unknown_share=rows["unknown_share"],
            looks=stored["looks"],
            data_hash=stored["data_hash"],
            evidence_kind=stored.get("evidence", "sealed"),
            outlook=Outlook.from_json(outlook) if outlook else None,
            within=stored.get("within"),
            unlike=tuple(stored.get("unlike", ())),
            unlabelled_odds=tuple(stored.get("unlabelled_odds", ())),
            covers=stored.get("covers", _PEOPLE),
            ranges=stored.get("ranges"),
            is_weighted=stored["weighted"],
            is_rounded=stored.get("rounded", False),
            doubts=tuple(stored.get("doubts", ())),
            pools=tuple(stored.get("pools", ())),
        )


def _from_counts(stored: dict[str, Any]) -> dict[str, Any]:
    """Bring a certificate of formats 1 to 3, which held a table of counts, up to format 4."""
    counts = Counts.from_json(stored["counts"]["model"])
    evidence = [_evidence_from_json(entry) for entry in stored["limits"]]
    limits = [recorded.limit for recorded in evidence]
    figures = Figures(counts, limits)
    overall = figures.overall_to_json()
    upgraded = stored | {
        # A rate from rounded counts is no exact figure, and the certificate never stated it.
        "overall": dict.fromkeys(overall) if stored.get("rounded") else overall,
        "covers": whom_it_covers(_PEOPLE, evidence, counts, list(stored["groups"])),
        "references": counts.references,
        "weighted": counts.is_weighted,
        "rows": stored["rows"] | {"held_out": counts.rows, "unknown_share": _unknown_share(counts)},
    }
    if stored["format"] < 3:  # they withheld nothing, and did not say which limit was refuted
        tested = bound_limits(limits, counts, stored["confidence"])
        upgraded["limits"] = [
            evidence_to_json(figures.evidence(replace(recorded, refuted=test.refuted)))
            for recorded, test in zip(evidence, tested, strict=True)
        ]
        groupings, names = stored["counts"]["groupings"], stored["counts"]["names"]
        upgraded["groups"] = figures.groups_to_json(groupings, names)
    return upgraded


def _unknown_share(counts: Counts) -> float:
    return 1 - min(int(table.sum()) for table in counts.unweighted.tables) / counts.rows


def _is_inside(evidence: Sequence[Evidence]) -> bool:
    return all(tested.limit.admits(tested.estimate) for tested in evidence)


def _explanation(
    scope: Scope, verdict: Verdict, evidence: Sequence[Evidence], figures: Figures
) -> str:
    is_approximate = scope.evidence_kind == "cross-fitted"
    opening = verdict_sentence(
        verdict,
        evidence,
        figures.counts,
        scope.groupings,
        within=scope.within,
        rows="held-out rows",
        level=f"{'about ' if is_approximate else ''}{100 * scope.confidence:g}% confidence",
        people=_PEOPLE,
    )
    if verdict == "inconclusive" and all(tested.shown for tested in evidence):
        why = (
            "Each limit seems kept on its own, but together they leave too much risk."
            if is_approximate
            else "It seems to keep it, but the first model to be tested failed, and a "
            "second chance would double the risk of a false certificate."
        )
        opening = f"This model is not certified for {quoted(evidence)}. {why}"
    if scope.unlike:
        opening += f" {unlike_sentence(figures.unlabelled_approvals)}"
    if scope.unlabelled_odds:
        opening += f" {assumption_sentence(scope.unlabelled_odds)}"
    if verdict != "inconclusive" or not scope.outlook:
        return opening
    if not scope.outlook.has_enough_rows:
        return f"{opening} {scope.outlook.in_words()}"
    where = (
        "lies too near the limit. `fairops check` can test it on new rows"
        if _is_inside(evidence)
        else "was not measured inside the limit, so more rows alone are unlikely to certify it"
    )
    return (
        f"{opening} A model with no gap would need about {scope.outlook.rows_needed:,} rows, "
        f"which the table has, but this one {where}."
    )


def evidence_to_json(evidence: Evidence) -> dict[str, Any]:
    """An entry of `limits`, in the results of `tune`, `check` and `audit` alike."""

    def figures(measured: Evidence | Part) -> dict[str, Any]:
        return {"estimate": defined(measured.estimate), "bound": defined(measured.bound)}

    parts = [
        {"stratum": part.stratum, "tier": part.tier, **figures(part)} for part in evidence.parts
    ]
    outcome = {"shown": evidence.shown, "refuted": evidence.refuted, "parts": parts}
    return {"limit": str(evidence.limit), **figures(evidence), **outcome}


def _evidence_from_json(stored: dict[str, Any]) -> Evidence:
    def figures(entry: dict[str, Any]) -> tuple[float, float]:
        return _or_nan(entry["estimate"]), _or_nan(entry["bound"])

    parts = tuple(
        Part(part["stratum"], part["tier"], *figures(part)) for part in stored.get("parts", ())
    )
    limit, refuted = Limit.parse(stored["limit"]), stored.get("refuted", False)
    shown_in_private = stored["bound"] is None and stored.get("shown", False)
    return Evidence(limit, *figures(stored), refuted, parts, shown_in_private)


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
