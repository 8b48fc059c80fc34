"""How a table was read, and what the gates made of it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from ..evidence.certificate import defined
from ..fairness.rates import BASE
from ..population.dataset import Dataset
from .results import GateReport


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    dataset: Dataset
    gates: GateReport

    @property
    def passed(self) -> bool:
        """Whether `tune` would go on: no gate stopped it."""
        return not self.gates.stops

    @property
    def groups(self) -> dict[str, list[dict[str, Any]]]:
        """By grouping, each `group` with `rows`, `favourable_rows` and weighted `label_rate`."""
        truth = self.dataset.development.truth + self.dataset.sealed.truth
        return {
            grouping.name: [
                {
                    "group": name,
                    "rows": int(rows.sum()),
                    "favourable_rows": int(rows[1].sum()),
                    "label_rate": defined(BASE.of(weighted)),
                }
                for name, rows, weighted in zip(grouping.names, *tables, strict=True)
            ]
            for grouping, *tables in zip(
                self.dataset.schema.groupings, truth.unweighted.tables, truth.tables, strict=True
            )
        }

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
            "columns": [asdict(r) | {"kind": kinds.get(r.column)} for r in dataset.readings],
            "groups": self.groups,
            "coverage": [
                asdict(each) | {"unknown_share": each.unknown_share} for each in dataset.coverage
            ],
            "notes": list(dataset.notes),
            **self.gates.to_json(),
        }
