"""Whether a search found a less discriminatory alternative to the system in use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .certificate import EvidenceKind
from .comparison import Comparison

_LIKE_RATES = 0.02  # approval rates further apart than this are pointed out


@dataclass(frozen=True, eq=False, repr=False)
class IncumbentComparison:
    """The tuned model against the system in use, on the same held-out rows.

    Attributes:
        column: The column that held the incumbent's decisions or scores.
        comparison: The paired figures. Their `old` is the incumbent's, and `new` the model's.
        missing: Held-out rows with no incumbent value, which the comparison leaves out.
        tolerance: How much worse an objective still counts as comparable, if that was given.
        evidence: Under "cross-fitted", the bounds are approximate.

    Example:
        >>> outcome = fairops.tune(loans, ..., incumbent="approved", tolerance=0.01)
        >>> outcome.incumbent.found, outcome.incumbent.in_words()
    """

    column: str
    comparison: Comparison
    missing: int
    tolerance: float | None
    evidence: EvidenceKind

    def __repr__(self) -> str:
        return f"<IncumbentComparison: {self.conclusion}>"

    @property
    def comparable(self) -> bool | None:
        """Whether the objective is shown to be within the tolerance; None without one."""
        return None if self.tolerance is None else self.comparison.worst_cost <= self.tolerance

    @property
    def found(self) -> bool:
        """Whether the model is shown to be fairer, and within the tolerance if there is one."""
        return self.comparison.fairer and self.comparable is not False

    @property
    def conclusion(self) -> str:
        if not self.comparison.fairer:
            return "No model was shown to be fairer than the incumbent."
        if self.tolerance is None:
            return "A model fairer than the incumbent was found."
        name = self.comparison.objective.name.replace("_", " ")
        within = f"within {self.comparison.amount(self.tolerance)} of its {name}"
        if self.comparable:
            return f"A model fairer than the incumbent and {within} was found."
        return f"This model is fairer than the incumbent, but was not shown to be {within}."

    @property
    def grounds(self) -> str:
        paired = self.comparison
        about = "about " * (self.evidence == "cross-fitted")
        return (
            f"On {paired.rows:,} {self.evidence} rows, with {about}{100 * paired.confidence:g}% "
            f"confidence, {paired.gaps_in_words()}, and {paired.cost_in_words()}."
        )

    @property
    def notes(self) -> list[str]:
        """What the conclusion does not cover."""
        old, new = self.comparison.selection_rates
        notes = {
            f"Left out: {self.missing:,} {self.evidence} row{'s' * (self.missing != 1)} with no "
            f"value in {self.column!r}.": self.missing,
            f"The approval rates differ: {old:.1%} for the incumbent, {new:.1%} for this model.": (
                abs(new - old) > _LIKE_RATES
            ),
            "These rows also set the model's cut-off, so the bounds are approximate, and are "
            "widened for that. `fairops check` tests it on new rows.": (
                self.evidence == "cross-fitted"
            ),
            "Give --tolerance to say how much worse still counts as comparable.": (
                self.tolerance is None and self.found and self.comparison.worst_cost > 0
            ),
        }
        return [note for note, applies in notes.items() if applies]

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
            "rows_missing": self.missing,
            **self.comparison.to_json("incumbent"),
        }
