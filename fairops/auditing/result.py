"""An audit's figures and its verdict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..evidence.assessment import Assessment, find_doubts, verdict_for_everyone
from ..evidence.certificate import evidence_to_json
from ..evidence.figures import Figures
from ..fairness.bounds import Evidence
from ..fairness.counts import Counts
from ..fairness.limits import Limit
from ..fairness.rates import SELECTION
from ..fairness.unnamed import Doubt, count_unnamed
from ..population.grouping import Division
from .breakdown import FOUR_FIFTHS, Breakdown, every_metric
from .request import Request
from .scores import CutOffs
from .tally import Decided


class BlankDecisions(NamedTuple):
    """A limit that a grouping would break, if the rows with no decision were refusals."""

    breakdown: Breakdown
    limit: Limit

    def to_json(self) -> dict[str, Any]:
        columns, limit = list(self.breakdown.columns), str(self.limit)
        return {"cause": "missing_decision", "columns": columns, "value": None, "limit": limit}


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """An audit's figures by group, and its verdict on the limits.

    Rows with no decision enter no figure, and rows with no outcome enter no error rate.
    """

    request: Request
    rows: Decided
    breakdowns: tuple[Breakdown, ...]
    sweep: CutOffs | None  # of a score
    notes: tuple[str, ...]  # sentences on how the table was read
    stratum_values: Division | None  # the column of the strata, with no value pooled

    @cached_property
    def limited(self) -> tuple[Breakdown, ...]:
        return tuple(breakdown for breakdown in self.breakdowns if breakdown.membership.limited)

    @cached_property
    def counts(self) -> Counts:
        """The counts of the groupings that limits apply to."""
        return self.rows.count() if len(self.limited) > 1 else self.limited[0].counts

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.counts, self.limits, shows_small_groups=True)

    @property
    def has_outcomes(self) -> bool:
        return self.request.target is not None

    @property
    def missing_decisions(self) -> int:
        return self.rows.total(~self.rows.is_decided)

    @property
    def missing_outcomes(self) -> int:
        return self.counts.unlabelled_rows if self.has_outcomes else 0

    @property
    def unknown_rows(self) -> int:
        """Decided rows whose group is unknown in any column."""
        unknown = np.any([breakdown.membership.codes < 0 for breakdown in self.breakdowns], axis=0)
        return self.rows.total(unknown & self.rows.is_decided)

    @property
    def selection_rate(self) -> float:
        return self.figures.overall(SELECTION)

    @cached_property
    def _assessment(self) -> Assessment:
        return Assessment(self.limits, self.counts, self.request.confidence)

    @property
    def limits(self) -> tuple[Limit, ...]:
        """The user's limits. With none, four fifths stands in, though it gives no verdict."""
        return self.request.limits or (FOUR_FIFTHS,)

    @property
    def by_part(self) -> tuple[Evidence, ...]:
        """The evidence on `limits`, if there are strata or tiers."""
        return self._assessment.evidence if self.breakdowns[0].parts else ()

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self._assessment.evidence if self.request.limits else ()

    @property
    def verdict(self) -> str | None:
        if not self.request.limits:
            return None
        verdict = verdict_for_everyone(self._assessment.verdict, self.doubts)
        if verdict != "certified":
            return verdict
        return "inconclusive" if self.blank_decisions else "kept"

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        """The people whom the limits do not name, and who refute one."""
        rows, decided = self.rows, self.rows.is_decided
        if rows.groups.unnamed_codes is None:
            return ()
        favoured = rows.by_cut[:, decided] == 1
        unnamed = count_unnamed(rows.outcomes[decided], favoured, rows.groups.take(decided))
        return find_doubts(self.limits, unnamed, self.request.confidence)

    @cached_property
    def blank_decisions(self) -> tuple[BlankDecisions, ...]:
        """The groupings that break a limit only if the missing decisions are refusals."""
        if not self.missing_decisions:
            return ()

        def broken(counts: Counts) -> list[Limit]:
            all_evidence = Assessment(self.limits, counts, self.request.confidence).evidence
            return [evidence.limit for evidence in all_evidence if evidence.refuted]

        refused = replace(self.rows, by_cut=np.maximum(self.rows.by_cut, 0))
        return tuple(
            BlankDecisions(breakdown, limit)
            for breakdown in self.limited
            if not broken(breakdown.counts)
            for limit in broken(refused.count([breakdown.membership.partition]))[:1]
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.counts.rows + self.missing_decisions,
            "missing_decisions": self.missing_decisions,
            "missing_outcomes": self.missing_outcomes if self.has_outcomes else None,
            "unknown_rows": self.unknown_rows,
            "effective_rows": self.counts.effective_rows,
            "notes": list(self.notes),
            "within": self.request.within,
            "confidence": self.request.confidence,
            "verdict": self.verdict,
            "limits": list(map(evidence_to_json, self.evidence)),
            "doubts": [doubt.to_json() for doubt in self.doubts]
            + [blanks.to_json() for blanks in self.blank_decisions],
            "metrics": {"selection_rate": self.selection_rate} | every_metric(self.figures),
            "score": self.sweep and self.sweep.to_json(),
            "groupings": [breakdown.to_json() for breakdown in self.breakdowns],
            "groups": list(self._groups_to_json()),
        }

    def _groups_to_json(self) -> Iterator[dict[str, Any]]:
        for number, breakdown in enumerate(self.breakdowns):
            for group, entry in zip(breakdown.groups, breakdown.groups_to_json(), strict=True):
                if self.sweep:
                    entry["impact_ratios"] = self.sweep.ratios_to_json(number, group.position)
                yield entry
