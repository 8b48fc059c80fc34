"""What one check of a registered version found."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..evidence.assessment import Verdict
from ..evidence.certificate import evidence_to_json
from ..evidence.comparison import Comparison
from ..evidence.figures import SHOWN_RATES, Range, defined
from ..evidence.sequential import Retest
from ..fairness.bounds import Evidence
from ..fairness.rates import BAD, PRECISION, SELECTION
from ..model.schema import Schema
from .drift import Drift, Stability
from .profile import Profile
from .quality import Calibration, Separation


class GroupRates(NamedTuple):
    """One group's rates on the new rows."""

    grouping: str
    group: str
    rows: int
    rates: dict[str, float]  # by name; NaN where undefined or withheld
    ranges: dict[str, Range]  # the same, with what the unknown outcomes leave open


class Against(NamedTuple):
    """The comparison with another version, which is its `old` rule."""

    model: str
    version: int
    comparison: Comparison
    are_new: bool  # the user says that none of these people trained it

    @property
    def title(self) -> str:
        return f"{self.model}/{self.version}"

    def in_words(self) -> str:
        paired, change = self.comparison, self.comparison.objective_change
        clauses = []
        if paired.limits:
            if paired.fairer:
                fairness = "fairer"
            elif paired.less_fair:
                fairness = "less fair"
            else:
                fairness = "not clearly fairer or less fair"
            clauses.append(f"this version is {fairness}")

        if change.lower > 0 or change.upper < 0:
            has_risen = change.lower > 0
            quality = "better" if has_risen == paired.objective.higher_is_better else "worse"
        elif defined(change.estimate) is None:
            quality = "unknown"
        else:
            quality = "not clearly different"
        clauses.append(f"its {paired.objective.name.replace('_', ' ')} is {quality}")

        words = f"Against {self.title}, {', and '.join(clauses)}."
        if self.are_new:
            return words
        return (
            f"{words} These rows may be some that {self.title} was tuned on, which would "
            "flatter it."
        )

    def to_json(self) -> dict[str, Any]:
        about = {"model": self.model, "version": self.version, "explanation": self.in_words()}
        return about | self.comparison.to_json("against")


@dataclass(frozen=True, eq=False)
class CheckFindings:
    """What a check found: the verdict on the limits, the model's quality, and any drift."""

    model: str
    version: int
    source: str  # the file's name; empty for a data frame
    schema: Schema
    retest: Retest
    profile: Profile  # how it was when the model was tuned
    stability: Stability
    separation: Separation
    calibration: Calibration
    against: Against | None
    notes: tuple[str, ...]  # sentences on what was left out, and on what the verdict is not about

    @property
    def title(self) -> str:
        return f"{self.model}/{self.version}"

    @property
    def verdict(self) -> Verdict:
        return self.retest.verdict

    @property
    def drift(self) -> tuple[Drift, ...]:
        return self.stability.drift

    @cached_property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(map(self.retest.figures.evidence, self.retest.evidence))

    @cached_property
    def groups(self) -> tuple[GroupRates, ...]:
        """The rates of each group that has any to show."""
        tuned, figures = self.retest.tuned, self.retest.figures
        groups = []
        for position, grouping in enumerate(tuned.groupings):
            by_rate = {rate.name: figures.rates(rate, position).tolist() for rate in SHOWN_RATES}
            ranges = {rate.name: figures.ranges(rate, position) for rate in SHOWN_RATES}
            rows = figures.rows(SELECTION, position).tolist()
            for group, name in enumerate(tuned.names[position]):
                rates = {rate: values[group] for rate, values in by_rate.items()}
                if any(map(math.isfinite, rates.values())):
                    its_ranges = {rate: values[group] for rate, values in ranges.items()}
                    groups.append(GroupRates(grouping, name, rows[group], rates, its_ranges))
        return tuple(groups)

    def to_json(self) -> dict[str, Any]:
        retest, tuned = self.retest, self.retest.tuned
        return {
            "model": self.model,
            "version": self.version,
            "source": self.source,
            "number": retest.number,
            "verdict": self.verdict,
            "explanation": retest.in_words(),
            "confidence": tuned.confidence,
            "confidence_of_bounds": retest.confidence,
            "within": tuned.within,
            "limits": list(map(evidence_to_json, self.evidence)),
            "doubts": [doubt.to_json() for doubt in retest.doubts],
            "pools": [pool.to_json() for pool in retest.pools],
            "objective": {
                "name": tuned.objective.name,
                "value": defined(retest.objective_value),
                "when_tuned": defined(tuned.objective_value),
                "cost_ratio": tuned.objective.cost_ratio,
            },
            **{rate.name: defined(retest.figures.overall(rate)) for rate in (PRECISION, BAD)},
            "auc": defined(self.separation.auc),
            "calibration_error": defined(self.calibration.error),
            "selection_rate": defined(retest.figures.overall(SELECTION)),
            "when_tuned": {
                "auc": defined(self.profile.auc),
                "calibration_error": defined(self.profile.calibration_error),
                "selection_rate": defined(tuned.rate(SELECTION)),
            },
            "rows": {"total": retest.counts.rows, "labelled": retest.labelled_rows},
            "shown_new": retest.are_new,
            "groups": retest.figures.groups_to_json(tuned.groupings, tuned.names),
            "ranges": retest.figures.ranges_to_json(tuned.objective, tuned.groupings, tuned.names),
            "stability": self.stability.to_json(),
            "drift": [drift.to_json() for drift in self.drift],
            "against": self.against.to_json() if self.against else None,
            "notes": list(self.notes),
        }
