"""What `fairops.validate` returns."""

from __future__ import annotations

from dataclasses import dataclass

from ..config.settings import Settings
from ..gates.validation import Validation
from ..report.notebook import framed
from ..report.page import render


@dataclass(frozen=True, eq=False, repr=False)
class Validated(Validation):
    """A table as `tune` would read it. As the last line of a notebook's cell, it shows a page.

    Attributes:
        dataset: The rows, with `readings` for each column and `notes` on those left out.
        gates: Each gate's result, and the `outlook` for a certificate.
        settings: The arguments, with the pipeline's values and the defaults filled in.

    Example:
        >>> fairops.validate(loans, target="repaid", favourable="good", sensitive="sex").passed
        True
    """

    settings: Settings

    def require_passed(self) -> None:
        """Raise `GateError`, as `tune` would, if a gate stopped."""
        self.gates.require_passed()

    def __repr__(self) -> str:
        flagged = [f"{g.status}: {g.name}" for g in self.gates.gates if g.status != "passed"]
        figures = [f"passed={self.passed}", f"{self.dataset.total_rows:,} rows", *flagged]
        return f"Validated({', '.join(figures)})"

    def _repr_html_(self) -> str:
        return framed(render("validation.html", found=self, gates=self.gates))
