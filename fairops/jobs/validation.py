"""What `validate` finds: how a table was read, and what the gates made of it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from ..config.settings import Settings
from ..gates.results import GateReport
from ..population.dataset import Dataset
from ..report.notebook import framed
from ..report.page import render


@dataclass(frozen=True, eq=False, repr=False)
class Validated:
    """A table as `tune` would read it. As the last line of a notebook's cell, it shows a page.

    Attributes:
        dataset: The rows, with `readings` for each column and `notes` on those left out.
        gates: Each gate's result, and the `outlook` for a certificate.
        settings: The arguments, with the pipeline's values and the defaults filled in.

    Example:
        >>> fairops.validate(loans, target="repaid", favourable="good", sensitive="sex").passed
        True
    """

    dataset: Dataset
    gates: GateReport
    settings: Settings

    @property
    def passed(self) -> bool:
        """Whether `tune` would go on: no gate stopped it."""
        return not self.gates.stops

    @property
    def groups(self) -> dict[str, list[dict[str, Any]]]:
        """By grouping, each `group` with `rows`, `favourable_rows` and weighted `label_rate`."""
        return self.dataset.group_sizes()

    @property
    def split(self) -> pd.DataFrame:
        """The `part` of each `row` that is used: "sealed", or the fold that holds it out.

        A row is a position in `dataset.table`. No store holds this, since it follows from the
        table and the settings, and with a run's counts would tell each row's group and label.
        """
        dataset = self.dataset
        rows = [*dataset.development.positions, *dataset.sealed.positions]
        parts = [f"fold-{fold}" for fold in dataset.folds] + ["sealed"] * len(dataset.sealed)
        return pd.DataFrame({"row": rows, "part": parts}).sort_values("row", ignore_index=True)

    def to_json(self) -> dict[str, Any]:
        """What `fairops validate --json` prints."""
        dataset = self.dataset
        kinds = {column.name: column.kind for column in dataset.schema.features}
        return {
            "passed": self.passed,
            "data_hash": dataset.hash,
            "evidence": dataset.evidence,
            "rows": {
                "total": dataset.total_rows,
                "unlabelled": dataset.unlabelled_rows,
                "development": len(dataset.development),
                "sealed": len(dataset.sealed),
            },
            "columns": [
                asdict(reading) | {"kind": kinds.get(reading.column)}
                for reading in dataset.readings
            ],
            "groups": self.groups,
            "coverage": [
                asdict(coverage) | {"unknown_share": coverage.unknown_share}
                for coverage in dataset.coverage
            ],
            "notes": list(dataset.notes),
            **self.gates.to_json(),
        }

    def require_passed(self) -> None:
        """Raise `GateError`, as `tune` would, if a gate stopped."""
        self.gates.require_passed()

    def __repr__(self) -> str:
        flagged = [
            f"{gate.status}: {gate.name}" for gate in self.gates.gates if gate.status != "passed"
        ]
        figures = [f"passed={self.passed}", f"{self.dataset.total_rows:,} rows", *flagged]
        return f"Validated({', '.join(figures)})"

    def _repr_html_(self) -> str:
        return framed(render("validation.html", found=self, gates=self.gates))
