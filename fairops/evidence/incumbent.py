"""Whether a search found a less discriminatory alternative to the system in use."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .certificate import EvidenceKind
from .comparison import Comparison

_LIKE_RATES = 0.02  # approval rates further apart than this are pointed out


class Alternative(NamedTuple):
    """One certified model that the search weighed against the incumbent."""

    candidate: str
    comparison: Comparison
    tolerance: float

    @property
    def is_comparable(self) -> bool:
        return self.comparison.worst_cost <= self.tolerance

    def to_json(self) -> dict[str, Any]:
        figures = self.comparison.to_json("incumbent")
        kept = {key: figures[key] for key in ("fairer", "less_fair", "limits", "objective")}
        return {"candidate": self.candidate, "comparable": self.is_comparable, **kept}


@dataclass(frozen=True, eq=False, repr=False)
class IncumbentComparison:
    """The tuned model against the system in use, on the same held-out rows.

    Attributes:
        column: The column that held the incumbent's decisions or scores.
        comparison: The paired figures. Their `old` is the incumbent's, and `new` the model's.
        missing: Held-out rows with no incumbent value, which the comparison leaves out.
        tolerance: How much worse an objective still counts as comparable.
        evidence: Under "cross-fitted", the bounds are approximate.
        alternatives: Every model that was weighed, the fairest first.
        drivers: The columns that most of the incumbent's widest gap in selection rates goes with,
            each with its part of that gap.

    Example:
        >>> outcome = fairops.tune(loans, ..., incumbent="approved", tolerance=0.01)
        >>> outcome.incumbent.found, outcome.incumbent.in_words()
    """

    column: str
    comparison: Comparison
    missing: int
    tolerance: float
    evidence: EvidenceKind
    alternatives: tuple[Alternative, ...] = ()
    drivers: tuple[tuple[str, float], ...] = ()

    def __repr__(self) -> str:
        return f"<IncumbentComparison: {self.conclusion}>"

    def of_alternative(self, candidate: str) -> IncumbentComparison:
        """The same search, with another of the models that it weighed in this one's place."""
        by_title = {other.candidate: other.comparison for other in self.alternatives}
        return replace(self, comparison=by_title[candidate])

    @property
    def comparable(self) -> bool:
        """Whether the objective is shown to be within the tolerance."""
        return self.comparison.worst_cost <= self.tolerance

    @property
    def found(self) -> bool:
        """Whether the model is shown to be fairer, and within the tolerance."""
        return self.comparison.fairer and self.comparable

    @property
    def less_fair(self) -> bool:
        """Whether a gap is shown to be wider than the incumbent's."""
        return self.comparison.less_fair

    @property
    def conclusion(self) -> str:
        paired, name = self.comparison, self.comparison.objective.name.replace("_", " ")
        within = f"within {paired.amount(self.tolerance)} of its {name}"
        within = within if self.tolerance else f"no worse in {name}"
        if self.found:
            return f"A model fairer than the incumbent and {within} was found."
        if paired.fairer and math.isnan(paired.worst_cost):
            return (
                f"This model is fairer than the incumbent, but their {name} cannot be compared: "
                "too few of those whom only one of them favours have an outcome."
            )
        if paired.fairer:
            return (
                f"This model is fairer than the incumbent, but was not shown to be {within}: "
                f"its {paired.cost_in_words()}."
            )
        fairer = [other.comparison for other in self.alternatives if other.comparison.fairer]
        sentence = "No model was shown to be fairer than the incumbent."
        if fairer and all(math.isnan(other.worst_cost) for other in fairer):
            sentence = (
                "This model is not shown to be fairer than the incumbent. Another of the run's "
                f"points is, but too few outcomes are known to compare their {name}."
            )
        elif fairer:
            nearest = min(fairer, key=lambda other: other.worst_cost)
            sentence = (
                f"No model was shown to be fairer than the incumbent and {within}. For the nearest "
                f"fairer one, {nearest.cost_in_words()}."
            )
        if self.less_fair:
            return f"This model is less fair than the incumbent. {sentence}"
        return sentence

    @property
    def grounds(self) -> str:
        paired = self.comparison
        about = "about " if self.evidence == "cross-fitted" else ""
        shown = ", and ".join(filter(None, [paired.gaps_in_words(), paired.cost_in_words()]))
        level = f"{about}{100 * paired.confidence:g}% confidence"
        return f"On {paired.rows:,} held-out rows, with {level}, {shown}."

    @property
    def notes(self) -> list[str]:
        """What the conclusion does not cover."""
        notes = []
        if self.missing:
            rows = "row" if self.missing == 1 else "rows"
            notes.append(
                f"Left out: {self.missing:,} held-out {rows} with no value in {self.column!r}."
            )
        old, new = self.comparison.selection_rates
        if abs(new - old) > _LIKE_RATES:
            notes.append(
                f"The selection rates differ: {old:.1%} for the incumbent, {new:.1%} for this "
                "model."
            )
        if self.evidence == "cross-fitted":
            notes.append(
                "These rows also set the model's cut-off, so the bounds are approximate, and are "
                "widened for that. `fairops check` tests it on new rows."
            )
        comparisons = [alternative.comparison for alternative in self.alternatives]
        is_fairer_at_a_cost = any(other.fairer and other.worst_cost > 0 for other in comparisons)
        if is_fairer_at_a_cost and not (self.tolerance or self.found):
            notes.append("Give --tolerance to say how much worse still counts as comparable.")
        return notes

    def in_words(self) -> str:
        return f"{self.conclusion} {self.grounds}"

    def to_json(self) -> dict[str, Any]:
        """Valid JSON: what is undefined or withheld is null."""
        return {
            "column": self.column,
            "found": self.found,
            "comparable": self.comparable,
            "tolerance": self.tolerance,
            "explanation": self.in_words(),
            "notes": self.notes,
            "approximate": self.evidence == "cross-fitted",
            "alternatives": [other.to_json() for other in self.alternatives],
            "drivers": [{"column": column, "gap": gap} for column, gap in self.drivers],
            "rows_missing": self.missing,
            **self.comparison.to_json("incumbent"),
        }
